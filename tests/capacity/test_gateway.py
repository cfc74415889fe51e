"""The gateway keeps agents within their limits, over real HTTP."""

import asyncio
import re

import pytest
from aiohttp import web

from registry import AsyncDiscoveryClient, CallFailed
from tests.support.harness import eventually
from tests.support.limited_agents import SKILL, LimitedAgent, message
from tests.web.gateway.parts import SkillCaller, TaskAgent, scripted, start_stream, task

PATH = f"/call/default/{SKILL}/"
KINDS = [{}, {"method": "SendStreamingMessage"}, {"early": True}]


@pytest.fixture
def add_agent(cleanup):
    """Each task runs until the test ends it, unless `seconds` is given. By default the agent refuses nothing."""

    async def add(registry, seconds=None, *, capacity=1000, streaming=True, **registration):
        agent = await cleanup.enter_async_context(LimitedAgent(capacity, seconds, streaming=streaming))
        agent.record = await registry.register(agent.url, **registration)
        return agent

    return add


@pytest.fixture
async def two_nodes(start_registry):
    return await start_registry(), await start_registry(crawler=False)


async def team(registry, name):
    return await registry.new_token(name, "reader", call_namespaces=["default"])


def call(registry, text="job", headers=None, query=None, **fields):
    return asyncio.create_task(registry.http.post(PATH, json=message(text, **fields), headers=headers, params=query))


async def until_waiting(registry, count):
    waits = registry.operations.gateway.capacity.waits.by_skill
    await eventually(lambda: sum(skill.waiting for skill in waits.values()) == count)


async def until_started(agent, count):
    await eventually(lambda: len(agent.started) == count)


async def until_slots_in_use(registry, record, count):
    async def has_count():
        in_use, _ = await registry.node.slots.sharing.store.read_load([record["id"]])
        return in_use[record["id"]].total() == count

    await eventually(has_count)


def reason_of(reply):
    return reply.json()["error"]["data"][0]["reason"]


@pytest.mark.on_postgres
async def test_a_burst_of_every_kind_over_two_nodes_loses_no_call_and_keeps_the_limit(two_nodes, add_agent):
    agent = await add_agent(two_nodes[0], 0.01, max_tasks=3)
    await two_nodes[1].node.follower.sync()

    replies = await asyncio.gather(*(call(node, **kind) for node in two_nodes for kind in KINDS * 5))

    assert all('"result"' in reply.text and '"error"' not in reply.text for reply in replies)
    assert len(agent.started) == 30 and agent.most_at_once <= 3
    await until_slots_in_use(two_nodes[0], agent.record, 0)


@pytest.mark.parametrize("max_tasks", [0, 2], ids=["with no setting", "from another node"])
async def test_a_quiet_team_gets_through_to_a_flooded_agent(start_registry, add_agent, max_tasks):
    flooded = await start_registry()
    agent = await add_agent(flooded, 0.02, capacity=2, max_tasks=max_tasks)
    flood, quiet = await team(flooded, "flood"), await team(flooded, "quiet")
    node = await start_registry(crawler=False) if max_tasks else flooded
    is_over = False

    async def keep_flooding():
        while not is_over:
            assert "done: flood" in (await call(flooded, "flood", flood)).text

    flooding = asyncio.gather(*(keep_flooding() for _ in range(12)))
    await eventually(lambda: len(agent.started) > 4)
    replies = [await call(node, "quiet", quiet) for _ in range(10)]
    is_over = True
    await flooding

    assert all("done: quiet" in reply.text for reply in replies)


async def test_a_team_that_keeps_its_conversations_going_takes_only_its_turn(registry, add_agent):
    agent, quiet = await add_agent(registry, 0, max_tasks=1), await team(registry, "quiet")
    task_ids = [(await call(registry, "ask")).json()["result"]["task"]["id"] for _ in range(3)]
    agent.seconds, calls = None, [call(registry, "running")]
    await until_started(agent, 4)
    calls += [call(registry, "quiet", quiet), *(call(registry, "answer", taskId=task_id) for task_id in task_ids)]
    await until_waiting(registry, 4)

    agent.seconds = 0
    agent.finish()
    await asyncio.gather(*calls)

    assert "quiet" in agent.started[4:6]


@pytest.mark.parametrize("streaming", [True, False])
async def test_a_slot_is_held_until_the_task_ends_even_if_its_request_does_not_last(registry, add_agent, streaming):
    agent = await add_agent(registry, streaming=streaming, max_tasks=1)
    await call(registry, "early", early=True)
    leaving = call(registry, "leaves")
    await until_waiting(registry, 1)
    assert agent.started == ["early"]

    agent.finish()
    await until_started(agent, 2)
    leaving.cancel()
    await eventually(lambda: not registry.operations.gateway.is_busy)
    last = call(registry, "last")
    await until_waiting(registry, 1)
    await asyncio.sleep(0.05)
    agent.finish()
    await until_started(agent, 3)
    agent.finish()

    assert "done: last" in (await last).text and agent.most_at_once == 1


@pytest.mark.parametrize(("binding", "version"), [("JSONRPC", "0.3"), ("HTTP+JSON", "1.0"), ("GRPC", "1.0")])
async def test_an_agent_on_the_official_sdk_gets_its_next_call_when_a_task_is_canceled(registry, binding, version):
    caller = SkillCaller(registry.http)
    async with TaskAgent("Echo").running(binding, version) as agent:
        await registry.register(agent.url, max_tasks=1)
        hanging = await caller.send("hang", configuration={"returnImmediately": True})
        waiting = asyncio.create_task(caller.send("next"))
        await until_waiting(registry, 1)
        await asyncio.sleep(0.05)
        assert len(agent.messages) == 1

        await caller.ask("CancelTask", {"id": hanging.task_id})

        assert (await waiting).text == "Echo: next"


async def test_an_abandoned_stream_with_no_task_frees_its_slot_after_the_call_timeout(start_registry, stubs):
    has_begun = asyncio.Event()

    async def babble(request, call):
        has_begun.set()
        send = await start_stream(request)
        while True:
            await send({"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "more"}]}})
            await asyncio.sleep(0.02)

    registry = await start_registry(call_timeout=1)
    record = await registry.register(scripted(stubs, babble, skill=SKILL).url, max_tasks=1)
    leaving = call(registry, method="SendStreamingMessage")
    await has_begun.wait()
    leaving.cancel()

    await until_slots_in_use(registry, record, 0)


async def test_the_abandoned_stream_of_an_agent_that_keeps_no_tasks_is_read_to_its_end(registry, stubs):
    may_finish = asyncio.Event()

    async def work(request, call):
        if call["method"] == "GetTask":
            return web.Response(status=501)
        send = await start_stream(request)
        await send({"task": task("TASK_STATE_WORKING")})
        await may_finish.wait()
        return await send({"task": task("TASK_STATE_COMPLETED", "done")})

    record = await registry.register(scripted(stubs, work, skill=SKILL).url, max_tasks=1, probe="reachable")
    async with registry.http.stream("POST", PATH, json=message(method="SendStreamingMessage")):
        pass
    await eventually(lambda: not registry.operations.gateway.is_busy)
    await until_slots_in_use(registry, record, 1)
    may_finish.set()

    await until_slots_in_use(registry, record, 0)


async def test_a_question_frees_its_slot_and_its_answer_goes_first_but_a_sample_goes_before_that(registry, add_agent):
    agent = await add_agent(registry, 0, max_tasks=1)
    task_id = (await call(registry, "ask")).json()["result"]["task"]["id"]
    agent.seconds, calls = None, []
    for waiting, (text, fields) in enumerate([("running", {}), ("new", {}), ("answer", {"taskId": task_id})]):
        calls.append(call(registry, text, **fields))
        await until_started(agent, 2)
        await until_waiting(registry, waiting)
    await registry.http.patch(f"/v1/agents/{agent.record['id']}", json={"samples": [{"send": "sample"}]})
    await eventually(lambda: len(registry.node.slots.waiting.firsts()) == 3)

    agent.seconds = 0
    agent.finish()
    await asyncio.gather(*calls)

    assert agent.started == ["ask", "running", "sample", "answer", "new"]


async def test_a_waiting_call_starts_nothing_if_its_caller_leaves_its_time_is_up_or_its_node_stops(registry, add_agent):
    agent = await add_agent(registry, max_tasks=1)
    await call(registry, "running", early=True)

    leaving = call(registry)
    await until_waiting(registry, 1)
    leaving.cancel()
    await until_waiting(registry, 0)

    overdue = call(registry, method="SendStreamingMessage")
    await until_waiting(registry, 1)
    registry.clock.advance(30)
    refused = await overdue
    assert (refused.status_code, refused.headers["Retry-After"], reason_of(refused)) == (429, "1", "AGENTS_FULL")

    await registry.node.call_log.flush()
    timed_out, left, _ = (await registry.get("/v1/calls"))["items"]
    assert (timed_out["outcome"], timed_out["attempts"], left["outcome"]) == ("not_delivered", [], "abandoned")
    assert timed_out["queued_seconds"] >= 30

    stopped = call(registry)
    await until_waiting(registry, 1)
    registry.operations.begin_shutdown()
    assert (await stopped).status_code == 503 and '"mayHaveStarted":"false"' in (await stopped).text
    assert agent.started == ["running"]


async def test_a_call_stays_in_its_region_until_that_is_full_and_waits_for_a_healthy_replica(registry, add_agent):
    eu = await add_agent(registry, max_tasks=5, labels={"region": "eu"})
    us = await add_agent(registry, max_tasks=1, labels={"region": "us"})
    last_resort = await add_agent(registry, weight=0)

    calls = [call(registry, query={"prefer": "region=eu"}) for _ in range(5)]
    await until_started(eu, 5)
    calls += [call(registry, query={"prefer": "region=eu"}) for _ in range(2)]
    await until_started(us, 1)
    await until_waiting(registry, 1)
    us.finish()
    await until_started(us, 2)

    assert not last_resort.started
    for agent in (*[eu] * 5, us):
        agent.finish()
    await asyncio.gather(*calls)


async def test_another_node_frees_the_slot_of_a_task_whose_node_has_stopped(two_nodes, add_agent):
    first, second = two_nodes
    agent = await add_agent(first, max_tasks=1)
    await second.node.follower.sync()
    await call(second, "orphan", early=True)
    await second.stop()

    waiting = call(first, early=True)
    await until_waiting(first, 1)
    agent.finish()

    assert (await waiting).is_success and agent.most_at_once == 1


async def test_a_quota_is_for_each_owner_and_its_retry_after_is_true(registry, add_agent):
    await add_agent(registry, 0, calls_per_minute=2)
    await add_agent(registry, 0, calls_per_minute=100)
    busy, other = await team(registry, "busy"), await team(registry, "other")

    *taken, refused = [await call(registry, headers=busy) for _ in range(3)]

    assert [reply.status_code for reply in taken] == [200, 200]
    assert (refused.status_code, reason_of(refused)) == (429, "QUOTA_EXCEEDED")
    assert (await call(registry, headers=other)).status_code == 200
    registry.clock.advance(int(refused.headers["Retry-After"]))
    assert "done: job" in (await call(registry, headers=busy)).text


async def test_the_client_waits_out_a_429_if_its_timeout_allows(start_registry, add_agent):
    registry = await start_registry(max_wait=0)
    agent = await add_agent(registry, 0, max_tasks=1)
    async with AsyncDiscoveryClient(registry.url, registry.token) as discovery:
        first = await discovery.call(SKILL, "first")
        await until_slots_in_use(registry, agent.record, 0)
        agent.seconds = None
        await call(registry, "running", early=True)
        calls = asyncio.gather(discovery.call(SKILL, "new"), first.send("next turn"))
        waits = registry.operations.gateway.capacity.waits.by_skill["default", SKILL]
        await eventually(lambda: sum(waits.buckets) >= 4)  # so both have been refused
        agent.seconds = 0
        agent.finish()
        assert [reply.text for reply in await calls] == ["done: new", "done: next turn"]

        await registry.http.patch(f"/v1/agents/{agent.record['id']}", json={"calls_per_minute": 1})
        await call(registry)
        with pytest.raises(CallFailed, match="messages a minute") as refusal:
            await discovery.call(SKILL, "too many", timeout=20)
    assert refusal.value.retry_after > 20 and not refusal.value.may_have_started


async def test_the_metrics_show_slots_and_waiting_calls_to_those_who_can_read_the_skill(registry, add_agent):
    agent = await add_agent(registry, max_tasks=1)
    stranger = await registry.new_token("stranger", "reader", read_namespaces=["other"])

    async def readings(headers=None):
        text = (await registry.http.get("/metrics", headers=headers)).text
        values = dict(re.findall(rf'(\w+){{namespace="default",skill="{SKILL}"}} (\S+)', text))
        names = ("slots", "slots_in_use", "waiting_calls", "wait_seconds_count")
        return [values.get(f"agent_registry_skill_{name}") for name in names]

    assert await readings() == ["1.0", "0.0", "0.0", "0.0"]
    await call(registry, early=True)
    waiting = call(registry, early=True)
    await until_waiting(registry, 1)
    assert await readings() == ["1.0", "1.0", "1.0", "1.0"]
    assert await readings(stranger) == [None] * 4
    agent.finish()
    await waiting
