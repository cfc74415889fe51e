"""What is said to an agent and what it says back, whatever its protocol. No I/O."""

import mimetypes
import os
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import msgspec

from registry.protocol.errors import InvalidRequest

WORKING = ("submitted", "working")
INTERRUPTED = ("input-required", "auth-required")
FAILED = ("failed", "rejected", "canceled")


@dataclass(frozen=True)
class File:
    """A file, by its bytes or by its URL. The client never fetches the URL."""

    name: str = ""
    content: bytes | None = field(default=None, repr=False)
    media_type: str = ""
    url: str | None = None

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "File":
        path = Path(path)
        name = os.fsencode(path.name).decode(errors="replace")  # a message holds only UTF-8
        try:
            return File(name, path.read_bytes(), mimetypes.guess_type(path)[0] or "application/octet-stream")
        except OSError as error:
            raise InvalidRequest(f"Cannot read {path}: {error.strerror}.") from error


@dataclass(frozen=True)
class Data:
    value: Any


Part = str | Data | File
Files = Iterable[File | str | os.PathLike[str]]


@dataclass(frozen=True)
class Message:
    parts: Sequence[Part]
    task_id: str | None = None
    context_id: str | None = None
    metadata: Mapping[str, Any] | None = None


def compose(text: str | None, data: Any, files: Files) -> list[Part]:
    if not isinstance(text, str | None):
        raise InvalidRequest(f"The text is a {type(text).__name__}. Pass a string, or use data= or files=.")
    text, data = as_json([text, data])
    parts: list[Part] = [text] if text is not None else []
    if data is not None:
        parts.append(Data(data))
    for file in [files] if isinstance(files, (File, str, os.PathLike)) else files:
        parts.append(file if isinstance(file, File) else File.read(file))
    return parts or [""]


def as_json(value: Any) -> Any:
    """The value in plain JSON types, so that dataclasses and dates can be sent and nothing fails halfway."""
    try:
        return msgspec.json.decode(msgspec.json.encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequest(f"The message cannot be sent as JSON: {error}.") from error


@dataclass(frozen=True)
class Artifact:
    id: str
    parts: list[Part]
    append: bool = False


@dataclass(frozen=True)
class Update:
    """News of a task. With no state, it only adds to the artifacts."""

    state: str | None
    task_id: str | None = None
    context_id: str | None = None
    message: Sequence[Part] = ()
    artifacts: Sequence[Artifact] = ()


class Channel(Protocol):
    """A way to one agent. Its methods raise only `Fault`, or `InvalidRequest` for a message that cannot be sent."""

    def send(self, message: Message, *, stream: bool) -> AsyncGenerator[Update, None]: ...

    async def poll(self, task_id: str) -> Update: ...

    async def aclose(self) -> None: ...


class Progress:
    """The state of a task, as its updates add up."""

    def __init__(self) -> None:
        self.state = "submitted"
        self.task_id: str | None = None
        self.context_id: str | None = None
        self.message: list[Part] = []
        self._artifacts: dict[str, list[Part]] = {}

    def apply(self, update: Update) -> list[Part]:
        """Take in an update, and return the parts of the reply that are new."""
        self.task_id = update.task_id or self.task_id
        self.context_id = update.context_id or self.context_id
        if update.state:
            self.state, self.message = update.state, _lines([part] for part in update.message)
        new: list[Part] = []
        for artifact in update.artifacts:
            known = self._artifacts.setdefault(artifact.id, [])
            # A polled task repeats what was seen before.
            if artifact.append or artifact.parts[: len(known)] == known:
                added = artifact.parts if artifact.append else artifact.parts[len(known) :]
            else:
                known.clear()
                added = artifact.parts
            if _has_text(added) and not _has_text(known) and any(map(_has_text, self._artifacts.values())):
                new.append("\n")
            known += added
            new += added
        return new + self._closing_words() if update.state else new

    def parts(self) -> list[Part]:
        """The whole reply."""
        if self.state in INTERRUPTED and self.message:
            return self.message
        return _lines(self._artifacts.values()) + self._closing_words()

    def _closing_words(self) -> list[Part]:
        """The status message, where it is the answer or a question, and not just a remark on the work."""
        if self.state in WORKING:
            return []
        if self.state == "completed" and any(map(_has_text, self._artifacts.values())):
            return [part for part in self.message if not isinstance(part, str)]
        return self.message


def text_of(parts: Iterable[Part]) -> str:
    return "".join(part for part in parts if isinstance(part, str))


def _has_text(parts: Iterable[Part]) -> bool:
    return any(isinstance(part, str) for part in parts)


def _lines(groups: Iterable[Sequence[Part]]) -> list[Part]:
    """The parts of all groups, with each group's text on a line of its own."""
    parts: list[Part] = []
    for group in groups:
        if _has_text(group) and _has_text(parts):
            parts.append("\n")
        parts += group
    return parts
