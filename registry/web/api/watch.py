"""The watch stream, as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Callable

import msgspec
from litestar.types import ASGIApp, Receive, Scope, Send

from registry.operations.watching import Notice
from registry.protocol.errors import RevisionGone
from registry.protocol.schemas import Event, KeepAlive
from registry.web.api.routing import route
from registry.web.queries import WatchQuery
from registry.web.request import WebRequest

_PIECE = 64 * 1024
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store, no-transform"),
    (b"x-accel-buffering", b"no"),  # or nginx holds events back
]


@route("GET", "/v1/watch", query=WatchQuery, reply=Event, media_type="text/event-stream", errors=(RevisionGone,))
async def watch(request: WebRequest) -> ASGIApp:
    """Follow changes to agents

    The reply is a stream of server-sent events, each with its position as `id` and an `Event` as data. Resume with
    `since` or `Last-Event-ID`. A `keepalive` event, with `revision` and `stale`, comes first and after every five
    seconds without another event.
    """
    query = request.query(WatchQuery)
    # A browser that reconnects sends the header, along with the URL's outdated `since`.
    since = request.headers.get("last-event-id") or query.since
    return event_stream(request, query, since, _frame)


def event_stream(
    request: WebRequest, query: WatchQuery, since: str | None, frame: Callable[[Notice], bytes]
) -> ASGIApp:
    """Return a reply that streams each notice, encoded by `frame`, until the client, token or process ends."""
    operations, caller = request.operations, request.user

    async def pump(notices: AsyncIterator[Notice | None], send: Send) -> None:
        unsent = bytearray()
        async for notice in notices:
            unsent += frame(notice) if notice else b""
            if not unsent or (notice and len(unsent) < _PIECE):
                continue
            with operations.watching.sending(caller, len(unsent)) as has_room:
                if not has_room:
                    return  # its client resumes later
                while unsent:
                    # This blocks while the client's buffer is full.
                    await send({"type": "http.response.body", "body": bytes(unsent[:_PIECE]), "more_body": True})
                    del unsent[:_PIECE]

    async def stream(scope: Scope, receive: Receive, send: Send) -> None:
        async with operations.watching.open(caller, query.filters, statuses=query.status, since=since) as notices:
            await send({"type": "http.response.start", "status": 200, "headers": list(_HEADERS)})
            async with operations.access.held_open(caller), asyncio.TaskGroup() as group:
                tasks = [group.create_task(pump(notices, send)), group.create_task(request.dropped())]
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                for task in tasks:
                    task.cancel()
        await send({"type": "http.response.body", "body": b"", "more_body": False})

    return stream


def _frame(notice: Notice) -> bytes:
    position, data = notice
    name = b"event: keepalive\n" if isinstance(data, KeepAlive) else b""
    return b"%sid: %s\ndata: %s\n\n" % (name, position.encode(), msgspec.json.encode(data))


ROUTES = [watch]
