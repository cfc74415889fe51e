"""What the call log, usage and the process's log say of real calls through the gateway."""

import asyncio
import logging

import httpx
import pytest

from tests.call_log.parts import answering, calls, completed, send, task
from tests.support.access import NOBODY
from tests.support.harness import eventually

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACED = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
COUNTS = ("calls", "failures", "not_delivered", "rejected", "abandoned", "attempts", "failed_attempts")


@pytest.fixture
async def registry(start_registry):
    return await start_registry(allow_network=("127.0.0.1/32",), check_interval=3600)


async def usage(registry):
    """Each agent's counts that are not zero."""
    rows = (await registry.get("/v1/usage"))["items"]
    return {row["agent_id"]: {name: row[name] for name in COUNTS if row[name]} for row in rows}


async def expired_key(request):
    return task("FAILED", "Model API key expired")


async def test_a_failed_call_is_found_by_its_request_id_with_every_replica_and_its_cause(registry, stubs, caplog):
    caplog.set_level(logging.INFO)
    full = await registry.register(answering(stubs, 429).url)
    broken = await registry.register(answering(stubs, expired_key, version="2.0.0").url, weight=0)
    shop = await registry.new_token("shop", "reader", call_namespaces=["default"])

    reply = await send(registry.http, "default/ECHO", headers=shop | TRACED)

    request_id, got = reply.headers["X-Request-ID"], reply.json()["result"]["task"]
    [call] = await calls(registry, shop, request_id=request_id)
    expected = {"caller": "shop", "skill": "echo", "method": "SendMessage", "outcome": "failed", "trace_id": TRACE}
    expected |= {"reason": "Model API key expired", "task_id": got["id"], "context_id": got["contextId"]}
    assert {name: call[name] for name in expected} == expected
    assert [(tried["agent_id"], tried["version"], tried["outcome"], tried["error"]) for tried in call["attempts"]] == [
        (full["id"], "1.0.0", "not_delivered", "http_429"),
        (broken["id"], "2.0.0", "failed", "task_failed"),
    ]
    messages = [request.headers for request in stubs.requests if "Agent-Registry-Caller" in request.headers]
    assert {(sent["X-Request-ID"], sent["traceparent"]) for sent in messages} == {(request_id, TRACED["traceparent"])}
    [line] = [vars(record) for record in caplog.records if record.getMessage() == "call"]
    assert (line["call_id"], line["error"]) == (call["id"], "task_failed")
    assert "expired" not in str([vars(record) for record in caplog.records]) and "private" not in str(call)


@pytest.mark.parametrize("status", [429, 401])
async def test_calls_that_an_agent_refuses_count_as_failures(registry, stubs, status):
    agent = await registry.register(answering(stubs, status).url)

    for _ in range(5):
        await send(registry.http)

    counts = {"calls": 5, "failures": 5, "not_delivered": 5, "attempts": 5, "failed_attempts": 5}
    assert await usage(registry) == {agent["id"]: counts}


async def test_a_call_that_completes_at_its_second_replica_is_one_call_and_no_failure(registry, stubs):
    answers = iter([expired_key])
    first = await registry.register(answering(stubs, lambda request: next(answers, completed)(request)).url)
    second = await registry.register(answering(stubs, completed).url, weight=0)

    for _ in range(12):
        await send(registry.http, query="?idempotent=true")

    assert await usage(registry) == {
        first["id"]: {"calls": 11, "attempts": 12, "failed_attempts": 1},
        second["id"]: {"calls": 1, "attempts": 1},
    }


async def test_each_refusal_is_logged_and_only_a_rightful_callers_is_counted(registry, stubs):
    agent = await registry.register(answering(stubs, completed).url)
    await registry.http.patch(f"/v1/agents/{agent['id']}", json={"draining": True})
    rpc = {"jsonrpc": "2.0", "id": 1}

    await send(registry.http, "default/Echo")
    await send(registry.http, "default/unheard-of")
    await send(registry.http, headers=await registry.new_token("nosy", "reader") | TRACED)
    await send(registry.http, headers=NOBODY)
    await registry.http.post("/call/default/echo/", content="{")
    await registry.http.post("/call/default/echo/", json=rpc | {"method": "message/send", "params": {}})
    for method in ("GetTask", "Sing"):  # no messages
        await registry.http.post("/call/default/echo/", json=rpc | {"method": method, "params": {"id": "t"}})

    names = ("caller", "skill", "method", "outcome", "error", "trace_id")
    assert [tuple(call[name] for name in names) for call in await calls(registry)][::-1] == [
        ("admin", "echo", "SendMessage", "not_delivered", "no_live_agent", None),
        ("admin", "unheard-of", "SendMessage", "not_delivered", "unknown_skill", None),
        ("nosy", "echo", None, "not_delivered", "forbidden", TRACE),
        ("", "echo", None, "not_delivered", "unauthorized", None),
        ("admin", "echo", None, "rejected", "json_parse", None),
        ("admin", "echo", "SendMessage", "rejected", "invalid_params", None),
    ]
    assert await usage(registry) == {"": {"calls": 3, "failures": 1, "not_delivered": 1, "rejected": 2}}


async def test_a_call_shows_while_it_runs_and_is_abandoned_when_its_caller_leaves(registry, stubs):
    agent = await registry.register(answering(stubs, lambda request: asyncio.Event().wait()).url)

    calling = asyncio.create_task(send(registry.http))
    [call] = await eventually(lambda: calls(registry, outcome="running"))
    calling.cancel()

    [ended] = await eventually(lambda: calls(registry, outcome="abandoned"))
    assert (ended["id"], ended["attempts"][0]["outcome"]) == (call["id"], "abandoned") and call["seconds"] >= 1
    assert await usage(registry) == {agent["id"]: {"calls": 1, "abandoned": 1, "attempts": 1}}


async def test_a_call_that_returned_early_ends_when_a_poll_through_another_node_shows_its_end(
    registry, start_registry, stubs
):
    async def working(request):
        return task("WORKING")

    stub = answering(stubs, working)
    agent, other = await registry.register(stub.url), await start_registry(crawler=False)
    task_id = (await send(registry.http, configuration={"returnImmediately": True})).json()["result"]["task"]["id"]
    assert [call["outcome"] for call in await calls(registry)] == ["running"]
    for stored in stub.tasks.values():
        stored["status"] = task("FAILED", "Out of paper")["status"]

    for _ in range(2):
        poll = {"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": task_id}}
        await other.http.post("/call/default/echo/", json=poll)
        assert [(call["outcome"], call["reason"]) for call in await calls(other)] == [("failed", "Out of paper")]

    await registry.operations.usage.flush()
    assert await usage(other) == {agent["id"]: {"calls": 1, "failures": 1, "attempts": 1, "failed_attempts": 1}}


async def test_a_trace_shows_a_chain_of_agents_calls_with_no_collector(registry, stubs):
    def passing_on_to(skill):
        async def answer(request):
            async with httpx.AsyncClient(base_url=registry.url, headers=registry.http.headers, verify=False) as http:
                await send(http, f"default/{skill}", headers={"traceparent": request.headers["traceparent"]})
            return task("COMPLETED", "Done")

        return answer

    for skill, answer in (("plan", passing_on_to("book")), ("book", passing_on_to("pay")), ("pay", expired_key)):
        await registry.register(answering(stubs, answer, skill=skill).url)

    await send(registry.http, "default/plan", headers=TRACED)
    await send(registry.http, "default/pay", headers={"traceparent": f"00-{'0' * 32}-00f067aa0ba902b7-01"})

    assert [call["skill"] for call in await calls(registry, trace_id=TRACE)] == ["pay", "book", "plan"]
    assert (await calls(registry))[0]["trace_id"] is None
