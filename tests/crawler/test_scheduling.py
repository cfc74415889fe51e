"""Every agent gets its verdict in bounded time, and no owner's checks hold up another's."""

import asyncio
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.crawler import hosts
from registry.crawler.fairness import FairShare
from registry.domain.records import Lane
from registry.operations import verdicts
from registry.store import schedule
from tests.support.harness import eventually
from tests.support.stubs import CARD_PATH, hang, jsonrpc


async def register_all(registry, fleet, **fields):
    """With the crawler's loops off."""
    agents = await asyncio.gather(*(registry.register(stub.url, wait=0, **fields) for stub in fleet))
    await registry.settle()
    return agents


async def run_checks(registry, *, limit, requested=False):
    await asyncio.gather(*await registry.node.crawler.step(requested=requested, limit=limit))


def probed(stubs):
    """How many probes each group of agents has had, by the first part of their paths."""
    counts = Counter(path.split("/")[1] for path in stubs.paths() if path.endswith("/rpc"))
    stubs.requests.clear()
    return counts


@pytest.mark.parametrize("request_kind", ["register", "register otherwise", "refresh", "suspect"])
async def test_a_hung_agent_goes_down_however_often_a_check_is_requested(start_registry, stubs, request_kind):
    registry = await start_registry(probe_timeout=0.3, check_interval=3600)
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url)
    stub.serve_endpoint(hang)
    modes = ["task", "reachable"]

    async def ask_again():
        if request_kind.startswith("register"):
            modes.reverse()
            await registry.register(stub.url, wait=0, probe=modes[0] if "otherwise" in request_kind else None)
        else:
            await registry.http.post(f"/v1/agents/{agent['id']}/{request_kind}")
        return (await registry.agent(agent))["status"] == "down"

    await eventually(ask_again)


async def test_a_superseded_check_counts_if_its_news_is_bad_and_no_later_one_has_ended(start_registry, stubs):
    registry = await start_registry(probe_timeout=0.3, crawler=False)
    fleet = [stubs.agent("tax", path=path) for path in ("/hung", "/mended")]
    hung, mended = await register_all(registry, fleet)
    released = asyncio.Event()

    async def fail_when_released(request):
        await released.wait()
        return await jsonrpc()(request)

    await registry.http.patch(f"/v1/agents/{mended['id']}", json={"timeout_seconds": 30})
    await registry.settle()
    fleet[0].serve_endpoint(hang)
    fleet[1].serve_endpoint(fail_when_released)
    stubs.requests.clear()
    registry.clock.advance(10)
    in_the_background = await registry.node.crawler.step(requested=False)
    await eventually(lambda: "/mended/rpc" in stubs.paths())
    fleet[1].serve_endpoint(jsonrpc("GetTask"))
    await registry.http.post(f"/v1/agents/{mended['id']}/refresh")
    await run_checks(registry, limit=1, requested=True)
    fleet[1].serve_endpoint(jsonrpc())
    await registry.http.post(f"/v1/agents/{hung['id']}/refresh")
    released.set()
    await asyncio.gather(*in_the_background)

    assert await registry.resolve("tax") == [mended["id"]]


async def test_a_host_that_hangs_holds_up_no_other(start_registry, start_stubs):
    registry = await start_registry(checks_per_host=2, fetch_timeout=60)
    slow, quick = await start_stubs(), await start_stubs()
    slow.routes["*"] = hang
    await asyncio.gather(*(registry.register(f"{slow.url}/{number}", wait=0) for number in range(100)))

    assert (await registry.register(quick.agent("tax").url))["status"] == "live"
    assert len(slow.requests) == 2


async def test_owners_take_turns_at_a_host_that_they_share(start_registry, stubs):
    registry = await start_registry(checks_per_host=2, fetch_timeout=0.5, allow_network=("127.0.0.0/8",))
    stubs.routes["*"] = hang
    await asyncio.gather(*(registry.register(f"{stubs.url}/{number}", wait=0) for number in range(100)))

    agent = await registry.register(stubs.agent("tax", path="/b").url, headers=await registry.new_token("b"))

    assert agent["status"] == "live"
    assert (await registry.get("/v1/agents", status="pending"))["total"] > 50


async def test_on_a_hung_host_the_siblings_timeouts_count_as_the_second_probe(start_registry, stubs):
    registry = await start_registry(checks_per_host=8, probe_timeout=0.3, crawler=False)
    fleet = [stubs.agent("tax", path=f"/a/{number}") for number in range(40)]
    await register_all(registry, fleet)
    for stub in fleet:
        stub.serve_endpoint(hang)
    stubs.requests.clear()

    registry.clock.advance(10)
    await run_checks(registry, limit=40)

    assert await registry.resolve("tax") == "no_live_agent"
    assert probed(stubs)["a"] == 40 + 3  # the first three to time out have no siblings to go by


@pytest.mark.parametrize("longest_queue", [512, 1])
async def test_agents_that_wait_for_a_hung_host_are_stale_and_no_others(
    start_registry, start_stubs, monkeypatch, longest_queue
):
    registry = await start_registry(checks_per_host=1, probe_timeout=600, crawler=False)
    crowded, other = await start_stubs(), await start_stubs()
    fleet = [crowded.agent("tax", path=f"/{number}") for number in range(4)]
    await register_all(registry, [*fleet, other.agent("payroll")])
    monkeypatch.setattr(hosts, "_LONGEST_QUEUE", longest_queue)
    monkeypatch.setattr(registry.node.crawler._hosts, "_patience", 0.1)
    released = asyncio.Event()

    async def answer_when_released(request):
        await released.wait()
        return await jsonrpc("GetTask")(request)

    async def marks(path, **params):
        reply = await registry.get(path, **params)
        return reply["stale"], sum(it["stale"] for it in reply.get("matches") or reply["items"])

    for stub in fleet:
        stub.serve_endpoint(answer_when_released)
    registry.clock.advance(9)
    await registry.node.crawler.step(requested=False)
    await eventually(lambda: sum(it.record.stale for it in registry.node.directory.entries.values()) == 3)
    assert await marks("/v1/resolve", skill="tax") == await marks("/v1/agents", skill="tax") == (True, 3)
    assert await marks("/v1/resolve", skill="payroll") == await marks("/v1/agents", skill="payroll") == (False, 0)
    dropped = 2.0 if longest_queue == 1 else 0.0
    assert f'agent_registry_dropped_total{{what="check"}} {dropped}' in (await registry.http.get("/metrics")).text

    released.set()
    for _ in range(3):
        await registry.settle(after=8)
    assert longest_queue == 1 or await marks("/v1/resolve", skill="tax") == (False, 0)


async def test_agents_that_stay_hung_leave_half_of_their_hosts_slots_free(start_registry, stubs):
    registry = await start_registry(checks_per_host=4, fetch_timeout=600, crawler=False)
    await register_all(registry, [stubs.agent("tax", path="/well")])
    await asyncio.gather(*(registry.register(f"{stubs.url}/{number}", wait=0) for number in range(20)))
    await registry.settle()
    stubs.routes["*"] = hang
    stubs.requests.clear()

    registry.clock.advance(10)
    checks = await registry.node.crawler.step(requested=False)

    await asyncio.wait(checks, return_when=asyncio.FIRST_COMPLETED, timeout=30)
    assert ("/well/rpc" in stubs.paths(), len(stubs.requests)) == (True, 4)
    for check in checks:
        check.cancel()


@pytest.mark.on_both_databases
async def test_a_small_owner_is_not_behind_a_large_ones_checks(start_registry, stubs):
    registry = await start_registry(crawler=False, allow_network=("127.0.0.0/8",))
    for number in range(30):
        await registry.register(stubs.agent("tax", path=f"/large/{number}").url, wait=0)
    team = await registry.new_token("small")
    for number in range(2):
        await registry.register(stubs.agent("tax", path=f"/small/{number}").url, wait=0, headers=team)

    await run_checks(registry, limit=8, requested=True)
    assert probed(stubs) == {"large": 6, "small": 2}

    await registry.settle()
    stubs.requests.clear()
    for _ in range(2):
        registry.clock.advance(9)
        await run_checks(registry, limit=8)
        assert probed(stubs) == {"large": 6, "small": 2}


@pytest.mark.on_both_databases
async def test_more_owners_than_one_read_holds_all_get_their_turn(start_registry, stubs):
    registry = await start_registry(crawler=False, allow_network=("127.0.0.0/8",))
    owners = range(schedule.OWNERS_PER_READ + 3)
    agents = await register_all(registry, [stubs.agent("tax", path=f"/{number}") for number in owners])
    handovers = (registry.http.patch(f"/v1/agents/{it['id']}", json={"owner": it["id"]}) for it in agents)
    await asyncio.gather(*handovers)
    await registry.settle()
    stubs.requests.clear()

    registry.clock.advance(9)
    await run_checks(registry, limit=10)
    await run_checks(registry, limit=10)

    assert len(probed(stubs)) == 13


async def test_a_flood_of_reports_is_paced_and_delays_no_other_owners(start_registry, stubs, monkeypatch):
    monkeypatch.setattr(verdicts, "_REPORTS_PER_SECOND", 0.001)
    registry = await start_registry(check_interval=3600)
    flooded = [await registry.register(stubs.agent("tax", path=f"/flooded/{number}").url) for number in range(10)]
    reported = await registry.register(stubs.agent("tax", path="/reported").url)
    flooding, other = await registry.new_token("flooding", "reader"), await registry.new_token("other", "reader")
    stubs.requests.clear()

    for agent in flooded * 3:
        assert (await registry.http.post(f"/v1/agents/{agent['id']}/suspect", headers=flooding)).status_code == 202
    await registry.http.post(f"/v1/agents/{reported['id']}/suspect", headers=other)

    await eventually(lambda: "/reported/rpc" in stubs.paths())
    assert probed(stubs) == {"flooded": 1, "reported": 1}


@pytest.mark.on_both_databases
async def test_agents_in_use_go_first_and_in_full_and_the_others_are_not_starved(start_registry, stubs):
    registry = await start_registry(crawler=False)
    await register_all(registry, [stubs.agent("idle", path=f"/idle/{number}") for number in range(12)])
    await registry.settle(after=9)
    await register_all(registry, [stubs.agent("tax", path=f"/used/{number}") for number in range(12)])
    await registry.resolve("tax")
    await registry.operations.usage.meter.flush_demand()
    registry.node.crawler._checker.agents.is_over_budget = True
    stubs.requests.clear()

    registry.clock.advance(9)
    await run_checks(registry, limit=8)

    assert [path.split("/")[1] for path in stubs.paths() if path.endswith(CARD_PATH)] == ["used"] * 6
    assert probed(stubs) == {"used": 6, "idle": 2}


async def test_over_its_budget_the_crawler_finds_a_replaced_agent_by_the_third_check(start_registry, stubs):
    registry = await start_registry(crawler=False)
    (agent,) = await register_all(registry, [stubs.agent("tax", name="A")])
    registry.node.crawler._checker.agents.is_over_budget = True
    stubs.agent("payroll", name="B")
    names = []

    for _ in range(3):
        await registry.settle(after=9)
        names.append((await registry.agent(agent))["name"])

    assert names == ["A", "A", "B"]


async def test_an_agent_with_its_own_interval_sleeps_though_it_is_in_use_and_is_not_stale(start_registry, stubs):
    registry = await start_registry(crawler=False)
    await register_all(registry, [stubs.agent("tax")], check_seconds=3600)
    await registry.resolve("tax")
    await registry.operations.usage.meter.flush_demand()
    stubs.requests.clear()

    await registry.settle(after=3500)
    assert (stubs.requests, (await registry.get("/v1/resolve", skill="tax"))["stale"]) == ([], False)

    await registry.settle(after=101)
    assert "/rpc" in stubs.paths()


@given(st.lists(st.integers(0, 30), max_size=8), st.integers(0, 100))
def test_the_budget_is_shared_max_min_fairly(backlogs, limit):
    due = {str(owner): [f"{owner} {n}" for n in range(backlog)] for owner, backlog in enumerate(backlogs)}

    picked = FairShare().pick({Lane.ROUTINE: due}, limit=limit, capacity=4000)

    shares = Counter(id.split()[0] for id in picked)
    assert len(picked) == min(limit, sum(backlogs))
    for owner, ids in due.items():
        assert [id for id in picked if id in ids] == ids[: shares[owner]]
        assert shares[owner] == len(ids) or shares[owner] >= max(shares.values(), default=0) - 1


def test_one_owners_hung_checks_never_take_all_the_room():
    share, due = FairShare(), {"hung": list("abcdefghijkl")}
    share.in_flight.take("hung", len(share.pick({Lane.REQUESTED: due}, limit=64, capacity=10)))

    assert share.in_flight.held_by("hung") == 5
    assert share.pick({Lane.REQUESTED: due | {"other": ["z"]}}, limit=64, capacity=10) == ["z"]
