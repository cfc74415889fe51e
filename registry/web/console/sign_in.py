"""Signing a browser in, by a token or a one-time link, and out."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from registry.protocol.errors import Unauthorized
from registry.web.admission import admit, base_url
from registry.web.api.routing import route
from registry.web.console.pages import Html, page, redirect, render
from registry.web.console.request import ConsoleRequest
from registry.web.queries import NoQuery
from registry.web.request import WebRequest

# To a browser, `//host` and `/\host` are other sites.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class SignInLink(Struct, frozen=True):
    url: Annotated[str, Meta(examples=["http://127.0.0.1:8420/sign-in?link=areg_…"])]


class SignIn(NoQuery, frozen=True, kw_only=True):
    link: str = ""
    token: str = ""
    next: str = "/"
    ended: bool = False
    signed_out: bool = False

    @property
    def destination(self) -> str:
        return self.next if _OWN_PATH.fullmatch(self.next) else "/"


@route("POST", "/v1/sign-in-links", reply=SignInLink, statuses=(201,), costs_a_write=True)
async def create_sign_in_link(request: WebRequest) -> SignInLink:
    """Make a link that signs a browser in

    It works once, within a quarter of an hour. The session has this token's rights, and ends with it.
    """
    return SignInLink(f"{base_url(request)}/sign-in?link={await request.operations.tokens.sign_in_link(request.user)}")


@page("/sign-in", public=True)
async def sign_in_page(request: ConsoleRequest) -> Html:
    asked = request.asked(SignIn)
    if not asked.link:
        return render(request, "sign_in.html", next=asked.destination, ended=asked.ended, signed_out=asked.signed_out)
    try:
        return await _enter(request, await request.operations.tokens.trade_link(asked.link), asked)
    except Unauthorized as error:
        return render(request, "sign_in.html", error.status, error=error, next=asked.destination)


@page("/sign-in", "POST", public=True)
async def sign_in(request: ConsoleRequest) -> Html:
    request.require_same_origin()
    form, operations = request.sent(SignIn), request.operations
    try:
        if not form.token:
            raise Unauthorized("Paste a token. On the registry's machine, `agent-registry token show` prints one.")
        caller = await admit(request, form.token.removeprefix("Bearer "), writes=True)
    except Unauthorized as error:
        return render(request, "sign_in.html", error.status, faults={"token": error.detail}, next=form.destination)
    return await _enter(request, await operations.tokens.start_session(caller), form)


@page("/sign-out", "POST", public=True)
async def sign_out(request: ConsoleRequest) -> Html:
    request.require_same_origin()
    if request.session_has_ended:  # the form's session has ended, and the cookie may belong to a newer one
        return redirect(request, "/sign-in?ended=true")
    await _end_session(request)
    response = redirect(request, "/sign-in?signed_out=true")
    response.set_cookie(request.split("")[0])
    return response


async def _enter(request: ConsoleRequest, session: str, sign_in: SignIn) -> Html:
    await _end_session(request)
    cookie, key = request.split(session)
    response = render(request, "session.html", key=key, next=sign_in.destination)
    response.set_cookie(cookie)
    return response


async def _end_session(request: ConsoleRequest) -> None:
    if request.me and request.key and request.operations.tokens.is_session(request.me):
        await request.operations.tokens.revoke(request.me, request.me.token_id)


ROUTES = [create_sign_in_link, sign_in_page, sign_in, sign_out]
