"""Leases for a client that keeps no lease id, such as python-a2a's. It finds its lease again by the agent's URL."""

from contextlib import suppress
from typing import Any

from registry.directory.follower import Follower
from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.domain.urls import parse_agent_url, url_key
from registry.operations.access import Access
from registry.operations.agents import Agents, lease_id
from registry.operations.leases import Leases
from registry.protocol.errors import NotFound, UnknownLease
from registry.protocol.schemas import AgentRegistration, Lease
from registry.settings import Settings

_MOST_REMEMBERED = 10_000


class NamedLeases:
    """In each method, `lease` holds the name that all of one protocol's leases share, and their term."""

    def __init__(self, settings: Settings, follower: Follower, access: Access, agents: Agents, leases: Leases) -> None:
        self._settings, self._follower = settings, follower
        self._access, self._agents, self._leases = access, agents, leases
        # A client may keep sending heartbeats after a release, even once the agent's record has been deleted.
        self._released: dict[str, None] = {}
        follower.directory.subscribe(self._note_release)

    async def register(self, caller: Caller, lease: Lease, url: str, card: dict[str, Any] | None = None) -> None:
        registration = AgentRegistration(url, card=card, lease_seconds=lease.seconds)
        await self._agents.register(caller, registration, lease_name=lease.id)

    async def renew(self, caller: Caller, lease: Lease, url: str) -> None:
        key = self._key(caller, url)
        if entry := await self._find(key):
            await self._leases.renew(caller, lease_id(entry.record.id, lease.id))
        elif key in self._released:
            raise UnknownLease("The agent was unregistered. Register it again.")
        else:  # the agent was forgotten, or the registry was down when it started
            self._access.spend(caller, writes=True)
            await self.register(caller, lease, url)

    async def release(self, caller: Caller, lease: Lease, url: str) -> None:
        if entry := await self._find(self._key(caller, url)):
            with suppress(UnknownLease):
                return await self._leases.release(caller, lease_id(entry.record.id, lease.id))
        raise NotFound(f"No agent is registered at that URL through {lease.id}, so there is nothing to unregister.")

    def _key(self, caller: Caller, url: str) -> str:
        caller.require_write(caller.home)
        return url_key(caller.home, parse_agent_url(url, self._settings.max_url_length))

    async def _find(self, key: str) -> Entry | None:
        return await self._follower.find(lambda: self._follower.directory.by_url_key.get(key))

    def _note_release(self, before: Entry | None, after: Entry | None) -> None:
        if after:
            self._released.pop(after.record.url_key, None)
        elif before and before.record.lease_end == "released":
            self._released[before.record.url_key] = None
            if len(self._released) > _MOST_REMEMBERED:
                del self._released[next(iter(self._released))]
