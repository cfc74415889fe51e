"""Lists every agent that may be handed out to a caller in one JSON document, for protocols that have no paging."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from hashlib import sha256
from typing import NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from litestar import Response
from litestar.response import Stream

from registry.calling.a2a.reading import JsonObject
from registry.domain.entry import Entry
from registry.web.request import WebRequest

_AGENTS_AT_A_TIME = 250  # before yielding to the event loop


class Items(NamedTuple):
    encoded: Sequence[bytes] = ()
    digest: bytes = b""


class AgentList:
    """Each agent is encoded once per change, and all callers' lists share those bytes."""

    def __init__(self, describe: Callable[[Entry], JsonObject]) -> None:
        self._describe = describe
        self._encoded: WeakKeyDictionary[Entry, tuple[bytes, bytes]] = WeakKeyDictionary()  # JSON, and its hash

    async def items(self, request: WebRequest) -> Items:
        entries = list(request.operations.browsing.routable(request.user).values())
        encoded: list[tuple[bytes, bytes]] = []
        for start in range(0, len(entries), _AGENTS_AT_A_TIME):
            encoded += (
                self._encoded.get(entry) or self._encode(entry) for entry in entries[start : start + _AGENTS_AT_A_TIME]
            )
            await asyncio.sleep(0)
        return Items([data for data, _ in encoded], sha256(b"".join(hashed for _, hashed in encoded)).digest())

    def _encode(self, entry: Entry) -> tuple[bytes, bytes]:
        data = msgspec.json.encode(self._describe(entry))
        return self._encoded.setdefault(entry, (data, sha256(data).digest()))


def document(request: WebRequest, opening: bytes, items: Items, closing: bytes) -> Response[bytes]:
    """Stream the items between `opening` and `closing`. The ETag is a hash of the content, so all nodes agree on it."""
    etag = f'"{sha256(opening + items.digest).hexdigest()[:32]}"'
    headers = {"ETag": etag, "Cache-Control": "private, no-cache"}
    if etag in request.headers.get("If-None-Match", ""):  # also matches in a list, or as a proxy's weak ETag
        return Response(b"", status_code=304, headers=headers)

    async def chunks() -> AsyncIterator[bytes]:
        yield opening
        for start in range(0, len(items.encoded), _AGENTS_AT_A_TIME):
            yield (b"," if start else b"") + b",".join(items.encoded[start : start + _AGENTS_AT_A_TIME])
        yield closing

    return Stream(chunks(), media_type="application/json", headers=headers)  # type: ignore[return-value]
