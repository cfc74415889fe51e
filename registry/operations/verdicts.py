"""Asking the crawler for a verdict, and waiting for one. The crawler may be in another process."""

import asyncio
from contextlib import suppress

from registry.directory.follower import Follower
from registry.domain import lifecycle
from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.domain.records import AgentRecord, AgentState, CheckState
from registry.operations.access import Access
from registry.protocol.errors import RateLimited, RegistryError, RegistryUnavailable
from registry.protocol.schemas import Agent
from registry.store.batcher import Batcher
from registry.store.database import Database
from registry.store.samples import read_sample_states
from registry.store.schedule import read_checks
from registry.store.writer import Writer

_DEBOUNCE_SECONDS = 0.2
_REPORTS_PER_SECOND = 50  # per reporting owner


class Verdicts:
    def __init__(self, database: Database, writer: Writer, follower: Follower, access: Access) -> None:
        self._database, self._writer, self._access = database, writer, access
        self._directory, self._follower = follower.directory, follower
        self._checks = Batcher(self._read_checks, linger=0.02)
        self._samples = Batcher(self._are_samples_due, linger=0.05)
        self._suspected: set[str] = set()
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._reports: dict[str, tuple[dict[str, AgentRecord], asyncio.Task[None]]] = {}  # by the owner that reports

    async def wait_for(self, caller: Caller, state: AgentState, wait: float) -> Agent:
        """Wait up to `wait` seconds for the check and samples that a write requested, and return the agent."""
        check: CheckState | None = state.check
        if wait:
            # The write is committed, so nothing from here on may fail the reply.
            with suppress(RateLimited), self._access.connection(caller):
                async with self._access.held_open(caller, wait):
                    while check and check.completed < state.check.requested:
                        with suppress(RegistryUnavailable):
                            check = await self._checks.submit(state.agent.id, owner=caller.owner)
                    with suppress(RegistryUnavailable):
                        while state.agent.samples and await self._samples.submit(state.agent.id, owner=caller.owner):
                            pass
                        await asyncio.shield(self._follower.sync())
        entry = self._directory.entries.get(state.agent.id) or Entry.of(state.agent, None)
        return entry.to_agent(self._database.clock.date(check.checked_at) if check and check.checked_at else None)

    def suspect(self, agent: AgentRecord) -> None:
        """Have the agent probed now.

        A flood of calls is debounced to a few probes a second, with one after the last.
        """
        self._suspected.add(agent.id)
        if agent.id not in self._asking:
            self._asking[agent.id] = asyncio.create_task(self._ask(agent))

    def report(self, caller: Caller, agent: AgentRecord) -> None:
        """Like `suspect`, but on a caller's word. Each owner's reports are paced, so they cannot fill the crawler."""
        if caller.owner not in self._reports:
            self._reports[caller.owner] = {}, asyncio.create_task(self._take_reports(caller.owner))
        self._reports[caller.owner][0][agent.id] = agent

    async def close(self) -> None:
        tasks = [*self._asking.values(), *(task for _, task in self._reports.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._checks.close()
        await self._samples.close()

    async def _take_reports(self, owner: str) -> None:
        reported, _ = self._reports[owner]
        try:
            while reported:
                self.suspect(reported.pop(next(iter(reported))))
                await asyncio.sleep(1 / _REPORTS_PER_SECOND)
        finally:
            del self._reports[owner]

    async def _ask(self, agent: AgentRecord) -> None:
        try:
            while agent.id in self._suspected:
                self._suspected.remove(agent.id)
                with suppress(RegistryError):  # if the agent or the database is gone, leave it to the regular checks
                    await self._writer.edit(agent, "registry", "suspect", lifecycle.suspect)
                await asyncio.sleep(_DEBOUNCE_SECONDS)
        finally:
            del self._asking[agent.id]

    async def _read_checks(self, agent_ids: list[str]) -> list[CheckState | None]:
        checks = await read_checks(self._database, agent_ids)
        return [checks.get(agent_id) for agent_id in agent_ids]

    async def _are_samples_due(self, agent_ids: list[str]) -> list[bool]:
        """Return, for each agent, whether one of its samples is being sent or is due."""
        samples, now = (await read_sample_states(self._database, agent_ids)).values(), self._database.clock()
        waiting = {sample.agent_id for sample in samples if sample.claim or sample.due_at <= now}
        return [agent_id in waiting for agent_id in agent_ids]
