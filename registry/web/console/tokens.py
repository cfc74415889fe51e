"""Making, changing, rotating and revoking tokens."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from registry.protocol.errors import Conflict, InvalidRequest
from registry.protocol.schemas import DEFAULT_NAMESPACE, NewToken, Token, TokenRequest
from registry.protocol.tokens import Rotation, TokenPatch
from registry.web.console.edits import Edit, as_form
from registry.web.console.forms import checked, names_from, refusal
from registry.web.console.notices import quoted
from registry.web.console.pages import Html, page, redirect, render
from registry.web.console.request import ConsoleRequest
from registry.web.console.text import instant
from registry.web.queries import Cursor, NoQuery

_BLANK_NAMESPACES = {"namespaces": DEFAULT_NAMESPACE, "read_namespaces": "", "call_namespaces": ""}


class TokensQuery(NoQuery, frozen=True, kw_only=True):
    cursor: Cursor = None
    edit: str | None = None


class TokenForm(TokenRequest, frozen=True):
    days: Annotated[int, Meta(ge=1, le=36_500)] | None = None


@page("/tokens", signed_in=True)
async def list_tokens(request: ConsoleRequest) -> Html:
    if id := request.asked(TokensQuery).edit:
        token = await request.operations.tokens.get(request.user, id)
        return await _tokens_page(request, edited=token, form=as_form(_texts_of(token)))
    return await _tokens_page(request)


@page("/tokens", "POST", writes=True)
async def change_tokens(request: ConsoleRequest) -> Html:
    form, me, tokens = request.filled, request.user, request.operations.tokens
    if id := form.get("revoke"):
        name = quoted((await tokens.get(me, id)).name)
        await tokens.revoke(me, id)
        return redirect(request, "/tokens", f"The token {name} was revoked, with its streams and sessions.")
    if id := form.get("rotate"):
        rotation = Rotation(overlap_seconds=0) if "leaked" in form else Rotation()
        return await _tokens_page(request, made=await tokens.rotate(me, id, rotation), form={})
    if id := form.get("save"):
        return await _save(request, await tokens.get(me, id))
    try:
        made = await tokens.create(me, _token_request(form, request.operations.clock()))
    except InvalidRequest as error:
        context = refusal(error, ("name", "owner", "days", *_BLANK_NAMESPACES))
        return await _tokens_page(request, error.status, **context)
    return await _tokens_page(request, made=made, form={})


async def _save(request: ConsoleRequest, token: Token) -> Html:
    edit = Edit(request.filled, _texts_of(token))
    values = {name: names_from(text) if name in _BLANK_NAMESPACES else text for name, text in edit.changed.items()}
    try:
        edit.require_no_clash()
        patch = checked(values | ({"expires_at": None} if values.get("expires_at") == "" else {}), TokenPatch)
        token = await request.operations.tokens.update(request.user, token.id, patch)
    except (InvalidRequest, Conflict) as error:
        context = refusal(error, ("name", *_BLANK_NAMESPACES))
        return await _tokens_page(request, error.status, edited=token, form=edit.form, **context)
    return redirect(request, "/tokens", f"The token {quoted(token.name)} is saved.")


async def _tokens_page(
    request: ConsoleRequest, status: int = 200, made: NewToken | None = None, edited: Token | None = None, **more: Any
) -> Html:
    cursor = request.asked(TokensQuery).cursor
    tokens = await request.operations.tokens.page(request.user, cursor=cursor)
    return render(request, "tokens.html", status, tokens=tokens, cursor=cursor, made=made, edited=edited, **more)


def _texts_of(token: Token) -> dict[str, str]:
    namespaces = {name: ", ".join(getattr(token, name)) for name in _BLANK_NAMESPACES}
    expires_at = instant(token.expires_at) if token.expires_at else ""
    return {"name": token.name, "role": token.role, **namespaces, "expires_at": expires_at}


def _token_request(form: dict[str, str], now: float) -> TokenRequest:
    namespaces = {name: names_from(form.get(name, blank)) for name, blank in _BLANK_NAMESPACES.items()}
    asked = checked(form | namespaces, TokenForm)
    return replace(
        asked, expires_at=datetime.fromtimestamp(now, UTC) + timedelta(days=asked.days) if asked.days else None
    )


ROUTES = [list_tokens, change_tokens]
