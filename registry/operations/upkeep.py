"""Background work that keeps the store tidy. Any number of processes may do it at once."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from registry.directory.listing import Listing
from registry.domain import lifecycle
from registry.domain.filters import EVERYTHING
from registry.domain.records import AgentRecord, AgentState
from registry.operations.agents import Agents
from registry.operations.leases import Leases
from registry.operations.tokens import Tokens
from registry.protocol.errors import RegistryUnavailable
from registry.settings import Settings
from registry.store.database import Database
from registry.store.holds import prune_holds
from registry.store.retention import prune
from registry.store.short_ids import prune_short_ids
from registry.store.writer import Writer

_HOLDS_PER_AGENT = 4


class Upkeep:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        writer: Writer,
        listing: Listing,
        agents: Agents,
        leases: Leases,
        tokens: Tokens,
    ) -> None:
        self._settings, self._database, self._writer, self._listing = settings, database, writer, listing
        self._agents, self._leases, self._tokens, self._clock = agents, leases, tokens, database.clock
        self.dropped_holds = 0

    async def run(self) -> None:
        tidy_every = min(60.0, max(self._settings.forget_after, 1.0))
        async with asyncio.TaskGroup() as loops:
            loops.create_task(_repeat(self._leases.sweep, 0.5))
            loops.create_task(_repeat(self.tidy, tidy_every))

    async def tidy(self) -> None:
        await self._forget_abandoned()
        await self._agents.remove_unlisted()
        await self._tokens.sweep()
        await prune(self._database, self._settings.log_retention)
        await prune_short_ids(self._database)
        self.dropped_holds += await prune_holds(self._database, _HOLDS_PER_AGENT * self._settings.max_agents_per_owner)

    async def _forget_abandoned(self) -> None:
        cutoff = self._clock() - self._settings.forget_after

        def is_due(agent: AgentRecord) -> bool:
            return lifecycle.is_abandoned(agent) and (agent.lease_ended_at or 0) <= cutoff

        def decide(state: AgentState) -> AgentState | None:
            return None if is_due(state.agent) else state

        async def forget(agent: AgentRecord) -> None:
            if not await self._writer.edit(agent, "registry", "forget", decide, deferred=True):
                await self._agents.forget_drain(agent)

        due = [entry.record for entry in self._listing.all(EVERYTHING, ["down"]) if is_due(entry.record)]
        await asyncio.gather(*map(forget, due), return_exceptions=True)  # the next run retries any that fail


async def _repeat(step: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        with suppress(RegistryUnavailable):
            await step()
