"""Asks an agent about a task that has outlived its request."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import cast

from msgspec import json
from msgspec.structs import replace

from registry.call_log.writer import CallLog
from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import GetTask, may_be_reused
from registry.calling.attempt import Attempt
from registry.calling.patience import REFUSAL_SECONDS
from registry.calling.results import result_of
from registry.capacity.watcher import Sighting
from registry.directory.directory import Directory
from registry.domain.entry import Entry
from registry.domain.records import Clock
from registry.domain.slots import StoredTask
from registry.operations.gateway.barring import blocked_skill
from registry.operations.gateway.channels import Channels
from registry.operations.gateway.ids import IdTranslator, ReplicaRef
from registry.operations.gateway.task_stores import Scope, sharers
from registry.protocol.schemas import Match, Skill

_GONE = Sighting(has_ended=True)


class TaskReader:
    """Polls as the task's owner, without checking the owner's current rights. Check them before showing the answer."""

    def __init__(self, directory: Directory, channels: Channels, call_log: CallLog, clock: Clock) -> None:
        self._directory, self._channels, self._call_log, self._clock = directory, channels, call_log, clock

    async def look(self, task: StoredTask, headers: Mapping[str, str]) -> Sighting | None:
        """Poll the replica at which the task holds a slot. Return None if it gives no answer."""
        try:
            ids, operation, matches = self.locate(task.owner, (task.namespace, task.skill), task.task_id)
        except A2aError:
            return _GONE
        if not (match := next((match for match in matches if match.agent_id == task.agent_id), None)):
            return None if task.agent_id in self._directory.entries else _GONE
        attempt = Attempt(match, self._channels.to(match, ids, headers), replace(operation, history_length=0))
        await attempt.run()
        if attempt.error:
            # An agent may store a task only a moment after announcing its id.
            is_old = self._clock() > task.started_at + REFUSAL_SECONDS
            return _GONE if attempt.error.means_no_task and is_old else None
        self.log(task.owner, task.task_id, attempt)
        return Sighting(attempt.fold.is_final, hash(json.encode(attempt.fold.task())))

    def log(self, owner: str, task_id: str, attempt: Attempt) -> None:
        """Report the result of a `GetTask` to the call log."""
        result = result_of(attempt)
        if may_be_reused(attempt.fold.task_id):  # after a restart, this may be another owner's task
            result.reason = None
        self._call_log.task_seen(owner, task_id, result)

    def unwrap(self, owner: str, scope: Scope, task_id: str) -> tuple[IdTranslator, GetTask]:
        ids = IdTranslator(self._channels.keys.mac_key, owner, scope, self._directory)
        return ids, cast(GetTask, ids.inward(GetTask(task_id)))

    def locate(self, owner: str, scope: Scope, task_id: str) -> tuple[IdTranslator, GetTask, Iterator[Match]]:
        """Unwrap a task's id, and list the replicas that can answer for it now. Raise `A2aError` if none ever will."""
        ids, operation = self.unwrap(owner, scope, task_id)
        assert ids.replica is not None
        own = self._directory.entries.get(ids.replica.agent_id)
        matches = [match for match in _matches_of(own, scope) if ids.replica.is_of(match)] if own else []
        if not (matches or ids.replica.store or (own and not _is_safe_to_ask(own))):
            raise A2aError("The replica that has this task is gone.", ErrorCode.TASK_NOT_FOUND)
        return ids, operation, chain(matches, self._sharers(ids.replica, scope))

    def _sharers(self, replica: ReplicaRef, scope: Scope) -> Iterator[Match]:
        for found in sharers(self._directory, scope, replica.store, replica.agent_id):
            if found.record.id != replica.agent_id and (entry := self._directory.entries.get(found.record.id)):
                yield from _matches_of(entry, scope)[:1]


def _is_safe_to_ask(entry: Entry) -> bool:
    """Return whether the agent is known to be up. If it is not, another agent may have taken its URL."""
    agent = entry.record
    return agent.verdict.outcome == "live" and not (agent.lease_end or agent.is_contested) and entry.card is not None


def _matches_of(entry: Entry, scope: Scope) -> list[Match]:
    key = scope[1]
    skill = entry.skills_by_key().get(key) or blocked_skill(entry, key) or Skill(key, key)
    return [entry.to_match(skill, endpoint) for endpoint in entry.record.verdict.endpoints if _is_safe_to_ask(entry)]
