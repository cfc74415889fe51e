"""Reads a gateway call and writes its reply, in plain ASGI. Litestar's overhead would be a third of a call's cost."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from math import ceil, inf
from typing import Any

from msgspec.structs import replace

from registry.caching import cached
from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import A2aOperation, TaskEvent, is_streaming
from registry.calling.a2a.serving import RpcExchange, server_sent
from registry.cards import nesting_exceeds
from registry.domain.filters import Filters
from registry.domain.permissions import ANONYMOUS
from registry.operations import Operations
from registry.operations.access import TOKEN_PREFIX, OpenRequest
from registry.operations.gateway.failures import SERVER_ERROR, own_error_info
from registry.operations.gateway.keys import CALLER_HEADER
from registry.operations.gateway.request import NOT_STARTED, CallRequest
from registry.protocol.calls import ATTEMPT_TIMEOUT, IDEMPOTENCY_KEY, REPLICA_HEADER, checked_key
from registry.protocol.errors import Forbidden, InvalidRequest, RegistryError, Unauthorized
from registry.settings import MIB
from registry.web.admission import bearer_token
from registry.web.errors import as_registry_error, error_headers
from registry.web.gateway.task_methods import TASK_METHODS, answer, push_config_of
from registry.web.queries import parse_query
from registry.web.request import CUT_OFF, JSON_HEADERS, until_dropped

CALLS = "/call/"

_CALLER_HEADER = CALLER_HEADER.lower().encode()
_REPLICA_HEADER = REPLICA_HEADER.lower().encode()
_KEY_HEADER = IDEMPOTENCY_KEY.lower().encode()
_TIMEOUT_HEADER = ATTEMPT_TIMEOUT.lower().encode()
_TRACE_HEADERS = (b"traceparent", b"tracestate", b"baggage")
_EXTENSION_HEADERS = (b"a2a-extensions", b"x-a2a-extensions")
_READ_HEADERS = frozenset(
    (*_TRACE_HEADERS, *_EXTENSION_HEADERS, _CALLER_HEADER, b"agent-authorization", _KEY_HEADER, _TIMEOUT_HEADER)
)
_EVENTS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]
# A2A clients show an error's message only if it comes with status 200, so most errors are sent that way.
# These statuses are kept, because proxies and retry logic act on them.
_KEPT_STATUSES = (401, 403, 413, 429, 503)
_VERSION_IN_QUERY = re.compile(rb"(?:^|&)a2a-version=([^&]*)", re.IGNORECASE)
_LONGEST_TARGET = 2048
_LARGE_BYTES = 65_536
_WATCH_AFTER_SECONDS = 0.5  # most calls end sooner, and so never need a task that watches for a hang-up
_KEEP_ALIVE_SECONDS = 15
_ERROR_WRITE_SECONDS = 1


class CallQuery(Filters, frozen=True, kw_only=True):
    idempotent: bool = False


async def admit_call(operations: Operations, scope: Any, path: str, query: bytes) -> CallRequest:
    if not (secret := bearer_token(scope["headers"])):
        raise Unauthorized("Calling needs a token that may call, sent as `Authorization: Bearer TOKEN`.")
    caller = scope["user"] = await operations.access.authenticate(secret)
    operations.access.spend(caller)
    if len(path) + len(query) > _LONGEST_TARGET:
        raise InvalidRequest(f"The URL's path and query are longer than {_LONGEST_TARGET:,} characters.")
    namespace, filters, idempotent = _target(path, query)
    call = operations.gateway.admit(caller, namespace, filters)
    call.idempotent = idempotent
    given: dict[bytes, list[bytes]] = {}
    for name, value in scope["headers"]:
        if name in _READ_HEADERS:
            given.setdefault(name, []).append(value)
    for name, values in given.items():
        _take_header(operations, call, secret, name, b",".join(values).decode("latin-1"))
    return call


async def serve_call(operations: Operations, scope: Any, receive: Any, send: Any) -> None:
    reply, gateway = _Responder(receive, send), operations.gateway
    try:
        call = reply.call = await admit_call(operations, scope, scope["path"], scope["query_string"])
        async with gateway.held_open(call) as request:
            operation, params = await _read_request(operations, call, reply.exchange, scope, receive)
            reply.watch_later(request)
            if operation:
                reply.streams, call.push_config = is_streaming(operation), push_config_of(reply.exchange)
                call.watch_for_hang_up = reply.watch_now
                await reply.end(reply.exchange.result(await gateway.relay(call, operation, reply.emit)))
            else:
                await reply.end(await answer(gateway.tasks, call, reply.exchange, params))
    except Exception as error:
        if not reply.call:
            _log_refusal(operations, scope, error)
        await reply.fail(error)
    finally:
        reply.stop_watching()
        reply.call = None  # the call refers to the reply too, and a cycle would delay freeing its message


def _log_refusal(operations: Operations, scope: Any, error: Exception) -> None:
    trace_headers = {"traceparent": dict(scope["headers"]).get(b"traceparent", b"").decode("latin-1")}
    operations.gateway.log_refusal(scope.get("user", ANONYMOUS), *_names_in(scope["path"]), error, trace_headers)


def _names_in(path: str) -> tuple[str, str]:
    namespace, _, skill = path.removeprefix(CALLS).rstrip("/").partition("/")
    return namespace, skill


@cached(4 * MIB)
def _target(path: str, query: bytes) -> tuple[str, Filters, bool]:
    namespace, skill = _names_in(path)
    if not (namespace and skill):
        raise InvalidRequest("The URL names no skill. It reads /call/NAMESPACE/SKILL/.")
    asked = parse_query(_VERSION_IN_QUERY.sub(b"", query).lstrip(b"&"), CallQuery)
    if asked.skill or asked.namespace:
        raise InvalidRequest("The namespace and the skill go in the URL's path. Take them out of its query.")
    return namespace, replace(asked.filters, skill=skill), asked.idempotent


def _take_header(operations: Operations, call: CallRequest, secret: str, name: bytes, value: str) -> None:
    if not (value.isascii() and value.isprintable()):
        raise InvalidRequest(f"The header `{name.decode()}` must be printable ASCII.")
    if name == _CALLER_HEADER:
        if operations.gateway.keys.is_ours(value):
            detail = f"This request has our own `{CALLER_HEADER}`, so an agent's endpoint leads back to the gateway."
            raise Forbidden(detail, code="call_loop")
    elif name in _EXTENSION_HEADERS:
        call.extensions = [*dict.fromkeys([*call.extensions, *value.replace(",", " ").split()])]
    elif name == _KEY_HEADER:
        call.idempotency_key = checked_key(value)
    elif name == _TIMEOUT_HEADER:
        call.attempt_timeout = _seconds_in(value)
    elif name in _TRACE_HEADERS:
        call.headers[name.decode()] = value
    # Look up only the last word, or one request could test thousands of guesses at a token.
    elif TOKEN_PREFIX in value or secret in value or any(map(operations.access.known, value.split()[-1:])):
        raise Forbidden("`Agent-Authorization` holds a token of the registry, which no agent may see.")
    else:
        call.pass_credential(value)


def _seconds_in(value: str) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(value)) < inf:
            return seconds
    raise InvalidRequest(f"The header `{ATTEMPT_TIMEOUT}` must be a positive number of seconds.")


async def _read_request(
    operations: Operations, call: CallRequest, exchange: RpcExchange, scope: Any, receive: Any
) -> tuple[A2aOperation | None, Any]:
    """Return the operation to relay, or else the parameters of a method that the gateway answers itself."""
    chunks, message = [], {"more_body": True}
    while message.get("more_body"):
        message = await receive()
        if message["type"] == "http.disconnect":
            raise InvalidRequest(CUT_OFF)
        call.held.add_request(len(message["body"]))
        chunks.append(message["body"])
    body, most_levels = b"".join(chunks).removeprefix(b"\xef\xbb\xbf"), operations.settings.max_nesting
    in_query = _VERSION_IN_QUERY.search(scope["query_string"])
    version = bytes(dict(scope["headers"]).get(b"a2a-version") or (in_query[1] if in_query else b"")).decode("latin-1")

    def read() -> tuple[A2aOperation | None, Any]:
        if nesting_exceeds(body, most_levels):
            raise InvalidRequest(f"The request is nested deeper than the limit of {most_levels}.")
        params = exchange.read_params(body, version, is_relaying=True)
        return (None, params) if exchange.method in TASK_METHODS else (exchange.operation(params), None)

    chunks.clear()
    try:
        # A large body must not block other requests.
        return read() if len(body) <= MIB else await asyncio.to_thread(read)
    finally:
        call.logging.read(exchange.method)


class _Responder:
    """Writes one JSON-RPC reply, or a stream of them, and ends the call if its caller leaves."""

    def __init__(self, receive: Any, send: Any) -> None:
        self._receive, self._send = receive, send
        self.exchange = RpcExchange(takes_pushes=True)
        self.call: CallRequest | None = None
        self.streams = False
        self.status = 0  # 0 until the headers are sent
        self._has_ended = False
        self._watcher: asyncio.TimerHandle | asyncio.Task[None] | None = None

    async def emit(self, event: TaskEvent) -> None:
        await self._write_event(server_sent(self.exchange.result(event, is_last=False)))

    async def end(self, reply: bytes, status: int = 200, headers: Mapping[str, str] = {}) -> None:
        self.stop_watching()
        if self._has_ended:
            return
        self._has_ended = True
        if self.status or (self.streams and status == 200):
            await self._write_event(server_sent(reply), is_last=True)
            return
        more = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._start(status, [*JSON_HEADERS, (b"content-length", b"%d" % len(reply)), *more])
        await self._write(reply, is_last=True)

    async def fail(self, error: Exception) -> None:
        if isinstance(error, A2aError):
            status = error.http_status or 200
            headers = {} if error.retry_after is None else {"Retry-After": str(ceil(error.retry_after))}
        else:
            ours = as_registry_error(error)
            status, headers = ours.status if ours.status in _KEPT_STATUSES else 200, error_headers(ours)
            error = _as_a2a_error(ours)
        facts = self.call.facts() if self.call else NOT_STARTED
        with suppress(TimeoutError):
            async with asyncio.timeout(_ERROR_WRITE_SECONDS):  # the caller may have stopped reading
                await self.end(self.exchange.error(error, facts), status, headers)

    def watch_later(self, request: OpenRequest) -> None:
        self._request = request
        self._watcher = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, self.watch_now)

    def watch_now(self) -> None:
        if self._watcher and not isinstance(self._watcher, asyncio.Task):
            self._watcher.cancel()
            self._watcher = asyncio.create_task(self._watch(self._request))

    def stop_watching(self) -> None:
        if self._watcher:
            self._watcher.cancel()
            self._watcher = None

    async def _watch(self, request: OpenRequest) -> None:
        while True:
            try:
                async with asyncio.timeout(_KEEP_ALIVE_SECONDS if self.streams else None):
                    await until_dropped(self._receive)
                break
            except TimeoutError:
                if not (self.call and self.call.is_waiting):  # a queued call may still need to send status 429
                    await self._write_event(b": keep-alive\n\n")  # or a proxy would time out a quiet task
        if not self.status:
            await self._start(499, [])  # nginx's status for a client that hung up; only the log sees it
        if self.call:
            self.call.logging.caller_left()
            await self.call.until_it_may_end()
        request.end()

    async def _write_event(self, data: bytes, *, is_last: bool = False) -> None:
        if not self.status:
            await self._start(200, _EVENTS)
        await self._write(data, is_last=is_last)

    async def _write(self, data: bytes, *, is_last: bool) -> None:
        if len(data) > _LARGE_BYTES:
            # The next `send` blocks until the caller has read this, so the bytes stay counted while they are in memory.
            await self._send({"type": "http.response.body", "body": data, "more_body": True})
            data = b""
        await self._send({"type": "http.response.body", "body": data, "more_body": not is_last})

    async def _start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self.status, activated = status, self.call and self.call.channel and self.call.channel.activated_extensions
        if activated and activated.isascii() and activated.isprintable():
            headers = [*headers, *((name, activated.encode()) for name in _EXTENSION_HEADERS)]
        if self.call and self.call.match and self.call.caller.can_read(self.call.namespace):
            headers = [*headers, (_REPLICA_HEADER, self.call.match.agent_id.encode())]
        await self._send({"type": "http.response.start", "status": status, "headers": headers})


def _as_a2a_error(error: RegistryError) -> A2aError:
    code = ErrorCode.INVALID_REQUEST if error.status in (400, 413) else SERVER_ERROR
    return A2aError(error.detail, code, data=[own_error_info(error.code)])
