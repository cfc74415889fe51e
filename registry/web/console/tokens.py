"""Making and revoking tokens."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta

from registry.protocol.errors import InvalidRequest, Unauthorized
from registry.protocol.schemas import NewToken, TokenRequest
from registry.web.console.pages import Html, page, redirect, render
from registry.web.console.request import ConsoleRequest, checked
from registry.web.queries import Cursor, NoQuery


class TokensQuery(NoQuery, frozen=True, kw_only=True):
    cursor: Cursor = None


class TokenForm(NoQuery, frozen=True, kw_only=True):
    revoke: str | None = None
    name: str = ""
    role: str = ""
    owner: str | None = None
    namespaces: str = ""
    read_namespaces: str = ""
    days: Annotated[int, Meta(ge=1, le=36_500)] | None = None


@page("/tokens")
async def list_tokens(request: ConsoleRequest) -> Html:
    if not request.signed_in:
        raise Unauthorized("Sign in first.")
    return _tokens_page(request)


@page("/tokens", "POST", writes=True)
async def change_tokens(request: ConsoleRequest) -> Html:
    form, tokens = request.sent(TokenForm), request.operations.tokens
    if form.revoke:
        await tokens.revoke(request.user, form.revoke)
        return redirect(request, "/tokens?done=revoked")
    try:
        made = await tokens.create(request.user, _token_request(form, request.operations.clock()))
    except InvalidRequest as error:
        return _tokens_page(request, error.status, error=error)
    return _tokens_page(request, made=made, form={})


def _tokens_page(request: ConsoleRequest, status: int = 200, made: NewToken | None = None, **context: Any) -> Html:
    cursor, operations = request.asked(TokensQuery).cursor, request.operations
    tokens, in_use = operations.tokens.page(request.user, cursor=cursor), operations.tokens.origin_id(request.user)
    return render(request, "tokens.html", status, tokens=tokens, cursor=cursor, in_use=in_use, made=made, **context)


def _token_request(form: TokenForm, now: float) -> TokenRequest:
    values = {
        "name": form.name,
        "role": form.role,
        "owner": form.owner,
        "namespaces": _names(form.namespaces),
        "read_namespaces": _names(form.read_namespaces),
        "expires_at": datetime.fromtimestamp(now, UTC) + timedelta(days=form.days) if form.days else None,
    }
    return checked(values, TokenRequest)


def _names(text: str) -> list[str]:
    return re.findall(r"[^\s,，、]+", text)


ROUTES = [list_tokens, change_tokens]
