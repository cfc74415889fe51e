"""HTTP to agents. Each request has a connection of its own, follows no redirect and keeps no cookie.

When a reused connection breaks, nobody can tell whether the agent closed it idle or died at work, so the message could
not be sent again. On a new one, an agent that has stopped refuses, which is safe. With no pool to manage, h11 on a
plain socket costs a fraction of what httpx does; httpx remains for requests that go through a proxy.
"""

import asyncio
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property, lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import NamedTuple
from urllib.request import getproxies

import h11
import httpx

from registry import __version__
from registry.client.background import TimeLimit
from registry.client.exchange import CONNECT_SECONDS, NEVER_SENT, PRIVATE_CA, default_tls, describe, http_client
from registry.client.location import parse_url
from registry.protocol.a2a.errors import A2aError
from registry.protocol.a2a.http import AgentRequest
from registry.protocol.failover import Outcome

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {"user-agent": f"agent-registry-client/{__version__}", "accept-encoding": "identity", "connection": "close"}


class ResponseHead(NamedTuple):
    status: int
    content_type: str


class _Target(NamedTuple):
    tls: bool
    host: str
    port: int
    authority: str
    path: bytes


class AgentHttp:
    def __init__(self, verify: ssl.SSLContext | None) -> None:
        self._verify = verify
        self._has_proxy = not getproxies().keys().isdisjoint(("http", "https", "all"))

    async def close(self) -> None:
        if "_proxied" in vars(self):
            await self._proxied.aclose()

    def send(self, request: AgentRequest, credentials: dict[str, str]) -> AsyncGenerator[ResponseHead | bytes, None]:
        """Yields the response's head, and then its body in chunks. A fault of the network is an `A2aError`."""
        target = _target(request.url)
        headers = _HEADERS | {name.lower(): value for name, value in request.headers.items()} | credentials
        if self._has_proxy and target.host not in _LOOPBACK:
            return self._send_by_proxy(request, headers)
        return self._send_directly(request, headers, target)

    async def _send_directly(
        self, request: AgentRequest, headers: dict[str, str], target: _Target
    ) -> AsyncGenerator[ResponseHead | bytes, None]:
        headers["host"] = target.authority
        if request.method == "POST":
            headers["content-length"] = str(len(request.body or b""))
        parser = h11.Connection(h11.CLIENT)
        reader, writer = await self._connect(target)
        try:
            head = parser.send(h11.Request(method=request.method, target=target.path, headers=list(headers.items())))
            writer.write(head + (request.body or b""))
            while type(event := parser.next_event()) is not h11.EndOfMessage:
                if event is h11.NEED_DATA:
                    parser.receive_data(await reader.read(2**18))
                elif type(event) is h11.Data:
                    yield bytes(event.data)
                elif type(event) is h11.Response:
                    content_type = dict(event.headers).get(b"content-type", b"")
                    yield ResponseHead(event.status_code, content_type.decode("latin-1"))
                elif type(event) is not h11.InformationalResponse:
                    raise h11.RemoteProtocolError("no response")
        except (OSError, h11.ProtocolError) as error:
            cause = "the connection broke" if reader.at_eof() else describe(error)
            raise A2aError(cause, outcome=Outcome.BROKEN) from error
        finally:
            writer.transport.abort()

    async def _connect(self, target: _Target) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        tls = (self._verify or default_tls()) if target.tls else None
        # Happy Eyeballs, for a name that may have addresses of both families.
        stagger = None if target.host[-1].isdigit() else 0.25
        try:
            with TimeLimit(CONNECT_SECONDS):
                return await asyncio.open_connection(target.host, target.port, ssl=tls, happy_eyeballs_delay=stagger)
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
    tls = url.scheme == "https"
    return _Target(tls, url.raw_host.decode(), url.port or (443 if tls else 80), url.netloc.decode(), url.raw_path)


def _network_error(error: Exception, outcome: Outcome) -> A2aError:
    cause = describe(error)
    return A2aError(f"{cause}. {PRIVATE_CA}" if "CERTIFICATE_VERIFY_FAILED" in cause else cause, outcome=outcome)
