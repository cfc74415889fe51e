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

# A witness is an owner whose calls show how a replica behaves. Its role is `gateway` if the registry relayed the calls,
# and so saw their outcomes for itself.
WitnessRole = Role | Literal["gateway"]
# Given a namespace and a skill's key, returns every agent that offers the skill, whatever its status.
ReplicasOf = Callable[[str, str], Sequence[Entry]]

# A replica is degraded when its failures exceed twice the other replicas' rate by this many calls.
MARGIN = 12
SUCCESSES_AFTER_MIXED_RESULTS = 10
_FEWEST_COMPARED = 3
# A replica counts as working for a witness if one of that witness's last 5 calls to it succeeded, and the latest was
# within 60 seconds.
_ANSWERING_CALLS, _ANSWERING_SECONDS = 5, 60.0
_LONGEST_KEY = 200  # Postgres limits the size of an index key
_SOURCES = {"gateway": "the gateway reports", "admin": "an admin reports", "publisher": "its owner reports"}


class Evidence(Struct, frozen=True):
    """The outcomes of one witness's latest calls to one skill of one agent.

    Only calls for which the agent was chosen at random count, so that replicas can be compared fairly.
    """

    skill_key: str  # as `evidence_key` gives it
    agent_id: str
    # The caller's owner, also for relayed calls, so that one caller's bad messages do not count as everyone's.
    witness: str
    role: WitnessRole
    recent: str  # a letter for each call, newest first: `S` for a success and `F` for a failure
    at: float  # the time of the newest call


class RecentCalls(Struct, frozen=True):
    """How the latest calls to one skill of one agent ended, whoever made them."""

    agent_id: str  # empty for all of the skill's replicas together
    namespace: str
    skill_key: str
    recent: str
    at: float
    succeeded_at: float  # 0 if none has


class _Comparison(NamedTuple):
    """One witness's calls to a replica, compared with the same witness's calls to the other replicas."""

    evidence: Evidence
    excess: float  # failures beyond twice the other replicas' rate. A long enough run of failures counts as `MARGIN`
    failures: int
    calls: int


def evidence_key(skill: Skill | SkillName) -> str:
    return shortened_key(skill_identity(skill))


def shortened_key(key: str) -> str:
    """Return a skill's key in a form that the database can index. Different keys stay different."""
    return key if len(key) <= _LONGEST_KEY else digest(key.encode())


def role_as_witness(caller: Caller, namespace: str) -> Role:
    """Return the caller's role as a witness, which is `reader` if it cannot write to the agent's namespace."""
    return caller.role if caller.writes is None or namespace in caller.writes else "reader"


def is_trusted(witness: str, role: WitnessRole, entry: Entry) -> bool:
    """Whether this witness's reports are enough by themselves, because it could drain the agent anyway."""
    return role == "admin" or (role == "publisher" and witness == entry.record.owner)


def find_degraded(
    evidence: Iterable[Evidence], entries: Mapping[str, Entry], offering: ReplicasOf, now: float
) -> dict[str, Degradation]:
    """Return the agents to degrade, by id.

    If `evidence` covers a skill at all, it must hold all the evidence for that skill. The result does not depend on its
    order, so processes that review it at the same time agree.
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
    """Whether a degraded agent has succeeded often enough since then. `calls` has an item for each of its skills."""
    calls = list(calls)
    at_fault = [of_skill for of_skill in calls if of_skill.skill_key == flag.skill_key] or calls
    # One success proves little if the replica was failing only some of its calls, so such a replica needs several.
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
        # Ignore the latest failures until another replica has succeeded since: the messages themselves may be bad.
        recent = replica.recent if succeeded_at >= replica.at else replica.recent.lstrip("F")
        if (run := _run_of_failures(recent)) >= FAILURES_IN_A_ROW + 100 * other_rate / 2:
            yield _Comparison(replica, MARGIN, run, run)
        else:
            recent = recent[:other_calls]  # compare no more calls than the others' rate was measured on
            failures = recent.count("F")
            yield _Comparison(replica, failures - 2 * other_rate * len(recent), failures, len(recent))


def _reason(entry: Entry, comparisons: list[_Comparison], offering: ReplicasOf) -> str | None:
    """Return the reason for degrading the agent, or None if these witnesses are not enough."""
    comparisons = sorted(
        comparisons, key=lambda comparison: (-comparison.excess, comparison.evidence.witness, comparison.evidence.role)
    )
    if comparisons[0].excess <= 0:
        return None
    for comparison in comparisons:
        if comparison.excess >= MARGIN and is_trusted(comparison.evidence.witness, comparison.evidence.role, entry):
            return _describe(entry, [comparison], _SOURCES[comparison.evidence.role])

    # Owners of competing replicas are not believed, since they would gain the calls that this agent loses.
    rivals = {sibling.record.owner for replicas in _replicas(entry, offering) for sibling in replicas}
    rivals.discard(entry.record.owner)
    worst_by_owner = {
        comparison.evidence.witness: comparison
        for comparison in reversed(comparisons)
        if comparison.evidence.witness not in rivals
    }
    impartial = list(worst_by_owner.values())
    accusing = [comparison for comparison in impartial if comparison.excess >= MARGIN]
    if len(accusing) >= 2:
        return _describe(entry, accusing, f"{len(accusing)} callers report")
    # Several callers' smaller excesses add up. Each counts for half the margin at most, because one caller could craft
    # messages that fail, and so take away a replica that works for the others.
    if sum(max(-MARGIN / 2, min(comparison.excess, MARGIN / 2)) for comparison in impartial) >= MARGIN:
        return _describe(entry, impartial, f"{len(impartial)} callers report")
    for comparison in accusing:
        if comparison.evidence.role == "gateway" and not _works_for_another_witness(comparison.evidence, comparisons):
            return _describe(entry, [comparison], _SOURCES["gateway"])
    return None


def _works_for_another_witness(accusation: Evidence, comparisons: list[_Comparison]) -> bool:
    others = (comparison.evidence for comparison in comparisons if comparison.evidence.witness != accusation.witness)
    lately = accusation.at - _ANSWERING_SECONDS
    return any(other.at > lately and "S" in other.recent[:_ANSWERING_CALLS] for other in others)


def _describe(entry: Entry, grounds: list[_Comparison], source: str) -> str:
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
    """Whether one more replica may be degraded.

    At most half may be, except that degrading a skill's only replica is harmless.
    """
    live = [entry.record for entry in replicas if entry.is_routable]
    last = sum(agent.id in flags or agent.degraded is not None for agent in live)
    return len(live) == 1 or last + 1 <= len(live) / 2


def _replicas(entry: Entry, offering: ReplicasOf) -> Iterable[Sequence[Entry]]:
    return (offering(entry.record.namespace, skill_identity(skill)) for skill in entry.skills)
