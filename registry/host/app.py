"""A script as an A2A agent: the official SDK's routes, behind a check of who is calling."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.types import AgentCard
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from registry.host.description import a2a_card
from registry.host.executor import RecentTasks, ScriptExecutor
from registry.host.runner import Script

_LONGEST_HEARING = 2.0


def create_app(script: Script, url: str, *, caller_token: str | None, concurrency: int, max_request: int) -> ASGIApp:
    card = ParseDict(a2a_card(script.card, url, guarded=bool(caller_token)), AgentCard())
    executor = ScriptExecutor(script, concurrency)
    handler = DefaultRequestHandler(executor, RecentTasks(), card)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        try:
            yield
            await handler.aclose()
        finally:
            executor.close()

    app = Starlette(
        routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)],
        middleware=[Middleware(_Door, token=caller_token)],
        lifespan=lifespan,
        max_body_size=max_request,
    )
    return _heard_out(app)


def is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    return False


def _heard_out(app: ASGIApp) -> ASGIApp:
    """Discards the rest of a request before it is refused. A caller that is still sending would see only a reset."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        more = True

        async def read() -> Message:
            nonlocal more
            message = await receive()
            more = message.get("more_body", False)
            return message

        async def answer(message: Message) -> None:
            if message.get("status", 0) >= 400:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_HEARING):
                        while more:
                            await read()
            await send(message)

        await app(scope, read, answer)

    return serve


class _Door:
    """Lets anyone read the card, so that a registry can, and only callers start work."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope.get("method") == "POST" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        if self._token:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and secrets.compare_digest(token.strip().encode(), self._token.encode()):
                return None
            detail = "Send this agent's caller token as `Authorization: Bearer TOKEN`."
            return JSONResponse({"detail": detail}, 401, headers={"WWW-Authenticate": "Bearer"})
        # Any web page can make its visitor's browser post to loopback, but cannot hide where it came from.
        if "origin" in headers and not is_loopback(headers["origin"]):
            return JSONResponse({"detail": "Web pages may not call this agent unless it has a --caller-token."}, 403)
        return None
