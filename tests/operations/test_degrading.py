"""An agent is degraded on the word of those who may say so, on whichever nodes they say it."""

import asyncio

import msgspec
import pytest

from registry.domain.permissions import Caller
from registry.protocol.balancer import FinishedCall
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Match
from tests.support.access import NOBODY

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


async def testify(registry, replicas, headers=None, outcomes=("FFF", "SSSSS")):
    tallies = [
        {"agent_id": agent["id"], "skill": "echo", "calls": len(it), "failures": it.count("F"), "recent": it}
        for agent, it in zip(replicas, outcomes, strict=True)
    ]
    (await registry.http.post("/v1/usage", json={"tallies": tallies}, headers=headers)).raise_for_status()
    await registry.operations.usage.flush()


async def degraded(registry, replicas):
    await registry.node.follower.sync()
    return [(await registry.agent(agent))["degraded"] for agent in replicas]


@pytest.mark.on_both_databases
async def test_a_failing_replica_goes_last_until_a_minute_passes_with_no_failure(registry, replicas):
    await testify(registry, replicas, await registry.new_token("ci", owner="team"))

    agent = await registry.agent(replicas[0])
    assert (agent["status"], agent["degraded"]) == ("live", True)
    assert "3 calls in a row for 'echo' failed while other replicas answered, as its owner reports" in agent["reason"]
    assert [it["weight"] for it in (await registry.get("/v1/resolve", skill="echo"))["matches"]] == [1, 0]

    position = registry.node.directory.feed.position
    registry.clock.advance(30)
    await testify(registry, replicas, await registry.new_token("ci", owner="team"), ("F", "S"))
    registry.clock.advance(40)
    await registry.operations.usage.flush()
    assert await degraded(registry, replicas) == [True, False]
    assert registry.node.directory.feed.position.revision == position.revision + 1  # the token's

    registry.clock.advance(21)
    await registry.operations.usage.flush()
    assert await degraded(registry, replicas) == [False, False]
    history = (await registry.get(f"/v1/agents/{agent['id']}/history"))["items"]
    assert [it["condition"] for it in history[:2]] == ["live", "degraded"]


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
    registry.clock.advance(61)
    await registry.operations.usage.flush()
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
            registry.operations.usage.count_call(Caller.of(owner, owner, owner, "publisher", ["default"]), call)

    await registry.operations.usage.flush()

    assert await degraded(registry, replicas) == [expected, False]


async def test_the_flag_goes_when_the_sibling_does(registry, replicas):
    await testify(registry, replicas)
    assert await degraded(registry, replicas) == [True, False]

    await registry.http.delete(f"/v1/agents/{replicas[1]['id']}")
    await registry.operations.usage.flush()

    assert await degraded(registry, replicas[:1]) == [False]


async def test_an_agent_that_restarts_starts_afresh(registry, stubs):
    urls = [stubs.agent("echo", path=path).url for path in ("/a", "/b")]
    replicas = [await registry.register(url, lease_seconds=600) for url in urls]
    await testify(registry, replicas)
    assert await degraded(registry, replicas) == [True, False]

    await registry.http.delete(f"/v1/leases/{replicas[0]['lease']['id']}")
    await registry.register(urls[0], lease_seconds=600)
    await testify(registry, replicas, outcomes=("", "SSS"))

    assert await degraded(registry, replicas) == [False, False]
