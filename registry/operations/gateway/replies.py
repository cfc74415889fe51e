"""Turns an agent's events into the kind of reply that the caller asked for: a single one, or a stream."""

from collections.abc import Awaitable, Callable, Iterator

from msgspec import json
from msgspec.structs import replace

from registry.calling.a2a.model import (
    ACTIVE,
    A2aOperation,
    Artifact,
    ArtifactUpdate,
    GetTask,
    Message,
    SendMessage,
    StatusUpdate,
    Task,
    TaskEvent,
    TaskStatus,
)
from registry.calling.attempt import Receiver
from registry.operations.gateway.sent import SentArtifacts

_LONGEST_REMARK = 4 * 2**20


def with_history(task: Task, length: int | None) -> Task:
    """Return the task with its last `length` messages, or with all of them if `length` is None."""
    return task if length is None else replace(task, history=task.history[-length:] if length else ())


class WholeReply(Receiver):
    """Collects events into one reply. `close` returns it, with the answer where clients look for it."""

    def __init__(self, operation: A2aOperation) -> None:
        super().__init__()
        self.fold.continued_id = (operation.message if isinstance(operation, SendMessage) else operation).task_id
        self._history_length = operation.history_length if isinstance(operation, SendMessage | GetTask) else None

    def close(self) -> TaskEvent:
        return self._trimmed(self.fold.task()) if self.fold.is_task else self.fold.message()

    def _trimmed(self, task: Task) -> Task:
        """Cut the history to the caller's length. Polls ask for all of it, since the answer may be there."""
        return with_history(task, self._history_length)


class ReportedReply(WholeReply):
    """A single reply, before which each status of the running task is reported to the caller."""

    def __init__(self, operation: A2aOperation, emit: Callable[[TaskEvent], Awaitable[None]]) -> None:
        super().__init__(operation)
        self._emit = emit
        self._reported: TaskStatus | None = None

    async def add(self, event: TaskEvent, *, polled: bool = False) -> None:
        fold = self.fold
        fold.add(event)
        if fold.is_task and fold.task_id and not fold.is_final and fold.status != self._reported:
            self._reported = fold.status
            await self._emit(StatusUpdate(fold.task_id, fold.context_id, fold.status))


class StreamedReply(WholeReply):
    """A stream that strict clients accept: one message, or a task and then only updates to it.

    The final event waits for `close`. Artifacts are passed on and forgotten, so memory does not grow with the answer.
    """

    streams = True

    def __init__(self, operation: A2aOperation, emit: Callable[[TaskEvent], Awaitable[None]]) -> None:
        super().__init__(operation)
        self._emit, self._sent = emit, SentArtifacts()
        self._has_chunks = self._is_superseded = False
        self._remark_bytes = 0

    @property
    def has_artifacts(self) -> bool:
        return self._has_chunks

    async def add(self, event: TaskEvent, *, polled: bool = False) -> None:
        for outgoing in self._translate(event, polled):
            self.delivered = True
            await self._emit(outgoing)

    def forget(self) -> None:
        super().forget()
        self._is_superseded = True

    def close(self) -> TaskEvent:
        if not self.delivered:
            return super().close()
        fold = self.fold
        status = fold.status if self._sent or self._remark_bytes > _LONGEST_REMARK else fold.task().status
        return StatusUpdate(fold.task_id, fold.context_id, status, fold.metadata)

    def _translate(self, event: TaskEvent, polled: bool) -> Iterator[TaskEvent]:
        if isinstance(event, ArtifactUpdate):
            if not self.delivered:
                yield from self._translate_status(Task(event.task_id, event.context_id, TaskStatus("working")), polled)
            self._has_chunks = True
            yield self._chunk(event)
        elif not isinstance(event, Message):
            yield from self._translate_status(event, polled)
        elif not self.delivered:
            self.fold.add(event)
        elif event.role == "agent" and event.parts:
            # Some agents answer in messages alongside their task.
            # A client would take the first for the whole reply, so send them as an artifact.
            self.fold.add(Message("", "agent", []))
            artifact = Artifact(event.message_id or "0", event.parts, metadata=event.metadata)
            yield self._chunk(ArtifactUpdate("", "", artifact, append=True))

    def _translate_status(self, event: Task | StatusUpdate, polled: bool) -> Iterator[TaskEvent]:
        fold, before, remark = self.fold, self.fold.status, event.status.message
        if remark and fold.remark_chunks > 1 and event.status.state in ACTIVE and not self._may_keep(remark):
            # The caller already has every chunk of this remark, and it is too long to repeat at the end.
            fold.add(replace(event, status=TaskStatus(event.status.state)))
        else:
            fold.add(event)
        if not self.delivered and not fold.is_final:
            if isinstance(event, Task):
                for artifact in fold.artifacts():
                    self._sent.note(ArtifactUpdate("", "", artifact))
                # Clients stop reading at a task that is not active, so send its real state as a later update.
                is_active = event.status.state in ACTIVE
                before = event.status if is_active else TaskStatus("working")
                yield self._trimmed(replace(event, artifacts=fold.artifacts(), status=before))
            else:
                yield Task(fold.task_id, fold.context_id, TaskStatus("submitted"))
        elif self.delivered and isinstance(event, Task) and (fold.is_final or not polled):  # a poll can lag
            yield from self._corrections(event)
        if not fold.is_final and (isinstance(event, StatusUpdate) or fold.status != before):
            status = event.status if isinstance(event, StatusUpdate) else fold.status
            yield StatusUpdate(fold.task_id, fold.context_id, status, event.metadata)

    def _corrections(self, snapshot: Task) -> Iterator[TaskEvent]:
        if self.fold.is_final and snapshot.status.state in ACTIVE:  # the snapshot lags behind the updates
            return
        artifacts = self.fold.artifacts() if snapshot.artifacts else ()
        withdraws = self._is_superseded or any(part.text for artifact in artifacts for part in artifact.parts)
        for update in self._sent.corrections(artifacts, withdraws=withdraws):
            is_last = self.fold.is_final and any(part.text != "" for part in update.artifact.parts)
            yield self._chunk(replace(update, last_chunk=is_last))

    def _may_keep(self, remark: Message) -> bool:
        self._remark_bytes += len(json.encode(remark.parts))
        return self._remark_bytes <= _LONGEST_REMARK

    def _chunk(self, update: ArtifactUpdate) -> ArtifactUpdate:
        return replace(self._sent.note(update), task_id=self.fold.task_id, context_id=self.fold.context_id)
