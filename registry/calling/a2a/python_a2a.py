"""The early draft of A2A that python-a2a speaks, and the official SDKs do not."""

from typing import Any
from uuid import uuid4

import msgspec
from msgspec import UNSET

from registry.calling.a2a.decoding import FieldError
from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import (
    STATES,
    A2aOperation,
    Artifact,
    CancelTask,
    GetTask,
    Message,
    Part,
    SendMessage,
    Task,
    TaskStatus,
)
from registry.calling.a2a.reading import JsonObject, read_field, read_id, read_metadata, read_object
from registry.protocol.failover import Outcome


def write_request(operation: A2aOperation) -> tuple[str, JsonObject]:
    """Return the path and the body. There is no JSON-RPC envelope, in which python-a2a would lose a failure's cause."""
    if isinstance(operation, SendMessage):  # never streamed, since its stream carries only the finished task
        message = operation.message
        return "/tasks/send", {
            "id": message.task_id or str(uuid4()),
            "sessionId": message.context_id or None,
            "message": {"role": "user", "content": {"type": "text", "text": "\n".join(map(_as_text, message.parts))}},
            "metadata": message.metadata or {},
        }
    if isinstance(operation, (GetTask, CancelTask)):
        return "/tasks/get" if isinstance(operation, GetTask) else "/tasks/cancel", {"id": operation.task_id}
    raise A2aError("a python-a2a agent does not stream", ErrorCode.UNSUPPORTED_OPERATION)


def read_task(value: Any) -> Task:
    fields = read_object(value, "task")
    status = read_object(fields.get("status"), "task.status")
    state, said = read_field(status, "state", str, "", "task.status"), _parts(status.get("message"))
    found = read_field(fields, "artifacts", list, list[Any](), "task")
    artifacts = tuple(Artifact(str(index), _parts(artifact)) for index, artifact in enumerate(found))
    match artifacts:
        # When a message handler raises, the task "completes" with the error as its only part.
        case [Artifact(parts=[Part(data={"error": str(cause), **rest})])] if not rest:
            state, said, artifacts = "failed", [Part(cause)], ()
        # A handler may set the artifacts and leave the state alone, and python-a2a's own client takes them.
        case [_, *_] if state == "submitted":
            state = "completed"
    if state not in (*STATES, "waiting", "unknown"):
        raise FieldError("task.status.state", f"is {state[:50]!r}, which is no state of a task")
    message = Message("", "agent", said) if said else None
    task_status = TaskStatus(state if state in STATES else "working", message, str(status.get("timestamp") or ""))
    task_id, context_id = read_id(fields, "id", "task"), read_id(fields, "sessionId", "task")
    return Task(task_id, context_id, task_status, artifacts, metadata=read_metadata(fields) or None)


def _as_text(part: Part) -> str:
    """Return a part as text. python-a2a messages have a single text content, so data is sent as JSON."""
    if part.text is not None:
        return part.text
    if part.data is UNSET:
        cause = "a python-a2a agent takes no files; send the content as text"
        raise A2aError(cause, ErrorCode.CONTENT_TYPE_NOT_SUPPORTED, outcome=Outcome.DECLINED)
    return msgspec.json.format(msgspec.json.encode(part.data), indent=0).decode()


def _parts(content: Any) -> list[Part]:
    match content:
        case None:
            return []
        case {"parts": list(parts)}:
            return [found for part in parts for found in _parts(part)]
        case {"content": inner} if inner is not None or "text" not in content:
            return _parts(inner)
        case {"type": "error", "message": cause}:
            return [Part(data={"error": cause})]
        case {"data": value} if value is not None or "text" not in content:
            return [Part(data=value)]
        case str(text) | {"text": str(text)} | {"error": str(text)} | {"message": str(text)}:
            return [Part(text)]
        case _:
            return [Part(data=content)]
