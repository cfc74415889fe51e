"""The period that a page covers: the latest hour, day, week or month, or the time between two moments."""

from typing import Any, Literal, NamedTuple

from registry.protocol.errors import InvalidRequest
from registry.web.queries import NoQuery, Time

# Usage is kept by the minute for two hours, so that is the longest span with a bar for each minute or two.
Span = Literal["1h", "2h", "24h", "7d", "30d"]
SPANS: dict[Span, int] = {"1h": 3600, "2h": 7200, "24h": 86_400, "7d": 7 * 86_400, "30d": 30 * 86_400}


class Period(NamedTuple):
    since: float
    until: float
    span: Span | None = None  # set if the period is the latest of that length
    is_over: bool = False

    @classmethod
    def latest(cls, span: Span, now: float) -> "Period":
        return cls(now - SPANS[span], now, span)

    @property
    def seconds(self) -> float:
        return self.until - self.since


class PeriodQuery(NoQuery, frozen=True, kw_only=True):
    span: Span | None = None
    since: Time | None = None
    until: Time | None = None

    def period(self, now: float) -> Period | None:
        """Return the period that the query names, or None. With only an end, it is the hour before that end."""
        if not (self.since or self.until):
            return Period.latest(self.span, now) if self.span else None
        until = min(self.until.timestamp(), now) if self.until else now
        since = max(self.since.timestamp() if self.since else until - SPANS["1h"], 0)
        if since >= until:
            raise InvalidRequest("The period must start in the past, and before it ends. Go back and change it.")
        return Period(since, until, is_over=until < now)

    @property
    def kept(self) -> dict[str, Any]:
        """The query parameters that a link to another view of the page keeps."""
        return {"span": self.span, "since": self.since, "until": self.until}
