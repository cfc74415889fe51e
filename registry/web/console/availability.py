"""Turns an agent's history into the bars of its availability chart."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from registry.protocol.schemas import HistoryEntry
from registry.web.console.periods import SPANS, Period

BARS = 60
# A bar shows the worst condition in its time, so that a short outage is visible. `unchecked` means that no crawler ran.
_WORST_FIRST = ("down", "invalid", "degraded", "unchecked", "draining", "stopped", "unproved", "live", "pending")
_NOT_JUDGED = ("pending", "stopped", "unchecked")


class Bar(NamedTuple):
    start: float
    seconds: dict[str, float]

    @property
    def condition(self) -> str | None:
        return next((condition for condition in _WORST_FIRST if condition in self.seconds), None)


class Availability(NamedTuple):
    period: Period
    bars: list[Bar]
    seconds: dict[str, float]

    @property
    def seconds_judged(self) -> float:
        return sum(it for name, it in self.seconds.items() if name not in _NOT_JUDGED)

    @property
    def percent_live(self) -> float | None:
        """The percentage of the time with a verdict in which the agent was up.

        Rounded down, so an outage never gives 100.
        """
        live = sum(self.seconds.get(condition, 0) for condition in ("live", "unproved", "degraded"))
        return math.floor(live / self.seconds_judged * 10_000) / 100 if self.seconds_judged else None


def availability(
    history: Sequence[HistoryEntry], gaps: Iterable[tuple[datetime, datetime]], now: float, period: Period | None = None
) -> Availability:
    """Compute the bars from `history`, which is newest first. With no period, use the shortest span that covers it."""
    changes = [(event.at.timestamp(), event.condition or event.status) for event in history if event.kind == "status"]
    age = now - changes[-1][0] if changes else 0
    period = period or Period.latest(next((name for name, seconds in SPANS.items() if age <= seconds), "30d"), now)
    width = period.seconds / BARS
    # Align a span's bars to multiples of their width, so that a past bar never changes.
    first = (now // width - BARS + 1) * width if period.span else period.since
    bars, totals = (
        [Bar(first + index * width, defaultdict(float)) for index in range(BARS)],
        defaultdict[str, float](float),
    )
    for start, end, condition in _conditions(changes, sorted((a.timestamp(), b.timestamp()) for a, b in gaps), now):
        for bar in bars[max(0, int((start - first) // width)) : max(0, int((end - first) // width) + 1)]:
            if (overlap := min(end, bar.start + width) - max(start, bar.start)) > 0:
                bar.seconds[condition] += overlap
                totals[condition] += overlap
    return Availability(period._replace(since=first, until=first + BARS * width), bars, totals)


def _conditions(
    changes: Iterable[tuple[float, str]], gaps: Sequence[tuple[float, float]], end: float
) -> Iterator[tuple[float, float, str]]:
    for changed_at, condition in changes:
        start = changed_at
        for gap_start, gap_end in gaps:
            if (low := max(start, gap_start)) < (high := min(end, gap_end)):
                yield start, low, condition
                yield low, high, "unchecked"
                start = high
        yield start, end, condition
        end = min(end, changed_at)  # the clocks of two nodes may disagree
