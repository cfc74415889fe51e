"""When real calls show that a replica should be handed out last, and when it has recovered. Pure."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.domain.records import Degradation, digest
from registry.protocol.balancer import FAILURES_IN_A_ROW
from registry.protocol.schemas import Role, Skill, SkillName, skill_identity

# `gateway` is any caller whose calls the registry relayed, and so saw for itself.
WitnessRole = Role | Literal["gateway"]
# Every agent that offers the skill with this key in this namespace, whatever its status.
ReplicasOf = Callable[[str, str], Sequence[Entry]]

# A replica may fail twice as often as the others, and this many calls besides, before it is degraded.
MARGIN = 12
SUCCESSES_AFTER_MIXED_RESULTS = 10
_FEWEST_COMPARED = 3
# A replica answers a caller if one of its last so many calls succeeded, and it has called within so many seconds.
_ANSWERING_CALLS, _ANSWERING_SECONDS = 5, 60.0
_LONGEST_KEY = 200  # Postgres limits the size of an index key
_SOURCES = {"gateway": "the gateway reports", "admin": "an admin reports", "publisher": "its owner reports"}


class Evidence(Struct, frozen=True):
    """How one witness's latest calls to one skill of one agent ended, of those that chance placed there."""

    skill_key: str  # as `evidence_key` gives it
    agent_id: str
    witness: str  # the caller's owner, through the gateway too, or one caller's bad messages would speak for all
    role: WitnessRole
    recent: str  # `S` and `F`, newest first
    at: float  # of the newest


class RecentCalls(Struct, frozen=True):
    """How the latest calls to one skill of one agent ended, whoever made them."""

    agent_id: str  # empty for all of the skill's replicas together
    namespace: str
    skill_key: str
    recent: str
    at: float
    succeeded_at: float  # 0 if none has


class _Comparison(NamedTuple):
    """One witness's calls to a replica, beside the same witness's calls to the others."""

    evidence: Evidence
    excess: float  # its failures beyond twice the others' rate. A run that is long enough counts as `MARGIN`
    failures: int
    calls: int


def evidence_key(skill: Skill | SkillName) -> str:
    return shortened_key(skill_identity(skill))


def shortened_key(key: str) -> str:
    """A skill's key in a form that the database can index. Different keys stay different."""
    return key if len(key) <= _LONGEST_KEY else digest(key.encode())


def role_as_witness(caller: Caller, namespace: str) -> Role:
    """A token that cannot write to the agent's namespace has only a reader's word."""
    return caller.role if caller.writes is None or namespace in caller.writes else "reader"


def is_trusted(witness: str, role: WitnessRole, entry: Entry) -> bool:
    """Whether this witness could also drain the agent, so that its word alone is enough."""
    return role == "admin" or (role == "publisher" and witness == entry.record.owner)


def find_degraded(
    evidence: Iterable[Evidence], entries: Mapping[str, Entry], offering: ReplicasOf, now: float
) -> dict[str, Degradation]:
    """The agents to degrade, by id.

    `evidence` holds all that there is for each of its skills. The result does not depend on its order, so processes
    that review at once agree.
    """
    by_replica: defaultdict[tuple[str, str], list[_Comparison]] = defaultdict(list)
    for seen in _by_witness_and_skill(evidence, entries):
        for comparison in _compare(seen, entries):
            by_replica[comparison.evidence.agent_id, comparison.evidence.skill_key].append(comparison)

    flags: dict[str, Degradation] = {}
    for (agent_id, skill_key), comparisons in sorted(by_replica.items()):
        entry = entries[agent_id]
        if entry.record.degraded or agent_id in flags or not (reason := _reason(entry, comparisons, offering)):
            continue
        if all(_has_room(replicas, flags) for replicas in _replicas(entry, offering)):
            flags[agent_id] = Degradation("calls", reason, now, skill_key)
    return flags


def has_recovered(flag: Degradation, calls: Iterable[RecentCalls], sample_passed_at: float = 0.0) -> bool:
    """Whether a degraded agent has since succeeded. `calls` holds its calls for each of its skills."""
    calls = list(calls)
    at_fault = [of_skill for of_skill in calls if of_skill.skill_key == flag.skill_key] or calls
    # One success proves little of a replica that succeeded between its failures all along.
    earlier_failures = sum(of_skill.recent.lstrip("S").lstrip("F").count("F") for of_skill in at_fault)
    needed = SUCCESSES_AFTER_MIXED_RESULTS if earlier_failures >= MARGIN / 2 else 1
    if needed == 1 and sample_passed_at > flag.since:
        return True
    return any(of_skill.at > flag.since and of_skill.recent.startswith("S" * needed) for of_skill in at_fault)


def _by_witness_and_skill(evidence: Iterable[Evidence], entries: Mapping[str, Entry]) -> Iterable[list[Evidence]]:
    groups = defaultdict(list)
    for seen in evidence:
        entry = entries.get(seen.agent_id)
        if entry and entry.is_routable and seen.skill_key in map(evidence_key, entry.skills):
            groups[entry.record.namespace, seen.skill_key, seen.witness, seen.role].append(seen)
    return groups.values()


def _compare(seen: list[Evidence], entries: Mapping[str, Entry]) -> Iterator[_Comparison]:
    """Compare each replica that one witness called with the others, leaving out those that are failing themselves."""
    sound = {
        replica.agent_id: replica.recent
        for replica in seen
        if _run_of_failures(replica.recent) < FAILURES_IN_A_ROW and not entries[replica.agent_id].record.degraded
    }
    all_calls, all_failures = sum(map(len, sound.values())), sum(recent.count("F") for recent in sound.values())
    succeeded_at = max((replica.at for replica in seen if replica.recent.startswith("S")), default=0.0)
    for replica in seen:
        own = sound.get(replica.agent_id, "")
        if (other_calls := all_calls - len(own)) < _FEWEST_COMPARED:
            yield _Comparison(replica, 0, 0, 0)
            continue
        other_rate = (all_failures - own.count("F")) / other_calls
        # Until another replica succeeds again, the latest failures may only mean that the messages have turned bad.
        recent = replica.recent if succeeded_at >= replica.at else replica.recent.lstrip("F")
        if (run := _run_of_failures(recent)) >= FAILURES_IN_A_ROW + 100 * other_rate / 2:
            yield _Comparison(replica, MARGIN, run, run)
        else:
            recent = recent[:other_calls]  # a rate from a few calls is no measure for many
            failures = recent.count("F")
            yield _Comparison(replica, failures - 2 * other_rate * len(recent), failures, len(recent))


def _reason(entry: Entry, comparisons: list[_Comparison], offering: ReplicasOf) -> str | None:
    """Why the agent is degraded, if these witnesses are enough."""
    comparisons = sorted(comparisons, key=lambda one: (-one.excess, one.evidence.witness, one.evidence.role))
    if comparisons[0].excess <= 0:
        return None
    for one in comparisons:
        if one.excess >= MARGIN and is_trusted(one.evidence.witness, one.evidence.role, entry):
            return _worded(entry, [one], _SOURCES[one.evidence.role])

    # A rival's agents would gain the calls that this one lost.
    rivals = {sibling.record.owner for replicas in _replicas(entry, offering) for sibling in replicas}
    rivals.discard(entry.record.owner)
    worst_by_owner = {one.evidence.witness: one for one in reversed(comparisons) if one.evidence.witness not in rivals}
    impartial = list(worst_by_owner.values())
    accusing = [one for one in impartial if one.excess >= MARGIN]
    if len(accusing) >= 2:
        return _worded(entry, accusing, f"{len(accusing)} callers report")
    # One caller's messages may be made to fail, so they must not take from others a replica that answers them.
    if sum(max(-MARGIN / 2, min(one.excess, MARGIN / 2)) for one in impartial) >= MARGIN:
        return _worded(entry, impartial, f"{len(impartial)} callers report")
    for one in accusing:
        if one.evidence.role == "gateway" and not _answers_another(one.evidence, comparisons):
            return _worded(entry, [one], _SOURCES["gateway"])
    return None


def _answers_another(accusation: Evidence, comparisons: list[_Comparison]) -> bool:
    others = (one.evidence for one in comparisons if one.evidence.witness != accusation.witness)
    lately = accusation.at - _ANSWERING_SECONDS
    return any(other.at > lately and "S" in other.recent[:_ANSWERING_CALLS] for other in others)


def _worded(entry: Entry, grounds: list[_Comparison], source: str) -> str:
    skill = next(skill.id for skill in entry.skills if evidence_key(skill) == grounds[0].evidence.skill_key)
    failures, calls = sum(one.failures for one in grounds), sum(one.calls for one in grounds)
    count = f"{calls} calls in a row" if failures == calls else f"{failures} of its last {calls} calls"
    return (
        f"{count} for {skill[:100]!r} failed while other replicas answered, as {source}. "
        "It is handed out last until its calls succeed again. Check its log."
    )


def _run_of_failures(recent: str) -> int:
    return len(recent) - len(recent.lstrip("F"))


def _has_room(replicas: Sequence[Entry], flags: Mapping[str, Degradation]) -> bool:
    """Whether one more may go last. For a skill's only replica, going last changes nothing."""
    live = [entry.record for entry in replicas if entry.is_routable]
    last = sum(agent.id in flags or agent.degraded is not None for agent in live)
    return len(live) == 1 or last + 1 <= len(live) / 2


def _replicas(entry: Entry, offering: ReplicasOf) -> Iterable[Sequence[Entry]]:
    return (offering(entry.record.namespace, skill_identity(skill)) for skill in entry.skills)
