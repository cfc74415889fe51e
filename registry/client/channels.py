"""Sends one operation to an agent, over the binding of its endpoint. The registry's token never comes here."""

import asyncio
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.grpc import build_grpc_request
from registry.calling.a2a.http import ResponseReader, build_request, protocol_headers, retry_format
from registry.calling.a2a.model import A2aOperation, SendMessage, TaskEvent
from registry.calling.a2a.writing import WireFormat
from registry.client import grpc_transport
from registry.client.credentials import Credentials
from registry.client.transport import AgentHttp, ResponseHead
from registry.protocol.schemas import Match


class CallHeaders(NamedTuple):
    """What goes with every request of a call and of its follow-ups."""

    credentials: Credentials
    extensions: tuple[str, ...]


class Channels:
    def __init__(self, verify: ssl.SSLContext | None) -> None:
        self._verify = verify
        self._http = AgentHttp(verify)
        self.buffered_urls: set[str] = set()  # behind a proxy that held back a stream until its own time limit
        self._has_grpc = False
        self._one_at_a_time = asyncio.Lock()

    async def close(self) -> None:
        await self._http.close()

    async def prepare(self, match: Match) -> None:
        """Wait until a call can start. This is not part of its timeout."""
        # One call starts per turn of the loop. A burst of thousands would keep it busy until their connects timed out.
        await self._one_at_a_time.acquire()
        asyncio.get_running_loop().call_soon(self._one_at_a_time.release)
        if match.endpoint.binding == "GRPC" and not self._has_grpc:
            await asyncio.to_thread(grpc_transport.load)  # it takes a second, in which leases must still be renewed
            self._has_grpc = True

    def send(self, match: Match, operation: A2aOperation, headers: CallHeaders) -> AsyncGenerator[TaskEvent, None]:
        """Yields the agent's events, and raises `A2aError`."""
        if match.endpoint.binding == "GRPC":
            return self._by_grpc(match, operation, headers)
        return self._by_http(match, operation, headers)

    async def _by_http(
        self, match: Match, operation: A2aOperation, headers: CallHeaders, form: WireFormat | None = None
    ) -> AsyncGenerator[TaskEvent, None]:
        request = build_request(match.endpoint, operation, headers.extensions, form)
        credentials = await headers.credentials.headers_for(match.endpoint.url, match.owner)
        # A server that stops closes its idle connections, and a message on one of them cannot be told from work that
        # was lost. An agent with a lease leaves first. At any other, a new connection is refused, which is safe.
        may_reuse = match.leases == 1 or not isinstance(operation, SendMessage)
        async with aclosing(self._http.send(request, credentials, may_reuse=may_reuse)) as response:
            async for item in response:
                if isinstance(item, ResponseHead):
                    reader = ResponseReader(match.endpoint, *item)
                else:
                    for event in reader.feed(item):
                        yield event
        try:
            for event in reader.finish():
                yield event
        except A2aError as error:
            if form or not (form := retry_format(match.endpoint, operation, error)):
                raise
            async with aclosing(self._by_http(match, operation, headers, form)) as events:
                async for event in events:
                    yield event

    async def _by_grpc(
        self, match: Match, operation: A2aOperation, headers: CallHeaders
    ) -> AsyncGenerator[TaskEvent, None]:
        request = build_grpc_request(match.endpoint, operation)
        url, channel = await grpc_transport.connect(match.endpoint.url, self._verify)
        async with channel:
            metadata = protocol_headers(match.endpoint, headers.extensions)
            metadata |= await headers.credentials.headers_for(url, match.owner)
            async with aclosing(grpc_transport.send(channel, request, metadata)) as events:
                async for event in events:
                    yield event
