"""The rules by which calls degrade an agent, on random fleets and evidence."""

import random
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from registry.domain.degradation import Evidence, review
from registry.domain.entry import Entry
from registry.domain.records import AgentRecord, Degradation
from registry.protocol.schemas import Skill

NOW = 1000.0
IDS, OWNERS, SKILLS = "abcde", ("x", "y"), ("s", "t")


def agent(id, owner="x", skills=("s",), status="live", cause=None):
    flag = cause and Degradation(cause, "", NOW)
    record = AgentRecord(id, "default", id, id, owner, datetime.fromtimestamp(0, UTC), degraded=flag)
    return replace(
        Entry.of(record, None), card=object(), skills=[Skill(it, it) for it in sorted(skills)], status=status
    )


def offering(fleet, skill):
    return [entry for entry in fleet if any(it.id == skill for it in entry.skills)]


def degraded_after(fleet, evidence, now=NOW):
    """The ids of the agents that calls keep degraded after a review."""
    flags = {it.record.id: it.record.degraded for it in fleet if it.record.degraded}
    flags = {id: flag for id, flag in flags.items() if flag.cause == "calls"}
    changes = review(evidence, flags, {it.record.id: it for it in fleet}, lambda _, key: offering(fleet, key), now)
    return {id for id, flag in (flags | changes).items() if flag}


@st.composite
def fleets(draw, causes=(None, None, "calls", "busy")):
    skills, statuses = st.sets(st.sampled_from(SKILLS), min_size=1), st.sampled_from(["live"] * 5 + ["down"])
    parts = (st.sampled_from(OWNERS), skills, statuses, st.sampled_from(causes))
    return [agent(id, *map(draw, parts)) for id in IDS[: draw(st.integers(1, len(IDS)))]]


@st.composite
def evidence_of(draw, *witnesses, outcomes=("FFF", "FFFFSS", "SSSSS", "SSSSS", "FSSS", "SFFF")):
    seen = st.tuples(st.sampled_from(outcomes), st.sampled_from([NOW, NOW, NOW - 30, NOW - 90]))
    return [Evidence(skill, id, *witness, *draw(seen)) for witness in witnesses for skill in SKILLS for id in IDS]


ANYONE = evidence_of(("root", "admin"), ("g", "gateway"), ("x", "publisher"), ("p", "reader"), ("q", "reader"))
quick = settings(max_examples=60)


@quick
@given(fleets(), ANYONE, st.randoms())
def test_at_most_half_are_degraded_whatever_the_order(fleet, evidence, order):
    degraded = degraded_after(fleet, evidence)

    for skill in SKILLS:
        live = [it.record for it in offering(fleet, skill) if it.is_routable]
        last = [it for it in live if it.id in degraded or (it.degraded and it.degraded.cause == "busy")]
        if len(live) > 1 and degraded & {it.id for it in live}:
            assert len(last) <= len(live) / 2
    assert degraded_after(order.sample(fleet, len(fleet)), order.sample(evidence, len(evidence))) == degraded
    assert not degraded_after(fleet, evidence, NOW + 60)


@quick
@given(fleets(), st.sampled_from([*OWNERS, "p"]).flatmap(lambda owner: evidence_of((owner, "reader"))))
def test_a_reader_alone_degrades_nothing(fleet, evidence):
    assert not degraded_after(fleet, evidence)


@quick
@given(fleets(), evidence_of(("y", "publisher"), ("y", "reader"), ("p", "reader")))
def test_a_publisher_and_one_friend_degrade_no_rival(fleet, evidence):
    fleet = [*fleet, agent("z", "y", SKILLS)]
    assert degraded_after(fleet, evidence) <= {it.record.id for it in fleet if it.record.owner == "y"}


@quick
@given(fleets(), evidence_of(("x", "publisher"), ("root", "admin"), outcomes=("FFF", "FFFFFSSSS")))
def test_a_message_that_fails_everywhere_degrades_none(fleet, evidence):
    assert not degraded_after(fleet, evidence)


def test_a_siblings_success_from_before_the_failures_proves_nothing():
    fleet, failing = [agent("a"), agent("b")], Evidence("s", "a", "root", "admin", "FFFSSS", NOW - 1)

    assert not degraded_after(fleet, [failing, Evidence("s", "b", "root", "admin", "SSS", NOW - 2)])
    assert not degraded_after(fleet, [failing, Evidence("s", "b", "root", "admin", "F" + "S" * 63, NOW)])
    assert degraded_after(fleet, [failing, Evidence("s", "b", "root", "admin", "SSS", NOW)]) == {"a"}


def test_bad_messages_among_good_ones_hardly_ever_degrade_a_healthy_replica():
    draws, fleet, wrong = random.Random(15), [agent("a"), agent("b")], 0
    for share in (0.05, 0.1, 0.3, 0.6):
        for _ in range(500):
            recent = ["".join(draws.choices("FS", [share, 1 - share], k=64)) for _ in fleet]
            wrong += len(
                degraded_after(
                    fleet, [Evidence("s", id, "root", "admin", it, NOW) for id, it in zip("ab", recent, strict=True)]
                )
            )
    assert wrong == 0


def test_a_broken_replica_is_found_among_bad_messages():
    evidence = [
        Evidence("s", "a", "root", "admin", "F" * 7, NOW),
        Evidence("s", "b", "root", "admin", "SSSSSSSSSF" * 6, NOW),
    ]
    assert degraded_after([agent("a"), agent("b")], evidence) == {"a"}
