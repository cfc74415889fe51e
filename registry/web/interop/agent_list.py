"""Every live agent that a caller can see, as one JSON document. Some protocols have no paging."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from hashlib import sha256
from typing import NamedTuple

import msgspec
from litestar import Response
from litestar.response import Stream

from registry.domain.entry import Entry
from registry.domain.filters import Filters, Selection, select
from registry.domain.permissions import Caller
from registry.operations import Operations
from registry.web.interop.routing import Json
from registry.web.request import WebRequest

_MOST_REMEMBERED = 64
_AGENTS_AT_A_TIME = 250  # between two turns of the event loop


def is_live_agent(entry: Entry) -> bool:
    """A catalog that the registry follows can be live too, but has no endpoint to hand out."""
    return entry.status == "live" and bool(entry.record.verdict.endpoints) and entry.card is not None


def live_agents(operations: Operations, selection: Selection) -> list[Entry]:
    """Oldest first."""
    entries, _ = operations.browsing.listing.page(selection, ["live"], "", sys.maxsize)
    return list(filter(is_live_agent, entries))


class Items(NamedTuple):
    encoded: Sequence[bytes] = ()
    digest: bytes = b""


class AgentList:
    """Each agent is encoded once per change, and all callers' lists share those bytes."""

    def __init__(self, operations: Operations, describe: Callable[[Entry], Json]) -> None:
        self._operations, self._describe = operations, describe
        self._encoded: dict[Entry, bytes] = {}
        self._lists: dict[Selection, Items] = {}
        self._changes = 0
        operations.directory.subscribe(self._forget)

    async def items(self, caller: Caller) -> Items:
        selection = select(caller, Filters())
        if selection in self._lists:
            return self._lists[selection]
        changes = self._changes
        entries = live_agents(self._operations, selection)
        encoded, digest = [], sha256()
        for start in range(0, len(entries), _AGENTS_AT_A_TIME):
            run = [self._encode(entry) for entry in entries[start : start + _AGENTS_AT_A_TIME]]
            digest.update(b"".join(run))
            encoded += run
            await asyncio.sleep(0)
        items = Items(encoded, digest.digest())
        if changes == self._changes and len(self._lists) < _MOST_REMEMBERED:
            self._lists[selection] = items
        return items

    def _encode(self, entry: Entry) -> bytes:
        if not (encoded := self._encoded.get(entry)):
            encoded = msgspec.json.encode(self._describe(entry))
            if self._operations.directory.entries.get(entry.record.id) is entry:  # else nothing would ever drop it
                self._encoded[entry] = encoded
        return encoded

    def _forget(self, before: Entry | None, after: Entry | None) -> None:
        if before:
            self._encoded.pop(before, None)
        if any(entry and entry.status == "live" for entry in (before, after)):
            self._lists.clear()
            self._changes += 1


def document(request: WebRequest, opening: bytes, items: Items, closing: bytes) -> Response[bytes]:
    """The items between two pieces of JSON. The ETag follows the content, so every node gives the same one."""
    etag = f'"{sha256(opening + items.digest).hexdigest()[:32]}"'
    headers = {"ETag": etag, "Cache-Control": "private, no-cache"}
    if etag in request.headers.get("If-None-Match", ""):  # also in a list, or weakened by a proxy that compresses
        return Response(b"", status_code=304, headers=headers)

    async def chunks() -> AsyncIterator[bytes]:
        yield opening
        for start in range(0, len(items.encoded), _AGENTS_AT_A_TIME):
            yield (b"," if start else b"") + b",".join(items.encoded[start : start + _AGENTS_AT_A_TIME])
        yield closing

    return Stream(chunks(), media_type="application/json", headers=headers)  # type: ignore[return-value]
