"""Outlier detection: collects the outcomes of calls, and degrades or restores agents by them.

Any number of processes may do this at once.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from registry.directory.directory import Directory
from registry.directory.replicas import replicas_of
from registry.domain import sampling
from registry.domain.degradation import Evidence, RecentCalls, WitnessRole, evidence_key, find_degraded, has_recovered
from registry.domain.entry import Entry
from registry.domain.records import AgentState, Degradation
from registry.protocol.errors import NotFound
from registry.protocol.schemas import Skill, SkillName
from registry.protocol.usage import MOST_RECENT, Tally
from registry.store import evidence as stored
from registry.store.database import Database
from registry.store.samples import read_sample_states
from registry.store.writer import Writer

Calls = TypeVar("Calls", Evidence, RecentCalls)

_MOST_WAITING = 5000  # per witness, so that one cannot crowd out the others


class Degrading:
    def __init__(self, database: Database, writer: Writer, directory: Directory) -> None:
        self._database, self._writer, self._directory, self._clock = database, writer, directory, database.clock
        self._evidence: dict[tuple[str, ...], Evidence] = {}
        self._evidence_of: Counter[str] = Counter()
        self._calls: dict[tuple[str, ...], RecentCalls] = {}
        self._degraded: dict[str, Degradation] = {}
        self._cleared: set[str] = set()  # agents that are no longer degraded, whose evidence must be deleted
        self.dropped_evidence = 0
        directory.subscribe(self._follow)

    def add(self, entry: Entry, skill: Skill | SkillName, witness: str, role: WitnessRole, tally: Tally) -> None:
        agent, key, at = entry.record, evidence_key(skill), self._clock() - tally.seconds_ago
        if outcomes := tally.every_outcome():
            for agent_id in (agent.id, ""):
                calls = RecentCalls(agent_id, agent.namespace, key, outcomes, at, at if "S" in outcomes else 0.0)
                if earlier := self._calls.get(place := (agent_id, agent.namespace, key)):
                    calls = replace(_joined(calls, earlier), succeeded_at=max(calls.succeeded_at, earlier.succeeded_at))
                self._calls[place] = calls
        if tally.recent:
            seen = Evidence(key, agent.id, witness, role, tally.recent, at)
            if known := self._evidence.get(source := (key, agent.id, witness, role)):
                self._evidence[source] = _joined(seen, known)
            elif self._evidence_of[witness] < _MOST_WAITING:
                self._evidence_of[witness] += 1
                self._evidence[source] = seen
            else:
                self.dropped_evidence += 1

    async def step(self) -> None:
        """Store the new outcomes, and act on them."""
        evidence, calls = list(self._evidence.values()), list(self._calls.values())
        self._evidence, self._evidence_of, self._calls = {}, Counter(), {}
        await stored.add_calls(self._database, calls)
        if self._degraded:
            await self._restore_recovered()
        if cleared := set(self._cleared):
            await stored.drop_evidence(self._database, cleared)
            self._cleared -= cleared
        # Failures from before a recovery say nothing of the agent as it is now.
        await stored.add_calls(self._database, [seen for seen in evidence if seen.agent_id not in cleared])
        if evidence:
            await self._degrade_outliers({seen.skill_key for seen in evidence})
        await self._apply_outcomes(calls)

    async def tidy(self) -> None:
        await stored.drop_outdated(self._database, self._clock())

    async def _restore_recovered(self) -> None:
        degraded, calls, passed_at = dict(self._degraded), defaultdict(list), defaultdict[str, float](float)
        for of_skill in await stored.read_recent_calls(self._database, degraded):
            calls[of_skill.agent_id].append(of_skill)
        for sample in (await read_sample_states(self._database, degraded)).values():
            passed_at[sample.agent_id] = max(passed_at[sample.agent_id], sample.passed_at)
        recovered = [id for id, flag in degraded.items() if has_recovered(flag, calls[id], passed_at[id])]
        await asyncio.gather(*(self._edit(id, "recover", partial(_set_flag, degraded[id], None)) for id in recovered))

    async def _degrade_outliers(self, skill_keys: set[str]) -> None:
        evidence = await stored.read_evidence(self._database, skill_keys)
        evidence = [seen for seen in evidence if seen.agent_id not in self._cleared]
        flags = find_degraded(evidence, self._directory.entries, partial(replicas_of, self._directory), self._clock())
        await asyncio.gather(*(self._edit(id, "degrade", partial(_set_flag, None, flag)) for id, flag in flags.items()))

    async def _apply_outcomes(self, calls: list[RecentCalls]) -> None:
        """After a failure, send the agent's samples early. After a success, mark an unproved agent as proved."""
        edits = []
        for of_skill in calls:
            if entry := self._directory.entries.get(of_skill.agent_id):
                if entry.record.samples and "F" in of_skill.recent:
                    edits.append(self._edit(of_skill.agent_id, "prompt", partial(sampling.prompt, now=self._clock())))
                if entry.condition == "unproved" and of_skill.succeeded_at:
                    edits.append(self._edit(of_skill.agent_id, "prove", _prove))
        await asyncio.gather(*edits)

    async def _edit(self, agent_id: str, action: str, decide: Callable[[AgentState], AgentState]) -> None:
        if entry := self._directory.entries.get(agent_id):
            with suppress(NotFound):
                await self._writer.edit(entry.record, "registry", action, decide)

    def _follow(self, before: Entry | None, after: Entry | None) -> None:
        was_degraded = before and self._degraded.pop(before.record.id, None)
        if after and (flag := after.record.degraded) and flag.cause == "calls":
            self._degraded[after.record.id] = flag
        elif after and was_degraded:
            self._cleared.add(after.record.id)


def _joined(one: Calls, other: Calls) -> Calls:
    newer, older = (one, other) if one.at >= other.at else (other, one)
    return replace(newer, recent=(newer.recent + older.recent)[:MOST_RECENT])


def _set_flag(before: Degradation | None, after: Degradation | None, state: AgentState) -> AgentState:
    """Change the agent's degradation from `before` to `after`, unless another process has changed it meanwhile."""
    is_unchanged = state.agent.degraded == before
    return replace(state, agent=replace(state.agent, degraded=after)) if is_unchanged else state


def _prove(state: AgentState) -> AgentState:
    return replace(state, agent=replace(state.agent, was_proved=True))
