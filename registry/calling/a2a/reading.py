"""Reads JSON of A2A 0.2, 0.3 and 1.0, and mixtures of them, by its shape and not by the version that it claims.

A malformed field that affects the answer raises `FieldError`. Any other malformed field is dropped.
"""

import base64
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import UNSET

from registry.calling.a2a.decoding import MOST_ITEMS, FieldError, TooManyItems, decode_json, members_of
from registry.calling.a2a.errors import A2aError, ErrorCode, not_a2a
from registry.calling.a2a.model import (
    STATES,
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

T = TypeVar("T")
JsonObject = dict[str, Any]

# A2A 0.3 carries only objects as data. The official SDK wraps any other value, and marks the part with this key.
WRAPPED_DATA = "data_part_compat"

_IN_ENUM_ORDER = ("working", "submitted", "working", "completed", "failed", "canceled", "input-required", "rejected")
_STATES = {
    **{state.replace("-", ""): state for state in STATES},
    **{str(number): state for number, state in enumerate((*_IN_ENUM_ORDER, "auth-required"))},
    **{"cancelled": "canceled", "unspecified": "working", "unknown": "working"},
}
_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false", int: "an integer"}
_WRAPPERS = ("task", "statusUpdate", "artifactUpdate", "message", "msg")
_REFUSED_CREDENTIALS = {-31401: 401, -31403: 403}  # a2a-go's codes for these HTTP statuses
_EMPTY_TEXT_KEYS = {"kind", "type", "metadata"}


def decode_reply(body: bytes, *, is_relaying: bool) -> Any:
    try:
        return decode_json(body, is_relaying=is_relaying)
    except TooManyItems as error:
        raise A2aError(f"its reply has more than {MOST_ITEMS:,} parts", ErrorCode.INVALID_AGENT_RESPONSE) from error
    except ValueError as error:
        raise not_a2a(error) from error


def read_object(value: Any, path: str) -> JsonObject:
    """Return the object with camelCase keys, since ProtoJSON also allows snake_case. Drop nulls, except in `data`."""
    if not isinstance(value, dict):
        raise FieldError(path, "is missing" if value is None else "is not an object")
    if "_" not in "".join(value) and None not in value.values():
        return value
    return {
        key[:1] + key.title().replace("_", "")[1:] if "_" in key else key: item
        for key, item in value.items()
        if item is not None or key == "data"
    }


def read_field(fields: JsonObject, name: str, kind: type, default: T, path: str) -> T:
    """Return the field's value, or the default if it is absent or null."""
    value: T | None = fields.get(name)
    if value is None:
        return default
    if type(value) is not kind:
        raise FieldError(f"{path}.{name}", f"is not {_TYPE_NAMES[kind]}")
    return value


def read_id(fields: JsonObject, name: str, path: str) -> str:
    value = fields.get(name)
    return str(value) if type(value) is int else read_field(fields, name, str, "", path)


def read_metadata(fields: JsonObject) -> A2aMetadata:
    return value if isinstance(value := fields.get("metadata"), dict) else None


def read_strings(fields: JsonObject, name: str) -> tuple[str, ...]:
    return tuple(it for it in value if isinstance(it, str)) if isinstance(value := fields.get(name), list) else ()


def read_event(value: Any, path: str = "result") -> TaskEvent:
    """Read a task, a message or an update: bare as in 0.3, or inside a field named for its type as in 1.0."""
    fields = read_object(value, path)
    if "status" in fields:
        if stray := next((name for name in ("parts", "artifact") if fields.get(name)), None):
            raise FieldError(f"{path}.{stray}", "does not belong beside `status`")
        status = _status(fields["status"], f"{path}.status")
        context_id = read_id(fields, "contextId", path) or read_id(fields, "sessionId", path)
        task_id = read_id(fields, "taskId", path) or read_id(fields, "id", path)
        if "artifacts" in fields or "history" in fields or not ("taskId" in fields or "final" in fields):
            artifacts = enumerate(read_field(fields, "artifacts", list, list[Any](), path))
            found = tuple(_artifact(item, f"{path}.artifacts[{index}]") for index, item in artifacts)
            history = _history(fields, path, may_hold_answer=not (found or status.message))
            return Task(task_id, context_id, status, found, history, read_metadata(fields))
        return StatusUpdate(task_id, context_id, status, read_metadata(fields))
    if "artifact" in fields:
        artifact = _artifact(fields["artifact"], f"{path}.artifact")
        # Before 0.2, the artifact itself had these two flags.
        flags = fields["artifact"] | fields
        return ArtifactUpdate(
            read_id(fields, "taskId", path) or read_id(fields, "id", path),
            read_id(fields, "contextId", path),
            artifact,
            read_field(flags, "append", bool, False, path),
            read_field(flags, "lastChunk", bool, False, path),
            read_metadata(fields),
        )
    if "parts" in fields or "role" in fields:
        return read_message(fields, path)
    for name in _WRAPPERS:
        if isinstance(fields.get(name), dict):
            return read_event(fields[name], f"{path}.{name}")
    raise FieldError(path, "has no `status`, `artifact` or `parts`, so it is neither a task nor a message")


def read_message(value: Any, path: str, default_role: str = "agent") -> Message:
    fields = read_object(value, path)
    role = str(fields.get("role") or default_role).lower()
    return Message(
        read_id(fields, "messageId", path),
        "user" if role in ("user", "role_user", "1") else "agent",
        _parts(fields, "content" if "content" in fields and "parts" not in fields else "parts", path),
        read_id(fields, "taskId", path),
        read_id(fields, "contextId", path),
        read_metadata(fields),
        read_strings(fields, "extensions"),
        read_strings(fields, "referenceTaskIds"),
    )


def read_error(value: Any) -> A2aError | None:
    """Return the A2A error in a JSON-RPC or HTTP+JSON reply, or None."""
    error = value.get("error") if isinstance(value, dict) else None
    if not isinstance(error, dict):
        return None
    code, data = error.get("code"), error.get("data", error.get("details"))
    if type(code) is not int or 100 <= code < 600:  # the code is an HTTP status, so `ErrorInfo` names the error
        reasons = [str(item.get("reason")) for item in data if isinstance(item, dict)] if isinstance(data, list) else []
        code = next((ErrorCode[reason] for reason in reasons if reason in ErrorCode.__members__), None)
    message = str(error.get("message") or f"error {code}")
    if code in _REFUSED_CREDENTIALS:
        return A2aError(message, code, outcome=Outcome.DECLINED, data=data, http_status=_REFUSED_CREDENTIALS[code])
    return None if code is None else A2aError(message, code, data=data)


def read_state(value: Any, path: str) -> str:
    name = str(value).lower().replace("_", "").replace("-", "").removeprefix("taskstate")
    if name not in _STATES:
        raise FieldError(path, f"is {str(value)[:50]!r}, which is no state of a task")
    return _STATES[name]


def _status(value: Any, path: str) -> TaskStatus:
    fields = {"state": value} if isinstance(value, str) else read_object(value, path)
    state = read_state(fields.get("state", 0), f"{path}.state")
    said = fields.get("message", fields.get("update"))
    if isinstance(said, str):
        said = {"parts": [{"text": said}]}
    message = None if said is None else read_message(said, f"{path}.message")
    return TaskStatus(state, message, str(fields.get("timestamp") or ""))


def _history(fields: JsonObject, path: str, *, may_hold_answer: bool) -> tuple[Message, ...]:
    entries, messages = read_field(fields, "history", list, list[Any](), path), []
    for index, entry in enumerate(entries):
        try:
            messages.append(read_message(entry, f"{path}.history[{index}]"))
        except FieldError:
            if may_hold_answer and index == len(entries) - 1:
                raise
    return tuple(messages)


def _artifact(value: Any, path: str) -> Artifact:
    fields = read_object(value, path)
    return Artifact(
        read_id(fields, "artifactId", path),
        _parts(fields, "parts", path),
        str(fields.get("name") or ""),
        str(fields.get("description") or ""),
        read_metadata(fields),
        read_strings(fields, "extensions"),
    )


def _parts(fields: JsonObject, name: str, path: str) -> list[Part]:
    # ProtoJSON omits an empty list, so `parts` may be absent.
    # But content under another name must not be read as an empty answer.
    if name not in fields and not fields.keys().isdisjoint(("text", "content", "data", "message")):
        raise FieldError(f"{path}.{name}", "is missing")
    parts = read_field(fields, name, list, list[Any](), path)
    return [_part(part, f"{path}.{name}[{index}]") for index, part in enumerate(parts)]


def _part(value: Any, path: str) -> Part:
    fields = read_object(value, path)
    metadata = read_metadata(fields)
    if isinstance(content := fields.get("content"), dict) and "$case" in content:  # the JS SDK's in-memory form
        fields = fields | {str(content["$case"]): content.get("value")}
    text = read_field(fields, "text", str, "", path)
    name, media_type = str(fields.get("filename") or ""), str(fields.get("mediaType") or "")
    if not text:
        if "file" in fields:
            return _legacy_file(fields["file"], f"{path}.file", metadata)
        if url := read_field(fields, "url", str, "", path):
            return Part(None, UNSET, None, url, name, media_type, metadata)
        if fields.get("data") is None and "raw" in fields:
            return Part(None, UNSET, _bytes(fields, "raw", path), None, name, media_type, metadata)
        if fields.get("data") is not None or ("data" in fields and "text" not in fields):
            return _data(fields["data"], name, media_type, metadata)
        # The Go SDK omits an empty text. But text under another name must not be read as empty.
        is_empty_text = "text" in (fields.get("kind"), fields.get("type")) and fields.keys() <= _EMPTY_TEXT_KEYS
        if "text" not in fields and not is_empty_text:
            raise FieldError(path, "has no `text`, `data`, `raw`, `url` or `file`")
    return Part(text, UNSET, None, None, name, media_type, metadata)


def _data(data: Any, name: str, media_type: str, metadata: A2aMetadata) -> Part:
    if metadata and metadata.get(WRAPPED_DATA) and "value" in (wrapper := members_of(data) or {}):
        data, metadata = wrapper["value"], {key: item for key, item in metadata.items() if key != WRAPPED_DATA} or None
    return Part(None, data, None, None, name, media_type, metadata)


def _legacy_file(value: Any, path: str, metadata: A2aMetadata) -> Part:
    fields = read_object(value, path)
    name, media_type = str(fields.get("name") or ""), str(fields.get("mimeType") or "")
    if url := read_field(fields, "uri", str, "", path) or read_field(fields, "fileWithUri", str, "", path):
        return Part(None, UNSET, None, url, name, media_type, metadata)
    if "fileWithBytes" not in fields:
        return Part(None, UNSET, _bytes(fields, "bytes", path), None, name, media_type, metadata)
    raw = _bytes(fields, "fileWithBytes", path)
    with suppress(ValueError):  # the Python SDK puts base64 text in this field, so it is encoded twice
        raw = base64.b64decode(raw, validate=True)
    return Part(None, UNSET, raw, None, name, media_type, metadata)


def _bytes(fields: JsonObject, name: str, path: str) -> bytes:
    """Decode base64 in either alphabet, with or without padding, as ProtoJSON allows."""
    if isinstance(text := fields.get(name), str):
        text = "".join(text.split()).rstrip("=")
        with suppress(ValueError):
            return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    raise FieldError(f"{path}.{name}", "is not base64")


def unwrap_legacy_data(value: Any) -> Any:
    """Unwrap data parts, which 0.3's ProtoJSON nests as `{"data": {"data": …}}`. Shape alone cannot reveal that."""
    if isinstance(value, list):
        return [unwrap_legacy_data(item) for item in value]
    if not isinstance(value, dict) or "kind" in value:
        return value
    if (data := members_of(value.get("data"))) is not None and data.keys() <= {"data"}:
        return value | {"data": data.get("data", {})}
    return {key: item if key in ("metadata", "data") else unwrap_legacy_data(item) for key, item in value.items()}
