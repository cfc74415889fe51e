"""Converts an operation to an HTTP request, and the response's bytes to events. It works with any HTTP library."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from http.client import responses
from random import getrandbits
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from registry.calling.a2a import python_a2a
from registry.calling.a2a.decoding import FieldError
from registry.calling.a2a.errors import A2aError, ErrorCode, not_a2a
from registry.calling.a2a.model import A2aOperation, CancelTask, GetTask, SendMessage, TaskEvent, is_streaming
from registry.calling.a2a.reading import JsonObject, decode_reply, read_error, read_event, unwrap_legacy_data
from registry.calling.a2a.writing import LEGACY_METHODS, WireFormat, method_of, write_params
from registry.protocol.failover import Outcome, outcome_of_status
from registry.protocol.schemas import Endpoint

REQUEST_ID = "1"  # for a request whose reply cannot be mistaken for another's, such as a probe

_STREAM_PATH = "/message:stream"
_BOM = b"\xef\xbb\xbf"


class AgentRequest(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


def new_request_id() -> str:
    return f"{getrandbits(64):x}"


def only_streams(endpoint: Endpoint) -> bool:
    """Detect Agno, which has a URL for each JSON-RPC method and names the streaming one in its card."""
    return endpoint.binding == "JSONRPC" and endpoint.url.endswith(_STREAM_PATH)


def protocol_headers(endpoint: Endpoint, extensions: Sequence[str] = ()) -> dict[str, str]:
    if WireFormat.of(endpoint) is WireFormat.V1:
        return {"A2A-Version": "1.0", **({"A2A-Extensions": ",".join(extensions)} if extensions else {})}
    # A request with no version header means 0.3, in which the extensions header has another name.
    return dict.fromkeys(("X-A2A-Extensions", "A2A-Extensions"), ",".join(extensions)) if extensions else {}


def refuses_streaming(endpoint: Endpoint, error: A2aError) -> bool:
    """Return whether an error before the first event may mean that the agent does not stream, despite its card."""
    no_route = error.http_status in (404, 405) and endpoint.binding == "HTTP+JSON"
    no_method = error.code in (ErrorCode.UNSUPPORTED_OPERATION, ErrorCode.METHOD_NOT_FOUND)
    return no_route or no_method or error.http_status == 501


def retry_format(endpoint: Endpoint, error: A2aError) -> WireFormat | None:
    """Return another format in which to send a refused message once more, or None.

    Over HTTP+JSON, the .NET SDK 0.3 expects JSON-RPC's form of JSON. It refuses ProtoJSON with a bare
    400, before any work.
    """
    is_legacy = WireFormat.of(endpoint) is WireFormat.V03_PROTO
    return WireFormat.V03 if is_legacy and error.message == "HTTP 400 Bad Request" else None


def build_request(
    endpoint: Endpoint,
    operation: A2aOperation,
    extensions: Sequence[str] = (),
    form: WireFormat | None = None,
    request_id: str = REQUEST_ID,
) -> AgentRequest:
    """Build the HTTP request for an operation, or raise `A2aError` if the endpoint cannot take it."""
    method, url, form = "POST", endpoint.url, form or WireFormat.of(endpoint)
    body: JsonObject | None
    if endpoint.binding == "JSONRPC":
        context = {}
        if only_streams(endpoint):
            if isinstance(operation, SendMessage):
                operation = msgspec.structs.replace(operation, stream=True)
            elif isinstance(operation, (GetTask, CancelTask)):
                action = "get" if isinstance(operation, GetTask) else "cancel"
                url, context = f"{url.removesuffix(_STREAM_PATH)}/tasks:{action}", {"contextId": operation.context_id}
        name = method_of(operation) if form is WireFormat.V1 else LEGACY_METHODS[method_of(operation)]
        params = write_params(operation, form, endpoint.tenant) | context
        body = {"jsonrpc": "2.0", "id": request_id, "method": name, "params": params}
    elif endpoint.binding == "HTTP+JSON":
        method, url, body = _rest_request(endpoint, operation, form)
    elif endpoint.binding == "PYTHON-A2A":
        path, body = python_a2a.write_request(operation)
        url = _below(url, path)
    else:
        cause = f"{endpoint.binding} is not a binding that can be called"
        raise A2aError(cause, ErrorCode.UNSUPPORTED_OPERATION, outcome=Outcome.DECLINED)
    headers = protocol_headers(endpoint, extensions)
    streams = is_streaming(operation) and endpoint.binding != "PYTHON-A2A"
    headers["Accept"] = "text/event-stream" if streams else "application/json"
    if body is None:
        return AgentRequest(method, url, headers, None)
    return AgentRequest(method, url, headers | {"Content-Type": "application/json"}, msgspec.json.encode(body))


def _rest_request(endpoint: Endpoint, operation: A2aOperation, form: WireFormat) -> tuple[str, str, JsonObject | None]:
    prefix = "/v1" if form is not WireFormat.V1 else endpoint.tenant and f"/{quote(endpoint.tenant, safe='')}"
    if isinstance(operation, SendMessage):
        path = f"{prefix}/message:{'stream' if operation.stream else 'send'}"
        return "POST", _below(endpoint.url, path), write_params(operation, form)
    if not operation.task_id.strip("."):  # an id of only dots would change the path
        raise A2aError(f"{operation.task_id!r} is not the id of a task", ErrorCode.TASK_NOT_FOUND)
    path = f"{prefix}/tasks/{quote(operation.task_id, safe='')}"
    if isinstance(operation, GetTask):
        url, length = _below(endpoint.url, path), operation.history_length
        return "GET", url if length is None else f"{url}{'&' if '?' in url else '?'}historyLength={length}", None
    if isinstance(operation, CancelTask):
        return "POST", _below(endpoint.url, f"{path}:cancel"), write_params(operation, form)
    return "POST" if form is WireFormat.V1 else "GET", _below(endpoint.url, f"{path}:subscribe"), None


def _below(url: str, path: str) -> str:
    base, mark, query = url.partition("#")[0].partition("?")
    return f"{base.rstrip('/')}{path}{mark}{query}"


class ResponseReader:
    """Reads one response, as JSON or as server-sent events, whichever its content type says.

    Pass each chunk of the body to `feed`, and then call `finish`. Both yield events, and raise only `A2aError`.
    With `requires_id`, the connection has carried other requests, so a reply must show that it answers this one.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        status: int,
        content_type: str,
        request_id: str = REQUEST_ID,
        *,
        requires_id: bool = False,
        is_relaying: bool = False,
        redact: Callable[[bytes], bytes] = bytes,
    ) -> None:
        self._endpoint, self._status, self._redact = endpoint, status, redact
        self._request_id, self._requires_id = request_id, requires_id
        self.has_echoed_id = self.has_answered_another = False
        self.is_stream = 200 <= status < 300 and content_type.lower().startswith("text/event-stream")
        # Its data can be anywhere, so decode it all.
        self._is_relaying = is_relaying and endpoint.binding != "PYTHON-A2A"
        self._unread = bytearray()  # the body so far, or a stream's unfinished line
        self._data = bytearray()  # a stream's unfinished event
        self._event_name = b""
        self._after_cr = False

    def feed(self, chunk: bytes) -> Iterator[TaskEvent]:
        if self.is_stream and chunk:
            # A chunk can end between the two bytes of a CRLF.
            lines = (chunk.removeprefix(b"\n") if self._after_cr else chunk).splitlines(keepends=True)
            self._after_cr = chunk.endswith(b"\r")
            for line in lines:
                self._unread += line
                if line.endswith((b"\n", b"\r")):
                    yield from self._end_line()
        else:
            self._unread += chunk

    def finish(self) -> Iterator[TaskEvent]:
        if not self.is_stream:
            body, self._unread = bytes(self._unread).removeprefix(_BOM), bytearray()
            yield self._read_body(self._redact(body))
            return
        # Some servers leave out the blank line after the last event.
        yield from self._end_line()
        yield from self._end_line()

    def _end_line(self) -> Iterator[TaskEvent]:
        line = bytes(self._unread).rstrip(b"\r\n").removeprefix(_BOM)
        self._unread.clear()
        name, _, value = line.partition(b":")
        if name == b"data":
            self._data += value + b"\n"
        elif name == b"event":
            self._event_name = value.strip()
        elif not line:
            data, event_name = self._redact(bytes(self._data).strip()), self._event_name
            self._data, self._event_name = bytearray(), b""
            if event_name == b"error":
                raise _error_event(data)
            if data not in (b"", b"{}", b"[DONE]") and event_name not in (b"ping", b"keepalive", b"heartbeat"):
                yield self._read(self._decode(data))

    def _read_body(self, body: bytes) -> TaskEvent:
        status = self._status
        if 200 <= status < 300:
            return self._read(self._decode(body))
        value, outcome = None, outcome_of_status(status, body)
        try:
            value = self._decode(body)
            if self._endpoint.binding == "PYTHON-A2A":  # a failed task comes as a 500
                return self._read(value)
        except A2aError:
            pass
        error = read_error(value)
        if error is None or status in (401, 403, 429, 503):
            cause = f"HTTP {status} {responses.get(status, '')}".strip()
            cause += ", which is not followed" if 300 <= status < 400 else ""
            error = A2aError(cause, outcome=outcome, data=error and error.data, quote=_complaint(value))
        error.http_status = error.http_status or status
        if isinstance(value, dict) and not error.names_task and (task_id := _task_id_in(value)):
            error.data = {"taskId": task_id}
        raise error

    def _read(self, value: Any) -> TaskEvent:
        try:
            if self._endpoint.binding == "PYTHON-A2A":
                return python_a2a.read_task(value)
            if isinstance(value, dict) and value.get("error"):
                raise read_error(value) or A2aError("it reported an error", quote=_complaint(value))
            if isinstance(value, dict) and ("result" in value or "jsonrpc" in value):
                value = value.get("result")
            legacy = WireFormat.of(self._endpoint) is WireFormat.V03_PROTO
            return read_event(unwrap_legacy_data(value) if legacy else value)
        except (FieldError, RecursionError) as error:
            raise not_a2a(error) from error

    def _decode(self, body: bytes) -> Any:
        value = decode_reply(body, is_relaying=self._is_relaying)
        fields = value if isinstance(value, dict) else {}
        if fields.get("id") == self._request_id:
            self.has_echoed_id = True
        # An error may lack the id, if it comes from a proxy or from a server that could not read the request.
        elif self._requires_id and not self.has_echoed_id and (fields.get("id") is not None or "result" in fields):
            self.has_answered_another = True
            raise A2aError("it answered another request", outcome=Outcome.BROKEN)
        return value


def _error_event(data: bytes) -> A2aError:
    """Read a server-sent event named `error`, which holds a JSON-RPC error, other JSON or plain text."""
    text = data.decode(errors="replace")
    try:
        value = msgspec.json.decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError):
        value = None
    # An error with no code may come from a proxy, while the task continues behind it.
    unknown = A2aError("its stream reported an error", outcome=Outcome.BROKEN, quote=_complaint(value) or text[:500])
    return read_error(value) or unknown


def _task_id_in(body: JsonObject) -> Any:
    """Return the task id in an HTTP error's body. If there is one, the agent did accept the message."""
    with suppress(FieldError):
        return read_event(body.get("result", body)).task_id
    return body.get("taskId") or body.get("task_id")


def _complaint(value: Any) -> str:
    """Return the message from one of the common forms of an HTTP error's body."""
    match value:
        case {"error": {"message": str(said)}} | {"error": str(said)} | {"message": str(said)} | {"detail": str(said)}:
            return said[:500]
        case str(said):
            return said[:500]
        case _:
            return ""
