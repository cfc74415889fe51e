"""A2A 1.0 as typed values. An id that is absent is an empty string."""

import re
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

ACTIVE = ("submitted", "working")
INTERRUPTED = ("input-required", "auth-required")
UNSUCCESSFUL = ("failed", "rejected", "canceled")
STATES = (*ACTIVE, *INTERRUPTED, *UNSUCCESSFUL, "completed")

A2aMetadata = dict[str, Any] | None

_LONG_ID = re.compile(r"[0-9A-Za-z_-]{16}")
_COUNTED_ID = re.compile(r"[A-Za-z_.:/-]*[0-9]{0,15}[_-]?[0-9]{0,15}")
_COUNTER = re.compile(r"(?<![0-9A-Za-z])[0-9]{1,9}(?![0-9A-Za-z])")  # a longer number is a timestamp
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ZERO_PADDING = "0" * 8


class Part(Struct, frozen=True, repr_omit_defaults=True):
    """One of `text`, `data`, a file's bytes as `raw`, or a file's `url`. Relayed data may be a `msgspec.Raw`."""

    text: str | None = None
    data: Any = UNSET
    raw: bytes | None = None
    url: str | None = None
    filename: str = ""
    media_type: str = ""
    metadata: A2aMetadata = None


class Message(Struct, frozen=True):
    message_id: str
    role: str  # "user" or "agent"
    parts: list[Part]
    task_id: str = ""
    context_id: str = ""
    metadata: A2aMetadata = None
    extensions: tuple[str, ...] = ()
    reference_task_ids: tuple[str, ...] = ()


class Artifact(Struct, frozen=True):
    artifact_id: str
    parts: list[Part]
    name: str = ""
    description: str = ""
    metadata: A2aMetadata = None
    extensions: tuple[str, ...] = ()


class TaskStatus(Struct, frozen=True):
    state: str  # one of STATES
    message: Message | None = None
    timestamp: str = ""  # as the agent wrote it


class Task(Struct, frozen=True):
    task_id: str
    context_id: str
    status: TaskStatus
    artifacts: tuple[Artifact, ...] = ()
    history: tuple[Message, ...] = ()
    metadata: A2aMetadata = None


class StatusUpdate(Struct, frozen=True):
    task_id: str
    context_id: str
    status: TaskStatus
    metadata: A2aMetadata = None


class ArtifactUpdate(Struct, frozen=True):
    task_id: str
    context_id: str
    artifact: Artifact
    append: bool = False
    last_chunk: bool = False
    metadata: A2aMetadata = None


TaskEvent = Task | Message | StatusUpdate | ArtifactUpdate


class SendMessage(Struct, frozen=True):
    message: Message
    stream: bool = False
    return_immediately: bool = False
    accepted_output_modes: tuple[str, ...] = ()
    history_length: int | None = None
    metadata: A2aMetadata = None


class GetTask(Struct, frozen=True):
    task_id: str
    context_id: str = ""  # not part of A2A, but Agno finds a task only by both
    history_length: int | None = None


class CancelTask(Struct, frozen=True):
    task_id: str
    context_id: str = ""
    metadata: A2aMetadata = None


class SubscribeToTask(Struct, frozen=True):
    task_id: str
    context_id: str = ""


A2aOperation = SendMessage | GetTask | CancelTask | SubscribeToTask

NO_MESSAGE = Message("", "user", [])  # a sentinel: the request is written with no `message` field


def is_streaming(operation: A2aOperation) -> bool:
    return operation.stream if isinstance(operation, SendMessage) else isinstance(operation, SubscribeToTask)


def with_delivery(operation: SendMessage, *, stream: bool = False, at_once: bool = False) -> SendMessage:
    return replace(operation, stream=stream, return_immediately=at_once)


def may_be_reused(id: str) -> bool:
    """Return whether an agent might reuse this id after a restart, because it is short or holds a counter.

    Only a UUID makes a counter safe. Other text may look random and still outlast a restart, as a pod's name does.
    """
    if _ZERO_PADDING in id:
        return True
    if _UUID.search(id):
        return False
    return bool(not _LONG_ID.search(id) or _COUNTED_ID.fullmatch(id) or _COUNTER.search(id))
