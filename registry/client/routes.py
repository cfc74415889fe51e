"""How the client reaches an agent: with the caller's credentials, through any proxy that the environment names."""

import asyncio
import ssl
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple
from urllib.request import getproxies, proxy_bypass

from registry import __version__
from registry.calling.habits import Habits
from registry.calling.limits import HeldBytes
from registry.client.cache import Match
from registry.client.credentials import Credentials
from registry.client.exchange import CONNECT_SECONDS
from registry.client.location import Location
from registry.client.tracing import trace_headers
from registry.protocol.tls import default_tls

if TYPE_CHECKING:
    from yarl import URL

    from registry.calling.channel import Channel
    from registry.calling.route import Route
    from registry.calling.transport import Transport

LARGEST_REPLY = 256 * 2**20

_USER_AGENT = f"agent-registry-client/{__version__}"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")  # which a proxy cannot reach


class CallHeaders(NamedTuple):
    """The headers for every request of a call and its follow-ups. They never include the registry's token."""

    credentials: Credentials
    extensions: tuple[str, ...]


class Routes:
    def __init__(self, verify: ssl.SSLContext | None) -> None:
        self._verify, self._proxies = verify, getproxies()
        self._transport: Transport | None = None
        self._habits = Habits()
        self._one_at_a_time = asyncio.Lock()

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()

    async def channel(self, match: Match, headers: CallHeaders, location: Location | None = None) -> "Channel":
        """Return a channel to the agent, or to the gateway at `location`.

        The wait here is not part of a call's timeout.
        """
        # Start one call per turn of the loop.
        # A burst of thousands would keep it busy until their connections timed out.
        await self._one_at_a_time.acquire()
        asyncio.get_running_loop().call_soon(self._one_at_a_time.release)
        if not self._transport:  # import on a thread, so that leases are renewed while aiohttp loads
            await asyncio.to_thread(import_module, "registry.client.gateway_channel")
        from registry.calling import channel, grpc_transport, transport
        from registry.client import gateway_channel

        self._transport = self._transport or transport.Transport(_USER_AGENT, connect_seconds=CONNECT_SECONDS)
        path = match.gateway_path if location else None
        router = partial(self._route, Credentials({}) if path else headers.credentials, match.owner)
        held, traced = HeldBytes(LARGEST_REPLY), trace_headers()
        parts = (self._transport, self._habits, router, match.endpoint, held, traced, headers.extensions)
        if location and path:
            return gateway_channel.GatewayChannel(*parts, location=location, path=path)
        if match.endpoint.binding == "GRPC":
            await grpc_transport.load_grpc()
        return channel.Channel(*parts)

    async def _route(self, credentials: Credentials, owner: str, url: "URL") -> "Route":
        from registry.calling.route import Route

        tls = (self._verify or default_tls()) if url.scheme in ("https", "grpcs") else None
        return Route(tls, await credentials.headers_for(str(url), owner), _proxy_for(url, self._proxies))


def _proxy_for(url: "URL", proxies: Mapping[str, str]) -> str | None:
    names = ("grpc", "https", "http") if url.scheme.startswith("grpc") else (url.scheme, "all")
    proxy = next(filter(None, map(proxies.get, names)), None)
    if not proxy or url.host in _LOOPBACK or proxy_bypass(url.host_port_subcomponent or ""):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
