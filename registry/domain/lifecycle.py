"""What "live" means, and how leases and checks move an agent between its states. Pure."""

import secrets
from datetime import UTC, datetime
from typing import get_args

from msgspec.structs import replace
from yarl import URL

from registry.domain.records import (
    NEVER,
    AgentRecord,
    AgentState,
    CheckState,
    Degradation,
    Holder,
    Lane,
    LeaseEnd,
    LeaseRecord,
    Verdict,
)
from registry.domain.sampling import is_held_back
from registry.domain.urls import CATALOG_PATHS, host_and_port, url_key
from registry.protocol.schemas import Condition, Problem, Status

# The settings that decide how an agent is checked.
CHECK_SETTINGS = ("probe", "pin_origin", "check_seconds", "timeout_seconds")
# The `due_at` of a requested check encodes its priority: it is the time of the last check, minus one, two or three
# eras. So a queue has suspected agents first, then other live agents, then the rest, and within each group the agent
# that has waited longest comes first.
_ERA = 1e10
LIVE_REQUESTS_BEFORE = -_ERA

_LONGEST_BUSY = 120.0
_LONGEST_QUIET_WHILE_BUSY = 10.0
_BUSY = "It is too busy to answer its probe, though it renews its lease and accepts connections."
_HOW_TO_PROVE = "Nothing has shown that the agent works. A `credential`, a sample or a call that succeeds would."
_LAPSED_LEASES_KEPT = 20
_URL_WARNINGS = ("missing_url", "local_url", "incomplete_url", "placeholder_url")
_LEASE_ENDS = {
    "released": "It stopped, and released its last lease. It returns when it registers again.",
    "lapsed": "Its last lease lapsed: no heartbeat came in time. Check that its process runs and reaches the registry.",
}
STATUS_OF: dict[Condition, Status] = {
    **{status: status for status in get_args(Status)},
    "degraded": "live",
    "unproved": "live",
    "stopped": "down",
    "awaiting": "pending",
    "blocked": "draining",
}


def condition_of(agent: AgentRecord) -> tuple[Condition, str | None]:
    """Return an agent's condition, and the reason for it."""
    if agent.lease_end:
        reason = agent.lapse_reason or _LEASE_ENDS[agent.lease_end]
        return "stopped" if agent.lease_end == "released" else "down", reason
    if agent.verdict.outcome == "pending":
        return "pending", "It is waiting for the crawler's check."
    if agent.not_ready:
        return "draining", f"It {'says that it ' if agent.leases else ''}is not ready: {agent.not_ready}"
    if is_held_back(agent):
        return "down" if agent.sample_verdict == "failed" else "pending", agent.sample_reason
    if agent.verdict.outcome == "live" and agent.draining:
        who = "an admin keeps it" if agent.drained_by else "it is set to"
        return "draining", f"It answers, but is not handed out while {who} draining."
    if agent.verdict.outcome == "live" and agent.degraded:
        return "degraded", agent.degraded.reason
    if agent.verdict.outcome == "live" and agent.verdict.guarded and not agent.was_proved:
        return "unproved", f"{agent.verdict.reason} {_HOW_TO_PROVE}"
    if agent.handed_from and "--allow-network" in (agent.verdict.reason or ""):  # the address policy refused it
        cause = f"It lost an admin's reach when its owner changed. To undo that, hand it back to {agent.handed_from!r}."
        return agent.verdict.outcome, f"{cause} {agent.verdict.reason}"
    return agent.verdict.outcome, agent.verdict.reason


def status_of(agent: AgentRecord) -> Status:
    return STATUS_OF[condition_of(agent)[0]]


def all_problems(verdict: Verdict, of_card: tuple[Problem, ...]) -> tuple[Problem, ...]:
    """Return the check's problems, then the card's. Warnings about URLs are dropped once an endpoint has answered."""
    settled = _URL_WARNINGS if verdict.endpoints else ()
    return (*verdict.problems, *(problem for problem in of_card if problem.code not in settled))


def new_agent(namespace: str, url: URL, owner: str, now: float) -> AgentState:
    """Make an agent with default settings, due for its first check. That check may find that the URL is a catalog."""
    agent = AgentRecord(
        id=secrets.token_hex(8),
        namespace=namespace,
        url=str(url),
        url_key=url_key(namespace, url),
        owner=owner,
        registered_at=datetime.fromtimestamp(now, UTC),
        kind="catalog" if str(url).endswith(CATALOG_PATHS) else "agent",
    )
    return AgentState(agent, CheckState(agent.id, host_and_port(url), owner=owner))


def recheck(state: AgentState, *, suspected: bool = False) -> AgentState:
    """Request a check that begins after now. It supersedes a background check that is under way."""
    check = state.check
    if check.claim and check.requested > check.completed:
        # A requested check is running. Let it finish, or a steady stream of requests would keep any from finishing.
        return replace(state, check=replace(check, requested=check.requested + 1))
    return _enqueue(replace(state, check=replace(check, requested=check.requested + 1)), suspected=suspected)


def start_over(state: AgentState) -> AgentState:
    """Forget the verdict, so that the agent is not handed out until its card has been fetched and it is probed."""
    verdict = replace(state.agent.verdict, outcome="pending", reason=None, card_url=None, endpoints=())
    agent = replace(state.agent, verdict=verdict, degraded=None, stale=False)
    return recheck(replace(state, agent=agent, check=replace(state.check, claim=None)))


def suspect(state: AgentState) -> AgentState:
    """Request a check ahead of the owner's other checks, unless the agent's last lease has ended."""
    return state if state.agent.lease_end else recheck(state, suspected=True)


def finish_check(state: AgentState, completed: int, due_at: float, *, is_retry: bool) -> AgentState:
    """End a claim, and queue the next check. `completed` counts the requests that were made before the claim."""
    state = replace(state, check=replace(state.check, completed=completed))
    if state.check.requested > completed:
        return _enqueue(state, suspected=True)
    lane = Lane.PRIORITY if is_retry or state.check.wanted_until > due_at else Lane.ROUTINE
    return _queue(state, lane, NEVER if state.agent.lease_end else due_at)


def needs_new_check(before: AgentRecord, after: AgentRecord) -> bool:
    """Whether a setting has changed in a way that could change the verdict."""
    names = (*CHECK_SETTINGS, "reach", "sent_card_digest", "credential", "samples")
    passed_on = ("callers",) if after.kind == "catalog" else ()  # a catalog's check passes these on to its agents
    return any(getattr(before, name) != getattr(after, name) for name in (*names, *passed_on))


def take_verdict(state: AgentState, verdict: Verdict, now: float) -> AgentState:
    """Record a check's verdict. An agent whose calls fail stays degraded, since a probe says nothing of real calls."""
    agent, check = state.agent, state.check
    if verdict.endpoints and not verdict.guarded:
        check = replace(check, answered_at=now)
    was_proved = agent.was_proved or (verdict.guarded and check.answered_at is not None)
    degraded = None if _busy_since(agent) else agent.degraded
    agent = replace(agent, verdict=verdict, stale=False, degraded=degraded, was_proved=was_proved)
    return replace(state, agent=agent, check=check)


def mark_stale(agent: AgentRecord) -> AgentRecord:
    """Keep the last verdict, and say that it is unconfirmed. That matters only for an agent that is handed out."""
    return replace(agent, stale=agent.kind == "agent" and agent.verdict.outcome == "live" and not agent.lease_end)


def excuse_as_busy(state: AgentState, *, silent_since: float, now: float) -> AgentState | None:
    """Degrade an agent that accepts connections but does not answer, if its heartbeats show that it still runs."""
    agent, since = state.agent, _busy_since(state.agent)
    heard_since = silent_since - _LONGEST_QUIET_WHILE_BUSY if since else silent_since
    is_renewed = any(not it.lapsed and it.expires_at - it.seconds > heard_since for it in state.leases)
    if not is_renewed or agent.verdict.outcome != "live" or now - (since or now) >= _LONGEST_BUSY:
        return None
    return replace(state, agent=replace(agent, stale=False, degraded=Degradation("busy", _BUSY, since or silent_since)))


def make_permanent(state: AgentState, not_ready: str | None = None) -> AgentState:
    """Mark the agent as registered without a lease.

    If it also has current leases, they still decide whether it is ready.
    """
    if not state.agent.leases:
        state = replace(state, agent=replace(state.agent, not_ready=not_ready), leases=())
    return _revive(replace(state, agent=replace(state.agent, permanent=True)))


def start_lease(
    state: AgentState,
    lease_id: str,
    seconds: int,
    now: float,
    not_ready: str | None = None,
    holder: Holder | None = None,
) -> AgentState:
    """Start a lease's term, whether it is new, current or lapsed."""
    leases = [lease for lease in state.leases if lease.id != lease_id]
    started = LeaseRecord(lease_id, state.agent.id, seconds, now + seconds, not_ready=not_ready, holder=holder)
    return _revive(_with_leases(state, [*leases, started]))


def release_lease(state: AgentState, lease_id: str, now: float) -> AgentState:
    leases = [lease for lease in state.leases if lease.id != lease_id]
    return _after_lease_ends(state, leases, "released", now)


def lapse_leases(state: AgentState, now: float, accepting_since: float) -> AgentState:
    """Lapse the leases that have expired.

    A lease is spared until the registry has been accepting renewals for its full term.
    """
    leases = [
        replace(lease, lapsed=True) if max(lease.expires_at, accepting_since + lease.seconds) <= now else lease
        for lease in state.leases
    ]
    return _after_lease_ends(state, leases, "lapsed", now)


def is_abandoned(agent: AgentRecord) -> bool:
    """Whether its URL is free for another owner, and it may be forgotten."""
    return agent.lease_end is not None and not agent.permanent


def _enqueue(state: AgentState, *, suspected: bool) -> AgentState:
    eras = 1 if state.agent.verdict.outcome != "live" else 3 if suspected else 2
    waiting_since = state.check.checked_at or state.agent.registered_at.timestamp()
    return _queue(state, Lane.REQUESTED, waiting_since - eras * _ERA)


def _queue(state: AgentState, lane: Lane, due_at: float) -> AgentState:
    return replace(state, check=replace(state.check, claim=None, owner=state.agent.owner, lane=lane, due_at=due_at))


def _busy_since(agent: AgentRecord) -> float | None:
    return agent.degraded.since if agent.degraded and agent.degraded.cause == "busy" else None


def _revive(state: AgentState) -> AgentState:
    """Bring back an agent whose last lease had ended. Another agent may have taken the URL, so fetch the card again."""
    agent = state.agent
    if not agent.lease_end:
        return state
    return start_over(replace(state, agent=replace(agent, lease_end=None, lease_ended_at=None, lapse_reason=None)))


def _after_lease_ends(before: AgentState, leases: list[LeaseRecord], how: LeaseEnd, now: float) -> AgentState:
    state = _with_leases(before, leases)
    if state.agent.leases or not before.agent.leases:
        return state
    agent = replace(state.agent, lease_end=how, lease_ended_at=now, stale=False)
    return _queue(
        replace(state, agent=agent, check=replace(state.check, completed=state.check.requested)), Lane.ROUTINE, NEVER
    )


def _with_leases(state: AgentState, leases: list[LeaseRecord]) -> AgentState:
    current = [lease for lease in leases if not lease.lapsed]
    lapsed = sorted((lease for lease in leases if lease.lapsed), key=lambda lease: -lease.expires_at)
    kept = (*current, *lapsed[:_LAPSED_LEASES_KEPT])
    reasons = [lease.not_ready or "" for lease in current]
    not_ready = min(reasons, default="") or None  # None if any current lease is ready
    return replace(state, agent=replace(state.agent, leases=len(current), not_ready=not_ready), leases=kept)
