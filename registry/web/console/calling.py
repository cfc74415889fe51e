"""Sends a message through the gateway, and streams the reply as lines of JSON for the page to show."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

import msgspec
from litestar.response import Stream

from registry.calling.a2a.decoding import decoded
from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.fold import Fold
from registry.calling.a2a.model import A2aOperation, CancelTask, Message, Part, SendMessage, TaskEvent
from registry.domain.filters import Filters
from registry.operations.calls import request_id
from registry.operations.gateway.request import CallRequest
from registry.protocol.calls import decisive
from registry.protocol.errors import InvalidRequest, RegistryUnavailable, TooLarge
from registry.web.console.forms import data_from
from registry.web.console.pages import HEADERS, allows, page
from registry.web.console.request import ConsoleRequest
from registry.web.console.text import pretty
from registry.web.errors import as_registry_error

_KEEP_ALIVE_SECONDS = 15


@page("/try", "POST", signed_in=True)
async def send_message(request: ConsoleRequest) -> Stream:
    """The query names the skill, its namespace and any filters. The form has a message, or the task to `cancel`."""
    filters, form = request.asked(Filters), request.filled
    if not (filters.skill and len(filters.namespace) == 1 and form.keys() & {"text", "data", "cancel"}):
        raise InvalidRequest("Give a skill, one namespace and a message.")
    call = request.operations.gateway.admit(
        request.user, filters.namespace[0], msgspec.structs.replace(filters, namespace=())
    )
    operation: A2aOperation
    if "cancel" in form:
        operation = CancelTask(form["cancel"])
    else:
        parts = [Part(form["text"])] if "text" in form else []
        if "data" in form:
            data = data_from(form["data"], request.settings.max_nesting)
            parts.append(Part(data=data, media_type=form.get("media_type", "")))
        message = Message(str(uuid4()), "user", parts, form.get("task", ""), form.get("context", ""))
        operation = SendMessage(message, stream=True)
    lines = _lines(request, call, operation)
    return Stream(lines, media_type="application/x-ndjson", headers=HEADERS | {"X-Accel-Buffering": "no"})


async def _lines(request: ConsoleRequest, call: CallRequest, operation: A2aOperation) -> AsyncIterator[bytes]:
    pieces: asyncio.Queue[dict[str, Any]] = asyncio.Queue(1)  # backpressure: a slow browser slows the agent
    relaying = asyncio.create_task(_relay(request, call, operation, pieces.put))
    try:
        piece: dict[str, Any] = {}
        while not piece.get("last"):
            piece = {}  # an empty piece is a keep-alive, so a proxy does not time out a quiet task
            with suppress(TimeoutError):
                async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                    piece = await pieces.get()
            yield msgspec.json.encode(piece) + b"\n"
    finally:
        relaying.cancel()


async def _relay(request: ConsoleRequest, call: CallRequest, operation: A2aOperation, put: Callable[..., Any]) -> None:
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
        last = _piece(fold)
    except A2aError as error:
        last = {"error": error.message, "gone": error.code == ErrorCode.TASK_NOT_FOUND}
    except Exception as error:
        last = {"error": as_registry_error(error).detail}
    await put(last | await _as_logged(request) | {"last": True})


async def _as_logged(request: ConsoleRequest) -> dict[str, str]:
    """Return the logged call's id, and the id of the agent that answered if the user may add a sample to it."""
    me, operations = request.user, request.operations
    with suppress(RegistryUnavailable):
        for call in (await operations.calls.page(me, request_id=request_id.get() or "", limit=1)).items:
            entry = operations.browsing.peek(me, decisive(call.attempts).agent_id) if call.attempts else None
            if entry and allows(partial(me.require_control, entry.record)):
                return {"call": call.id, "agent": entry.record.id}
            return {"call": call.id}
    return {}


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
