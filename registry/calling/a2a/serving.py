"""The agent's side of JSON-RPC: reads a caller's request, of 0.3 or 1.0, and writes replies in the caller's version."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from registry.calling.a2a.decoding import MOST_ITEMS, FieldError, TooManyItems, decode_json, members_of
from registry.calling.a2a.errors import REASONS, A2aError, ErrorCode
from registry.calling.a2a.model import A2aOperation, CancelTask, GetTask, SendMessage, SubscribeToTask, TaskEvent
from registry.calling.a2a.reading import (
    JsonObject,
    read_field,
    read_id,
    read_message,
    read_metadata,
    read_object,
    read_strings,
)
from registry.calling.a2a.writing import LEGACY_METHODS, WireFormat, write_event

_METHODS = {name: name for name in LEGACY_METHODS} | {legacy: name for name, legacy in LEGACY_METHODS.items()}
_NO_PUSH = "Push notifications are not supported."
_CONFIGURATION = "params.configuration"
_VERSIONS = re.compile(r"|0(\.\d+)*|1(\.0(\.\d+)?)?")
_TYPE = "type.googleapis.com/google."


class RpcExchange:
    """One request and its replies. Call `read` first; `error` works even if that raised."""

    def __init__(self, *, takes_pushes: bool = False) -> None:
        self._takes_pushes = takes_pushes
        self.push_config: Any = None  # as it came with a message, not yet validated
        self.request_id: str | int | float | None = None
        self.method = ""  # its name in 1.0
        self.form = WireFormat.V1

    def read(self, body: bytes, version: str = "", *, is_relaying: bool = False) -> A2aOperation:
        """Return the operation, or raise `A2aError`.

        `version` is the `A2A-Version` header, but the method's name decides the form of the replies.
        """
        return self.operation(self.read_params(body, version, is_relaying=is_relaying))

    def read_params(self, body: bytes, version: str = "", *, is_relaying: bool = False) -> Any:
        """Do the first half of `read`, for a server that has methods of its own."""
        try:
            request = decode_json(body, is_relaying=is_relaying)
        except TooManyItems as error:
            detail = f"The message has more than {MOST_ITEMS:,} parts and ids."
            raise A2aError(detail, ErrorCode.INVALID_PARAMS) from error
        except ValueError as error:
            raise A2aError(f"The request is not JSON: {error}.", ErrorCode.JSON_PARSE) from error
        if not isinstance(request, dict) or type(request.get("id")) not in (str, int, float, type(None)):
            raise A2aError("Send one JSON-RPC request, whose `id` is a string or a number.", ErrorCode.INVALID_REQUEST)
        self.request_id, method = request.get("id"), request.get("method")
        if request.get("jsonrpc") != "2.0" or not isinstance(method, str):
            raise A2aError('A request needs `"jsonrpc": "2.0"` and a `method`.', ErrorCode.INVALID_REQUEST)
        self.form = WireFormat.V03 if "/" in method else WireFormat.V1
        if not _VERSIONS.fullmatch(version.strip()):  # a later version may have fields that we would silently drop
            raise A2aError(f"A2A {version[:20]} is not supported. Use 1.0 or 0.3.", ErrorCode.VERSION_NOT_SUPPORTED)
        self.method = _METHODS.get(method, method)
        return request.get("params")

    def operation(self, params: Any) -> A2aOperation:
        if self.method not in _METHODS:
            raise _refusal(self.method)
        try:
            fields = read_object(params, "params")
            if self.method not in ("SendMessage", "SendStreamingMessage"):
                return _task_operation(self.method, fields)
            options = read_object(fields.get("configuration") or {}, _CONFIGURATION)
            self.push_config = options.get("taskPushNotificationConfig") or options.get("pushNotificationConfig")
            if self.push_config and not self._takes_pushes:
                raise A2aError(_NO_PUSH, ErrorCode.PUSH_NOTIFICATION_NOT_SUPPORTED)
            return _send_message(fields, options, stream=self.method == "SendStreamingMessage")
        except FieldError as error:
            raise invalid_params(error) from error

    def result(self, event: TaskEvent, *, is_last: bool = True) -> bytes:
        wrapped = self.method not in ("GetTask", "CancelTask")
        return self.reply(write_event(event, self.form, wrapped=wrapped, is_last=is_last))

    def reply(self, result: Any) -> bytes:
        return msgspec.json.encode({"jsonrpc": "2.0", "id": self.request_id, "result": result})

    def error(self, error: A2aError, facts: Mapping[str, Any] = {}) -> bytes:
        """Encode an error, adding `facts` to its data. In 1.0, the data is a list that starts with an `ErrorInfo`."""
        data = error.data
        if self.form is WireFormat.V1:
            data = _details(error, facts)
        elif facts and isinstance(data, list):
            data = [*data, error_info(REASONS.get(error.code, "UNKNOWN"), metadata=facts)]
        elif facts:
            data = _with_facts(data if isinstance(data, dict) else {} if data is None else {"value": data}, facts)
        fields = {"code": int(error.code), "message": error.message} | ({} if data is None else {"data": data})
        return msgspec.json.encode({"jsonrpc": "2.0", "id": self.request_id, "error": fields})


def invalid_params(error: FieldError) -> A2aError:
    return A2aError(f"{error}.", ErrorCode.INVALID_PARAMS)


def error_info(reason: str, domain: str = "a2a-protocol.org", metadata: Mapping[str, Any] = {}) -> JsonObject:
    """Return an `ErrorInfo`. Its metadata holds only strings, so any other value is written as JSON."""
    texts = {
        key: value if isinstance(value, str) else msgspec.json.encode(value).decode() for key, value in metadata.items()
    }
    return {"@type": f"{_TYPE}rpc.ErrorInfo", "reason": reason, "domain": domain, "metadata": texts}


def _with_facts(data: Mapping[str, Any], facts: Mapping[str, Any]) -> JsonObject:
    """Add a relay's facts to an agent's data. The agent's own ids are left out, or they would pass for the relay's."""
    return {key: value for key, value in data.items() if not (facts and key in ("taskId", "contextId"))} | dict(facts)


def _details(error: A2aError, facts: Mapping[str, Any]) -> list[Any]:
    given = error.data if isinstance(error.data, list) else [] if error.data is None else [error.data]
    details = [
        detail
        if isinstance(detail, dict) and "@type" in detail
        else {"@type": f"{_TYPE}protobuf.Value", "value": detail}
        for detail in given
    ]
    types = [detail["@type"] for detail in details]
    if error.retry_after is not None and f"{_TYPE}rpc.RetryInfo" not in types:
        details.append({"@type": f"{_TYPE}rpc.RetryInfo", "retryDelay": f"{error.retry_after:.3f}s"})
    own = details.pop(types.index(f"{_TYPE}rpc.ErrorInfo")) if f"{_TYPE}rpc.ErrorInfo" in types else {}
    metadata = own.get("metadata") if own else error.data
    info = error_info(REASONS.get(error.code, "UNKNOWN"), metadata=_with_facts(members_of(metadata) or {}, facts))
    return [info | own | {"metadata": info["metadata"]}, *details]


def server_sent(reply: bytes) -> bytes:
    """Frame a result or an error as one server-sent event."""
    return b"data: " + reply + b"\n\n"


def _refusal(method: str) -> A2aError:
    if "pushnotification" in method.lower():
        return A2aError(_NO_PUSH, ErrorCode.PUSH_NOTIFICATION_NOT_SUPPORTED)
    if method in ("ListTasks", "tasks/list", "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"):
        return A2aError(f"{method} is not supported.", ErrorCode.UNSUPPORTED_OPERATION)
    return A2aError(f"There is no method {method[:100]!r}.", ErrorCode.METHOD_NOT_FOUND)


def _task_operation(method: str, params: JsonObject) -> A2aOperation:
    if not (task_id := read_id(params, "id", "params")):
        raise FieldError("params.id", "is missing")
    if method == "GetTask":
        return GetTask(task_id, history_length=read_count(params, "historyLength", "params"))
    return CancelTask(task_id, metadata=read_metadata(params)) if method == "CancelTask" else SubscribeToTask(task_id)


def _send_message(params: JsonObject, options: JsonObject, *, stream: bool) -> SendMessage:
    message, path = read_message(params.get("message"), "params.message", "user"), _CONFIGURATION
    if not message.parts:
        raise FieldError("params.message.parts", "is empty")
    at_once = read_field(
        options, "returnImmediately", bool, not read_field(options, "blocking", bool, True, path), path
    )
    modes = read_strings(options, "acceptedOutputModes")
    history_length = read_count(options, "historyLength", path)
    return SendMessage(message, stream, at_once, modes, history_length, read_metadata(params))


def read_count(fields: JsonObject, name: str, path: str) -> int | None:
    """Read an optional count, which ProtoJSON allows to be in quotes."""
    given = fields.get(name)
    is_quoted = isinstance(given, str) and given.isascii() and given.isdigit() and len(given) < 20
    count: Any = int(str(given)) if is_quoted else read_field(fields, name, int, None, path)
    if count is not None and not 0 <= count < 2**31:
        raise FieldError(f"{path}.{name}", "is negative or too large")
    return None if count is None else int(count)
