"""When an agent's real calls show that it should be handed out last. Pure."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.domain.records import Degradation
from registry.protocol.balancer import FAILURES_IN_A_ROW
from registry.protocol.schemas import Role, skill_identity

# `gateway` is any caller whose calls the registry relayed, and so saw for itself.
WitnessRole = Role | Literal["gateway"]
# Every agent that offers the skill with this key in this namespace, whatever its status.
ReplicasOf = Callable[[str, str], Sequence[Entry]]

FAILING = "F" * FAILURES_IN_A_ROW
LAPSE_SECONDS = 60.0
_FEWEST_COMPARED = 3
# Bad messages fail on any replica, so a run of failures must be less likely than this at the siblings' failure rate.
_BY_CHANCE = 1e-6
_SOURCES = {"gateway": "the gateway reports", "admin": "an admin reports", "publisher": "its owner reports"}


class Evidence(Struct, frozen=True):
    """How one witness's latest calls to one skill of one agent ended."""

    skill_key: str
    agent_id: str
    witness: str  # the caller's owner, through the gateway too, or one caller's bad messages would speak for all
    role: WitnessRole
    recent: str  # `S` and `F`, newest first
    at: float  # of the newest

    @property
    def failures_in_a_row(self) -> int:
        return len(self.recent) - len(self.recent.lstrip("F"))


def role_as_witness(caller: Caller, namespace: str) -> Role:
    """A token that cannot write to the agent's namespace has only a reader's word."""
    return caller.role if caller.writes is None or namespace in caller.writes else "reader"


def is_trusted(witness: str, role: WitnessRole, entry: Entry) -> bool:
    """Whether this witness could also drain the agent, so that its word alone is enough."""
    return role == "admin" or (role == "publisher" and witness == entry.record.owner)


def _is_rival(owner: str, entry: Entry, offering: ReplicasOf) -> bool:
    """Whether this owner's agents would gain calls if another's agent went last."""
    siblings = (sibling for replicas in _replicas(entry, offering) for sibling in replicas)
    return owner != entry.record.owner and any(sibling.record.owner == owner for sibling in siblings)


def review(
    evidence: Iterable[Evidence],
    degraded: Mapping[str, Degradation],
    entries: Mapping[str, Entry],
    offering: ReplicasOf,
    now: float,
) -> dict[str, Degradation | None]:
    """The flags to set and to clear, by agent id.

    `degraded` holds the flags that calls have caused, and `evidence` all that there is for each skill with a failing
    replica. The result does not depend on their order, so processes that review at once agree.
    """
    accusations: defaultdict[str, list[Evidence]] = defaultdict(list)
    answering: set[tuple[str, str]] = set()  # each agent and skill whose latest call from some witness succeeded
    for seen in _by_witness_and_skill(evidence, entries):
        fresh = (it for it in seen if now - it.at < LAPSE_SECONDS)
        answering |= {(it.agent_id, it.skill_key) for it in fresh if it.recent.startswith("S")}
        for it in _outliers(seen, degraded, now):
            accusations[it.agent_id].append(it)

    flags: dict[str, Degradation] = {}
    for agent_id in sorted(accusations, key=lambda id: (id not in degraded, id)):
        entry = entries[agent_id]
        reason = _reason(entry, accusations[agent_id], offering, answering)
        is_free = agent_id in degraded or not entry.record.degraded
        if reason and is_free and all(_has_room(it, flags, degraded) for it in _replicas(entry, offering)):
            flags[agent_id] = degraded.get(agent_id) or Degradation("calls", reason, now)
    return {agent_id: flags.get(agent_id) for agent_id in flags.keys() ^ degraded.keys()}


def _by_witness_and_skill(evidence: Iterable[Evidence], entries: Mapping[str, Entry]) -> Iterable[list[Evidence]]:
    groups = defaultdict(list)
    for it in evidence:
        entry = entries.get(it.agent_id)
        if entry and entry.is_routable and it.skill_key in map(skill_identity, entry.skills):
            groups[entry.record.namespace, it.skill_key, it.witness, it.role].append(it)
    return groups.values()


def _outliers(seen: list[Evidence], degraded: Mapping[str, Degradation], now: float) -> Iterable[Evidence]:
    """Of the replicas that one witness called, those that fail while the others do better."""
    others = [it for it in seen if not it.recent.startswith(FAILING)]
    outcomes = "".join(it.recent for it in others)
    if len(outcomes) < _FEWEST_COMPARED:
        return
    failure_rate = outcomes.count("F") / len(outcomes)
    succeeded_at = max((it.at for it in others if it.recent.startswith("S")), default=0.0)
    for it in seen:
        if it.recent.startswith(FAILING) and now - it.at < LAPSE_SECONDS:
            # A sibling's earlier success proves nothing: the messages may have turned bad since.
            stands_out = succeeded_at >= it.at and failure_rate**it.failures_in_a_row < _BY_CHANCE
            if stands_out or it.agent_id in degraded:
                yield it


def _reason(
    entry: Entry, accusations: list[Evidence], offering: ReplicasOf, answering: set[tuple[str, str]]
) -> str | None:
    """Why the agent is degraded, if these witnesses are enough."""
    accusations = sorted(accusations, key=lambda it: (-it.failures_in_a_row, it.skill_key, it.role))
    for it in accusations:
        if is_trusted(it.witness, it.role, entry):
            return _worded(entry, it, _SOURCES[it.role])
    impartial = [it for it in accusations if not _is_rival(it.witness, entry, offering)]
    if (owners := len({it.witness for it in impartial})) >= 2:
        return _worded(entry, impartial[0], f"{owners} callers report")
    # One caller's messages may be made to fail, so they must not take from others a replica that answers them.
    for it in impartial:
        if it.role == "gateway" and (it.agent_id, it.skill_key) not in answering:
            return _worded(entry, it, _SOURCES[it.role])
    return None


def _worded(entry: Entry, evidence: Evidence, source: str) -> str:
    skill = next(skill.id for skill in entry.skills if skill_identity(skill) == evidence.skill_key)
    return (
        f"{evidence.failures_in_a_row} calls in a row for {skill[:100]!r} failed while other replicas answered, "
        f"as {source}. It is handed out last until a minute passes with no failure. Check its log."
    )


def _has_room(replicas: Sequence[Entry], flags: Mapping[str, Degradation], reviewed: Mapping[str, Degradation]) -> bool:
    """Whether one more may go last. For a skill's only replica, going last changes nothing."""
    live = [entry.record for entry in replicas if entry.is_routable]
    last = sum(agent.id in flags or (agent.degraded is not None and agent.id not in reviewed) for agent in live)
    return len(live) == 1 or last + 1 <= len(live) / 2


def _replicas(entry: Entry, offering: ReplicasOf) -> Iterable[Sequence[Entry]]:
    return (offering(entry.record.namespace, skill_identity(skill)) for skill in entry.skills)
