"""Works out whether calls are failing, since when and why, and which version is at fault."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from registry.protocol.calls import FAILURES, LoggedCall, Result, decisive
from registry.protocol.usage import VersionUsage
from registry.web.console.traffic import Traffic

# Both count chart columns that have calls but no failures.
# The first is how many separate two runs of failures, and the second is how many show that the latest run has ended.
_BETWEEN_RUNS, _AFTER_A_RUN = 5, 2
_FEWEST_TO_BLAME = 3


class FailureRun(NamedTuple):
    """The latest stretch of time in which calls kept failing."""

    since: float
    until: float
    calls: int
    failures: int
    may_be_older: bool  # the run reaches back to the start of the period
    goes_on: bool


class Cause(NamedTuple):
    """The failures of one kind at one replica. `agent_id` is empty for calls that reached no replica."""

    agent_id: str
    version: str
    latest: Result
    calls: list[LoggedCall]  # newest first


def failure_run(traffic: Traffic, latest_calls: Iterable[LoggedCall] = ()) -> FailureRun | None:
    used = [(number, column) for number, column in enumerate(traffic.whole.series.columns) if column.calls]
    failing = [place for place, (_, column) in enumerate(used) if column.failures]
    if not failing:
        return None
    first = last = failing.pop()
    while failing and first - failing[-1] <= _BETWEEN_RUNS:
        first = failing.pop()
    # A call is counted when it began, and a slow one may have failed long after that.
    ends = (call.at.timestamp() + call.seconds for call in latest_calls if call.outcome in FAILURES)
    last_failed_at = max(ends, default=0)
    goes_on = sum(traffic.column(number).since > last_failed_at for number, _ in used[last + 1 :]) < _AFTER_A_RUN
    columns = [column for _, column in used[first : None if goes_on else last + 1]]
    return FailureRun(
        since=traffic.column(used[first][0]).since,
        until=traffic.column(used[last][0]).until,
        calls=sum(column.calls for column in columns),
        failures=sum(column.failures for column in columns),
        may_be_older=used[first][0] < _BETWEEN_RUNS,
        goes_on=goes_on,
    )


def causes(calls: Iterable[LoggedCall], agent_id: str | None = None) -> list[Cause]:
    """Group failures by cause, most common first. `calls` is newest first.

    It groups the outcomes that callers got or, with `agent_id`, the outcomes of that agent's attempts.
    """
    found: dict[tuple[str, str, str | None], Cause] = {}
    for call in calls:
        attempts = [attempt for attempt in call.attempts if agent_id in (None, attempt.agent_id)]
        attempt = decisive(attempts) if attempts else None
        result = attempt if agent_id and attempt else call
        if result.outcome in FAILURES:
            replica = (attempt.agent_id, attempt.version) if attempt else ("", "")
            found.setdefault((*replica, result.error), Cause(*replica, result, [])).calls.append(call)
    return sorted(found.values(), key=lambda cause: -len(cause.calls))


def version_at_fault(versions: Sequence[VersionUsage]) -> VersionUsage | None:
    """Return the worst version, if its failure rate is over twice that of the others together."""
    tried = [version for version in versions if version.attempts]
    if len(tried) < 2:
        return None
    *others, worst = sorted(tried, key=lambda version: version.failed_attempts / version.attempts)
    rate = sum(other.failed_attempts for other in others) / sum(other.attempts for other in others)
    return worst if worst.failed_attempts >= 2 * rate * worst.attempts + _FEWEST_TO_BLAME else None
