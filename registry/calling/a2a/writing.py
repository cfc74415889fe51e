"""Writes the model as JSON that the official SDKs' strict parsers accept."""

import base64
from datetime import datetime, timezone
from enum import Enum
from typing import Any
from uuid import uuid4

import msgspec

from registry.calling.a2a.decoding import is_object
from registry.calling.a2a.model import (
    ACTIVE,
    NO_MESSAGE,
    A2aOperation,
    Artifact,
    CancelTask,
    GetTask,
    Message,
    Part,
    SendMessage,
    StatusUpdate,
    Task,
    TaskEvent,
    TaskStatus,
    is_streaming,
)
from registry.calling.a2a.reading import WRAPPED_DATA, JsonObject
from registry.protocol.schemas import Endpoint


class WireFormat(Enum):
    V1 = "1.0"
    V03 = "0.3"  # JSON-RPC; 0.2 is the same
    V03_PROTO = "0.3 ProtoJSON"  # HTTP+JSON and gRPC; only requests are written in it

    @staticmethod
    def of(endpoint: Endpoint) -> "WireFormat":
        if not endpoint.protocol_version.startswith("0."):
            return WireFormat.V1
        return WireFormat.V03 if endpoint.binding == "JSONRPC" else WireFormat.V03_PROTO


# Each method of 1.0, and its name in the JSON-RPC of 0.3.
LEGACY_METHODS = {
    "SendMessage": "message/send",
    "SendStreamingMessage": "message/stream",
    "GetTask": "tasks/get",
    "CancelTask": "tasks/cancel",
    "SubscribeToTask": "tasks/resubscribe",
}


def method_of(operation: A2aOperation) -> str:
    """Return the method's name in A2A 1.0."""
    if isinstance(operation, SendMessage) and is_streaming(operation):
        return "SendStreamingMessage"
    return type(operation).__name__


def write_params(operation: A2aOperation, form: WireFormat, tenant: str = "") -> JsonObject:
    params: JsonObject
    if isinstance(operation, SendMessage):
        # a2a-sdk 0.2.10 and the .NET SDK 0.3 require the output modes, even if there are none.
        configuration = _present(
            acceptedOutputModes=list(operation.accepted_output_modes), historyLength=operation.history_length
        )
        if form is not WireFormat.V1:
            configuration["blocking"] = not operation.return_immediately
        elif operation.return_immediately:
            configuration["returnImmediately"] = True
        message = None if operation.message is NO_MESSAGE else _message(operation.message, form)
        params = _present(message=message, configuration=configuration, metadata=operation.metadata)
    else:
        params = {"name": f"tasks/{operation.task_id}"} if form is WireFormat.V03_PROTO else {"id": operation.task_id}
        if isinstance(operation, GetTask):
            params |= _present(historyLength=operation.history_length)
        elif isinstance(operation, CancelTask) and form is not WireFormat.V03_PROTO:
            params |= _present(metadata=operation.metadata)
    return params | {"tenant": tenant} if tenant and form is WireFormat.V1 else params


def write_event(event: TaskEvent, form: WireFormat, *, wrapped: bool = True, is_last: bool = True) -> JsonObject:
    """Write an event. In 1.0 it is wrapped in a field named for its type, except for `GetTask` and `CancelTask`."""
    if isinstance(event, Message):
        name, kind, fields = "message", "message", _message(event, form)
    else:
        fields = {"contextId": event.context_id, **_present(metadata=event.metadata)}
        if isinstance(event, Task):
            name, kind = "task", "task"
            fields |= _present(
                artifacts=[_artifact(it, form, str(index)) for index, it in enumerate(event.artifacts)] or None,
                history=[_message(message, form) for message in event.history] or None,
            )
            fields |= {"id": event.task_id, "status": _status(event.status, form)}
        elif isinstance(event, StatusUpdate):
            name, kind = "statusUpdate", "status-update"
            fields |= {"taskId": event.task_id, "status": _status(event.status, form)}
            if form is not WireFormat.V1:
                fields["final"] = is_last and event.status.state not in ACTIVE
        else:
            name, kind = "artifactUpdate", "artifact-update"
            fields |= {"taskId": event.task_id, "artifact": _artifact(event.artifact, form, "0")}
            fields |= {"append": event.append, "lastChunk": event.last_chunk}
    if form is WireFormat.V1:
        return {name: fields} if wrapped else fields
    return fields | {"kind": kind}


def _present(**fields: Any) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None and value != ""}


def _message(message: Message, form: WireFormat) -> JsonObject:
    fields = _present(
        messageId=message.message_id or str(uuid4()),
        role=message.role if form is WireFormat.V03 else f"ROLE_{message.role.upper()}",
        taskId=message.task_id,
        contextId=message.context_id,
        metadata=message.metadata,
        extensions=list(message.extensions) or None,
    )
    parts = [_part(part, form) for part in message.parts]
    if form is WireFormat.V03_PROTO:
        return fields | {"content": parts}
    if message.reference_task_ids:
        fields["referenceTaskIds"] = list(message.reference_task_ids)
    return fields | ({"parts": parts} if form is WireFormat.V1 else {"parts": parts, "kind": "message"})


def _status(status: TaskStatus, form: WireFormat) -> JsonObject:
    return _present(
        state=f"TASK_STATE_{status.state.upper().replace('-', '_')}" if form is WireFormat.V1 else status.state,
        message=status.message and _message(status.message, form),
        timestamp=status.timestamp and _timestamp(status.timestamp),
    )


def _timestamp(text: str) -> str | None:
    """Convert a time to RFC 3339 in UTC, or return None if it is invalid. A time with no zone is taken as UTC."""
    try:
        moment = msgspec.convert(text, datetime)
        moment = moment.astimezone(timezone.utc).replace(tzinfo=None) if moment.tzinfo else moment
    except (msgspec.ValidationError, OverflowError):
        return None
    return f"{moment.isoformat()}Z"


def _artifact(artifact: Artifact, form: WireFormat, default_id: str) -> JsonObject:
    return _present(
        artifactId=artifact.artifact_id or default_id,
        parts=[_part(part, form) for part in artifact.parts],
        name=artifact.name,
        description=artifact.description,
        metadata=artifact.metadata,
        extensions=list(artifact.extensions) or None,
    )


def _part(part: Part, form: WireFormat) -> JsonObject:
    metadata, fields = part.metadata, JsonObject()
    if part.text is not None:
        fields["text"] = part.text
    elif part.data is not msgspec.UNSET:
        data = part.data
        if form is not WireFormat.V1 and not is_object(data):
            data, metadata = {"value": data}, {**(metadata or {}), WRAPPED_DATA: True}
        fields["data"] = {"data": data} if form is WireFormat.V03_PROTO else data
    elif form is WireFormat.V1:
        fields = {"url": part.url} if part.url else {"raw": _base64(part.raw or b"")}
    else:
        fields["file"] = _legacy_file(part, form) | _present(name=part.filename, mimeType=part.media_type)
    if form is WireFormat.V03:
        fields["kind"] = next(iter(fields))
    elif form is WireFormat.V1 and (part.filename or part.media_type):
        fields |= _present(filename=part.filename, mediaType=part.media_type)
    return fields | {"metadata": metadata} if metadata else fields


def _legacy_file(part: Part, form: WireFormat) -> JsonObject:
    if part.url:
        return {"uri" if form is WireFormat.V03 else "fileWithUri": part.url}
    text = _base64(part.raw or b"")
    # The Python SDK expects base64 text inside this bytes field, so it is encoded twice.
    return {"bytes": text} if form is WireFormat.V03 else {"fileWithBytes": _base64(text.encode())}


def _base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()
