"""Spaces out large messages. Reading one holds up the event loop, so many at once would delay every other request."""

import asyncio
from time import monotonic

_NEGLIGIBLE_SECONDS = 0.001


def reading_seconds(json: bytes) -> float:
    """The most that it may take to read this and write it again, which is if each object is a part."""
    return len(json) * 1e-8 + (json.count(b",") + json.count(b"[")) * 1e-7 + json.count(b"{") * 5e-6


class Pacer:
    """After each large message, others get the event loop for as long as that message had it."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def wait(self, seconds: float) -> None:
        """For a turn, which lasts until the task next waits. `seconds` is the message's `reading_seconds`."""
        if seconds > _NEGLIGIBLE_SECONDS:
            await self._turn.acquire()
            asyncio.get_running_loop().call_soon(self._rest, monotonic(), seconds)

    def _rest(self, started: float, at_most: float) -> None:
        asyncio.get_running_loop().call_later(min(monotonic() - started, at_most), self._turn.release)
