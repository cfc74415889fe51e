"""What clients report of their calls, and what the registry tells of usage. No message is ever part of either."""

from bisect import bisect_left
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from registry.protocol.balancer import FinishedCall
from registry.protocol.failover import Outcome

MOST_TALLIES = 1000  # in one report
MOST_COUNTED = 10_000_000  # in one tally
MOST_RECENT = 64
LONGEST_CALL = 7 * 86_400
LATENCY_BUCKETS = (0.01, 0.05, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0)

_Count = Annotated[int, Meta(ge=0, le=MOST_COUNTED)]
_Recent = Annotated[str, Meta(max_length=MOST_RECENT, pattern=r"^[SF]*(?![\s\S])")]


class Tally(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One caller's use of one skill of one agent, since its last report."""

    agent_id: Annotated[str, Meta(max_length=100)]
    skill: Annotated[str, Meta(description="The skill's id, as the match has it.")]
    resolves: Annotated[_Count, Meta(description="Resolves from the caller's cache that put this agent first.")] = 0
    calls: _Count = 0
    failures: _Count = 0
    seconds: Annotated[float, Meta(ge=0, description="The time that the calls took, together.")] = 0.0
    max_seconds: Annotated[float, Meta(ge=0, le=LONGEST_CALL)] = 0.0
    buckets: Annotated[
        list[_Count],
        Meta(description=f"The calls by their time: up to each of {LATENCY_BUCKETS} seconds, and longer."),
    ] = []
    recent: Annotated[
        _Recent,
        Meta(description="`S` or `F` for each success or failure of a call placed among replicas, newest first."),
    ] = ""
    seconds_ago: Annotated[float, Meta(ge=0, le=1e9, description="The age of the newest in `recent`.")] = 0.0

    def __post_init__(self) -> None:
        if max(self.failures, len(self.recent)) > self.calls or self.recent.count("F") > self.failures:
            raise ValueError("`calls` must include `failures`, and both must include what `recent` shows")
        if self.seconds > self.calls * LONGEST_CALL or self.max_seconds > self.seconds:
            raise ValueError("`seconds` must be the sum, and `max_seconds` the longest, of the calls' times")
        if self.buckets and (len(self.buckets) != len(LATENCY_BUCKETS) + 1 or sum(self.buckets) != self.calls):
            raise ValueError(f"`buckets` must be {len(LATENCY_BUCKETS) + 1} counts that add up to `calls`")

    def count(self, call: FinishedCall) -> None:
        """Add a call. One that the agent never started counts as nothing: the probe judges that."""
        if call.outcome and not call.outcome.started:
            return
        seconds = min(call.seconds, LONGEST_CALL)
        self.calls += 1
        self.failures += bool(call.outcome and call.outcome.is_failure)
        self.seconds += seconds
        self.max_seconds = max(self.max_seconds, seconds)
        self.buckets = self.buckets or [0] * (len(LATENCY_BUCKETS) + 1)
        self.buckets[bisect_left(LATENCY_BUCKETS, seconds)] += 1
        self.recent = (mark_of(call) + self.recent)[:MOST_RECENT]


def mark_of(call: FinishedCall) -> str:
    """The call's letter in `Tally.recent`. It has none unless it says something about the replica."""
    if not (call.is_evidence and call.outcome):
        return ""
    return "F" if call.outcome.is_failure else "S" if call.outcome is Outcome.SUCCESS else ""


class UsageReport(Struct, frozen=True, forbid_unknown_fields=True):
    tallies: Annotated[list[Tally], Meta(max_length=MOST_TALLIES)]


class UsageTotals(Struct, frozen=True, kw_only=True):
    resolves: Annotated[int, Meta(description="A resolve counts for the agent that it puts first.")]
    calls: int
    failures: int
    mean_seconds: float | None
    max_seconds: float | None


class UsageRow(UsageTotals, frozen=True, kw_only=True):
    caller: Annotated[str, Meta(description="The owner of the caller's token. Empty for callers with no token.")]
    namespace: str
    skill: str
    agent_id: str
    used_at: Annotated[datetime, Meta(description="Its last use, to within a minute.")]


class CallerUsage(UsageTotals, frozen=True, kw_only=True):
    caller: str
    used_at: datetime


class UsagePoint(UsageTotals, frozen=True, kw_only=True):
    start: datetime


class SkillAtStake(Struct, frozen=True):
    """A skill that no other live agent offers in the namespace, with who has used it in the last week."""

    skill: str
    callers: list[CallerUsage]


class Dependents(Struct, frozen=True):
    """Who would be affected if an agent left."""

    callers: Annotated[list[CallerUsage], Meta(description="Who has used this agent in the last week.")]
    last_of: list[SkillAtStake]
