"""The outermost ASGI layer.

It strips the path prefix, tries the fast paths, and gives a request its id and log line.
"""

import logging
import re
from functools import partial
from time import perf_counter, time
from typing import Any

from litestar import Litestar
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from registry.operations import Operations
from registry.operations.calls import request_id
from registry.protocol.calls import new_id
from registry.protocol.errors import InvalidRequest
from registry.web.bodies import Bodies
from registry.web.errors import send_problem
from registry.web.fast_path import LEASES, FastPath
from registry.web.gateway.calls import CALLS, serve_call
from registry.web.metrics import Metrics
from registry.web.prefix import PathPrefix
from registry.web.replies import guard_reply
from registry.web.request import send_body

log = logging.getLogger(__name__)

_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
# The paths where HEAD is answered as GET. Elsewhere a GET may open a stream, or use up a sign-in link.
_TAKES_HEAD = re.compile(r"/healthz|/readyz|/\.well-known/[^/]+|/v1/agents/[^/]+/card|/call/.+")
_AGENTS = "/v1/agents"
_CALL_ROUTE, _LEASE_ROUTE = CALLS + "{target}", LEASES + "{lease_id}"
_LONGEST_PATH = 8192  # Litestar's router keeps the last 1,024 paths
_PATH_TOO_LONG = InvalidRequest(f"The URL's path is longer than the limit of {_LONGEST_PATH:,} characters.")


class Entrance:
    def __init__(self, app: Litestar, operations: Operations, metrics: Metrics) -> None:
        self.app, self._access = app, operations.access
        self._behind_proxy = ProxyHeadersMiddleware(app, list(operations.settings.trusted_proxy))  # type: ignore[arg-type]
        self._fast_path, self._bodies = FastPath(operations), Bodies(operations)
        # Litestar adds the CORS headers, so when CORS is on, calls must go through its route.
        self._serve_call = None if operations.settings.cors_origin else partial(serve_call, operations)
        self._prefix = PathPrefix(prefix, app) if (prefix := operations.settings.path_prefix) else None
        self._requests = metrics.requests
        self._resolves = metrics.requests["GET", "/v1/resolve", 200]
        self._heartbeats = metrics.requests["PUT", _LEASE_ROUTE, 200]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started = perf_counter()
        if self._prefix:
            self._prefix.strip(scope)
        body = timings = None
        if scope["path"] == "/v1/resolve" and scope["method"] == "GET":
            body, timings = self._fast_path.resolve(scope), self._resolves
        elif scope["method"] == "PUT" and scope["path"].startswith(LEASES):
            try:
                body, timings = await self._fast_path.heartbeat(scope, receive), self._heartbeats
            except Exception as error:
                scope["path_template"] = _LEASE_ROUTE
                return await self._pass_on(partial(_refuse, error), scope, receive, send, started)
        elif scope["method"] == "POST" and scope["path"].startswith(CALLS) and self._serve_call:
            scope["path_template"] = _CALL_ROUTE
            return await self._pass_on(self._serve_call, scope, receive, send, started)
        elif (scope["method"], scope["path"]) == ("POST", _AGENTS) and self._fast_path.takes_registration(scope):
            scope["path_template"] = _AGENTS
            return await self._pass_on(self._fast_path.register, scope, receive, send, started)
        if not (body and timings):
            app = self._behind_proxy if len(scope["path"]) <= _LONGEST_PATH else partial(_refuse, _PATH_TOO_LONG)
            return await self._pass_on(app, scope, receive, send, started)
        await send_body(send, 200, body)
        return timings.observe(perf_counter() - started)

    async def _pass_on(self, app: Any, scope: Any, receive: Any, send: Any, started: float) -> None:
        given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        identifier = given if _REQUEST_ID.fullmatch(given) else new_id(time()).encode()
        request_id.set(identifier.decode())
        method, status = scope["method"] if scope["method"] in _METHODS else "OTHER", 500
        if method == "HEAD" and _TAKES_HEAD.fullmatch(scope["path"]):
            scope = scope | {"method": "GET"}  # a copy, so that uvicorn still leaves the body out

        async def send_with_id(message: Any) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = [(b"x-request-id", identifier), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        # The gateway does its own accounting of a call's reply.
        is_call = scope["path"].startswith(CALLS) and method == "POST"
        send_reply = send_with_id if is_call else guard_reply(self._access, scope, send_with_id)
        try:
            await app(scope, self._bodies.guard(scope, receive), send_reply)
        finally:
            # Use the route's template, not the URL, which may hold a secret and would give a label unbounded values.
            route, seconds = scope.get("path_template", "unknown"), perf_counter() - started
            self._requests[method, route, status].observe(seconds)
            # Reads, registrations and calls are too frequent to log here.
            # The audit trail and the call log have the last two.
            routine = status < 400 and (method in ("GET", "HEAD", "PUT") or route in (_AGENTS, _CALL_ROUTE))
            routine |= (status, route) == (404, "/v1/resolve")  # a client that waits for a skill gets this often
            level = logging.DEBUG if routine else logging.INFO
            if log.isEnabledFor(level):
                actor = getattr(scope.get("user"), "actor", None)
                fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
                log.log(level, "request", extra=fields | {"actor": actor})


async def _refuse(error: Exception, scope: Any, receive: Any, send: Any) -> None:
    await send_problem(send, error)
