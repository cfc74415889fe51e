"""The gateway's use of agents' slots and quotas, and its view of their load. `registry.capacity` keeps the counts."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

from registry.calling.attempt import Attempt
from registry.capacity.quotas import Quotas
from registry.capacity.slots import Slots
from registry.capacity.waiting import Slot
from registry.capacity.watcher import Watcher
from registry.directory.directory import Directory
from registry.directory.limits import Limits
from registry.domain.permissions import Caller
from registry.domain.slots import SAMPLES_OWNER, StoredTask
from registry.operations.gateway.waits import Waits
from registry.operations.gateway.watched import TaskReader
from registry.protocol.schemas import Match, skill_identity
from registry.store.database import Database

_REFUSALS = (429, 503)


class AgentLoad(NamedTuple):
    """An agent's load, summed over all nodes."""

    slots_in_use: int
    waiting_owners: int


class Capacity:
    def __init__(self, database: Database, slots: Slots, directory: Directory, reader: TaskReader) -> None:
        self.settings, self.slots, self._directory, self.reader = database.settings, slots, directory, reader
        self.limits, self._quotas = Limits(directory), Quotas(database)
        self.watcher = Watcher(slots, patience=self.settings.call_timeout)
        self.waits = Waits(self.settings.max_metric_skills)

    def take_over(self, task: StoredTask) -> None:
        """Take over a task that holds a slot, from a node that has died."""
        self._watch(self.slots.take_over(task))

    def max_tasks(self, match: Match) -> int:
        entry = self._directory.entries.get(match.agent_id)
        return entry.record.max_tasks if entry else 0

    def calls_per_minute(self, match: Match) -> int:
        limits = self.limits
        return limits.calls_per_minute(match.namespace, skill_identity(match.skill)) if limits.has_quotas else 0

    async def spend_quota(self, owner: str, match: Match) -> None:
        if limit := self.calls_per_minute(match):
            await self._quotas.spend(owner, match.namespace, skill_identity(match.skill), limit)

    def end_attempt(self, slot: Slot, attempt: Attempt, headers: Mapping[str, str] = {}) -> None:
        """Free an attempt's slot.

        If its task may still run, hand the slot to the watcher, which polls with `headers`.
        """
        error = attempt.error
        if error and error.http_status in _REFUSALS and not attempt.may_have_started:
            attempt.found_full = self.slots.free_refused(slot, error.retry_after)
        elif attempt.fold.is_final or (error and not attempt.may_have_started):
            self.slots.free(slot)
        elif slot.task and slot.task.task_id:
            self._watch(slot, headers)
        else:
            self.slots.free(slot, may_run_for=0 if error else self.settings.call_timeout)

    async def load(self, caller: Caller, agent_ids: Collection[str]) -> dict[str, AgentLoad]:
        """Return the load of each of these agents that has `max_tasks` and that the caller can read."""
        records = [entry.record for agent_id in agent_ids if (entry := self._directory.entries.get(agent_id))]
        limited = [record.id for record in records if record.max_tasks and caller.can_read(record.namespace)]
        if not limited:
            return {}
        in_use, queues = await self.slots.sharing.store.read_load(limited)
        owners = {id: {ticket.owner for ticket in queues.get(id, ())} - {SAMPLES_OWNER} for id in limited}
        return {id: AgentLoad(in_use[id].total(), len(owners[id])) for id in limited}

    async def slots_by_skill(self, caller: Caller) -> dict[tuple[str, str], tuple[int, int]]:
        """Return, for each readable skill, its live replicas' total slots and how many are in use on all nodes."""
        limits = {skill: dict(agents) for skill, agents in self.limits.max_tasks.items() if caller.can_read(skill[0])}
        loads = await self.load(caller, {agent_id for agents in limits.values() for agent_id in agents})
        return {
            skill: (sum(agents.values()), sum(loads[id].slots_in_use for id in agents if id in loads))
            for skill, agents in limits.items()
        }

    async def close(self) -> None:
        await self.watcher.close()
        await self._quotas.close()

    def _watch(self, slot: Slot, headers: Mapping[str, str] = {}) -> None:
        assert slot.task is not None
        self.watcher.watch(slot, partial(self.reader.look, slot.task, headers))
