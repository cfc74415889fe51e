"""Reads a task for its owner outside a relay, under the same rules as a relayed `GetTask`."""

from collections.abc import Mapping
from contextlib import aclosing, suppress
from typing import NamedTuple

from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.model import ACTIVE, GetTask, StatusUpdate, SubscribeToTask, Task
from registry.calling.attempt import Attempt
from registry.directory.directory import Directory
from registry.domain.callers import may_call
from registry.domain.permissions import Caller
from registry.operations.gateway.barring import Barring, blocked_skill
from registry.operations.gateway.channels import Channels
from registry.operations.gateway.request import CallRequest
from registry.operations.gateway.short_ids import ShortIds
from registry.operations.gateway.task_stores import Scope
from registry.operations.gateway.watched import TaskReader
from registry.protocol.errors import Forbidden
from registry.protocol.schemas import Match
from registry.store.database import Database


class Viewer(NamedTuple):
    owner: str
    scope: Scope
    headers: Mapping[str, str] = {}
    agent_owner: str | None = None  # if set, only this owner's agents may get the headers

    @classmethod
    def of(cls, request: CallRequest) -> "Viewer":
        return cls(request.caller.owner, request.scope, request.headers, request.selection.filters.owner)

    def headers_for(self, match: Match) -> Mapping[str, str]:
        return self.headers if self.agent_owner in (None, match.owner) else {}


class View(NamedTuple):
    """The result of reading a task. With no `task` and without `is_gone`, no replica could answer."""

    task: Task | None = None
    match: Match | None = None
    is_gone: bool = False


class TaskViews:
    def __init__(
        self, database: Database, directory: Directory, channels: Channels, reader: TaskReader, barring: Barring
    ) -> None:
        self._database, self._directory, self._channels = database, directory, channels
        self._reader, self._barring = reader, barring

    async def get(self, viewer: Viewer, task_id: str) -> View:
        """Read a task from its replicas. Call `require_allowed` before showing it to anyone."""
        try:
            ids, operation, matches = self._reader.locate(viewer.owner, viewer.scope, task_id)
            for match in matches:
                attempt = Attempt(match, self._channels.to(match, ids, viewer.headers_for(match)), operation)
                await ShortIds(self._database, viewer.owner).require_own(ids.named, attempt)
                attempt.fold.continued_id = operation.task_id
                await attempt.run()
                if attempt.error and attempt.error.means_no_task and attempt.error.outcome.started:
                    return View(match=match, is_gone=True)
                if not attempt.error and attempt.fold.task_id == operation.task_id:
                    self._reader.log(viewer.owner, task_id, attempt)
                    task = ids.outward(attempt.fold.task(), match)
                    assert isinstance(task, Task)
                    return View(task, match)
        except A2aError:
            return View(is_gone=True)
        return View()

    async def until_changed(self, viewer: Viewer, task_id: str, state: str, match: Match) -> None:
        """Follow the task's stream, until the task ends or asks something new, or the stream ends."""
        with suppress(A2aError):
            ids, known, matches = self._reader.locate(viewer.owner, viewer.scope, task_id)
            if not any(other.agent_id == match.agent_id for other in matches):
                return
            channel = self._channels.to(match, ids, viewer.headers_for(match))
            async with aclosing(await channel.send(SubscribeToTask(known.task_id, known.context_id))) as response:
                while event := await response.next():
                    channel.held.release()
                    if isinstance(event, Task | StatusUpdate) and event.task_id == known.task_id:
                        if event.status.state not in (state, *ACTIVE):
                            return
                        state = event.status.state

    def issuer_of(self, request: CallRequest, task_id: str) -> str:
        """Return the id of the agent that issued a task id. Raise `A2aError` if it was not given to this owner here."""
        replica = self._reader.unwrap(request.caller.owner, request.scope, task_id)[0].replica
        assert replica is not None
        return replica.agent_id

    def require_own(self, request: CallRequest, task_id: str) -> None:
        """Refuse a task id that this caller may not use here."""
        if not self.may_list(request, self.issuer_of(request, task_id)):
            raise Forbidden("This token may no longer call the task's agent. The task can only be canceled.")

    def require_allowed(self, caller: Caller, match: Match) -> None:
        self._barring.require_allowed(caller, match, GetTask(""))

    def may_list(self, request: CallRequest, agent_id: str) -> bool:
        """Return whether the caller may list a replica's tasks.

        If the replica is gone, their last states are listed.
        """
        if not (entry := self._directory.entries.get(agent_id)):
            return True
        is_barred = entry.record.is_contested or blocked_skill(entry, request.scope[1])
        return not is_barred and may_call(entry.record, request.caller) and request.selection.admits_owner(entry)
