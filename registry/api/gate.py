"""What every request passes first: the path prefix, its id, its timing and its log line.

Litestar's own cost per request is about the whole budget for a resolve, so a resolve by skill that succeeds is
answered here, by the same operation. Anything else about it, every error included, is left to its route.
"""

import logging
import re
import secrets
from functools import lru_cache
from time import perf_counter
from typing import Any

from litestar.types import ASGIApp
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from registry.api.call import secret_of
from registry.api.metrics import Metrics
from registry.api.queries import ResolveQuery, parse_query
from registry.catalog.filters import Selection, select_within
from registry.errors import RegistryError
from registry.logs import request_id
from registry.operations import Operations

log = logging.getLogger(__name__)

_REQUEST_ID = re.compile(rb"[\w.:-]{1,100}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_JSON = (b"content-type", b"application/json")
_LONGEST_CACHED = 500


class Gate:
    def __init__(self, app: ASGIApp, operations: Operations, metrics: Metrics) -> None:
        self.app = app
        self._behind_proxy = ProxyHeadersMiddleware(app, list(operations.settings.trusted_proxy))  # type: ignore[arg-type]
        self._access, self._resolving = operations.access, operations.resolving
        self._prefix = operations.settings.path_prefix
        self._cors = bool(operations.settings.cors_origin)
        self._requests = metrics.requests
        self._time_resolve = metrics.requests["GET", "/v1/resolve", 200].observe

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started = perf_counter()
        # Some proxies strip their prefix, and some leave it on.
        if self._prefix and f"{scope['path']}/".startswith(f"{self._prefix}/"):
            scope["path"] = scope["path"].removeprefix(self._prefix) or "/"
            scope["raw_path"] = scope["raw_path"].removeprefix(self._prefix.encode()) or b"/"
        if scope["path"] == "/v1/resolve" and scope["method"] == "GET" and (body := self._resolve(scope)):
            headers = [_JSON, (b"content-length", b"%d" % len(body))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": body})
            return self._time_resolve(perf_counter() - started)
        return await self._pass_on(scope, receive, send, started)

    def _resolve(self, scope: Any) -> bytes | None:
        caller = self._access.known(secret_of(scope["headers"]))
        if not caller or (self._cors and any(name == b"origin" for name, _ in scope["headers"])):
            return None
        query_string = scope["query_string"]
        if len(query_string) > _LONGEST_CACHED or b"skill=" not in query_string:
            return None
        try:
            query = _skill_query(query_string, caller.reads, caller.home)
            if body := query and self._resolving.by_skill(*query):
                self._access.reads.spend(caller)
        except RegistryError:
            return None
        return body

    async def _pass_on(self, scope: Any, receive: Any, send: Any, started: float) -> None:
        given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        identifier = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8).encode()
        request_id.set(identifier.decode())
        status = 500

        async def send_with_id(message: Any) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = [(b"x-request-id", identifier), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        try:
            await self._behind_proxy(scope, receive, send_with_id)
        finally:
            # The route's template, never the URL: that may hold a secret, and has no bound as a label.
            route, seconds = scope.get("path_template", "unknown"), perf_counter() - started
            method = scope["method"] if scope["method"] in _METHODS else "OTHER"
            self._requests[method, route, status].observe(seconds)
            # Reads, heartbeats and registrations come by the thousand. The audit trail has the last.
            routine = status < 400 and (method in ("GET", "PUT") or route == "/v1/agents")
            level = logging.DEBUG if routine else logging.INFO
            if log.isEnabledFor(level):
                actor = getattr(scope.get("user"), "actor", None)
                fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
                log.log(level, "request", extra=fields | {"actor": actor})


@lru_cache(maxsize=100_000)
def _skill_query(query_string: bytes, reads: frozenset[str] | None, home: str) -> tuple[Selection, int] | None:
    query = parse_query(query_string, ResolveQuery)
    return (select_within(reads, home, query.filters), query.limit) if query.skill and query.q is None else None
