"""An A2A operation sent to an agent's endpoint, over HTTP or gRPC, and the events that come back."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module

from yarl import URL

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.grpc import MESSAGE_MODULES, build_grpc_request, read_grpc_error
from registry.calling.a2a.http import ResponseReader, build_request, protocol_headers, retry_format
from registry.calling.a2a.model import A2aOperation, TaskEvent, is_streaming
from registry.calling.a2a.writing import WireFormat
from registry.domain.address_policy import Reach
from registry.outbound.client import NETWORK_ERRORS, OutboundClient, OutboundError, explain_failure, was_sent
from registry.outbound.grpc import grpc_channel
from registry.outbound.pacing import Pacer, reading_seconds
from registry.outbound.shortage import require_spare_descriptors
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Endpoint

_parse_url = lru_cache(maxsize=4096)(URL)


@dataclass(slots=True)
class Extensions:
    """The A2A extensions that a caller asks for, and the header in which the agent names those that it used."""

    requested: Sequence[str] = ()
    activated: bytes = b""


@dataclass(slots=True)
class AgentConnection:
    outbound: OutboundClient
    pacer: Pacer
    endpoint: Endpoint
    reach: Reach
    headers: dict[str, str]
    extensions: Extensions = field(default_factory=Extensions)
    count_bytes: Callable[[int], None] = lambda change: None  # hears of each change to the next, and may raise
    held_bytes: int = 0  # the size limit is for all events together, until they are let go

    def send(self, operation: A2aOperation) -> AsyncGenerator[TaskEvent, None]:
        """Raises only `A2aError`, and what `count_bytes` does."""
        return self._over_grpc(operation) if self.endpoint.binding == "GRPC" else self._over_http(operation)

    @property
    def holds_too_much(self) -> bool:
        return self.held_bytes > self.outbound.settings.max_message_bytes

    def let_go(self) -> None:
        self._hold(-self.held_bytes)

    def _hold(self, count: int) -> None:
        self.held_bytes += count
        self.count_bytes(count)

    def _require_room(self) -> None:
        if self.holds_too_much:
            limit = self.outbound.settings.max_message_bytes
            raise A2aError(f"its reply is larger than {limit:,} bytes", ErrorCode.INVALID_AGENT_RESPONSE)

    async def _over_http(
        self, operation: A2aOperation, form: WireFormat | None = None
    ) -> AsyncGenerator[TaskEvent, None]:
        method, url, headers, body = build_request(self.endpoint, operation, self.extensions.requested, form)
        limit, seconds = self.outbound.settings.max_message_bytes, 0.0
        try:
            response = await self.outbound.open(
                method,
                _parse_url(url),
                self.reach,
                headers | self.headers,
                body or b"",
                is_stream=is_streaming(operation),
            )
            try:
                said = response.headers
                self.extensions.activated = said.get(b"a2a-extensions") or said.get(b"x-a2a-extensions", b"")
                content_type = said.get(b"content-type", b"").decode("latin-1")
                reader = ResponseReader(
                    self.endpoint, response.status, content_type, most_bytes=limit, limits_items=True
                )
                while chunk := await response.read():
                    self._hold(len(chunk))
                    seconds += reading_seconds(chunk)
                    for event in reader.feed(chunk):
                        yield event
                    self._require_room()
            finally:
                response.release()  # which closes the connection, unless the body was read to its end
            if not content_type.startswith("text/event-stream"):
                await self.pacer.wait(seconds)
            for event in reader.finish():
                yield event
        except (OutboundError, *NETWORK_ERRORS) as error:
            raise _failure(error) from error
        except A2aError as error:
            if form or not (form := retry_format(self.endpoint, operation, error)):
                raise
            async for event in self._over_http(operation, form):
                yield event

    async def _over_grpc(self, operation: A2aOperation) -> AsyncGenerator[TaskEvent, None]:
        for name in ("grpc", MESSAGE_MODULES[WireFormat.of(self.endpoint)]):
            await asyncio.to_thread(import_module, name)  # the first time, that takes a second
        import grpc

        # Protobuf's translation from and to JSON is slow Python, which must not hold up the event loop.
        request = await asyncio.to_thread(build_grpc_request, self.endpoint, operation)
        settings = self.outbound.settings
        headers = protocol_headers(self.endpoint, self.extensions.requested) | self.headers
        metadata = [(name.lower(), value) for name, value in headers.items()]
        async with AsyncExitStack() as stack:
            try:
                connecting = grpc_channel(
                    self.outbound, self.endpoint.url, self.reach, max_bytes=settings.max_message_bytes
                )
                async with asyncio.timeout(settings.probe_timeout):
                    channel = await stack.enter_async_context(connecting)
            except (OutboundError, TimeoutError) as error:
                raise _failure(explain_failure(error)) from error
            # On the wire, a unary response is a stream of one message.
            call = channel.unary_stream(request.path)(request.body, metadata=metadata)
            try:
                while (response := await asyncio.wait_for(call.read(), settings.call_timeout)) is not grpc.aio.EOF:
                    self._hold(len(response))
                    yield await asyncio.to_thread(request.read, response, limits_items=True)
                    self._require_room()
            except TimeoutError as error:
                raise _failure(error) from error
            except grpc.aio.AioRpcError as error:
                raise read_grpc_error(error.code().name, error.details(), error.trailing_metadata() or ()) from error


def _failure(error: Exception) -> A2aError:
    if not was_sent(error):
        require_spare_descriptors()  # our own lack is no evidence against a replica
    return A2aError(f"it {explain_failure(error)}", outcome=Outcome.BROKEN if was_sent(error) else Outcome.UNAVAILABLE)
