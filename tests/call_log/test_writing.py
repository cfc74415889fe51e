"""Writing the call log: running calls, an absent database, and retention."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.call_log import running_tasks, writer
from registry.protocol.calls import Result
from registry.store import calls as store
from registry.store.database import DatabaseUnavailable
from tests.call_log.parts import calls, ids, log_call, replica
from tests.support.harness import Clock

SUCCESS, FAILURE, EARLY = ((replica("a"), outcome) for outcome in ("succeeded", "failed", "running"))


async def outcomes(registry):
    return [(call["outcome"], *(tried["outcome"] for tried in call["attempts"])) for call in await calls(registry)]


@pytest.mark.on_both_databases
async def test_a_long_call_is_written_while_it_runs_and_is_unknown_if_its_node_falls_silent(registry):
    position, call_log = registry.node.directory.feed.position, registry.node.call_log
    call = call_log.begin("shop", "default", "echo")
    call.begin_attempt(replica("a"))
    call.write_at = 0  # as after a second
    assert await outcomes(registry) == [("running", "running")]

    registry.clock.advance(200)
    await call_log.tidy()
    assert await outcomes(registry) == [("unknown", "unknown")]
    assert await ids(registry, outcome="unknown") == [call.logged.id]

    call.end_attempt(Result(outcome="not_delivered"))
    call.begin_attempt(replica("b"))
    call.end(Result(outcome="succeeded"))
    assert await outcomes(registry) == [("succeeded", "not_delivered", "succeeded")]
    assert await ids(registry, agent_id="a", outcome="succeeded") == [call.logged.id]
    assert registry.node.directory.feed.position == position


@pytest.mark.on_both_databases
async def test_a_call_that_returned_early_ends_once_whichever_nodes_see_its_task_end(start_registry):
    clock = Clock()
    first, second = await start_registry(clock=clock), await start_registry(clock=clock, crawler=False)
    logs = first.node.call_log, second.node.call_log
    for task_id in ("ends", "polled", "forgotten"):
        log_call(first, "shop", EARLY, task_id=task_id)
    logs[1].task_seen("another", "polled", Result(outcome="succeeded"))
    logs[1].task_seen("shop", "ends", Result(outcome="failed", reason="Out of paper"))
    await logs[1].flush()  # perhaps before the first node has written the call
    await logs[0].flush()
    clock.advance(400)
    await logs[1].flush()
    logs[0].task_seen("shop", "ends", Result(outcome="failed"))
    logs[0].task_seen("shop", "polled", Result(outcome="running"))
    await logs[0].flush()
    clock.advance(400)
    await logs[0].tidy()

    assert await outcomes(first) == [("unknown", "unknown"), ("running", "running"), ("failed", "failed")]
    assert (await calls(first))[-1]["reason"] == "Out of paper"
    await second.operations.usage.flush()
    assert [row["failures"] for row in (await first.get("/v1/usage"))["items"]] == [1]


async def test_a_flood_of_ended_tasks_loses_only_its_own_outcomes(start_registry, monkeypatch):
    monkeypatch.setattr(running_tasks, "_MOST_WAITING", 40)
    registry = await start_registry()
    log_call(registry, "quiet", EARLY, task_id="0")
    for caller, count in [("flood", 100), ("quiet", 1)]:
        for number in range(count):
            registry.node.call_log.task_seen(caller, str(number), Result(outcome="succeeded"))

    assert 'dropped_total{what="task_outcome"} 80' in (await registry.http.get("/metrics")).text
    assert await outcomes(registry) == [("succeeded", "succeeded")]


async def test_while_the_database_is_away_a_flood_loses_only_its_own_successes(start_registry, monkeypatch):
    async def away(*arguments):
        raise DatabaseUnavailable("it is away")

    monkeypatch.setattr(writer, "MOST_WAITING", 40)
    registry = await start_registry()
    with monkeypatch.context() as outage:
        outage.setattr(store, "write_calls", away)
        log_call(registry, "quiet", SUCCESS)
        with pytest.raises(DatabaseUnavailable):
            await registry.node.call_log.flush()
        for _ in range(1000):
            log_call(registry, "flood", SUCCESS)
        log_call(registry, "flood", FAILURE), log_call(registry, "quiet", SUCCESS)

    assert [len(await calls(registry, caller=caller)) for caller in ("flood", "quiet")] == [21, 2]
    assert 'agent_registry_lost_calls_total{from="call_log"} 980' in (await registry.http.get("/metrics")).text


@pytest.mark.on_both_databases
async def test_the_busiest_caller_loses_its_oldest_successes_first_and_all_calls_expire(start_registry, monkeypatch):
    monkeypatch.setattr(store, "_DELETED_AT_ONCE", 4)
    registry = await start_registry(max_call_log_rows=12, call_log_days=2)
    quiet = [log_call(registry, "quiet", SUCCESS) for _ in range(2)]
    failures = [log_call(registry, "flood", FAILURE) for _ in range(3)]
    successes = [log_call(registry, "flood", SUCCESS) for _ in range(30)]

    async def kept():
        await registry.node.call_log.flush()
        await registry.node.call_log.tidy()
        return (await ids(registry))[::-1]

    assert await kept() == quiet + failures + successes[-7:]
    failures += [log_call(registry, "flood", FAILURE) for _ in range(20)]
    assert await kept() == quiet + failures[-10:]
    registry.clock.advance(2 * 86_400 + 1)
    newest = log_call(registry, "quiet", SUCCESS)
    assert await kept() == [newest]


@given(st.lists(st.integers(0, 50), max_size=8), st.integers(0, 200))
def test_a_fair_share_is_the_largest_with_which_all_fit(holdings, room):
    share = store.fair_share(holdings, room)

    assert sum(min(held, share) for held in holdings) <= room
    assert share >= max(holdings, default=0) or sum(min(held, share + 1) for held in holdings) > room


async def test_what_waits_is_written_at_shutdown(start_registry):
    first = await start_registry()
    call_id = log_call(first, "shop", SUCCESS)

    await first.stop()

    assert await ids(await start_registry()) == [call_id]
