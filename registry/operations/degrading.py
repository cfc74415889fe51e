"""Collects evidence from calls, and sets and clears `degraded` by it. Any number of processes may do so at once."""

import asyncio
from collections import Counter
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from registry.directory.directory import Directory
from registry.directory.replicas import replicas_of
from registry.domain.degradation import LAPSE_SECONDS, Evidence, WitnessRole, review
from registry.domain.entry import Entry
from registry.domain.records import AgentState, Degradation
from registry.protocol.errors import NotFound
from registry.protocol.schemas import skill_identity
from registry.protocol.usage import MOST_RECENT
from registry.store.database import Database
from registry.store.evidence import add_evidence, drop_evidence, read_contested
from registry.store.writer import Writer

_MOST_WAITING = 5000  # for each witness, so that none can crowd out the others
_KEPT_SECONDS = 600.0


class Degrading:
    def __init__(self, database: Database, writer: Writer, directory: Directory) -> None:
        self._database, self._writer, self._directory, self._clock = database, writer, directory, database.clock
        self._waiting: dict[tuple[str, str, str, WitnessRole], tuple[str, float]] = {}
        self._waiting_of: Counter[str] = Counter()
        self._degraded: dict[str, Degradation] = {}
        self._restarted: set[str] = set()
        directory.subscribe(self._follow)

    def add(self, skill_key: str, agent_id: str, witness: str, role: WitnessRole, recent: str, age: float = 0) -> None:
        key, at = (skill_key, agent_id, witness, role), self._clock() - age
        if earlier := self._waiting.get(key):
            recent = recent + earlier[0] if at >= earlier[1] else earlier[0] + recent
            self._waiting[key] = recent[:MOST_RECENT], max(at, earlier[1])
        elif self._waiting_of[witness] < _MOST_WAITING:
            self._waiting_of[witness] += 1
            self._waiting[key] = recent, at

    async def step(self) -> None:
        """Store the new evidence, and review the skills that it is about and the agents that are degraded."""
        waiting, self._waiting, self._waiting_of = self._waiting, {}, Counter()
        new = [Evidence(*key, *seen) for key, seen in waiting.items()]
        for start in range(0, len(new), 1000):
            await add_evidence(self._database, new[start : start + 1000])
        if restarted := set(self._restarted):
            await drop_evidence(self._database, agent_ids=restarted)
            self._restarted -= restarted

        # Copied before the evidence is read, or another process's newer flag would seem to have no grounds.
        degraded, entries, now = dict(self._degraded), self._directory.entries, self._clock()
        skill_keys = {it.skill_key for it in new} | {skill_identity(it) for id in degraded for it in entries[id].skills}
        if not (skill_keys or degraded):
            return
        evidence = await read_contested(self._database, skill_keys, since=now - LAPSE_SECONDS)
        flags = review(evidence, degraded, entries, partial(replicas_of, self._directory), now)
        # Clearing comes first, so that at no moment more than half of a skill's replicas are degraded.
        await asyncio.gather(*(self._set(id, degraded[id], None) for id, flag in flags.items() if not flag))
        await asyncio.gather(*(self._set(id, None, flag) for id, flag in flags.items() if flag))

    async def tidy(self) -> None:
        await drop_evidence(self._database, before=self._clock() - _KEPT_SECONDS)

    async def _set(self, agent_id: str, before: Degradation | None, after: Degradation | None) -> None:
        def decide(state: AgentState) -> AgentState:
            is_as_reviewed = state.agent.degraded == before
            return replace(state, agent=replace(state.agent, degraded=after)) if is_as_reviewed else state

        if entry := self._directory.entries.get(agent_id):
            with suppress(NotFound):
                await self._writer.edit(entry.record, "registry", "degrade" if after else "recover", decide)

    def _follow(self, before: Entry | None, after: Entry | None) -> None:
        was_degraded = before and self._degraded.pop(before.record.id, None)
        if after and (flag := after.record.degraded) and flag.cause == "calls":
            self._degraded[after.record.id] = flag
        if was_degraded and after and not after.is_routable:
            self._restarted.add(after.record.id)  # it may come back mended, so it starts afresh
