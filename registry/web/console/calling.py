"""Sending a message through the gateway, with the reply as lines of JSON that a page can show as they come."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any
from uuid import uuid4

import msgspec
from litestar.response import Stream

from registry.calling.a2a.decoding import decoded
from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.fold import Fold
from registry.calling.a2a.model import Message, Part, SendMessage, TaskEvent
from registry.domain.filters import Filters
from registry.operations.gateway.request import CallRequest
from registry.protocol.errors import InvalidRequest, TooLarge
from registry.web.console.pages import HEADERS, page
from registry.web.console.request import ConsoleRequest
from registry.web.console.text import pretty
from registry.web.errors import as_registry_error

_KEEP_ALIVE_SECONDS = 15


@page("/try", "POST", signed_in=True)
async def send_message(request: ConsoleRequest) -> Stream:
    """The query names the skill, its namespace and any filters."""
    filters, form = request.asked(Filters), request.filled
    if not (filters.skill and len(filters.namespace) == 1 and "text" in form):
        raise InvalidRequest("Give a skill, one namespace and a message.")
    call = request.operations.gateway.admit(
        request.user, filters.namespace[0], msgspec.structs.replace(filters, namespace=())
    )
    message = Message(str(uuid4()), "user", [Part(form["text"])], form.get("task", ""), form.get("context", ""))
    lines = _lines(request, call, SendMessage(message, stream=True))
    return Stream(lines, media_type="application/x-ndjson", headers=HEADERS | {"X-Accel-Buffering": "no"})


async def _lines(request: ConsoleRequest, call: CallRequest, operation: SendMessage) -> AsyncIterator[bytes]:
    pieces: asyncio.Queue[dict[str, Any]] = asyncio.Queue(1)  # so a slow browser slows the agent
    relaying = asyncio.create_task(_relay(request, call, operation, pieces.put))
    try:
        piece: dict[str, Any] = {}
        while not piece.get("last"):
            piece = {}  # an empty one keeps a proxy from taking a quiet task for a dead one
            with suppress(TimeoutError):
                piece = await asyncio.wait_for(pieces.get(), _KEEP_ALIVE_SECONDS)
            yield msgspec.json.encode(piece) + b"\n"
    finally:
        relaying.cancel()


async def _relay(request: ConsoleRequest, call: CallRequest, operation: SendMessage, put: Callable[..., Any]) -> None:
    gateway, fold = request.operations.gateway, Fold()
    size, limit = 0, request.settings.max_message_bytes
    fold.awaits_sign_in = True

    async def emit(event: TaskEvent) -> None:
        nonlocal size
        if (size := size + len(msgspec.json.encode(event))) > limit:  # the fold holds the whole reply
            raise TooLarge(f"The reply is larger than the limit of {limit:,} bytes. Stream it with an A2A client.")
        fold.add(event)
        await put(_piece(fold))

    try:
        async with gateway.held_open(call):
            fold.add(await gateway.relay(call, operation, emit))
        fold.awaits_sign_in = False
        fold.end()
        await put(_piece(fold) | {"last": True})
    except Exception as error:
        cause = error.message if isinstance(error, A2aError) else as_registry_error(error).detail
        await put({"error": cause, "last": True})


def _piece(fold: Fold) -> dict[str, Any]:
    new = fold.take()
    return {
        "text": new.text,
        "attachments": list(map(_in_words, new.attachments)),
        "replaces": new.replaces,
        "state": fold.state,
        "remark": fold.status_text,
        "task": fold.task_id,
        "context": fold.context_id,
    }


def _in_words(part: Part) -> str:
    if part.data is not msgspec.UNSET:
        return pretty(decoded(part.data))
    return " · ".join(
        filter(None, ["File", part.filename, part.media_type, part.url or f"{len(part.raw or b''):,} bytes"])
    )


ROUTES = [send_message]
