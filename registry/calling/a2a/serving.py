"""The agent's side of JSON-RPC: reads a caller's request, of 0.3 or 1.0, and writes replies in the caller's version."""

from typing import Any

import msgspec

from registry.calling.a2a.errors import REASONS, A2aError, ErrorCode
from registry.calling.a2a.model import A2aOperation, CancelTask, GetTask, SendMessage, SubscribeToTask, TaskEvent
from registry.calling.a2a.reading import (
    MOST_ITEMS,
    FieldError,
    JsonObject,
    has_too_many_items,
    read_field,
    read_id,
    read_json,
    read_message,
    read_metadata,
    read_object,
    read_strings,
)
from registry.calling.a2a.writing import LEGACY_METHODS, WireFormat, write_event

_METHODS = {name: name for name in LEGACY_METHODS} | {legacy: name for name, legacy in LEGACY_METHODS.items()}
_NO_PUSH = "Push notifications are not supported."
_ERROR_INFO = "type.googleapis.com/google.rpc.ErrorInfo"


class RpcExchange:
    """One request and its replies. Call `read` first; `error` works even if that raised."""

    def __init__(self) -> None:
        self.request_id: str | int | float | None = None
        self.method = ""  # its name in 1.0
        self.form = WireFormat.V1

    def read(self, body: bytes, version: str = "") -> A2aOperation:
        """The operation, or an `A2aError`. `version` is the header `A2A-Version`; the method's name sets the form."""
        try:
            request = read_json(body)
        except ValueError as error:
            raise A2aError(f"The request is not JSON: {error}.", ErrorCode.JSON_PARSE) from error
        if not isinstance(request, dict) or type(request.get("id")) not in (str, int, float, type(None)):
            raise A2aError("Send one JSON-RPC request, whose `id` is a string or a number.", ErrorCode.INVALID_REQUEST)
        self.request_id, method = request.get("id"), request.get("method")
        if request.get("jsonrpc") != "2.0" or not isinstance(method, str):
            raise A2aError('A request needs `"jsonrpc": "2.0"` and a `method`.', ErrorCode.INVALID_REQUEST)
        self.form = WireFormat.V03 if "/" in method else WireFormat.V1
        if version.strip().partition(".")[0] not in ("", "0", "1"):
            raise A2aError(f"A2A {version[:20]} is not supported. Use 1.0 or 0.3.", ErrorCode.VERSION_NOT_SUPPORTED)
        self.method = _METHODS.get(method, method)
        if method not in _METHODS:
            raise _refusal(method)
        if has_too_many_items(request, len(body)):
            raise A2aError(f"The message has more than {MOST_ITEMS:,} parts and ids.", ErrorCode.INVALID_PARAMS)
        try:
            return _operation(self.method, read_object(request.get("params"), "params"))
        except FieldError as error:
            raise A2aError(f"{error}.", ErrorCode.INVALID_PARAMS) from error

    def result(self, event: TaskEvent) -> bytes:
        result = write_event(event, self.form, wrapped=self.method not in ("GetTask", "CancelTask"))
        return msgspec.json.encode({"jsonrpc": "2.0", "id": self.request_id, "result": result})

    def error(self, error: A2aError) -> bytes:
        """In 1.0, `data` is a list of details, among them an `ErrorInfo`."""
        fields: JsonObject = {"code": int(error.code), "message": error.message}
        if self.form is WireFormat.V1:
            given = error.data if isinstance(error.data, list) else []
            details = [it for it in given if isinstance(it, dict) and "@type" in it]
            if not any(it["@type"] == _ERROR_INFO for it in details):
                info = {
                    "@type": _ERROR_INFO,
                    "reason": REASONS.get(error.code, "UNKNOWN"),
                    "domain": "a2a-protocol.org",
                }
                metadata = error.data if isinstance(error.data, dict) else {}
                details.insert(0, info | {"metadata": {key: str(value) for key, value in metadata.items()}})
            fields["data"] = details
        elif error.data is not None:
            fields["data"] = error.data
        return msgspec.json.encode({"jsonrpc": "2.0", "id": self.request_id, "error": fields})


def server_sent(reply: bytes) -> bytes:
    """A result or an error as one event of a stream."""
    return b"data: " + reply + b"\n\n"


def _refusal(method: str) -> A2aError:
    if "pushnotification" in method.lower():
        return A2aError(_NO_PUSH, ErrorCode.PUSH_NOTIFICATION_NOT_SUPPORTED)
    if method in ("ListTasks", "tasks/list", "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"):
        return A2aError(f"{method} is not supported.", ErrorCode.UNSUPPORTED_OPERATION)
    return A2aError(f"There is no method {method[:100]!r}.", ErrorCode.METHOD_NOT_FOUND)


def _operation(method: str, params: JsonObject) -> A2aOperation:
    if method in ("SendMessage", "SendStreamingMessage"):
        return _send_message(params, stream=method == "SendStreamingMessage")
    if not (task_id := read_id(params, "id", "params")):
        raise FieldError("params.id", "is missing")
    if method == "GetTask":
        return GetTask(task_id, history_length=_history_length(params, "params"))
    return CancelTask(task_id, metadata=read_metadata(params)) if method == "CancelTask" else SubscribeToTask(task_id)


def _send_message(params: JsonObject, *, stream: bool) -> SendMessage:
    message, path = read_message(params.get("message"), "params.message", "user"), "params.configuration"
    if not message.parts:
        raise FieldError("params.message.parts", "is empty")
    options = read_object(params.get("configuration") or {}, path)
    if options.get("pushNotificationConfig") or options.get("taskPushNotificationConfig"):
        raise A2aError(_NO_PUSH, ErrorCode.PUSH_NOTIFICATION_NOT_SUPPORTED)
    at_once = read_field(
        options, "returnImmediately", bool, not read_field(options, "blocking", bool, True, path), path
    )
    modes = read_strings(options, "acceptedOutputModes")
    return SendMessage(message, stream, at_once, modes, _history_length(options, path), read_metadata(params))


def _history_length(fields: JsonObject, path: str) -> int | None:
    length: Any = read_field(fields, "historyLength", int, None, path)
    if length is not None and not 0 <= length < 2**31:
        raise FieldError(f"{path}.historyLength", "is negative or too large")
    return None if length is None else int(length)
