"""Spaces out large messages. Reading one holds up the event loop, so many at once would delay every other request."""

import asyncio
from time import monotonic

_NEGLIGIBLE_SECONDS, _LONGEST_SECONDS = 0.002, 2.0


def reading_seconds(json: bytes) -> float:
    """About twice the time that it takes to read this and write it again, which leaves half of the time to others."""
    return len(json) * 1e-8 + (json.count(b",") + json.count(b"[")) * 1e-7 + json.count(b"{") * 1e-5


class Pacer:
    def __init__(self) -> None:
        self._free_at = 0.0

    async def wait(self, seconds: float) -> None:
        """Until earlier messages have had their `reading_seconds`. A message on its own does not wait."""
        if seconds > _NEGLIGIBLE_SECONDS:
            now = monotonic()
            turn = max(now, self._free_at)
            self._free_at = turn + min(seconds, _LONGEST_SECONDS)
            await asyncio.sleep(turn - now)
