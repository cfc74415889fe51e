"""The client for outbound HTTP. The address policy and the size and time caps are applied here."""

import asyncio
import copy
import dataclasses
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace
from multidict import CIMultiDict
from yarl import URL

from registry import __version__
from registry.caching import cached
from registry.calling.a2a.errors import A2aError
from registry.calling.channel import Channel
from registry.calling.habits import Habits
from registry.calling.limits import HeldBytes
from registry.calling.route import TIMED_OUT as TIMED_OUT
from registry.calling.route import FailureKind as FailureKind
from registry.calling.route import OutboundError as OutboundError
from registry.calling.route import Route, http_host
from registry.calling.transport import NETWORK_ERRORS, Body, Transport, explain_failure
from registry.domain.address_policy import Address, AddressPolicy, Reach, literal_address
from registry.domain.credentials import without_parameters_in
from registry.domain.urls import is_same_origin
from registry.outbound.proxy import ProxyRules
from registry.outbound.shortage import raise_if_out_of_descriptors, require_spare_descriptors
from registry.protocol.schemas import Endpoint
from registry.protocol.tls import tls_context
from registry.settings import MIB, Settings

DnsResolver = Callable[[str], Awaitable[Sequence[str]]]
AdaptRoute = Callable[[Route, URL], Awaitable[Route]]

REDIRECTS = (301, 302, 303, 307, 308)
_DNS_SECONDS = 1.0
_UNRESOLVED = "has a name that DNS does not resolve"
_MAX_REDIRECTS = 5
_MAX_ADDRESSES = 4
_USER_AGENT = f"agent-registry/{__version__}"
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "gzip"}


class HttpReply(Struct, frozen=True):
    url: URL
    status: int
    headers: Mapping[str, str]
    body: bytes
    public: bool  # True if a public address replied; its links may then lead only to public addresses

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


class Credential(Protocol):
    """A stored credential, as `credentials/` decrypts it."""

    query_names: tuple[str, ...]
    has_certificate: bool

    def covers(self, url: URL) -> bool: ...

    async def add_to(self, route: Route, url: URL) -> Route: ...


class _Channel(Channel):
    def failure(self, error: Exception) -> A2aError:
        if not self.sent_at:
            require_spare_descriptors()  # our own shortage must not count against the replica
        return super().failure(error)


class OutboundClient:
    def __init__(
        self, settings: Settings, *, policy: AddressPolicy | None = None, resolver: DnsResolver | None = None
    ) -> None:
        self.settings = settings
        self.policy = policy or AddressPolicy(settings.allow_network, settings.deny_network)
        self.proxy = ProxyRules(settings)
        self._refusal = lru_cache(4096)(self.policy.refusal)
        self._allowed_texts = cached(4 * MIB)(lambda *given: tuple(map(str, self._allowed(*given))))
        self._resolver = resolver or self._ask_the_system
        # A pool of our own, because a handful of names that never resolve would take all of the event loop's threads.
        self._lookups = ThreadPoolExecutor(1024, thread_name_prefix="dns")
        self._asking: dict[str, asyncio.Future[list[str]]] = {}
        self._tls = tls_context(settings.ca_file)
        self._fetches = Transport(_USER_AGENT)
        # Calls use a separate connection pool, so that a fetch can never receive a reply meant for a caller.
        self._calls = Transport(
            _USER_AGENT, connect_seconds=settings.probe_timeout, silent_seconds=settings.call_timeout
        )
        self._habits = Habits()
        self._adapt_route: AdaptRoute | None = None
        self.credential: Credential | None = None

    def with_timeout(self, seconds: float) -> "OutboundClient":
        """Return a client that shares these connections, with another time limit for each fetch and probe."""
        patient = copy.copy(self)
        patient.settings = dataclasses.replace(self.settings, fetch_timeout=seconds, probe_timeout=seconds)
        return patient

    def with_routes(self, adapt: AdaptRoute) -> "OutboundClient":
        """Return a client that shares these connections, and passes each request's route, even a
        redirect's, to `adapt`.
        """
        adapted = copy.copy(self)
        adapted._adapt_route = adapt
        return adapted

    def with_credential(self, credential: Credential) -> "OutboundClient":
        """Return a client that adds the credential to the requests that it covers, and redacts it from replies."""
        authorized = self.with_routes(credential.add_to)
        authorized.credential = credential
        return authorized

    def is_public(self, address: str) -> bool:
        parsed = literal_address(address)
        return parsed is not None and self.policy.kind(parsed) == "public"

    async def close(self) -> None:
        await self._fetches.close()
        await self._calls.close()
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
        """Send one GET, or a POST if there is a body. `deadline` is on the event loop's clock."""
        limit, content = max_bytes or self.settings.max_card_bytes, bytearray()
        try:
            async with asyncio.timeout_at(deadline):
                http_host(url)
                route, headers = await self.route(reach, url), {**_HEADERS, **(headers or {})}
                method, payload = ("POST", Body(body)) if body else ("GET", None)
                response = await self._fetches.open(method, url, route, headers, payload)
                async with response:
                    async for chunk in response.content.iter_any():  # aiohttp inflates a bounded piece at a time
                        content += chunk
                        if len(content) > limit:
                            raise OutboundError("too_large", f"sent more than the limit of {limit:,} bytes")
        except NETWORK_ERRORS as error:
            raise_if_out_of_descriptors(error)
            raise explain_failure(error) from error
        is_public = self.is_public(response.url.host or "")  # the address that replied
        reply = HttpReply(url, response.status, response.headers, bytes(content), is_public)
        return _without_secrets(reply, route, self.credential.query_names) if self.credential else reply

    def channel(
        self,
        endpoint: Endpoint,
        reach: Reach,
        held: HeldBytes | None = None,
        headers: Mapping[str, str] = {},
        extensions: Sequence[str] = (),
    ) -> Channel:
        """Return a channel for a call. The agent may stay silent for up to `call_timeout` at a time."""
        router, held = partial(self.route, reach), held or HeldBytes(self.settings.max_message_bytes)
        return _Channel(self._calls, self._habits, router, endpoint, held, headers, extensions, is_relaying=True)

    async def route(self, reach: Reach, url: URL) -> Route:
        """Resolve a URL and apply the address policy. Every request, over HTTP or gRPC, gets its route here."""
        host = url.raw_host or ""
        if not self.proxy.resolves(host, url.port):
            addresses = self._allowed_texts(host, await self._resolve(host), reach)
            route = Route(self._tls, {}, self.proxy.proxy_for(host, addresses), addresses)
        elif reach > Reach.PUBLIC:
            route = Route(self._tls, {}, self.settings.outbound_proxy)
        else:
            cause = f"{host} counts as private, and a public address may lead only to public ones"
            raise OutboundError("not_allowed", f"was not contacted: {cause}")
        return await self._adapt_route(route, url) if self._adapt_route else route

    async def addresses(self, host: str, reach: Reach) -> list[Address]:
        """Return the host's allowed addresses. Connect to these and never to the name, to prevent DNS rebinding."""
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
            advice = ". If only the proxy can resolve it, an admin lists it in --proxy-resolves"
            raise OutboundError("silent", f"{_UNRESOLVED}{advice if self.settings.outbound_proxy else ''}")
        # Try IPv4 first, since a machine is far more likely to lack an IPv6 route.
        refusals = {address: self._refusal(address, reach) for address in sorted(found, key=_version)}
        if allowed := [address for address, refusal in refusals.items() if not refusal]:
            return allowed[:_MAX_ADDRESSES]
        raise OutboundError("not_allowed", f"was not contacted: {host} is {next(iter(refusals.values()))}")

    async def _ask_the_system(self, host: str) -> list[str]:
        # A lookup cannot be cancelled, so concurrent callers share one. A dead name then takes at most one thread.
        if host not in self._asking:
            loop = asyncio.get_running_loop()
            self._asking[host] = loop.run_in_executor(self._lookups, _look_up, host)
            # Cache the answer briefly, so that a busy agent's calls do not each wait for a thread.
            self._asking[host].add_done_callback(lambda _: loop.call_later(_DNS_SECONDS, self._asking.pop, host))
        return await asyncio.shield(self._asking[host])


def _without_secrets(reply: HttpReply, route: Route, query_names: Sequence[str]) -> HttpReply:
    """Remove a credential's secrets from a reply.

    Cards and redirects often echo the query, and we store or follow them.
    """

    def clean(data: bytes) -> bytes:
        return route.redact(without_parameters_in(data, query_names))

    headers = CIMultiDict(
        (name, clean(value.encode(errors="replace")).decode()) for name, value in reply.headers.items()
    )
    return replace(reply, headers=headers, body=clean(reply.body))


def _look_up(host: str) -> list[str]:
    try:
        return [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


def _version(address: Address) -> int:
    return address.version
