"""A script as an A2A agent: the official SDK's routes, behind checks of the caller and of the load."""

import asyncio
import hashlib
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from email.utils import formatdate
from ipaddress import ip_address
from urllib.parse import urlsplit

from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.request_handlers.response_helpers import agent_card_to_dict, build_error_response
from a2a.server.routes import create_jsonrpc_routes
from a2a.types import AgentCard
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import ContentTypeNotSupportedError
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from registry.host.description import a2a_card
from registry.host.executor import RecentTasks, ScriptExecutor
from registry.host.runner import Script
from registry.protocol.bearer import bearer_security

_DRAIN_SECONDS = 2.0
_STARTS_A_TASK = ("SendMessage", "SendStreamingMessage", "message/send", "message/stream")


def create_app(script: Script, url: str, *, caller_token: str | None, concurrency: int, max_request: int) -> ASGIApp:
    card = ParseDict(a2a_card(script.card, url), AgentCard())
    executor = ScriptExecutor(script, concurrency)
    handler = DefaultRequestHandler(executor, RecentTasks(), card)
    (rpc_route,) = create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)
    published = json.dumps(agent_card_to_dict(card) | (bearer_security("bearer") if caller_token else {})).encode()
    etag = f'"{hashlib.sha256(published).hexdigest()}"'
    cache_headers = {"Cache-Control": "max-age=60", "ETag": etag, "Last-Modified": formatdate(usegmt=True)}

    async def serve_card(request: Request) -> Response:
        if etag in request.headers.get("If-None-Match", ""):
            return Response(status_code=304, headers=cache_headers)
        return Response(published, headers=cache_headers, media_type="application/json")

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        try:
            yield
            await handler.aclose()
        finally:
            executor.close()

    # The card is public, so that a registry can read it.
    admission = _Admission(rpc_route.endpoint, executor, caller_token)
    routes = [Route(AGENT_CARD_WELL_KNOWN_PATH, serve_card), Route("/", admission, methods=["POST"])]
    return _drain_before_refusing(Starlette(routes=routes, lifespan=lifespan, max_body_size=max_request))


def is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    return False


def _drain_before_refusing(app: ASGIApp) -> ASGIApp:
    """Make the app read the rest of a request before refusing it.

    A caller that is still sending would see only a reset.
    """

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
                    async with asyncio.timeout(_DRAIN_SECONDS):
                        while more:
                            await read()
            await send(message)

        await app(scope, read, answer)

    return serve


class _Admission:
    """Passes a JSON-RPC request to the SDK if its caller may send it, and there is room for the task that it starts."""

    def __init__(
        self, answer: Callable[[Request], Awaitable[Response]], executor: ScriptExecutor, token: str | None
    ) -> None:
        self._answer, self._executor, self._token = answer, executor, token
        self._open_calls = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if refusal := self._refuse_caller(request.headers):
            return await refusal(scope, receive, send)
        try:
            body = await request.json()  # the SDK gets the same, cached
        except ClientDisconnect:
            return None
        except (ValueError, RecursionError):
            if "json" not in request.headers.get("content-type", "json"):
                error = ContentTypeNotSupportedError("Send JSON, as application/json.")
                return await JSONResponse(build_error_response(None, error))(scope, receive, send)
            body = None

        is_call = isinstance(body, dict) and body.get("method") in _STARTS_A_TASK
        # Open calls count too, since the executor learns of a burst only after all of it has passed this check.
        if is_call and max(self._open_calls, self._executor.unfinished) >= self._executor.capacity:
            # 503 says that nothing has started. With a JSON-RPC error in it, the SDK's client would hide the status.
            detail = f"{self._executor.capacity} tasks are running or waiting. Try again later."
            refusal = JSONResponse({"detail": detail}, 503, headers={"Retry-After": "1"})
            return await refusal(scope, receive, send)
        self._open_calls += is_call
        try:
            await (await self._answer(request))(scope, receive, send)
        finally:
            self._open_calls -= is_call

    def _refuse_caller(self, headers: Headers) -> Response | None:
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
