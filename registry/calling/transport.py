"""HTTP to agents, on aiohttp. It follows no redirect, keeps no cookie, and knows whether a body was sent."""

import asyncio
import errno
import ssl
from collections.abc import Mapping
from functools import lru_cache, partial
from time import monotonic
from typing import Any

import aiohttp
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from yarl import URL

from registry.calling.route import REFUSED, TIMED_OUT, OutboundError, Route, http_host

_SOCKS_ERRORS = (ProxyConnectionError, ProxyError, ProxyTimeoutError)
NETWORK_ERRORS = (aiohttp.ClientError, OSError, ValueError, asyncio.TimeoutError, *_SOCKS_ERRORS)
NO_CONNECTION = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
CONTINUE_SECONDS = 1.0  # how long a body waits for `100 Continue`, as in curl

_IDLE_SECONDS = 1.0  # shorter than most servers keep an idle connection
_READ_AHEAD_BYTES = 4096  # past this, nothing more is read from a socket until the reader has caught up
_NEARBY_SECONDS = 0.5  # the time to connect to each address, if a host has several


class Body(aiohttp.Payload):
    """A request's body. With `waits`, it is held back until the server asks for it with `100 Continue`.

    A server cannot act on a body that was not sent. So if the connection breaks before then, as an idle one does when
    its server stops, the request is certain to have started nothing.
    """

    _autoclose = True

    def __init__(self, content: bytes, *, waits: bool = False) -> None:
        super().__init__(content, content_type="application/json")
        self._size, self.waits = len(content), waits
        self.sent_at: float | None = None
        self.was_asked_for = waits  # becomes False if no `100 Continue` comes in time

    async def write(self, writer: Any) -> None:
        self.sent_at = monotonic()
        content, self._value = self._value, b""  # a long call would otherwise hold a second copy of its message
        await writer.write(content)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return str(self._value, encoding, errors)


class _Request(aiohttp.ClientRequest):
    """Limits the wait for `100 Continue`, since aiohttp would wait for ever on a server that ignores `Expect`."""

    async def write_bytes(self, *arguments: Any) -> None:
        timer = self._continue and self.loop.call_later(CONTINUE_SECONDS, self._stop_waiting)
        try:
            await super().write_bytes(*arguments)
        except aiohttp.ClientConnectionResetError:
            pass  # the wait for the response reports it, and nobody awaits this task
        finally:
            if timer:
                timer.cancel()

    def _stop_waiting(self) -> None:
        if self._continue and not self._continue.done() and isinstance(self.body, Body):
            self.body.was_asked_for = False
            self._continue.set_result(True)


class Transport:
    """A pool of HTTP connections. If it is given no time limits, its callers must set their own."""

    def __init__(
        self, user_agent: str, *, connect_seconds: float | None = None, silent_seconds: float | None = None
    ) -> None:
        self.connect_seconds, self.silent_seconds = connect_seconds, silent_seconds
        # Compression would buffer a stream's events.
        self._headers = {"User-Agent": user_agent, "Accept-Encoding": "identity"}
        self._timeout = aiohttp.ClientTimeout(connect=connect_seconds, sock_read=silent_seconds)
        self._sessions: dict[tuple[bool, str | None], aiohttp.ClientSession] = {}

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def open(
        self, method: str, url: URL, route: Route, headers: Mapping[str, str], body: Body | None, *, reuse: bool = True
    ) -> aiohttp.ClientResponse:
        """Send a request, and return the response with its body unread. Without `reuse`, it gets its own connection.

        Opening and reading raise `OutboundError` or `NETWORK_ERRORS`.
        """
        host, session = http_host(url), self._session(reuse, route.proxy)
        headers = {"Host": url.host_port_subcomponent or "", **headers, **route.headers}
        if route.query:
            url = url.without_query_params(*route.query).extend_query(route.query)

        async def send_to(address: str, timeout: aiohttp.ClientTimeout) -> aiohttp.ClientResponse:
            response = await session.request(
                method,
                url if address == host else _with_host(url, address),
                headers=headers,
                data=body,
                expect100=bool(body and body.waits),
                ssl=route.tls or True,
                server_hostname=host if url.scheme == "https" else None,
                allow_redirects=False,
                timeout=timeout,
            )
            if response.status == 407:  # for https, aiohttp raises this itself
                response.close()
                raise OutboundError("broken", _proxy_answered(407))
            return response

        addresses = route.addresses or (host,)
        slow, failures = [], []
        for address in addresses if len(addresses) > 1 else ():
            try:
                return await send_to(address, aiohttp.ClientTimeout(None, _NEARBY_SECONDS, self.silent_seconds))
            except aiohttp.ConnectionTimeoutError:
                slow.append(address)
            except aiohttp.ClientConnectorError as failure:
                failures.append(failure)
        if failures and not slow:
            raise failures[0]
        return await send_to((slow or addresses)[0], self._timeout)  # a slow address may just be far away

    def _session(self, reuse: bool, proxy: str | None) -> aiohttp.ClientSession:
        if (reuse, proxy) not in self._sessions:
            options: dict[str, Any] = {"keepalive_timeout": _IDLE_SECONDS} if reuse else {"force_close": True}
            socks = proxy.replace("socks5h:", "socks5:") if proxy and proxy.startswith("socks") else None
            connect = partial(ProxyConnector.from_url, socks, rdns=True) if socks else aiohttp.TCPConnector
            self._sessions[reuse, proxy] = aiohttp.ClientSession(
                connector=connect(limit=0, **options),
                proxy=None if socks else proxy,
                headers=self._headers,
                cookie_jar=aiohttp.DummyCookieJar(),
                request_class=_Request,
                read_bufsize=_READ_AHEAD_BYTES,
            )
        return self._sessions[reuse, proxy]


_with_host = lru_cache(maxsize=1024)(URL.with_host)


def explain_failure(error: Exception) -> OutboundError:
    # Use only fixed messages, since a library's message can quote what a private server sent.
    match error:
        case OutboundError():
            return error
        case asyncio.TimeoutError():
            return OutboundError("silent", TIMED_OUT)
        case aiohttp.ClientProxyConnectionError() | ProxyConnectionError():
            return OutboundError("silent", "was not contacted: the outbound proxy does not answer")
        case aiohttp.ClientHttpProxyError():
            return OutboundError("broken", _proxy_answered(error.status))
        case aiohttp.ClientConnectorCertificateError() | ssl.SSLCertVerificationError():
            why = getattr(getattr(error, "certificate_error", error), "verify_message", "invalid").partition(",")[0]
            advice = "For a private CA, give the registry --ca-file, and a client SSL_CERT_FILE"
            return OutboundError("broken", f"has a certificate that fails: {why}. {advice}")
        case aiohttp.ClientSSLError() | ssl.SSLError():
            return OutboundError("broken", "failed the TLS handshake. Check that it serves https on that port")
        case OSError(errno=errno.ECONNREFUSED):
            return OutboundError("refused", REFUSED)
        case aiohttp.ClientConnectorError() | OSError(errno=errno.EHOSTUNREACH | errno.ENETUNREACH) | ProxyError():
            return OutboundError("silent", "cannot be reached from this network")
        case aiohttp.ClientPayloadError():
            return OutboundError("broken", "closed the connection in the middle of its answer")
        case aiohttp.ClientConnectionError() | OSError():
            return OutboundError("broken", "closed the connection without an answer")
        case _:
            return OutboundError("broken", "did not answer in valid HTTP")


def _proxy_answered(status: int) -> str:
    advice = ". Check the credentials in --outbound-proxy, or in a client's proxy variable" if status == 407 else ""
    return f"was not reached: the outbound proxy answered {status}{advice}"
