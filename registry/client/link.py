"""The asynchronous connection to the registry: requests, and the watch stream."""

import asyncio
import logging
import ssl
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

import httpx
import msgspec
from httpx_sse import EventSource

from registry.calling.timing import backoff
from registry.client.background import Sink
from registry.client.exchange import ApiRequest, describe, exchange, http_client
from registry.client.location import Location
from registry.protocol.errors import RegistryError, RegistryUnavailable
from registry.protocol.schemas import Event, KeepAlive

log = logging.getLogger("registry.client")

SILENT_SECONDS = 12.0  # two keep-alives missed


class Change(Event, frozen=True):
    """An event of the watch stream. Pass `revision` as `since` to go on after it."""

    revision: str


def is_transient(error: RegistryError) -> bool:
    """Return whether the same request may succeed later with no change."""
    return error.status >= 500 or error.status == httpx.codes.TOO_MANY_REQUESTS


class Link:
    def __init__(self, location: Location, verify: ssl.SSLContext | None) -> None:
        self._location = location
        self._http = http_client(httpx.AsyncClient, verify, tls=location.uses_tls)

    async def close(self) -> None:
        await self._http.aclose()

    async def send(self, request: ApiRequest, *, stream: bool = False) -> httpx.Response:
        await self._location.renew_token_async()
        flow = exchange(self._location, request)
        attempt = next(flow)
        while True:
            if self._http.is_closed:
                raise RuntimeError("The client is closed.")
            outcome: httpx.Response | httpx.RequestError
            try:
                outcome = await self._http.send(attempt, stream=stream)
                if not outcome.is_success:
                    await outcome.aread()
            except httpx.RequestError as error:
                outcome = error
            try:
                attempt = flow.send(outcome)
            except StopIteration as done:
                response: httpx.Response = done.value
                return response

    async def events(self, since: str | None, filters: Mapping[str, Any]) -> AsyncGenerator[Change | KeepAlive, None]:
        """Yield the events of one connection. It always ends by raising a `RegistryError`."""
        request = ApiRequest("GET", "/v1/watch", {**filters, "since": since}, timeout=SILENT_SECONDS)
        response = await self.send(request, stream=True)
        try:
            async for message in EventSource(response).aiter_sse():
                if message.event == "keepalive":
                    yield msgspec.json.decode(message.data, type=KeepAlive)
                elif message.event == "message" and message.data:
                    event = msgspec.json.decode(message.data, type=Event)
                    yield Change(event.type, event.agent, message.id)
        except (httpx.RequestError, msgspec.DecodeError) as error:
            self._location.demote(response.url)
            raise RegistryUnavailable(f"The watch stream broke: {describe(error)}.") from error
        finally:
            await response.aclose()
        raise RegistryUnavailable("The registry ended the watch stream.")

    async def watch(self, since: str | None, filters: Mapping[str, Any], emit: Sink[Change]) -> None:
        """Emit each change once. After the stream has first opened, it is resumed through any transient error."""
        pauses = None
        while True:
            try:
                async with aclosing(self.events(since, filters)) as events:
                    async for event in events:
                        since, pauses = event.revision, backoff(0.1, 2.0)
                        if isinstance(event, Change):
                            await emit(event)
            except RegistryError as error:
                if pauses is None or not is_transient(error):
                    raise
                log.info("%s Reconnecting.", error)
                await asyncio.sleep(error.retry_after or next(pauses))
