"""What "live" means, and how leases and checks move an agent between its states. Pure."""

from typing import Literal

from msgspec.structs import replace

from registry.domain.records import NEVER, REGISTERED, SUSPECTED, AgentRecord, AgentState, LeaseRecord, Verdict
from registry.protocol.schemas import Problem, Status

_LAPSED_LEASES_KEPT = 20
_ADDRESS_GUESSES = ("missing_url", "local_url", "incomplete_url", "placeholder_url")
_LEASE_ENDS = {
    "released": "Its last lease was released. It returns when it registers again.",
    "lapsed": "Its last lease lapsed: no heartbeat came in time. It returns with its next heartbeat.",
}


def status_of(agent: AgentRecord) -> tuple[Status, str | None]:
    """An agent's status, and the reason for it."""
    if agent.lease_end:
        return "down", _LEASE_ENDS[agent.lease_end]
    if agent.verdict.outcome == "pending":
        return "pending", "It is waiting for the crawler's check."
    if agent.verdict.outcome == "live" and agent.draining:
        return "draining", "It answers, but is not handed out while it is set to draining."
    return agent.verdict.outcome, agent.verdict.reason


def all_problems(verdict: Verdict, of_card: tuple[Problem, ...]) -> tuple[Problem, ...]:
    """The check's problems, then the card's. Once an endpoint has answered, guesses about its address are moot."""
    moot = _ADDRESS_GUESSES if verdict.endpoints else ()
    return (*verdict.problems, *(problem for problem in of_card if problem.code not in moot))


def recheck(state: AgentState, due_at: float = REGISTERED) -> AgentState:
    """Ask for a check now. One in flight may have seen the past, so its claim is void."""
    return replace(state, check=replace(state.check, due_at=due_at, claim=None, asked=state.check.asked + 1))


def suspect(state: AgentState) -> AgentState:
    """Ask for a check ahead of all others."""
    check = state.check
    if state.agent.lease_end:
        return state  # no probe could bring it back
    if check.claim and check.asked > check.answered:
        # If every report voided the check that the last one started, a stream of them would starve the verdict.
        return replace(state, check=replace(check, asked=check.asked + 1))
    return recheck(state, SUSPECTED)


def make_permanent(state: AgentState) -> AgentState:
    """Take a registration that has no lease. Leases that are current still count."""
    leases = state.leases if state.agent.leases else ()
    return _revive(replace(state, agent=replace(state.agent, permanent=True), leases=leases))


def start_lease(state: AgentState, lease_id: str, seconds: int, now: float) -> AgentState:
    """Start a lease's term, whether it is new, current or lapsed."""
    leases = [lease for lease in state.leases if lease.id != lease_id]
    return _revive(_with_leases(state, [*leases, LeaseRecord(lease_id, state.agent.id, seconds, now + seconds)]))


def release_lease(state: AgentState, lease_id: str, now: float) -> AgentState:
    leases = [lease for lease in state.leases if lease.id != lease_id]
    return _after_lease_ends(state, leases, "released", now)


def lapse_leases(state: AgentState, now: float, accepting_since: float) -> AgentState:
    """Lapse the leases that expired although renewals could be accepted for a full term."""
    leases = [
        replace(lease, lapsed=True) if max(lease.expires_at, accepting_since + lease.seconds) <= now else lease
        for lease in state.leases
    ]
    return _after_lease_ends(state, leases, "lapsed", now)


def is_abandoned(agent: AgentRecord) -> bool:
    """Whether its address is free for another owner, and it may be forgotten."""
    return agent.lease_end is not None and not agent.permanent


def _revive(state: AgentState) -> AgentState:
    """Bring back an agent whose last lease had ended. Its address may have a new tenant, so its card is in doubt."""
    agent = state.agent
    if not agent.lease_end:
        return state
    verdict = replace(agent.verdict, outcome="pending", reason=None, card_url=None, endpoints=())
    return recheck(replace(state, agent=replace(agent, lease_end=None, lease_ended_at=None, verdict=verdict)))


def _after_lease_ends(
    before: AgentState, leases: list[LeaseRecord], how: Literal["released", "lapsed"], now: float
) -> AgentState:
    state = _with_leases(before, leases)
    if state.agent.leases or not before.agent.leases:
        return state
    check = replace(state.check, due_at=NEVER, claim=None, answered=state.check.asked)
    return replace(state, agent=replace(state.agent, lease_end=how, lease_ended_at=now), check=check)


def _with_leases(state: AgentState, leases: list[LeaseRecord]) -> AgentState:
    current = [lease for lease in leases if not lease.lapsed]
    lapsed = sorted((lease for lease in leases if lease.lapsed), key=lambda lease: -lease.expires_at)
    kept = (*current, *lapsed[:_LAPSED_LEASES_KEPT])
    return replace(state, agent=replace(state.agent, leases=len(current)), leases=kept)
