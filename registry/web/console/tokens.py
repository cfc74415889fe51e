"""Making, rotating and revoking tokens."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import DEFAULT_NAMESPACE, NewToken, TokenRequest
from registry.protocol.tokens import Rotation
from registry.web.console.forms import checked, names_from, refusal
from registry.web.console.pages import Html, page, redirect, render
from registry.web.console.request import ConsoleRequest
from registry.web.queries import Cursor, NoQuery

_BLANK_NAMESPACES = {"namespaces": DEFAULT_NAMESPACE, "read_namespaces": "", "call_namespaces": ""}


class TokensQuery(NoQuery, frozen=True, kw_only=True):
    cursor: Cursor = None


class TokenForm(TokenRequest, frozen=True):
    days: Annotated[int, Meta(ge=1, le=36_500)] | None = None


@page("/tokens", signed_in=True)
async def list_tokens(request: ConsoleRequest) -> Html:
    return await _tokens_page(request)


@page("/tokens", "POST", writes=True)
async def change_tokens(request: ConsoleRequest) -> Html:
    form, tokens = request.filled, request.operations.tokens
    if id := form.get("revoke"):
        await tokens.revoke(request.user, id)
        return redirect(request, "/tokens?done=revoked")
    if id := form.get("rotate"):
        return await _tokens_page(request, made=await tokens.rotate(request.user, id, Rotation()), form={})
    try:
        made = await tokens.create(request.user, _token_request(form, request.operations.clock()))
    except InvalidRequest as error:
        context = refusal(error, ("name", "owner", "days", *_BLANK_NAMESPACES))
        return await _tokens_page(request, error.status, **context)
    return await _tokens_page(request, made=made, form={})


async def _tokens_page(
    request: ConsoleRequest, status: int = 200, made: NewToken | None = None, **context: Any
) -> Html:
    cursor, operations = request.asked(TokensQuery).cursor, request.operations
    tokens, in_use = await operations.tokens.page(request.user, cursor=cursor), request.user.origin_id
    return render(request, "tokens.html", status, tokens=tokens, cursor=cursor, in_use=in_use, made=made, **context)


def _token_request(form: dict[str, str], now: float) -> TokenRequest:
    namespaces = {name: names_from(form.get(name, blank)) for name, blank in _BLANK_NAMESPACES.items()}
    asked = checked(form | namespaces, TokenForm)
    return replace(
        asked, expires_at=datetime.fromtimestamp(now, UTC) + timedelta(days=asked.days) if asked.days else None
    )


ROUTES = [list_tokens, change_tokens]
