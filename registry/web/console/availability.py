"""An agent's statuses over time, as bars to draw. Pure."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from registry.protocol.schemas import HistoryEntry, Status

SPANS = {"1h": 3600, "24h": 86_400, "7d": 7 * 86_400, "30d": 30 * 86_400}
BARS = 60
# A bar takes the worst status that it saw, so that a short outage still shows.
_WORST_FIRST: tuple[Status, ...] = ("down", "invalid", "draining", "live", "pending")


class Bar(NamedTuple):
    start: float
    seconds: Counter[str]

    @property
    def status(self) -> Status | None:
        return next((status for status in _WORST_FIRST if self.seconds[status]), None)


class Availability(NamedTuple):
    span: str
    bars: list[Bar]
    seconds: Counter[str]

    @property
    def percent_live(self) -> float | None:
        """Of the time with a verdict. Rounded down: with any outage, it is not 100."""
        judged = sum(seconds for status, seconds in self.seconds.items() if status != "pending")
        return math.floor(self.seconds["live"] / judged * 10_000) / 100 if judged else None


def availability(history: Sequence[HistoryEntry], now: float, span: str | None = None) -> Availability:
    """`history` is newest first. Before it starts, nothing is known. With no span, the shortest that shows it all."""
    changes = [(entry.at.timestamp(), entry.status) for entry in history if entry.kind == "status"]
    age = now - changes[-1][0] if changes else 0
    span = span or next((name for name, seconds in SPANS.items() if age <= seconds), "30d")
    width = SPANS[span] / BARS
    first = (now // width - BARS + 1) * width  # bars sit on the clock's marks, so a past one never changes
    bars = [Bar(first + index * width, Counter()) for index in range(BARS)]
    end = now
    for start, status in changes:
        for bar in bars:
            if (overlap := min(end, bar.start + width) - max(start, bar.start)) > 0:
                bar.seconds[status] += overlap  # type: ignore[assignment]
        end = min(end, start)  # the clocks of two nodes may disagree
    return Availability(span, bars, sum((bar.seconds for bar in bars), Counter()))
