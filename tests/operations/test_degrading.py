"""An agent is degraded on the word of those who may say so, on whichever nodes they say it."""

import asyncio

import msgspec
import pytest

from registry.domain.permissions import Caller
from registry.protocol import trials
from registry.protocol.balancer import FinishedCall
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Match
from tests.call_log.parts import answering, completed, send
from tests.support.access import NOBODY
from tests.support.stubs import reply

LOOPBACK = ("127.0.0.1/32",)


@pytest.fixture
async def registry(start_registry):
    return await start_registry(allow_network=LOOPBACK, public_reads=True)


@pytest.fixture
async def replicas(registry, stubs):
    """The first is `team`'s, and the second `rival`'s."""
    return [
        await registry.register(stubs.agent("echo", path=f"/{owner}").url, headers=await registry.new_token(owner))
        for owner in ("team", "rival")
    ]


async def testify(registry, replicas, headers=None, outcomes=("FFF", "SSSSS"), skill="echo"):
    tallies = [
        {"agent_id": agent["id"], "skill": skill, "calls": len(it), "failures": it.count("F"), "recent": it}
        for agent, it in zip(replicas, outcomes, strict=True)
    ]
    (await registry.http.post("/v1/usage", json={"tallies": tallies}, headers=headers)).raise_for_status()
    await registry.operations.usage.flush()


async def degraded(registry, replicas):
    await registry.node.follower.sync()
    return [(await registry.agent(agent))["degraded"] for agent in replicas]


@pytest.mark.on_both_databases
async def test_a_failing_replica_goes_last_until_a_call_succeeds(registry, replicas):
    await testify(registry, replicas, await registry.new_token("ci", owner="team"))

    agent = await registry.agent(replicas[0])
    assert (agent["status"], agent["degraded"]) == ("live", True)
    assert "3 calls in a row for 'echo' failed while other replicas answered, as its owner reports" in agent["reason"]
    assert [it["weight"] for it in (await registry.get("/v1/resolve", skill="echo"))["matches"]] == [1, 0]

    position = registry.node.directory.feed.position
    await testify(registry, replicas, outcomes=("F", "S"))
    registry.clock.advance(7200)
    await registry.operations.usage.tidy()
    await registry.operations.usage.flush()
    assert await degraded(registry, replicas) == [True, False]
    assert registry.node.directory.feed.position == position

    await testify(registry, replicas, await registry.new_token("another", "reader"), ("S", ""))
    assert await degraded(registry, replicas) == [False, False]
    assert (await registry.agent(agent))["proved_by"] == "call"
    history = (await registry.get(f"/v1/agents/{agent['id']}/history"))["items"]
    assert [it["condition"] for it in history[:2]] == ["live", "degraded"]


async def test_a_trial_through_the_gateway_restores_a_mended_replica(registry, stubs, monkeypatch):
    monkeypatch.setattr(trials, "_FIRST_PAUSE", 0)
    replicas = [await registry.register(answering(stubs, completed).url) for _ in range(2)]
    await testify(registry, replicas)
    assert await degraded(registry, replicas) == [True, False]
    registry.clock.advance(1)

    for _ in range(2):
        await send(registry.http)
    await registry.operations.usage.flush()

    assert await degraded(registry, replicas) == [False, False]


async def test_no_reader_alone_rival_or_anonymous_caller_degrades_an_agent(registry, replicas):
    for headers in (
        NOBODY,
        await registry.new_token("rival's", owner="rival"),
        await registry.new_token("rival's reader", "reader", owner="rival"),
        await registry.new_token("one", "reader", owner="team"),
        await registry.new_token("same", owner="team", namespaces=["elsewhere"], read_namespaces=["default"]),
    ):
        await testify(registry, replicas, headers)
        assert await degraded(registry, replicas) == [False, False]


@pytest.mark.on_postgres
async def test_two_owners_who_report_to_two_nodes_degrade_an_agent_once(start_registry, registry, replicas):
    other = await start_registry(clock=registry.clock, allow_network=LOOPBACK)
    one, two = await registry.new_token("one", "reader"), await registry.new_token("two", "reader")

    await asyncio.gather(testify(registry, replicas, one), testify(other, replicas, two))

    assert await degraded(registry, replicas) == await degraded(other, replicas) == [True, False]
    await other.stop()
    await testify(registry, replicas, one, ("S", "S"))
    actions = [it["action"] for it in (await registry.get("/v1/audit", subject=replicas[0]["id"]))["items"]]
    assert (actions[:2], actions.count("degrade")) == (["recover", "degrade"], 1)


@pytest.mark.parametrize(
    ("failing", "answered", "expected"),
    [
        (["one"], [], True),
        (["rival"], [], False),
        (["one"], ["other"], False),
        (["one", "two"], ["other"], True),
    ],
)
async def test_the_gateways_word_is_enough_unless_it_harms_others(registry, replicas, failing, answered, expected):
    matches = msgspec.convert((await registry.get("/v1/resolve", skill="echo"))["matches"], list[Match])
    matches.sort(key=lambda match: match.owner != "team")
    for owner in (failing + answered) * 10:
        outcomes = (Outcome.FAILED if owner in failing else Outcome.SUCCESS, Outcome.SUCCESS)
        for match, outcome in zip(matches, outcomes, strict=True):
            call = FinishedCall(match, outcome, 0.1, is_evidence=True, ejected=False)
            registry.operations.usage.witness(Caller.of(owner, owner, owner, "publisher", ["default"]), call)

    await registry.operations.usage.flush()

    assert await degraded(registry, replicas) == [expected, False]


@pytest.mark.on_both_databases
async def test_a_skill_with_a_long_id_is_degraded_as_any_other(registry, stubs):
    skill, neighbour = "k" * 209 + "a", "k" * 209 + "b"
    replicas = [await registry.register(stubs.agent(skill, neighbour, path=path).url) for path in ("/a", "/b")]

    await testify(registry, replicas, outcomes=("FFF", ""), skill=skill)
    await testify(registry, replicas, outcomes=("", "SSS"), skill=neighbour)
    assert await degraded(registry, replicas) == [False, False]

    await testify(registry, replicas, outcomes=("", "SSS"), skill=skill)
    assert await degraded(registry, replicas) == [True, False]


async def test_a_call_that_succeeds_proves_a_guarded_agent(registry, stubs):
    stub = stubs.agent("echo")
    stub.serve_endpoint(reply(401))
    agent = await registry.register(stub.url)

    await testify(registry, [agent], outcomes=("S",))

    agent = await registry.refresh(agent)
    assert (agent["condition"], agent["proved_by"]) == ("live", "call")


async def test_an_agent_that_restarts_starts_afresh(registry, stubs):
    urls = [stubs.agent("echo", path=path).url for path in ("/a", "/b")]
    replicas = [await registry.register(url, lease_seconds=600) for url in urls]
    await testify(registry, replicas)
    assert await degraded(registry, replicas) == [True, False]

    await registry.http.delete(f"/v1/leases/{replicas[0]['lease']['id']}")
    await registry.register(urls[0], lease_seconds=600)
    await testify(registry, replicas, outcomes=("", "SSS"))

    assert await degraded(registry, replicas) == [False, False]
