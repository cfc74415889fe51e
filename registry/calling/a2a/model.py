"""A2A 1.0 as typed values. An id that is absent is an empty string."""

from typing import Any

from msgspec import UNSET, Struct

ACTIVE = ("submitted", "working")
INTERRUPTED = ("input-required", "auth-required")
UNSUCCESSFUL = ("failed", "rejected", "canceled")
STATES = (*ACTIVE, *INTERRUPTED, *UNSUCCESSFUL, "completed")

A2aMetadata = dict[str, Any] | None


class Part(Struct, frozen=True, repr_omit_defaults=True):
    """One of `text`, `data`, a file's bytes as `raw`, or a file's `url`."""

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


A2aOperation = SendMessage | GetTask | CancelTask | SubscribeToTask


def is_streaming(operation: A2aOperation) -> bool:
    return operation.stream if isinstance(operation, SendMessage) else isinstance(operation, SubscribeToTask)
