"""A bare TCP connection, under the address policy."""

import asyncio
from contextlib import suppress

from yarl import URL

from registry.domain.address_policy import Reach
from registry.outbound.client import OutboundClient, OutboundError


async def accepts_connections(outbound: OutboundClient, endpoint: str, reach: Reach) -> bool:
    """Return whether something listens at a URL, or at gRPC's `host:port`. Behind a proxy, assume that it does."""
    with suppress(OutboundError, OSError, ValueError):
        url = URL(endpoint if "://" in endpoint else f"https://{endpoint}")
        async with asyncio.timeout(outbound.settings.probe_timeout):
            if (route := await outbound.route(reach, url)).proxy:
                return True
            for address in route.addresses:
                with suppress(ConnectionError):
                    transport, _ = await asyncio.get_running_loop().create_connection(
                        asyncio.Protocol, address, url.port or 443
                    )
                    transport.close()
                    return True
    return False
