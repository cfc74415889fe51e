"""The client for outbound HTTP. The address policy and the size and time caps are applied here."""

import asyncio
import copy
import dataclasses
import errno
import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Literal

import aiohttp
from msgspec import Struct
from yarl import URL

from registry import __version__
from registry.caching import cached
from registry.domain.address_policy import Address, AddressPolicy, Reach, literal_address
from registry.domain.urls import is_same_origin
from registry.outbound.shortage import raise_if_out_of_descriptors
from registry.protocol.connections import FRESH_SECONDS, Connection, ConnectionPool, Peer
from registry.protocol.errors import ConfigurationError
from registry.settings import MIB, Settings

DnsResolver = Callable[[str], Awaitable[Sequence[str]]]
# `silent` is what a fault in our own network would look like too; `broken` is worth a second try.
FailureKind = Literal["not_allowed", "refused", "silent", "broken", "too_large"]

REDIRECTS = (301, 302, 303, 307, 308)
TIMED_OUT = "did not answer in time"
NETWORK_ERRORS = (aiohttp.ClientError, OSError, ValueError)
_BEFORE_SENDING = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
_NO_TIMEOUT = aiohttp.ClientTimeout()
_DNS_SECONDS = 1.0
_MAX_REDIRECTS = 5
_MAX_ADDRESSES = 4
_HEADERS = {"User-Agent": f"agent-registry/{__version__}", "Accept": "application/json", "Accept-Encoding": "gzip"}
_CALL_HEADERS = _HEADERS | {"Accept-Encoding": "identity"}  # a compressor would hold a stream's events back


class OutboundError(Exception):
    """A request that got no usable reply. The message follows the URL in a sentence, and quotes no reply."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class HttpReply(Struct, frozen=True):
    url: URL
    status: int
    headers: Mapping[str, str]
    body: bytes
    public: bool  # a public address took part, so what it names may lead only to public addresses

    @property
    def etag(self) -> str | None:
        etag = self.headers.get("ETag", "")
        return etag if etag.isascii() and etag.isprintable() and 0 < len(etag) <= 200 else None

    @property
    def location(self) -> URL | None:
        try:
            return self.url.join(URL(self.headers["Location"])) if self.status in REDIRECTS else None
        except (KeyError, ValueError):
            return None


class ProxiedResponse:
    """aiohttp's response, in the shape of a `Connection`."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.status, self.read, self.release = response.status, response.content.readany, response.release
        self.headers = {name.lower(): value for name, value in response.raw_headers}


class OutboundClient:
    def __init__(
        self, settings: Settings, *, policy: AddressPolicy | None = None, resolver: DnsResolver | None = None
    ) -> None:
        self.settings = settings
        self.policy = policy or AddressPolicy(settings.allow_network, settings.deny_network)
        self._refusal = lru_cache(4096)(self.policy.refusal)
        self._peers = cached(4 * MIB)(self._allowed_peers)
        self._resolver = resolver or self._ask_the_system
        # The event loop's own few threads would all be taken by a handful of names that never resolve.
        self._lookups = ThreadPoolExecutor(1024, thread_name_prefix="dns")
        self._asking: dict[str, asyncio.Future[list[str]]] = {}
        self._call_timeout = aiohttp.ClientTimeout(sock_connect=settings.probe_timeout, sock_read=settings.call_timeout)
        self._tls = _tls(settings)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0, keepalive_timeout=FRESH_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=_HEADERS,
            proxy=settings.outbound_proxy,
        )
        self._connections = ConnectionPool(settings.call_timeout)

    def with_timeout(self, seconds: float) -> "OutboundClient":
        """The same connections, with another time limit for each fetch and each probe."""
        patient = copy.copy(self)
        patient.settings = dataclasses.replace(self.settings, fetch_timeout=seconds, probe_timeout=seconds)
        return patient

    async def close(self) -> None:
        await self._session.close()
        self._connections.close()
        self._lookups.shutdown(wait=False, cancel_futures=True)

    async def fetch(
        self,
        url: URL,
        reach: Reach,
        *,
        headers: Mapping[str, str] | None = None,
        same_origin: bool = False,
        max_bytes: int = 0,
    ) -> HttpReply:
        """GET a document, following redirects, all within `fetch_timeout`."""
        deadline = asyncio.get_running_loop().time() + self.settings.fetch_timeout
        for _ in range(_MAX_REDIRECTS + 1):
            reply = await self.request(url, reach, headers=headers, deadline=deadline, max_bytes=max_bytes)
            if not reply.location or (same_origin and not is_same_origin(reply.location, url)):
                return reply
            url, reach = reply.location, Reach.PUBLIC if reply.public else reach
        raise OutboundError("broken", f"redirected more than {_MAX_REDIRECTS} times")

    async def request(
        self,
        url: URL,
        reach: Reach,
        *,
        deadline: float,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
        max_bytes: int = 0,
    ) -> HttpReply:
        """One GET, or with a body one POST, that ends by the deadline on the event loop's clock."""
        limit, content = max_bytes or self.settings.max_card_bytes, bytearray()
        try:
            async with asyncio.timeout_at(deadline):
                response, address = await self._open("POST" if body else "GET", url, reach, headers, body, _NO_TIMEOUT)
                async with response:
                    async for chunk in response.content.iter_any():  # aiohttp inflates a bounded piece at a time
                        content += chunk
                        if len(content) > limit:
                            raise OutboundError("too_large", f"sent more than the limit of {limit:,} bytes")
        except NETWORK_ERRORS as error:
            raise_if_out_of_descriptors(error)
            raise explain_failure(error) from error
        return HttpReply(url, response.status, response.headers, bytes(content), self.policy.kind(address) == "public")

    async def open(
        self, method: str, url: URL, reach: Reach, headers: Mapping[str, str], body: bytes, *, is_stream: bool
    ) -> "Connection | ProxiedResponse":
        """For a call: a response whose body is still to be read. It may stay silent for `call_timeout` at a time.

        Release it afterwards. Opening and reading raise `OutboundError` or `NETWORK_ERRORS`.
        """
        headers = {"Host": url.host_port_subcomponent or "", **_CALL_HEADERS, **headers}
        if self.settings.outbound_proxy:
            return ProxiedResponse((await self._open(method, url, reach, headers, body, self._call_timeout))[0])
        peers = self._peers(url, await self._resolve(_host(url)), reach)
        connection = next(filter(None, map(self._connections.take, peers)), None) or await self._connect(peers)
        try:
            await connection.request(method, url.raw_path_qs, headers, body, is_stream=is_stream)
        except BaseException:
            connection.release()
            raise
        return connection

    async def addresses(self, host: str, reach: Reach) -> list[Address]:
        """The host's addresses that may be reached. Connect to these, never to the name, against DNS rebinding."""
        return self._allowed(host, await self._resolve(host), reach)

    async def _resolve(self, host: str) -> tuple[str, ...]:
        if literal_address(host):
            return (host,)
        try:
            async with asyncio.timeout(max(self.settings.fetch_timeout, self.settings.probe_timeout)):
                return tuple(await self._resolver(host))
        except (OSError, UnicodeError):
            return ()

    def _allowed(self, host: str, resolved: tuple[str, ...], reach: Reach) -> list[Address]:
        if not (found := list(filter(None, map(literal_address, resolved)))):
            raise OutboundError("silent", "has a name that DNS does not resolve")
        # IPv4 first: a host that lacks a route is far more often without one for IPv6.
        refusals = {address: self._refusal(address, reach) for address in sorted(found, key=_version)}
        if allowed := [address for address, refusal in refusals.items() if not refusal]:
            return allowed[:_MAX_ADDRESSES]
        raise OutboundError("not_allowed", f"was not contacted: {host} is {next(iter(refusals.values()))}")

    def _allowed_peers(self, url: URL, resolved: tuple[str, ...], reach: Reach) -> list[Peer]:
        tls_name = url.raw_host if url.scheme == "https" else None
        return [Peer(str(address), url.port or 0, tls_name) for address in self._allowed(_host(url), resolved, reach)]

    async def _connect(self, peers: Sequence[Peer]) -> Connection:
        failures = []
        for peer in peers:
            try:
                async with asyncio.timeout(self.settings.probe_timeout / len(peers)):
                    return await self._connections.connect(peer, self._tls)
            except OSError as failure:
                failures.append(failure)
        raise explain_failure(failures[0]) from failures[0]

    async def _open(
        self,
        method: str,
        url: URL,
        reach: Reach,
        headers: Mapping[str, str] | None,
        body: bytes | None,
        timeout: aiohttp.ClientTimeout,
    ) -> tuple[aiohttp.ClientResponse, Address]:
        """The response from the first of the host's addresses that takes a connection."""

        async def send(address: Address, timeout: aiohttp.ClientTimeout) -> tuple[aiohttp.ClientResponse, Address]:
            response = await self._session.request(
                method,
                url.with_host(str(address)),
                headers={"Host": url.host_port_subcomponent or "", **(headers or {})},
                server_hostname=url.raw_host if url.scheme == "https" else None,
                data=body or None,
                allow_redirects=False,
                timeout=timeout,
            )
            if response.status == 407:  # for https, aiohttp raises it
                response.close()
                raise OutboundError(
                    "broken", "was not reached: a proxy answered 407. Check --outbound-proxy's credentials"
                )
            return response, address

        addresses = await self.addresses(_host(url), reach)
        slow, failures = [], []
        for address in addresses if len(addresses) > 1 else ():
            try:
                return await send(address, aiohttp.ClientTimeout(sock_connect=0.5, sock_read=timeout.sock_read))
            except aiohttp.ConnectionTimeoutError:
                slow.append(address)
            except aiohttp.ClientConnectorError as failure:
                failures.append(failure)
        if failures and not slow:
            raise failures[0]
        return await send((slow or addresses)[0], timeout)  # it may only be far away

    async def _ask_the_system(self, host: str) -> list[str]:
        # A lookup cannot be cancelled, so those who ask meanwhile share it, and a dead name takes one thread at most.
        if host not in self._asking:
            loop = asyncio.get_running_loop()
            self._asking[host] = loop.run_in_executor(self._lookups, _look_up, host)
            # An answer is kept briefly, so that a busy agent's calls do not each wait for a thread.
            self._asking[host].add_done_callback(lambda _: loop.call_later(_DNS_SECONDS, self._asking.pop, host))
        return await asyncio.shield(self._asking[host])


def _look_up(host: str) -> list[str]:
    try:
        return [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


def _host(url: URL) -> str:
    if url.scheme not in ("http", "https") or not url.raw_host or url.user or url.password:
        raise OutboundError("not_allowed", "leads to a URL that is not http(s), or that holds a password")
    return url.raw_host


def _tls(settings: Settings) -> ssl.SSLContext:
    tls = ssl.create_default_context()
    try:
        if settings.ca_file:
            tls.load_verify_locations(settings.ca_file)
            # Python 3.13 would refuse an authority with no `keyUsage`, which is what `openssl req -x509` makes.
            tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    except OSError as error:
        detail = f"--ca-file names {settings.ca_file}, in which no certificate can be read. Give a file in PEM format."
        raise ConfigurationError(detail) from error
    return tls


def _version(address: Address) -> int:
    return address.version


def was_sent(error: Exception) -> bool:
    """Whether the request of a failed `open` may have reached the server."""
    return not isinstance(error, (OutboundError, *_BEFORE_SENDING))


def explain_failure(error: Exception) -> OutboundError:
    # Fixed words only: a library's message can quote what a private server sent.
    match error:
        case OutboundError():
            return error
        case TimeoutError():
            return OutboundError("silent", TIMED_OUT)
        case aiohttp.ClientProxyConnectionError():
            return OutboundError("silent", "was not contacted: the outbound proxy does not answer")
        case aiohttp.ClientHttpProxyError():
            return OutboundError("broken", f"was not reached: the outbound proxy answered {error.status}")
        case aiohttp.ClientConnectorCertificateError() | ssl.SSLCertVerificationError():
            why = getattr(getattr(error, "certificate_error", error), "verify_message", "invalid").partition(",")[0]
            return OutboundError("broken", f"has a certificate that fails: {why}. For a private CA, set --ca-file")
        case aiohttp.ClientSSLError() | ssl.SSLError():
            return OutboundError("broken", "failed the TLS handshake. Check that it serves https on that port")
        case OSError(errno=errno.ECONNREFUSED):
            return OutboundError("refused", "refused the connection. Check that the agent listens there")
        case aiohttp.ClientConnectorError() | OSError(errno=errno.EHOSTUNREACH | errno.ENETUNREACH):
            return OutboundError("silent", "cannot be reached from the registry's network")
        case aiohttp.ClientConnectionError() | OSError():
            return OutboundError("broken", "closed the connection without an answer")
        case _:
            return OutboundError("broken", "did not answer in valid HTTP")
