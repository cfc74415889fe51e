"""Turns an agent's events into the kind of reply that the caller asked for: one whole, or a stream."""

from collections.abc import Iterable, Iterator

from msgspec import json
from msgspec.structs import replace

from registry.calling.a2a.fold import Fold, unused_artifact_id
from registry.calling.a2a.model import (
    ACTIVE,
    A2aMetadata,
    Artifact,
    ArtifactUpdate,
    Message,
    StatusUpdate,
    Task,
    TaskEvent,
    TaskStatus,
)

_MOST_ARTIFACTS = 1000
_MOST_HELD_BYTES = 4 * 2**20


class WholeReply:
    """`add` each event, and `close` gives them as one, with the answer where clients look for it."""

    def __init__(self) -> None:
        self.fold = Fold()
        self.events = 0
        self._history: tuple[Message, ...] = ()
        self._metadata: A2aMetadata = None

    def add(self, event: TaskEvent, *, polled: bool = False) -> Iterable[TaskEvent]:
        """Gives the events to send on now."""
        self.events += 1
        if self.fold.is_foreign(event):
            return ()
        self.fold.add(event)
        if isinstance(event, Task):
            self._history = event.history
        if isinstance(event, Task | StatusUpdate):
            self._metadata = event.metadata
        return ()

    def close(self) -> TaskEvent:
        fold = self.fold
        if fold.is_task:
            return replace(fold.task(), history=self._history, metadata=self._metadata)
        status = fold.status if self.events == 1 else fold.task().status
        return status.message or Message("", "agent", [])


class StreamedReply(WholeReply):
    """A stream that strict clients accept: one message, or a task and then only updates to it.

    The final event waits for `close`. Artifacts are passed on and forgotten, so memory does not grow with the answer.
    """

    def __init__(self) -> None:
        super().__init__()
        self._is_open = False
        self._sent: dict[int, bool] = {}  # the hashes of the latest artifacts' ids, which may be long
        self._artifact_count, self._newest_id = 0, ""
        self._held_bytes = 0

    def add(self, event: TaskEvent, *, polled: bool = False) -> Iterator[TaskEvent]:
        if self.fold.is_foreign(event):
            return
        if isinstance(event, ArtifactUpdate):
            if not self._is_open:
                yield from self.add(Task(event.task_id, event.context_id, TaskStatus("working")))
            yield self._chunk(event)
        elif not isinstance(event, Message):
            yield from self._add_status(event, polled)
        elif not self._is_open:
            super().add(event)
        elif event.role == "agent" and event.parts:
            # Some agents answer in messages beside their task. Clients would take the first for the whole reply.
            self.fold.add(Message("", "agent", []))
            artifact = Artifact(event.message_id or "0", event.parts, metadata=event.metadata)
            yield self._chunk(ArtifactUpdate("", "", artifact, append=True))

    def close(self) -> TaskEvent:
        if not self._is_open:
            return super().close()
        fold = self.fold
        status = fold.status if self._sent or self._held_bytes > _MOST_HELD_BYTES else fold.task().status
        return StatusUpdate(fold.task_id, fold.context_id, status, self._metadata)

    def _add_status(self, event: Task | StatusUpdate, polled: bool) -> Iterator[TaskEvent]:
        fold, before = self.fold, self.fold.status
        said = event.status.message
        if said and fold.remark_chunks > 1 and event.status.state in ACTIVE and not self._may_hold(said):
            # The caller has all the chunks of this remark, and it is too long to repeat at the end.
            super().add(replace(event, status=TaskStatus(event.status.state)))
        else:
            super().add(event)
        if not self._is_open:
            if fold.is_final:
                return
            self._is_open = True
            if isinstance(event, Task):
                artifacts = fold.task().artifacts  # each with an id
                for artifact in artifacts:
                    self._note_sent(artifact)
                yield replace(event, artifacts=artifacts)
                return
            yield Task(fold.task_id, fold.context_id, TaskStatus("submitted"))
        if not fold.is_final:
            if isinstance(event, StatusUpdate) or event.status != before:
                yield StatusUpdate(fold.task_id, fold.context_id, event.status, event.metadata)
        elif isinstance(event, Task):
            # A stream that ended early may have sent only the start of an artifact.
            unsent = [it for it in fold.task().artifacts if polled or not self._was_sent(it.artifact_id)]
            yield from (self._chunk(ArtifactUpdate("", "", artifact, last_chunk=True)) for artifact in unsent)

    def _may_hold(self, message: Message) -> bool:
        self._held_bytes += len(json.encode(message.parts))
        return self._held_bytes <= _MOST_HELD_BYTES

    def _chunk(self, update: ArtifactUpdate) -> ArtifactUpdate:
        if not update.artifact.artifact_id:  # it is more of the newest artifact or a new one, as in `Fold`
            continues = update.append and self._sent
            key = self._newest_id if continues else unused_artifact_id("", self._artifact_count, self._was_sent)
            update = replace(update, artifact=replace(update.artifact, artifact_id=key))
        # Clients drop a chunk that is appended to an artifact which they have not seen.
        append = self._note_sent(update.artifact) and update.append
        return replace(update, task_id=self.fold.task_id, context_id=self.fold.context_id, append=append)

    def _was_sent(self, artifact_id: str) -> bool:
        return hash(artifact_id) in self._sent

    def _note_sent(self, artifact: Artifact) -> bool:
        """Returns whether some of it was sent before."""
        was_sent = self._sent.pop(key := hash(artifact.artifact_id), False)
        self._sent[key] = True
        if not was_sent:
            self._artifact_count, self._newest_id = self._artifact_count + 1, artifact.artifact_id
        if len(self._sent) > _MOST_ARTIFACTS:
            del self._sent[next(iter(self._sent))]
        return was_sent
