"""What one client holds in one process: its connections, its cache and its leases."""

import asyncio
import os
import ssl
from collections.abc import Mapping
from functools import partial
from typing import Any

from registry.client.cache import Match
from registry.client.credentials import Credentials
from registry.client.exchange import decode, lookup
from registry.client.lease import LeaseKeeper
from registry.client.link import Link
from registry.client.location import Location
from registry.client.resolver import CachingResolver
from registry.client.routes import Routes
from registry.protocol.schemas import Hit, SearchPage


class ClientState:
    def __init__(self, location: Location, credentials: Credentials, verify: ssl.SSLContext | None) -> None:
        self.pid = os.getpid()
        self.location = location
        self.new_link = partial(Link, location, verify)
        self.link = self.new_link()
        self.resolver = CachingResolver(self.link)
        self.credentials = credentials
        self.routes = Routes(verify)
        self.keepers: set[LeaseKeeper] = set()

    async def search(self, parameters: Mapping[str, Any]) -> list[Hit]:
        return decode(await self.link.send(lookup("/v1/search", parameters)), SearchPage).items

    async def report(self, match: Match) -> None:
        self.resolver.failed(match)

    async def close(self) -> None:
        await asyncio.gather(*(keeper.release() for keeper in list(self.keepers)))
        await self.disconnect()

    async def disconnect(self) -> None:
        await self.resolver.close()
        await self.routes.close()
        await self.link.close()
