"""Asks an agent about a task that has outlived its request."""

from collections.abc import Awaitable, Callable, Mapping

from msgspec import json

from registry.call_log.writer import CallLog
from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import GetTask
from registry.calling.attempt import Attempt
from registry.calling.patience import REFUSAL_SECONDS
from registry.calling.results import result_of
from registry.capacity.watcher import Sighting
from registry.directory.directory import Directory
from registry.domain.records import Clock
from registry.domain.slots import StoredTask
from registry.operations.gateway.channels import Channels
from registry.operations.gateway.ids import IdTranslator
from registry.protocol.schemas import Skill

_GONE = Sighting(has_ended=True)


class TaskReader:
    """It asks as the task's owner, whatever that owner may do by now. Check that before showing anyone the answer."""

    def __init__(self, directory: Directory, channels: Channels, call_log: CallLog, clock: Clock) -> None:
        self._directory, self._channels, self._call_log, self._clock = directory, channels, call_log, clock
        # They hear of each look that found the task, or found that its agent no longer knows it.
        self.listeners: list[Callable[[StoredTask, Attempt], Awaitable[None]]] = []

    async def look(self, task: StoredTask, headers: Mapping[str, str]) -> Sighting | None:
        """Return None if the agent does not say."""
        try:
            attempt = await self.read(task, headers)
        except A2aError:
            return _GONE
        if not attempt:
            return None
        # An agent may store a task a moment after it has told its id.
        if attempt.error and not (attempt.error.means_no_task and self._clock() > task.started_at + REFUSAL_SECONDS):
            return None
        for listener in self.listeners:
            await listener(task, attempt)
        if attempt.error:
            return _GONE
        self._call_log.task_seen(task.owner, task.task_id, result_of(attempt))
        return Sighting(attempt.fold.is_final, hash(json.encode(attempt.fold.task())))

    async def read(self, task: StoredTask, headers: Mapping[str, str] = {}) -> Attempt | None:
        """Run one `GetTask`. Return None if the replica cannot be asked now, and raise `A2aError` if it is gone."""
        ids = IdTranslator(self._channels.keys.mac_key, task.owner, (task.namespace, task.skill), self._directory)
        operation = ids.inward(GetTask(task.task_id, history_length=0))
        if entry := self._directory.entries.get(task.agent_id):
            agent = entry.record
            if agent.lease_end or agent.verdict.outcome != "live" or agent.is_contested or not entry.card:
                return None  # another agent may have taken its address
            skill = entry.skills_by_key().get(task.skill) or Skill(task.skill, task.skill)
            for match in (entry.to_match(skill, endpoint) for endpoint in agent.verdict.endpoints):
                if ids.replica and ids.replica.is_of(match):
                    attempt = Attempt(match, self._channels.to(match, ids, headers), operation)
                    await attempt.run()
                    return attempt
        raise A2aError("The replica that has this task is gone.", ErrorCode.TASK_NOT_FOUND)
