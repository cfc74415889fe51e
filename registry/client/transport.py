"""HTTP to agents, which follows no redirect and keeps no cookie. httpx takes the requests that go through a proxy."""

import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property, lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from math import inf
from typing import NamedTuple
from urllib.request import getproxies

import httpx

from registry import __version__
from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.http import AgentRequest
from registry.client.background import TimeLimit
from registry.client.exchange import CONNECT_SECONDS, NEVER_SENT, PRIVATE_CA, default_tls, describe, http_client
from registry.client.location import parse_url
from registry.protocol.connections import Connection, ConnectionPool, Peer
from registry.protocol.failover import Outcome

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {"user-agent": f"agent-registry-client/{__version__}", "accept-encoding": "identity"}


class ResponseHead(NamedTuple):
    status: int
    content_type: str


class _Target(NamedTuple):
    peer: Peer
    authority: str
    path: str


class AgentHttp:
    def __init__(self, verify: ssl.SSLContext | None) -> None:
        self._verify = verify
        self._connections = ConnectionPool(silent_seconds=inf)  # a call has a time limit of its own
        self._has_proxy = not getproxies().keys().isdisjoint(("http", "https", "all"))

    async def close(self) -> None:
        self._connections.close()
        if "_proxied" in vars(self):
            await self._proxied.aclose()

    def send(
        self, request: AgentRequest, credentials: dict[str, str], *, may_reuse: bool = False
    ) -> AsyncGenerator[ResponseHead | bytes, None]:
        """Yields the response's head, and then its body in chunks. A fault of the network is an `A2aError`."""
        target = _target(request.url)
        headers = _HEADERS | {name.lower(): value for name, value in request.headers.items()} | credentials
        by_proxy = self._has_proxy and target.peer.address not in _LOOPBACK
        if by_proxy or not may_reuse:
            headers["connection"] = "close"
        if by_proxy:
            return self._send_by_proxy(request, headers)
        return self._send_directly(request, headers, target, may_reuse)

    async def _send_directly(
        self, request: AgentRequest, headers: dict[str, str], target: _Target, may_reuse: bool
    ) -> AsyncGenerator[ResponseHead | bytes, None]:
        headers["host"] = target.authority
        connection = (may_reuse and self._connections.take(target.peer)) or await self._connect(target.peer)
        try:
            await connection.request(request.method, target.path, headers, request.body or b"")
            yield ResponseHead(connection.status, connection.headers.get(b"content-type", b"").decode("latin-1"))
            while chunk := await connection.read():
                yield chunk
        except (OSError, ValueError) as error:
            cause = "the connection broke" if isinstance(error, OSError) else "its reply is not valid HTTP"
            raise A2aError(cause, outcome=Outcome.BROKEN) from error
        finally:
            connection.release()

    async def _connect(self, peer: Peer) -> Connection:
        tls = (self._verify or default_tls()) if peer.tls_name else None
        # Happy Eyeballs, for a name that may have addresses of both families.
        stagger = None if peer.address[-1].isdigit() else 0.25
        try:
            with TimeLimit(CONNECT_SECONDS):
                return await self._connections.connect(peer, tls, happy_eyeballs_delay=stagger)
        except OSError as error:
            raise _network_error(error, Outcome.UNAVAILABLE) from error
        raise A2aError("connecting timed out", outcome=Outcome.UNAVAILABLE)

    async def _send_by_proxy(
        self, request: AgentRequest, headers: dict[str, str]
    ) -> AsyncGenerator[ResponseHead | bytes, None]:
        try:
            async with self._proxied.stream(request.method, request.url, content=request.body, headers=headers) as got:
                yield ResponseHead(got.status_code, got.headers.get("content-type", ""))
                async with aclosing(got.aiter_bytes()) as chunks:  # type: ignore[type-var]
                    async for chunk in chunks:
                        yield chunk
        except httpx.HTTPError as error:
            outcome = Outcome.UNAVAILABLE if isinstance(error, NEVER_SENT) else Outcome.BROKEN
            raise _network_error(error, outcome) from error

    @cached_property
    def _proxied(self) -> httpx.AsyncClient:
        return http_client(
            httpx.AsyncClient,
            self._verify,
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # cookies cross ports, and so origins
        )


@lru_cache(maxsize=1024)
def _target(text: str) -> _Target:
    url = parse_url(text)  # the parser that also decides which origin a credential goes to
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65_535:
        raise A2aError("its endpoint is not an HTTP URL", outcome=Outcome.UNAVAILABLE)
    host, tls = url.raw_host.decode(), url.scheme == "https"
    peer = Peer(host, url.port or (443 if tls else 80), host if tls else None)
    return _Target(peer, url.netloc.decode(), url.raw_path.decode())


def _network_error(error: Exception, outcome: Outcome) -> A2aError:
    cause = describe(error)
    return A2aError(f"{cause}. {PRIVATE_CA}" if "CERTIFICATE_VERIFY_FAILED" in cause else cause, outcome=outcome)
