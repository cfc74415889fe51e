"""Folds an agent's events into one reply, so that the pieces of a stream add up to the whole reply.

The answer is the text of the artifacts, with each on its own line. If there is none, the answer is the agent's
messages, its final status, or else its last "remark": a status message that it sent while working.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile
from math import inf

from msgspec import json
from msgspec.structs import replace

from registry.calling.a2a.model import (
    ACTIVE,
    INTERRUPTED,
    UNSUCCESSFUL,
    A2aMetadata,
    Artifact,
    ArtifactUpdate,
    Message,
    Part,
    StatusUpdate,
    Task,
    TaskEvent,
    TaskStatus,
)
from registry.protocol.failover import Outcome

# Chunks of several artifacts can interleave, so an artifact is held back until those before it have
# been quiet for this long.
GROWING_SECONDS = 1.0
LINGER_SECONDS = 0.25  # some agents send the whole task after its final status, and some never close the stream
# A message should be a stream's only event, but some agents send one per chunk, as fast as their model writes.
NEXT_MESSAGE_SECONDS = 15.0

# LangGraph puts this in every completed task that is polled. Its answer is then only in the history.
_STOCK_CLOSING = [Part("Task completed successfully")]


@dataclass(slots=True)
class ReplyContent:
    """A whole reply, or what is new in it. A piece with `replaces` takes the place of all earlier pieces."""

    text: str = ""
    reasoning: str = ""
    attachments: list[Part] = field(default_factory=list)  # data and files
    replaces: bool = False

    def __bool__(self) -> bool:
        return bool(self.text or self.reasoning or self.attachments or self.replaces)


@dataclass(slots=True)
class _Cursor:
    """Marks where `take` stopped, so that each chunk costs only its own length.

    The cursor is dropped whenever content before it changes.
    """

    in_artifacts: bool  # or else in messages
    unread: OrderedDict[str, list[Part]]  # by id, starting with the artifact or message in which it stopped
    has_text: bool  # whether any text has been read
    needs_line_break: bool

    def advance(self, growing_until: Mapping[str, float], now: float) -> ReplyContent:
        parts: list[Part] = []
        while True:
            key, group = next(iter(self.unread.items()))
            if _has_text(group):
                parts += [Part("\n")] * self.needs_line_break
                self.has_text, self.needs_line_break = True, False
            parts += group
            group.clear()
            if len(self.unread) == 1 or (self.in_artifacts and now < growing_until.get(key, -inf)):
                return _content([parts])
            del self.unread[key]
            self.needs_line_break = self.has_text


class Fold:
    """Accumulates a reply. `add` each event. `whole` returns the reply so far, and `take` only what is new.

    `earlier` is the task as it was before a message that continues it.
    """

    def __init__(self, earlier: Task | None = None) -> None:
        self.task_id = earlier.task_id if earlier else ""
        self.context_id = earlier.context_id if earlier else ""
        self.continued_id = self.task_id  # the task that the caller's message named
        self._knows_task = False  # whether an event has said which task the reply is about
        self.status = TaskStatus("submitted")
        self.is_task = earlier is not None  # False for a reply that is only a message
        self.awaits_sign_in = False  # while set, `auth-required` is not final, since the stream continues after it
        self.holds_back = False  # whether `take` will have more once GROWING_SECONDS have passed
        self._artifacts: dict[str, Artifact] = {}
        self._set_artifacts(earlier.artifacts if earlier else ())
        self._earlier_parts = [list(artifact.parts) for artifact in self._artifacts.values()]
        self.answered = earlier and earlier.status  # the status with the question that the caller has just answered
        self._growing_until: dict[str, float] = {}
        self._messages: dict[str, list[Part]] = {}
        self._remark: list[list[Part]] = []
        self._remark_id, self._remark_length = "", 0
        self.remark_chunks = 0  # how many events make up the last remark
        self._ends_with_message = False
        self._message_count = 0
        self.history: tuple[Message, ...] = ()
        self._task_metadata: A2aMetadata = None
        self._status_metadata: A2aMetadata = None
        self._taken: list[ReplyContent] = []
        self._cursor: _Cursor | None = None
        self._compare_at = -inf  # without a cursor, `take` returns nothing before this time

    @staticmethod
    def of(event: TaskEvent) -> "Fold":
        fold = Fold()
        fold.add(event)
        return fold

    @property
    def state(self) -> str:
        return self.status.state

    @property
    def is_final(self) -> bool:
        """Whether the task has ended, or waits for the caller."""
        return self._is_final(self.status.state)

    @property
    def has_artifacts(self) -> bool:
        """Whether this turn has added or changed any artifact."""
        return bool(self._artifacts) and self._artifact_parts() != self._earlier_parts

    @property
    def has_messages(self) -> bool:
        """Whether the agent has said anything but remarks on its progress."""
        return bool(self._messages or self.status.message)

    @property
    def metadata(self) -> A2aMetadata:
        return {**(self._task_metadata or {}), **(self._status_metadata or {})} or None

    @property
    def linger_seconds(self) -> float:
        """How long to wait for more from a stream that stays open."""
        if not self.is_final:
            return inf
        return LINGER_SECONDS if self.is_task else NEXT_MESSAGE_SECONDS

    @property
    def status_text(self) -> str:
        return _content(_each_on_a_line(self.status.message)).text if self.status.message else ""

    @property
    def outcome(self) -> Outcome:
        if self.state == "rejected":
            return Outcome.BAD_MESSAGE
        return Outcome.FAILED if self.state == "failed" else Outcome.SUCCESS

    def is_stale(self, event: TaskEvent) -> bool:
        """Return whether the event only repeats the question that the caller has just answered."""
        answered = self.answered
        if not (isinstance(event, Task) and answered and answered.state == event.status.state in INTERRUPTED):
            return False
        asked = _question_of(event)
        is_same = not asked or bool(
            answered.message
            and asked.parts == answered.message.parts
            and answered.message.message_id in ("", asked.message_id)
        )
        return is_same and event.status.timestamp == answered.timestamp

    def is_ended_by(self, event: TaskEvent) -> bool:
        """Return whether a poll's reply says that the task has ended, or waits for the caller."""
        if isinstance(event, Task | StatusUpdate):
            return self._is_final(event.status.state) and not self.is_stale(event)
        return isinstance(event, Message) and event.role == "agent"

    def assume_answered(self, event: TaskEvent) -> None:
        """If the event shows the continued task with a question, assume that it is the one that was just answered."""
        if isinstance(event, Task) and event.task_id == self.continued_id and event.status.state in INTERRUPTED:
            self.answered = replace(event.status, message=_question_of(event))

    def is_foreign(self, event: TaskEvent) -> bool:
        """Return whether the event is about another task, such as a sub-task, and so is not part of the reply."""
        if event.task_id in ("", self.task_id, self.continued_id):
            return False
        # An agent may start a new task instead of continuing the caller's, but a new task never begins with an update.
        return self._knows_task or (bool(self.continued_id) and isinstance(event, StatusUpdate | ArtifactUpdate))

    def add(self, event: TaskEvent, now: float = 0.0) -> None:
        if self.is_foreign(event):
            return
        self.task_id = event.task_id or self.task_id
        self.context_id = event.context_id or self.context_id
        self._ends_with_message = isinstance(event, Message) and event.role == "agent"
        if isinstance(event, Message):
            self._add_message(event)
            return
        self._knows_task = self._knows_task or bool(event.task_id)
        if not self.is_task:
            self.is_task, self.status = True, TaskStatus("working")
        if isinstance(event, ArtifactUpdate):
            self._add_chunk(event, now)
        elif isinstance(event, StatusUpdate):
            self._status_metadata = event.metadata or self._status_metadata
            self._add_status(event.status)
        elif not (self.state == "completed" and event.status.state in ACTIVE):  # a snapshot can lag behind the updates
            self._add_snapshot(event, now)

    def end(self) -> None:
        """Note that the response ended cleanly.

        Agents on SDK 0.3 can complete a task with one message and no status.
        """
        if self._ends_with_message and self._message_count == 1 and not self.is_final:
            self._set_status(TaskStatus("completed"))

    def forget(self) -> None:
        """Drop the answer so far. The next `take` returns only what differs from the pieces already taken."""
        self._artifacts, self._messages, self._remark, self._cursor = {}, {}, [], None
        self._message_count = 0

    def task(self) -> Task:
        """Return the task so far, with the whole answer in its artifacts or its status."""
        status = self.status
        if self.is_final and not self._has_artifact_text():
            said = self._said(bool(self._artifacts))
            if self._messages or (said and not status.message):
                whole = _content(said)
                parts = [Part(whole.text)] * bool(whole.text) + whole.attachments
                status = replace(status, message=Message("", "agent", parts, self.task_id, self.context_id))
        return Task(self.task_id, self.context_id, status, self.artifacts(), self.history, self.metadata)

    def message(self) -> Message:
        """Return a reply that is not a task, as one message."""
        status = self.status if self._message_count == 1 else self.task().status
        return status.message or Message("", "agent", [])

    def artifacts(self) -> tuple[Artifact, ...]:
        """Return the artifacts, each of which has an id."""
        return tuple(self._artifacts.values())

    def whole(self) -> ReplyContent:
        return _content(self._groups(self._shown_artifacts(inf)))

    def take(self, now: float = inf) -> ReplyContent:
        if self._cursor and not self.is_final:
            self._taken.append(piece := self._cursor.advance(self._growing_until, now))
            self.holds_back = len(self._cursor.unread) > 1
            return piece
        if now < self._compare_at and not self.is_final:
            return ReplyContent()
        piece = self._take_by_comparing(now)
        if self.holds_back and not self._cursor:  # otherwise every chunk would cost a full comparison
            self._compare_at = now + GROWING_SECONDS
        return piece

    def _take_by_comparing(self, now: float) -> ReplyContent:
        """Find what is new by comparing the whole reply with what was taken. This is linear in the reply's length."""
        shown = self._shown_artifacts(now)
        whole, taken = _content(self._groups(shown)), _joined(self._taken)
        self.holds_back = 0 < len(shown) < len(self._artifacts)
        count, self._taken, self._cursor = len(taken.attachments), [whole], None
        if whole.text.startswith(taken.text) and whole.attachments[:count] == taken.attachments:
            reasoning = whole.reasoning[len(taken.reasoning) :] if whole.reasoning.startswith(taken.reasoning) else ""
            piece = ReplyContent(whole.text[len(taken.text) :], reasoning, whole.attachments[count:])
        elif not self.is_final and taken.text.startswith(whole.text):  # a poll can lag behind the stream
            self._taken = [taken]
            return ReplyContent()
        else:
            piece = ReplyContent(whole.text, whole.reasoning, whole.attachments, replaces=True)
        if not self.is_final:
            self._cursor = self._cursor_after(shown, bool(whole.text))
        return piece

    def _cursor_after(self, shown: Mapping[str, list[Part]], has_text: bool) -> _Cursor | None:
        in_artifacts = bool(shown) and (not self._messages or any(map(_has_text, shown.values())))
        if self.holds_back and not in_artifacts:
            return None
        read = shown if in_artifacts else self._messages
        last, parts = next(reversed([*read.items()]), ("", []))
        held = {
            key: list(artifact.parts) for key, artifact in self._artifacts.items() if in_artifacts and key not in shown
        }
        return _Cursor(in_artifacts, OrderedDict({last: []} | held), has_text, has_text and not _has_text(parts))

    def _add_message(self, message: Message) -> None:
        if message.role == "user":  # an echo of the caller's message
            return
        self._message_count += 1
        parts = message.parts
        if (message.metadata or {}).get("agno_content_category") == "reasoning":
            parts = [replace(part, metadata={"thought": True}) for part in parts]
        if not self.is_task:
            self.status, parts = TaskStatus("completed", message), _with_line_breaks(parts)
        key, cursor = message.message_id, self._cursor
        if cursor and not cursor.in_artifacts and (key in cursor.unread or key not in self._messages):
            cursor.unread.setdefault(key, []).extend(parts)
        elif not (cursor and cursor.in_artifacts and cursor.has_text):  # an artifact's text hides all messages
            self._cursor = None
        self._messages.setdefault(key, []).extend(parts)  # Agno streams its answer as messages that share an id

    def _add_status(self, status: TaskStatus) -> None:
        if self.is_final and self.state in INTERRUPTED and status.state == "completed" and not status.message:
            status = replace(status, message=self.status.message)  # the agent asked, and then completed the task
        self._set_status(status)

    def _add_chunk(self, update: ArtifactUpdate, now: float) -> None:
        artifact, parts = update.artifact, update.artifact.parts
        last = next(reversed(self._artifacts), "0")
        key = artifact.artifact_id or (last if update.append else self._new_key(""))
        self._growing_until[key] = -inf if update.last_chunk else now + GROWING_SECONDS
        is_new, is_empty = key not in self._artifacts, all(part.text == "" for part in parts)
        # An empty last chunk only marks the end.
        appends = not is_new and (update.append or (update.last_chunk and is_empty))
        if appends:
            self._artifacts[key].parts.extend(parts)
        else:
            self._artifacts[key] = replace(artifact, artifact_id=key, parts=list(parts))
        unread = self._cursor.unread if self._cursor and self._cursor.in_artifacts else None
        if unread and appends and key in unread:
            unread[key] += parts
        elif unread and (is_new or (key in unread and key != next(iter(unread)))):
            unread[key] = list(parts)
        elif not (appends and is_empty):
            self._cursor = None

    def _add_snapshot(self, task: Task, now: float) -> None:
        self._cursor, self.history = None, task.history
        self._task_metadata = task.metadata or self._task_metadata
        if task.artifacts:
            before = self._artifacts
            self._set_artifacts(task.artifacts)
            self._growing_until = {
                key: self._growing_until.get(key, -inf) if artifact == before.get(key) else now + GROWING_SECONDS
                for key, artifact in self._artifacts.items()
            }
        if self.is_stale(task):
            return
        said = list(takewhile(lambda message: message.role == "agent", reversed(task.history)))
        if said:
            self._remark = []
            for message in reversed(said):
                self._keep_remark(message)
            if said[0].message_id in self._messages:
                self._messages[said[0].message_id] = list(said[0].parts)
        status = task.status
        if said and status.message and status.message.parts == _STOCK_CLOSING:
            status = replace(status, message=None)
        self._set_status(status)

    def _set_artifacts(self, artifacts: Sequence[Artifact]) -> None:
        self._artifacts = {}
        for artifact in artifacts:
            key = self._new_key(artifact.artifact_id)
            self._artifacts[key] = replace(artifact, artifact_id=key, parts=list(artifact.parts))

    def _new_key(self, wanted: str) -> str:
        return unused_artifact_id(wanted, len(self._artifacts), lambda id: id in self._artifacts)

    def _set_status(self, status: TaskStatus) -> None:
        if status.message and (status.message.role == "user" or not status.message.parts):
            status = replace(status, message=None)
        if status.state == self.state and self.is_final and not status.message:
            return
        if self.state in UNSUCCESSFUL and status.state != self.state:  # as when an agent has `finally: complete()`
            return
        self.status = status
        if status.message and status.state in ACTIVE:
            self._keep_remark(status.message)

    def _keep_remark(self, remark: Message) -> None:
        """Keep the last remark.

        Remarks that share an id are chunks of one, unless the new one repeats the earlier text.
        """
        if all(map(_is_thought, remark.parts)):
            return
        added, earlier = _content([remark.parts]).text, self._remark
        is_chunk = bool(earlier and remark.message_id) and remark.message_id == self._remark_id
        # Compare the lengths first, so that a chunk usually costs only its own length.
        if is_chunk and not (len(added) >= self._remark_length and added.startswith(_content([chain(*earlier)]).text)):
            if len(earlier) > 1:
                earlier[:] = [[*chain(*earlier)]]
            earlier[0] += remark.parts
            self._remark_length += len(added)
            self.remark_chunks += 1
        else:
            self._remark, self._remark_id = _each_on_a_line(remark), remark.message_id
            self._remark_length, self.remark_chunks = len(added), 1

    def _is_final(self, state: str) -> bool:
        return state not in ACTIVE and not (state == "auth-required" and self.awaits_sign_in)

    def _artifact_parts(self) -> list[list[Part]]:
        return [artifact.parts for artifact in self._artifacts.values()]

    def _has_artifact_text(self) -> bool:
        return any(_has_text(artifact.parts) for artifact in self._artifacts.values())

    def _shown_artifacts(self, now: float) -> dict[str, list[Part]]:
        """Return the artifacts' parts by id, up to and including the first artifact that may still grow."""
        if self.state != "completed" and self._artifact_parts() == self._earlier_parts:
            return {}
        shown = {}
        for key, artifact in self._artifacts.items():
            shown[key] = artifact.parts
            if not self.is_final and now < self._growing_until.get(key, -inf):
                break
        return shown

    def _groups(self, shown: Mapping[str, list[Part]]) -> list[list[Part]]:
        """Return the parts of the reply, in groups. Each group's text starts on a new line."""
        artifacts = list(shown.values())
        if not any(map(_has_text, artifacts)):
            return artifacts + self._said(bool(artifacts))
        closing = _each_on_a_line(self.status.message) if self.is_final else []
        if self.state == "completed" or _content(closing).text == _content(artifacts).text:
            # When there are artifacts, the final status's text is a remark such as "Done", or a repeat.
            attached = _content(closing).attachments
            known = {*map(_fingerprint, _content(artifacts).attachments)} if attached else set()
            closing = [[part for part in attached if _fingerprint(part) not in known]]
        return artifacts + closing

    def _said(self, has_artifacts: bool) -> list[list[Part]]:
        messages = list(self._messages.values())
        if not (self.is_final and self.is_task):
            return messages
        closing = _each_on_a_line(self.status.message)
        if messages:
            is_repeat = _content(closing).text == _content(messages).text
            return messages if is_repeat or self.state == "completed" else messages + closing
        return closing if closing or has_artifacts or self.state == "canceled" else self._remark


def unused_artifact_id(wanted: str, index: int, is_taken: Callable[[str], bool]) -> str:
    """Return an id for the artifact at this index. The gateway uses this too, so direct and relayed replies match."""
    id = wanted or str(index)
    while is_taken(id):
        id = f"{id}-{index}"
    return id


def _question_of(task: Task) -> Message | None:
    """Return the task's question, from its status or else from its history, where some agents keep it."""
    return task.status.message or next((message for message in task.history[-1:] if message.role == "agent"), None)


def _is_thought(part: Part) -> bool:
    return bool(part.metadata and (part.metadata.get("adk_thought") is True or part.metadata.get("thought") is True))


def _fingerprint(part: Part) -> bytes:
    return json.encode(part, order="sorted")


def _has_text(parts: Iterable[Part]) -> bool:
    return any(part.text and not _is_thought(part) for part in parts)


def _each_on_a_line(message: Message | None) -> list[list[Part]]:
    return [[part] for part in message.parts] if message else []


def _with_line_breaks(parts: Sequence[Part]) -> list[Part]:
    whole = _content([part] for part in parts)
    return [Part(whole.text), Part(whole.reasoning, metadata={"thought": True}), *whole.attachments]


def _content(groups: Iterable[Iterable[Part]]) -> ReplyContent:
    lines, thoughts, attachments = [], [], []
    for group in groups:
        texts = []
        for part in group:
            if part.text is None:
                attachments.append(part)
            elif _is_thought(part):
                thoughts.append(part.text)
            else:
                texts.append(part.text)
        if line := "".join(texts):
            lines.append(line)
    return ReplyContent("\n".join(lines), "".join(thoughts), attachments)


def _joined(pieces: Sequence[ReplyContent]) -> ReplyContent:
    return ReplyContent(
        "".join(piece.text for piece in pieces),
        "".join(piece.reasoning for piece in pieces),
        [part for piece in pieces for part in piece.attachments],
    )
