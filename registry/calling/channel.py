"""One request to an agent's endpoint, in its binding, and the events of the response."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from time import monotonic
from typing import Any, Protocol

import aiohttp

from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.grpc import GrpcRequest, build_grpc_request, read_grpc_error
from registry.calling.a2a.http import ResponseReader, build_request, new_request_id, protocol_headers
from registry.calling.a2a.model import A2aOperation, SendMessage, TaskEvent
from registry.calling.a2a.writing import WireFormat
from registry.calling.grpc_transport import grpc_channel, load_grpc
from registry.calling.habits import Habit, Habits
from registry.calling.limits import HeldBytes
from registry.calling.route import OutboundError, Route, Router, parse_url
from registry.calling.timing import timeout
from registry.calling.transport import NETWORK_ERRORS, NO_CONNECTION, Body, Transport, explain_failure
from registry.protocol.failover import Outcome, outcome_of_status
from registry.protocol.retry_after import retry_after_seconds
from registry.protocol.schemas import Endpoint

_parse_url = lru_cache(maxsize=4096)(parse_url)


class Response(Protocol):
    is_stream: bool
    headers: Mapping[str, str]

    async def next(self) -> TaskEvent | None:
        """Return the next event, or None at the end. It is safe to cancel this wait and call it again."""

    async def aclose(self) -> None: ...


@dataclass(slots=True)
class Channel:
    """A call's connection to one endpoint. It raises `A2aError`, and whatever `router` and `held` raise."""

    transport: Transport
    habits: Habits
    router: Router
    endpoint: Endpoint
    held: HeldBytes
    headers: Mapping[str, str] = field(default_factory=dict)
    extensions: Sequence[str] = ()  # those that the caller asks for
    is_relaying: bool = False  # if so, data is left undecoded, and the number of a reply's parts is limited
    activated_extensions: str = ""  # the agent's header that lists the extensions it used
    sent_at: float | None = None  # when the last request's body was sent, if it was
    # Called after a 401 to replace the last request's token. Returns whether there is a new one.
    renew_credential: Callable[[], Awaitable[bool]] | None = None
    screen: Callable[[Response, HeldBytes], Response] | None = None  # wraps each response, to mask a stored secret

    async def send(self, operation: A2aOperation, form: WireFormat | None = None) -> Response:
        """Send an operation. The caller must close the response."""
        self.sent_at = None
        try:
            is_grpc = self.endpoint.binding == "GRPC"
            response = await (self._send_grpc(operation) if is_grpc else self._send_http(operation, form))
        except (OutboundError, *NETWORK_ERRORS) as error:
            raise self.failure(error) from error
        return self.screen(response, self.held) if self.screen else response

    def failure(self, error: Exception) -> A2aError:
        cause = explain_failure(error)
        outcome = Outcome.BROKEN if self.sent_at else Outcome.UNAVAILABLE
        return A2aError(f"it {cause}", outcome=outcome, network=cause.kind)

    def has(self, habit: Habit) -> bool:
        return self.habits.has(self.endpoint, habit)

    def note(self, habit: Habit, *, holds: bool = True) -> None:
        self.habits.note(self.endpoint, habit, holds=holds)

    async def _send_http(self, operation: A2aOperation, form: WireFormat | None) -> Response:
        """Send an HTTP request. It is retried only if its body was never sent, or if it carries no message."""
        request_id, is_message = new_request_id(), isinstance(operation, SendMessage)
        method, text, headers, content = build_request(self.endpoint, operation, self.extensions, form, request_id)
        url, headers = _parse_url(text), {**headers, **self.headers}
        route = await self.router(url)
        waits = is_message and not self.has(Habit.IGNORES_EXPECT)
        # A reused connection may still carry a late answer to an earlier request.
        # Only the request's id can tell them apart, so reuse a connection only if the agent echoes ids.
        reuse = self.has(Habit.ECHOES_IDS) and not self.has(Habit.ANSWERS_TWICE) and (waits or not is_message)
        for is_last_try in (False, False, True):
            body = None if content is None else Body(content, waits=waits)
            try:
                response = await self.transport.open(method, url, route, headers, body, reuse=reuse)
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
                may_repeat = not (body and body.sent_at) or (reuse and not is_message)
                if is_last_try or not may_repeat or isinstance(error, NO_CONNECTION):
                    raise
                reuse = False
                continue
            finally:
                self.sent_at = body.sent_at if body else None
            # A response that arrives before the message was sent cannot be its answer, unless it is a refusal.
            is_early = waits and not self.sent_at
            dislikes_expect = is_early and (response.status < 300 or response.status == 417)
            if (dislikes_expect and not reuse) or (body and body.waits and not body.was_asked_for):
                self.note(Habit.IGNORES_EXPECT)
            if not (dislikes_expect or (is_early and reuse and outcome_of_status(response.status).started)):
                break
            response.close()
            if is_last_try:
                raise OutboundError("broken", "answered before it had the message")
            waits, reuse = reuse, False
        if activated := response.headers.get("A2A-Extensions") or response.headers.get("X-A2A-Extensions"):
            self.activated_extensions = route.redact_text(activated)
        return _HttpResponse(self, route, response, request_id, is_reused=reuse)

    async def _send_grpc(self, operation: A2aOperation) -> Response:
        await load_grpc()
        # Converting between protobuf and JSON is slow Python, so keep it off the event loop.
        request = await asyncio.to_thread(build_grpc_request, self.endpoint, operation)
        async with AsyncExitStack() as stack:
            connecting = grpc_channel(self.endpoint.url, self.router, max_bytes=self.held.limit)
            async with timeout(self.transport.connect_seconds):
                channel, route = await stack.enter_async_context(connecting)
            headers = {**protocol_headers(self.endpoint, self.extensions), **self.headers, **route.headers}
            metadata = [*{name.lower(): value for name, value in headers.items()}.items()]
            self.sent_at = monotonic()
            # On the wire, a unary response is a stream of one message.
            call = channel.unary_stream(request.path)(request.body, metadata=metadata)
            return _GrpcResponse(self, route, request, call, stack.pop_all())


class _HttpResponse:
    def __init__(
        self, channel: Channel, route: Route, response: aiohttp.ClientResponse, request_id: str, *, is_reused: bool
    ) -> None:
        self._channel, self._response = channel, response
        self._reader = ResponseReader(
            channel.endpoint,
            response.status,
            response.headers.get("Content-Type", ""),
            request_id,
            requires_id=is_reused,
            is_relaying=channel.is_relaying,
            redact=route.redact,
        )
        self.is_stream = self._reader.is_stream
        self.headers: Mapping[str, str] = response.headers
        self._events: Iterator[TaskEvent] = iter(())
        self._has_ended = False

    async def next(self) -> TaskEvent | None:
        try:
            while not ((event := next(self._events, None)) or self._has_ended):
                chunk = await self._read()
                self._channel.held.add(len(chunk))
                self._has_ended = not chunk
                self._events = self._reader.feed(chunk) if chunk else self._reader.finish()
        except NETWORK_ERRORS as error:
            raise self._channel.failure(error) from error
        except A2aError as error:
            error.retry_after = retry_after_seconds(self._response.headers.get("Retry-After"))
            raise
        return event

    async def aclose(self) -> None:
        self._channel.note(Habit.ECHOES_IDS, holds=self._reader.has_echoed_id)
        if self._reader.has_answered_another:
            self._channel.note(Habit.ANSWERS_TWICE)
        self._response.release()  # this closes the connection, unless the body was read to its end

    async def _read(self) -> bytes:
        content = self._response.content
        # After a connection breaks, aiohttp withholds the data that it had buffered, which may hold the task's id.
        return (content.exception() and content._read_nowait(-1)) or await content.readany()


class _GrpcResponse:
    def __init__(
        self, channel: Channel, route: Route, request: GrpcRequest, call: Any, connection: AsyncExitStack
    ) -> None:
        self._channel, self._route, self._call, self._connection = channel, route, call, connection
        self._request, self.is_stream = request._replace(body=b""), request.is_streaming
        self.headers: Mapping[str, str] = {}
        self._reading: asyncio.Task[TaskEvent | Exception | None] | None = None

    async def next(self) -> TaskEvent | None:
        self._reading = self._reading or asyncio.create_task(self._read())
        result = await asyncio.shield(self._reading)  # cancelling a read would cancel the whole call
        self._reading = None
        if isinstance(result, Exception):
            raise result
        return result

    async def aclose(self) -> None:
        if self._reading:
            self._reading.cancel()
        await self._connection.aclose()

    async def _read(self) -> TaskEvent | Exception | None:
        import grpc

        channel = self._channel
        try:
            async with timeout(channel.transport.silent_seconds):
                if (message := await self._call.read()) is grpc.aio.EOF:
                    return None
            channel.held.add(len(message))
            return await asyncio.to_thread(
                self._request.read, message, self._route.redact, is_relaying=channel.is_relaying
            )
        except asyncio.TimeoutError as error:
            return channel.failure(error)
        except grpc.aio.AioRpcError as error:
            details = self._route.redact_text(error.details() or "")
            return read_grpc_error(error.code().name, details, error.trailing_metadata() or ())
        except Exception as error:
            return error
