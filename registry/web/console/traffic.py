"""Draws calls, failures and latency over time, as SVG paths."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from registry.operations.usage import UsageOverTime
from registry.protocol.usage import UsagePoint
from registry.web.console.periods import Period

_MOST_COLUMNS = 90
_HEIGHT = 100


@dataclass(slots=True)
class Totals:
    calls: int = 0
    failures: int = 0
    rejected: int = 0
    abandoned: int = 0
    failed_attempts: int = 0
    seconds: float = 0.0

    @property
    def latency(self) -> float:
        return self.seconds / self.calls if self.calls else 0.0

    def add(self, point: UsagePoint) -> None:
        self.calls += point.calls
        self.failures += point.failures
        self.rejected += point.rejected
        self.abandoned += point.abandoned
        self.failed_attempts += point.failed_attempts
        self.seconds += point.calls * (point.mean_seconds or 0)


class Series(NamedTuple):
    columns: list[Totals]
    totals: Totals


class Plot(NamedTuple):
    """The paths are one unit wide for each column, and `_HEIGHT` high."""

    series: Series
    most_calls: int
    most_latency: float
    calls: str
    failures: str
    latency: str


class Traffic:
    """A skill's or an agent's usage, in columns of `width` seconds, which together fill `axis`."""

    def __init__(self, usage: UsageOverTime, period: Period) -> None:
        self._usage, self.callers, self.versions = usage, usage.callers, usage.versions
        self.width = usage.step * math.ceil(period.seconds / (usage.step * _MOST_COLUMNS))
        self.start = period.since // self.width * self.width
        self._count = math.ceil((period.until - self.start) / self.width)
        self.axis = period._replace(since=self.start, until=self.start + self._count * self.width)
        # Usage is stored in steps, and a step that is only partly in the period counts in full.
        since, until = period.since // usage.step, math.ceil(period.until / usage.step)
        self.counted = period._replace(since=since * usage.step, until=until * usage.step)
        self.whole = _plots([self._series(usage.whole)])[0]

    def column(self, number: int) -> Period:
        """Return the period whose calls a column counts."""
        start = self.start + number * self.width
        return Period(max(start, self.counted.since), min(start + self.width, self.counted.until))

    def each(self, agent_ids: Iterable[str]) -> list[Plot]:
        """Return a plot for each agent, all on one scale so that they can be compared."""
        return _plots([self._series(self._usage.by_agent.get(id, ())) for id in agent_ids])

    def _series(self, points: Iterable[UsagePoint]) -> Series:
        series = Series([Totals() for _ in range(self._count)], Totals())
        for point in points:
            column = int((point.start.timestamp() - self.start) // self.width)
            series.columns[min(max(column, 0), self._count - 1)].add(point)  # another node's clock may differ
            series.totals.add(point)
        return series


def _plots(all_series: Sequence[Series]) -> list[Plot]:
    columns = [column for series in all_series for column in series.columns if column.calls]
    most_calls = max((column.calls for column in columns), default=0)
    most_latency = max((column.latency for column in columns), default=0)
    return [
        Plot(
            series,
            most_calls,
            most_latency,
            _bars((column.calls for column in series.columns), most_calls),
            _bars((column.failures for column in series.columns), most_calls),
            _line(series.columns, most_latency),
        )
        for series in all_series
    ]


def _bars(values: Iterable[int], most: int) -> str:
    """Return a path of bars. A minimum height keeps one failure among thousands of calls visible."""
    heights = ((x, max(value / most * _HEIGHT, 4)) for x, value in enumerate(values) if value)
    return "".join(f"M{x}.1 {_HEIGHT}v-{height:.0f}h.8V{_HEIGHT}z" for x, height in heights)


def _line(columns: Sequence[Totals], most: float) -> str:
    """Return the path of the latency line, which has a gap wherever there were no calls."""
    path = []
    for x, column in enumerate(columns):
        if column.calls:
            y = _HEIGHT * (1 - column.latency / (most or 1))
            path.append(f"L{x}.5 {y:.0f}" if x and columns[x - 1].calls else f"M{x}.2 {y:.0f}h.6")
    return "".join(path)
