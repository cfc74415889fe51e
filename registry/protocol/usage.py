"""What clients report of their calls, and what the registry tells of usage. No message is ever part of either."""

from bisect import bisect_left
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from registry.protocol.balancer import FinishedCall
from registry.protocol.calls import FAILURES, LONGEST_CALL, ReportedCall
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Namespace

MOST_TALLIES = 1000  # in one report
MOST_REPORTED_CALLS = 100  # in one report
MOST_COUNTED = 10_000_000  # in one tally
MOST_RECENT = 100
LATENCY_BUCKETS = (0.01, 0.05, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0)

_Count = Annotated[int, Meta(ge=0, le=MOST_COUNTED)]
_Recent = Annotated[str, Meta(max_length=MOST_RECENT, pattern=r"^[SF]*(?![\s\S])")]


class Tally(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One caller's use of one skill of one agent, since its last report."""

    agent_id: Annotated[str, Meta(max_length=100, description="Empty for calls that found no agent to try.")]
    skill: Annotated[str, Meta(description="The skill's id, as the match has it.")]
    resolves: Annotated[_Count, Meta(description="Resolves from the caller's cache that put this agent first.")] = 0
    namespace: Annotated[Namespace | None, Meta(description="With no `agent_id`. Unset, the token's own.")] = None
    calls: Annotated[_Count, Meta(description="A call counts for the agent whose answer it got.")] = 0
    failures: Annotated[_Count, Meta(description="The calls that failed, or were not delivered.")] = 0
    not_delivered: _Count = 0
    rejected: _Count = 0
    abandoned: _Count = 0
    attempts: Annotated[_Count, Meta(description="Tries at this agent. Unset, one for each call.")] = 0
    failed_attempts: _Count = 0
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
    outcomes: Annotated[
        Annotated[_Recent, Meta(description="As `recent`, for every attempt. One that the agent refused is an `F`.")]
        | None,
        Meta(description="Unset, it is worked out from the other fields."),
    ] = None
    seconds_ago: Annotated[float, Meta(ge=0, le=1e9, description="The age of the newest outcome.")] = 0.0

    def __post_init__(self) -> None:
        if self.failures + self.rejected + self.abandoned > self.calls or self.not_delivered > self.failures:
            raise ValueError("`calls` must include each outcome, and `failures` must include `not_delivered`")
        if self.agent_id and not self.attempts:
            self.attempts, self.failed_attempts = self.calls, self.failures
        if max(self.failed_attempts, len(self.recent)) > self.attempts or self.recent.count("F") > self.failed_attempts:
            raise ValueError("`attempts` must include `failed_attempts`, and both must include what `recent` shows")
        if self.seconds > self.calls * LONGEST_CALL or self.max_seconds > self.seconds:
            raise ValueError("`seconds` must be the sum, and `max_seconds` the longest, of the calls' times")
        if self.buckets and (len(self.buckets) != len(LATENCY_BUCKETS) + 1 or sum(self.buckets) != self.calls):
            raise ValueError(f"`buckets` must be {len(LATENCY_BUCKETS) + 1} counts that add up to `calls`")

    def count_call(self, outcome: str, seconds: float) -> None:
        seconds = min(seconds, LONGEST_CALL)
        self.calls += 1
        self.count_outcome(outcome)
        self.seconds += seconds
        self.max_seconds = max(self.max_seconds, seconds)
        self.buckets = self.buckets or [0] * (len(LATENCY_BUCKETS) + 1)
        self.buckets[bisect_left(LATENCY_BUCKETS, seconds)] += 1

    def count_outcome(self, outcome: str) -> None:
        if outcome != "succeeded":
            self.failures += outcome in FAILURES
            self.not_delivered += outcome == "not_delivered"
            self.rejected += outcome == "rejected"
            self.abandoned += outcome == "abandoned"

    def count_attempt(self, outcome: str) -> None:
        self.attempts += 1
        self.failed_attempts += outcome in FAILURES

    def witness(self, call: FinishedCall) -> None:
        mark = mark_of(call)
        self.outcomes = (mark + (self.outcomes or ""))[:MOST_RECENT]
        if call.is_evidence and call.outcome and call.outcome.started:
            self.recent = (mark + self.recent)[:MOST_RECENT]

    def every_outcome(self) -> str:
        """Return `outcomes` or, for a client that leaves them out, what its other fields imply."""
        if self.outcomes is not None or self.recent:
            return self.outcomes or self.recent
        if self.calls > self.failures + self.rejected + self.abandoned:
            return "S"
        return "F" * min(self.failed_attempts, MOST_RECENT)


def mark_of(call: FinishedCall) -> str:
    """Return the attempt's letter in a tally, or "" if the caller left or the message was at fault."""
    if call.outcome in (None, Outcome.BAD_MESSAGE):
        return ""
    return "S" if call.outcome is Outcome.SUCCESS else "F"


class UsageReport(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    tallies: Annotated[list[Tally], Meta(max_length=MOST_TALLIES)]
    failed_calls: Annotated[
        list[ReportedCall],
        Meta(max_length=MOST_REPORTED_CALLS, description="For the call log. The tallies count these calls too."),
    ] = []


class UsageTotals(Struct, frozen=True, kw_only=True):
    resolves: Annotated[int, Meta(description="A resolve counts for the agent that it puts first.")]
    calls: Annotated[int, Meta(description="A call counts once, for the agent whose answer it got.")]
    failures: Annotated[int, Meta(description="The calls that failed, or were not delivered.")]
    not_delivered: int = 0
    rejected: int = 0
    abandoned: int = 0
    attempts: Annotated[int, Meta(description="Tries at an agent, also those after which another took the call.")] = 0
    failed_attempts: int = 0
    mean_seconds: float | None
    max_seconds: float | None


class UsageRow(UsageTotals, frozen=True, kw_only=True):
    caller: Annotated[str, Meta(description="The owner of the caller's token. Empty for callers with no token.")]
    namespace: str
    skill: str
    agent_id: Annotated[str, Meta(description="Empty for calls that tried no agent.")]
    version: Annotated[str, Meta(description="The version that the agent's card had.")] = ""
    used_at: Annotated[datetime, Meta(description="Its last use, to within a minute.")]


class CallerUsage(UsageTotals, frozen=True, kw_only=True):
    caller: str
    used_at: datetime


class VersionUsage(UsageTotals, frozen=True, kw_only=True):
    """The use of all of a skill's replicas that had one version."""

    namespace: str
    skill: str
    version: Annotated[str, Meta(description="Empty for calls that tried no agent.")]
    used_at: datetime


class UsagePoint(UsageTotals, frozen=True, kw_only=True):
    start: datetime


class SkillAtStake(Struct, frozen=True):
    """A skill that depends on one agent, with who has used it in the last week."""

    skill: str
    callers: list[CallerUsage]


class Dependents(Struct, frozen=True):
    """Who would be affected if an agent left."""

    callers: Annotated[list[CallerUsage], Meta(description="Who has used this agent in the last week.")]
    last_of: Annotated[list[SkillAtStake], Meta(description="No other live agent offers them. The most used first.")]
    last_healthy_of: Annotated[list[SkillAtStake], Meta(description="Their other live agents are degraded.")] = []
