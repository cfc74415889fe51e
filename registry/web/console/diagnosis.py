"""Whether calls fail, since when, why, and which version is at fault. Pure."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from registry.protocol.calls import FAILURES, LoggedCall, Result, decisive
from registry.protocol.usage import VersionUsage
from registry.web.console.traffic import Traffic

# Counted in columns that have calls and no failure: how many part one run from the next, and end the latest.
_BETWEEN_RUNS, _AFTER_A_RUN = 5, 2
_FEWEST_TO_BLAME = 3


class FailureRun(NamedTuple):
    """The latest stretch of time in which calls kept failing."""

    since: float
    until: float
    calls: int
    failures: int
    may_be_older: bool  # it reaches back to the start of the period
    goes_on: bool


class Cause(NamedTuple):
    """The failures of one kind at one replica. `agent_id` is empty for calls that tried none."""

    agent_id: str
    version: str
    latest: Result
    calls: list[LoggedCall]  # newest first


def failure_run(traffic: Traffic) -> FailureRun | None:
    used = [(number, column) for number, column in enumerate(traffic.whole.series.columns) if column.calls]
    failing = [place for place, (_, column) in enumerate(used) if column.failures]
    if not failing:
        return None
    first = last = failing.pop()
    while failing and first - failing[-1] <= _BETWEEN_RUNS:
        first = failing.pop()
    columns = [column for _, column in used[first : last + 1]]
    return FailureRun(
        since=traffic.column(used[first][0]).since,
        until=traffic.column(used[last][0]).until,
        calls=sum(column.calls for column in columns),
        failures=sum(column.failures for column in columns),
        may_be_older=used[first][0] < _BETWEEN_RUNS,
        goes_on=len(used) - last <= _AFTER_A_RUN,
    )


def causes(calls: Iterable[LoggedCall], agent_id: str | None = None) -> list[Cause]:
    """The commonest first: of what the callers got or, for one agent, of its attempts. `calls` is newest first."""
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
    """The worst version, if it fails more than twice as often as the others together."""
    tried = [version for version in versions if version.attempts]
    if len(tried) < 2:
        return None
    *others, worst = sorted(tried, key=lambda version: version.failed_attempts / version.attempts)
    rate = sum(other.failed_attempts for other in others) / sum(other.attempts for other in others)
    return worst if worst.failed_attempts >= 2 * rate * worst.attempts + _FEWEST_TO_BLAME else None
