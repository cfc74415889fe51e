"""The rules by which calls degrade an agent: on random fleets and evidence, and in a simulation of calls."""

import random
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from registry.domain.degradation import Evidence, RecentCalls, find_degraded, has_recovered
from registry.domain.entry import Entry
from registry.domain.records import AgentRecord, Degradation
from registry.protocol.schemas import Skill
from registry.protocol.usage import MOST_RECENT

NOW = 1000.0
IDS, OWNERS, SKILLS = "abcde", ("x", "y"), ("s", "t")


def agent(id, owner="x", skills=("s",), status="live", cause=None):
    flag = cause and Degradation(cause, "", NOW)
    record = AgentRecord(id, "default", id, id, owner, datetime.fromtimestamp(0, UTC), degraded=flag)
    return replace(
        Entry.of(record, None), card=object(), skills=[Skill(key, key) for key in sorted(skills)], status=status
    )


def offering(fleet, key):
    return [entry for entry in fleet if any(skill.id == key for skill in entry.skills)]


def newly_degraded(fleet, evidence):
    entries = {entry.record.id: entry for entry in fleet}
    return set(find_degraded(evidence, entries, lambda _, key: offering(fleet, key), NOW))


@st.composite
def fleets(draw, causes=(None, None, "calls", "busy")):
    skills, statuses = st.sets(st.sampled_from(SKILLS), min_size=1), st.sampled_from(["live"] * 5 + ["down"])
    parts = (st.sampled_from(OWNERS), skills, statuses, st.sampled_from(causes))
    return [agent(id, *map(draw, parts)) for id in IDS[: draw(st.integers(1, len(IDS)))]]


@st.composite
def evidence_of(draw, *witnesses, outcomes=("FFF", "FFFFSS", "SSSSS", "S" * 50, "FSSS", "SFFF", "SF" * 20)):
    seen = st.tuples(st.sampled_from(outcomes), st.sampled_from([NOW, NOW, NOW - 30, NOW - 90]))
    return [Evidence(skill, id, *witness, *draw(seen)) for witness in witnesses for skill in SKILLS for id in IDS]


ANYONE = evidence_of(("root", "admin"), ("g", "gateway"), ("x", "publisher"), ("p", "reader"), ("q", "reader"))
quick = settings(max_examples=40)


@quick
@given(fleets(), ANYONE, st.randoms())
def test_at_most_half_are_degraded_whatever_the_order(fleet, evidence, order):
    degraded = newly_degraded(fleet, evidence)

    for skill in SKILLS:
        live = [entry.record for entry in offering(fleet, skill) if entry.is_routable]
        last = [record for record in live if record.id in degraded or record.degraded]
        if len(live) > 1 and degraded & {record.id for record in live}:
            assert len(last) <= len(live) / 2
    assert newly_degraded(order.sample(fleet, len(fleet)), order.sample(evidence, len(evidence))) == degraded


@quick
@given(fleets(), st.sampled_from([*OWNERS, "p"]).flatmap(lambda owner: evidence_of((owner, "reader"))))
def test_a_reader_alone_degrades_nothing(fleet, evidence):
    assert not newly_degraded(fleet, evidence)


@quick
@given(fleets(), evidence_of(("y", "publisher"), ("y", "reader"), ("p", "reader")))
def test_a_publisher_and_one_friend_degrade_no_rival(fleet, evidence):
    fleet = [*fleet, agent("z", "y", SKILLS)]
    assert newly_degraded(fleet, evidence) <= {entry.record.id for entry in fleet if entry.record.owner == "y"}


@quick
@given(fleets(), evidence_of(("x", "publisher"), ("root", "admin"), outcomes=("FFF", "FFFFFSSSS")))
def test_a_message_that_fails_everywhere_degrades_none(fleet, evidence):
    assert not newly_degraded(fleet, evidence)


@pytest.mark.parametrize(
    ("own", "others", "expected"),
    [
        ("FFF", "SSS", True),
        ("FFS", "S" * 100, False),
        ("F" * 8, "SSSSSSSSSF" * 10, True),  # 3 + 10/2 in a row
        ("F" * 7, "SSSSSSSSSF" * 10, False),
        ("SF" * 14 + "S" * 72, "S" * 99 + "F", True),  # 12 + 2 x 1 of the last 100
        ("SF" * 13 + "S" * 74, "S" * 99 + "F", False),
        ("SSSSSF" * 16, "SSSSS", False),  # a new replica's first few calls are no measure
    ],
)
def test_the_rule_has_the_numbers_of_the_manual(own, others, expected):
    evidence = [Evidence("s", "a", "root", "admin", own, NOW), Evidence("s", "b", "root", "admin", others, NOW)]
    assert newly_degraded([agent("a"), agent("b")], evidence) == ({"a"} if expected else set())


def test_a_siblings_success_from_before_the_failures_proves_nothing():
    fleet, failing = [agent("a"), agent("b")], Evidence("s", "a", "root", "admin", "F" * 20 + "SSS", NOW - 1)

    assert not newly_degraded(fleet, [failing, Evidence("s", "b", "root", "admin", "S" * 99, NOW - 2)])
    assert not newly_degraded(fleet, [failing, Evidence("s", "b", "root", "admin", "F" + "S" * 99, NOW)])
    assert newly_degraded(fleet, [failing, Evidence("s", "b", "root", "admin", "SSS", NOW)]) == {"a"}


@pytest.mark.parametrize(
    ("recent", "at", "sample_passed_at", "expected"),
    [
        ("F" * 30, NOW + 3600, 0, False),
        ("S" + "F" * 30, NOW + 1, 0, True),
        ("S" + "F" * 30, NOW - 1, 0, False),
        ("F" * 30, NOW, NOW + 1, True),
        ("F" * 30, NOW, NOW - 1, False),
        ("S" * 9 + "FSS" * 10, NOW + 1, NOW + 1, False),
        ("S" * 10 + "FSS" * 10, NOW + 1, 0, True),
    ],
)
def test_only_success_brings_recovery(recent, at, sample_passed_at, expected):
    calls = [RecentCalls("a", "default", "s", recent, at, 0), RecentCalls("a", "default", "t", "SSS", NOW + 9, 0)]
    assert has_recovered(Degradation("calls", "", NOW, "s"), calls, sample_passed_at) == expected


def simulate(draws, replicas, teams, failure_rate):
    """Place calls through the gateway at random, and review after each. Yield the replica and those to degrade."""
    fleet, evidence = [agent(id) for id in IDS[:replicas]], {}
    for number in range(10**9):
        replica, team = draws.choice(IDS[:replicas]), f"team-{draws.randrange(teams)}"
        mark = "F" if draws.random() < failure_rate(replica, team) else "S"
        earlier = evidence[replica, team].recent if (replica, team) in evidence else ""
        evidence[replica, team] = Evidence("s", replica, team, "gateway", (mark + earlier)[:MOST_RECENT], number / 10)
        degraded = newly_degraded(fleet, evidence.values())
        evidence = {key: seen for key, seen in evidence.items() if key[0] not in degraded}  # as after its recovery
        yield replica, degraded


def calls_until_degraded(draws, replicas, teams):
    calls = 0
    for replica, degraded in simulate(draws, replicas, teams, lambda replica, _: 0.3 if replica == "a" else 0.01):
        calls += replica == "a"
        if "a" in degraded:
            break
    return calls


def degradations(draws, replicas, teams, failure_rate, calls):
    reviews = simulate(draws, replicas, teams, failure_rate)
    return sum(len(next(reviews)[1]) for _ in range(calls))


@pytest.mark.parametrize(("replicas", "teams"), [(2, 1), (4, 1), (2, 2), (3, 3)])
def test_a_replica_that_fails_30_percent_goes_last_within_100_of_its_calls(replicas, teams):
    draws = random.Random(29)
    assert max(calls_until_degraded(draws, replicas, teams) for _ in range(20)) <= 100


def test_equal_replicas_that_fail_10_percent_are_degraded_less_than_once_in_10_000_calls():
    assert degradations(random.Random(29), 2, 1, lambda *_: 0.1, calls=30_000) < 3


def test_one_teams_bad_messages_take_no_replica_from_the_others():
    def failure_rate(replica, team):
        return 1.0 if (replica, team) == ("a", "team-0") else 0.01

    assert degradations(random.Random(29), 2, 2, failure_rate, calls=3000) == 0
