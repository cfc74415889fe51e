"""Usage: what is counted, who sees it, and how it is bounded."""

import time
from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import func, select

from registry.domain.permissions import Caller
from registry.operations import degrading, metering
from registry.protocol.calls import Result
from registry.protocol.schemas import Match
from registry.protocol.usage import Tally, UsageReport
from registry.store.schedule import read_checks
from registry.store.tables import evidence, usage_counts, usage_series
from tests.support.access import NOBODY
from tests.support.harness import Clock

ADMIN = Caller.of("admin", "admin", "admin", "admin")
HOUR, DAY = 3600, 86_400


@pytest.fixture
async def registry(start_registry):
    return await start_registry(allow_network=("127.0.0.1/32",), public_reads=True)


async def report(registry, agent, headers=None, skill="echo", **counts):
    body = {"tallies": [{"agent_id": agent["id"], "skill": skill, **counts}]}
    return await registry.http.post("/v1/usage", json=body, headers=headers)


async def usage(registry, headers=None, **params):
    rows = (await registry.get("/v1/usage", headers=headers, **params))["items"]
    return sorted((it["caller"], it["skill"], it["resolves"], it["calls"], it["failures"]) for it in rows)


async def rows_in(registry, *tables):
    async with registry.node.database.read() as connection:
        return [await connection.scalar(select(func.count()).select_from(table)) for table in tables]


async def skill_metrics(registry, headers=None, trusted="true"):
    families = text_string_to_metric_families((await registry.http.get("/metrics", headers=headers)).text)
    samples = (it for family in families for it in family.samples if "skill" in it.labels and "le" not in it.labels)
    samples = (it for it in samples if it.labels.get("trusted", trusted) == trusted)
    return {(it.name.removeprefix("agent_registry_skill_"), it.labels["skill"]): it.value for it in samples}


@pytest.mark.on_both_databases
async def test_resolves_reports_and_the_gateways_calls_add_up(registry, stubs):
    agent = await registry.register(stubs.agent({"id": "echo", "name": "Say it back"}).url)
    web = await registry.new_token("web", "reader")
    await registry.resolve("ECHO", headers=web)
    await registry.resolve("say it back", headers=web)
    resolved = await registry.http.post("/v1/resolve", json={"skill": "echo"}, headers=web)
    await report(registry, agent, web, resolves=5, calls=3, failures=1, seconds=3.0, max_seconds=2.0)
    await registry.operations.usage.flush()
    match, caller = msgspec.convert(resolved.json()["matches"][0], Match), Caller.of("t", "web", "web", "reader")
    for outcome in ("succeeded", "failed", "rejected"):
        call = registry.node.call_log.begin("web", "default", "echo")
        call.begin_attempt(match)
        call.end(Result(outcome=outcome))
        registry.operations.usage.count_call(caller, replace(call.logged, seconds=0.5), "echo")

    [row] = (await registry.get("/v1/usage", skill="Say it back"))["items"]

    assert row.pop("used_at")
    assert row == {
        **{"caller": "web", "namespace": "default", "skill": "echo", "agent_id": agent["id"], "version": "1.0.0"},
        **{"not_delivered": 0, "rejected": 1, "abandoned": 0, "attempts": 6, "failed_attempts": 2},
        **{"resolves": 8, "calls": 6, "failures": 2, "mean_seconds": 0.75, "max_seconds": 2.0},
    }
    metrics = await skill_metrics(registry)
    names = ("resolves_total", "calls_total", "failures_total", "call_seconds_count", "live_replicas")
    assert [metrics[name, "echo"] for name in names] == [3, 3, 1, 3, 1]
    reported = await skill_metrics(registry, trusted="false")  # a mere reader's word
    assert [reported[name, "echo"] for name in names] == [5, 3, 1, 0, 1]


@pytest.mark.on_both_databases
async def test_each_sees_its_own_calls_and_those_to_its_own_agents(registry, stubs):
    alice, bob = await registry.new_token("alice"), await registry.new_token("bob")
    outsider = await registry.new_token("outsider", owner="alice", namespaces=["elsewhere"])
    hers = await registry.register(stubs.agent("echo", path="/a").url, headers=alice)
    await registry.register(stubs.agent("sum", path="/b").url, headers=bob)
    for skill, headers in [("echo", bob), ("echo", NOBODY), ("sum", alice), ("sum", bob), ("sum", None)]:
        await registry.resolve(skill, headers=headers)

    async def pairs(headers=None, **params):
        return [row[:2] for row in await usage(registry, headers, **params)]

    assert len(await pairs()) == 5
    assert await pairs(alice) == [("", "echo"), ("alice", "sum"), ("bob", "echo")]
    assert await pairs(alice, caller="bob") == [("bob", "echo")]
    assert await pairs(bob, agent_id=hers["id"]) == [("bob", "echo")]
    assert await pairs(outsider) == await pairs(outsider, namespace="default") == await pairs(namespace="none") == []
    assert await skill_metrics(registry, outsider) == {}
    dependents = await registry.get(f"/v1/agents/{hers['id']}/dependents", headers=NOBODY)
    assert dependents == {"callers": [], "last_of": [{"skill": "echo", "callers": []}], "last_healthy_of": []}

    first = await registry.get("/v1/usage", limit=3)
    rest = await registry.get("/v1/usage", limit=3, cursor=first["next_cursor"])
    assert (first["total"], rest["next_cursor"]) == (5, None)
    assert len({(it["caller"], it["skill"]) for it in first["items"] + rest["items"]}) == 5


@pytest.mark.on_both_databases
async def test_a_skills_callers_are_known_after_its_replicas_are_replaced(registry, stubs):
    old = await registry.register(stubs.agent("echo", path="/old").url)
    await report(registry, old, await registry.new_token("web", "reader"), calls=4)
    new = await registry.register(stubs.agent("echo", "sum", path="/new").url)

    async def at_stake():
        last_of = (await registry.get(f"/v1/agents/{new['id']}/dependents"))["last_of"]
        return {it["skill"]: [(caller["caller"], caller["calls"]) for caller in it["callers"]] for it in last_of}

    assert await at_stake() == {"sum": []}
    await registry.http.delete(f"/v1/agents/{old['id']}")
    assert await at_stake() == {"echo": [("web", 4)], "sum": []}
    await registry.http.delete(f"/v1/agents/{new['id']}")
    assert [it.caller for it in await registry.operations.usage.skill_callers(ADMIN, "default", "echo")] == ["web"]


@pytest.mark.on_both_databases
async def test_a_skills_totals_hold_every_replicas_calls_that_the_viewer_may_see(registry, stubs):
    alice, web = await registry.new_token("alice"), await registry.new_token("web", "reader")
    hers = await registry.register(stubs.agent("echo", "sum", path="/a").url, headers=alice)
    other = await registry.register(stubs.agent("echo", path="/b").url)
    elsewhere = await registry.register(stubs.agent("echo", path="/c").url, namespace="billing")
    for agent, headers, calls in [(hers, web, 1), (other, web, 10), (other, alice, 100), (elsewhere, None, 1000)]:
        await report(registry, agent, headers, calls=calls)
    await report(registry, hers, web, skill="sum", calls=10_000)

    async def calls(viewer):
        series = await registry.operations.usage.of_skill(
            viewer, "default", "echo", [hers["id"]], registry.clock() - HOUR, registry.clock() + 60
        )
        return [sum(it.calls for it in points) for points in (series.whole, *series.by_agent.values())]

    assert await calls(ADMIN) == [111, 1]
    assert await calls(Caller.of("t", "alice", "alice", "publisher")) == [101, 1]
    assert await calls(Caller.of("t", "bob", "bob", "publisher")) == [0]
    assert await usage(registry, agent_id="*echo") == []


async def test_bad_reports_change_nothing(registry, stubs):
    agent = await registry.register(stubs.agent("echo").url)
    outsider = await registry.new_token("outsider", namespaces=["elsewhere"])
    absurd = [
        {"calls": -1},
        {"calls": 10**30},
        {"resolves": 10**9},
        {"calls": 1.5},
        {"calls": 1, "failures": 2},
        {"calls": 3, "recent": "FFF"},
        {"calls": 3, "recent": "abc"},
        {"calls": 1, "seconds": 1e300},
        {"calls": 1, "buckets": [1]},
        {"calls": 1, "message": "Good morning"},
    ]
    flood = {"tallies": [{"agent_id": agent["id"], "skill": "echo", "calls": 1}] * 1001}

    refused = [await report(registry, agent, **counts) for counts in absurd]
    refused.append(await registry.http.post("/v1/usage", json=flood))
    ignored = [
        await report(registry, agent, outsider, calls=3, failures=3, recent="FFF"),
        await report(registry, {"id": "gone\0"}, calls=1),
        await report(registry, agent, skill="other", calls=1),
        await report(registry, agent),
    ]

    assert {reply.json()["code"] for reply in refused} == {"invalid_request"}
    assert {reply.status_code for reply in ignored} == {204}
    await registry.operations.usage.flush()
    assert await rows_in(registry, usage_series, usage_counts, evidence) == [0, 0, 0]


@pytest.mark.on_both_databases
async def test_odd_queries_get_a_clear_answer(registry):
    for params in ({"since": "yesterday"}, {"skill": "\0"}, {"cursor": "nonsense"}, {"cursor": "YWZ0ZXI6AA"}):
        assert (await registry.http.get("/v1/usage", params=params)).json()["code"] == "invalid_request"
    for since in ("0001-01-02T00:00:00Z", "9999-12-30T00:00:00Z"):
        assert await usage(registry, since=since) == []


@pytest.mark.on_both_databases
async def test_usage_is_rolled_up_and_expires(start_registry, stubs):
    clock = Clock()
    clock.advance(DAY - time.time() % DAY + 5)
    registry = await start_registry(clock=clock, usage_days=5)
    agent, operations = await registry.register(stubs.agent("echo").url), registry.operations
    for seconds in (1.0, 3.0, 2.0):
        await report(registry, agent, calls=2, failures=1, seconds=seconds, max_seconds=seconds)
        await operations.usage.flush()
        clock.advance(60)

    async def plotted(seconds):
        await operations.usage.tidy()
        series = await operations.usage.of_skill(
            ADMIN, "default", "echo", [agent["id"]], clock() - seconds, clock() + 60
        )
        assert series.whole == series.by_agent.get(agent["id"], [])
        return series.step, [(it.calls, it.failures, it.max_seconds) for it in series.whole]

    assert await plotted(HOUR) == (60, [(2, 1, 1.0), (2, 1, 3.0), (2, 1, 2.0)])
    assert await plotted(DAY) == (HOUR, [(6, 3, 3.0)])
    since = datetime.fromtimestamp(clock() - 60, UTC).isoformat()
    assert await usage(registry, since=since) == [("admin", "echo", 0, 2, 1)]
    clock.advance(3 * HOUR)
    assert await plotted(DAY) == (HOUR, [(6, 3, 3.0)])
    assert await rows_in(registry, usage_counts) == [2]  # the agent's, and the skill's
    clock.advance(3 * DAY)
    assert await plotted(7 * DAY) == (DAY, [(6, 3, 3.0)])
    assert await usage(registry) == [("admin", "echo", 0, 6, 3)]
    clock.advance(3 * DAY)
    assert await plotted(30 * DAY) == (DAY, [])
    assert await rows_in(registry, usage_series, usage_counts) == [0, 0]


async def test_rows_memory_and_labels_are_bounded(start_registry, stubs, monkeypatch):
    monkeypatch.setattr(metering, "MOST_WAITING", 16)
    registry = await start_registry(max_usage_rows=16, max_metric_skills=2)
    agent = await registry.register(stubs.agent(*"abcdef").url)
    tallies = [{"agent_id": agent["id"], "skill": skill, "calls": 1} for skill in "abcdef"]
    for _ in range(4):
        await registry.http.post("/v1/usage", json={"tallies": tallies})
        await registry.operations.usage.flush()
        registry.clock.advance(60)

    await registry.operations.usage.tidy()

    assert (await rows_in(registry, usage_counts))[0] <= 16
    assert await usage(registry) == [("admin", skill, 0, 4, 0) for skill in "abcd"]
    calls = {skill: value for (name, skill), value in (await skill_metrics(registry)).items() if name == "calls_total"}
    assert calls == {"a": 4, "b": 4, "": 16}


@pytest.mark.on_both_databases
async def test_a_reader_that_reports_every_skill_crowds_out_nobody(start_registry, stubs, monkeypatch):
    monkeypatch.setattr(metering, "MOST_WAITING", 40)
    registry = await start_registry(max_metric_skills=4, max_usage_rows=10)
    skills, usages = [f"skill{number}" for number in range(60)], registry.operations.usage
    agent = await registry.register(stubs.agent("echo", *skills).url)
    await report(registry, agent, calls=1)
    await usages.flush()
    registry.clock.advance(DAY)
    monkeypatch.setattr(degrading, "_MOST_WAITING", 15)
    flood = UsageReport([Tally(agent["id"], skill, calls=1, resolves=2, recent="S") for skill in skills])

    usages.report(Caller.of("t", "flood", "flood", "reader"), flood)
    usages.report(ADMIN, UsageReport([Tally(agent["id"], "skill59", calls=5)]))

    assert (await skill_metrics(registry))["calls_total", "skill59"] == 5
    metrics = (await registry.http.get("/metrics")).text
    for series in ('calls_total{from="usage"} 50', '{what="resolve_count"} 100', '{what="evidence"} 45'):
        assert series in metrics
    await usages.flush()
    await usages.tidy()
    assert await usage(registry, caller="admin") == [("admin", "echo", 0, 1, 0), ("admin", "skill59", 0, 5, 0)]


@pytest.mark.on_both_databases
async def test_versions_are_counted_apart(registry, stubs):
    stable = [await registry.register(stubs.agent("echo", path=path).url) for path in ("/a", "/b")]
    canary = stubs.agent("echo", path="/c")
    upgraded = await registry.register(canary.url)
    for agent in (*stable, upgraded):
        await report(registry, agent, calls=10, seconds=1.0)
    canary.card["version"] = "2.0.0"
    await registry.refresh(upgraded)
    await report(registry, upgraded, calls=4, failures=1, attempts=6, failed_attempts=3, seconds=2.0)

    rows = (await registry.get("/v1/usage/versions", skill="ECHO"))["items"]

    names = ("version", "calls", "failures", "attempts", "failed_attempts", "mean_seconds")
    assert [[row[name] for name in names] for row in rows] == [["1.0.0", 30, 0, 30, 0, 0.1], ["2.0.0", 4, 1, 6, 3, 0.5]]
    line = 'skill_failed_attempts_total{namespace="default",skill="echo",trusted="true",version="2.0.0"} 3'
    assert line in (await registry.http.get("/metrics")).text


@pytest.mark.on_both_databases
async def test_use_marks_every_replica_as_wanted_and_takes_no_revision(registry, stubs):
    agents = [await registry.register(stubs.agent(it, path=f"/{n}").url) for n, it in enumerate(["echo", "echo", "x"])]
    position = registry.node.directory.feed.position
    registry.clock.advance(60 - registry.clock() % 60)

    async def wanted_until():
        await registry.operations.usage.flush()
        checks = await read_checks(registry.node.database, [agent["id"] for agent in agents])
        return [checks[agent["id"]].wanted_until for agent in agents]

    assert await wanted_until() == [0, 0, 0]
    assert await rows_in(registry, usage_series, usage_counts, evidence) == [0, 0, 0]
    await report(registry, agents[0], resolves=1)
    first = await wanted_until()
    assert first == [pytest.approx(registry.node.database.clock() + 600, abs=30)] * 2 + [0]
    await registry.resolve("echo")
    assert await wanted_until() == first
    registry.clock.advance(121)
    await registry.resolve("echo")
    assert (await wanted_until())[1] > first[1] + 120
    assert registry.node.directory.feed.position == position


async def test_what_was_counted_is_written_at_shutdown(start_registry, stubs):
    first = await start_registry()
    await first.register(stubs.agent("echo").url)
    await first.resolve("echo")

    await first.stop()

    assert await usage(await start_registry()) == [("admin", "echo", 1, 0, 0)]


async def test_a_refusal_names_the_namespace_that_has_the_skill_only_to_those_who_read_it(registry, stubs):
    await registry.register(stubs.agent("echo").url, namespace="billing")

    told, untold = [await registry.http.get("/v1/resolve?skill=echo", headers=it) for it in (None, NOBODY)]

    assert "in the namespace 'default'. It is offered in 'billing'" in told.json()["detail"]
    assert (untold.json()["code"], "billing" in untold.text) == ("unknown_skill", False)
