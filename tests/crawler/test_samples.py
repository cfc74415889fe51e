"""Samples, sent to agents on the official SDK."""

import asyncio
import json

import pytest
from a2a.types import TaskState
from aiohttp import web

from registry.crawler import sampler
from tests.client.parts import Agent
from tests.support.access import token_id
from tests.support.harness import eventually
from tests.support.receivers import Receiver
from tests.support.stubs import hang, jsonrpc

HELLO = {"send": "hello", "expect": {"contains": "right: HELLO"}}


@pytest.fixture
async def registry(start_registry):
    return await start_registry(allow_network=("127.0.0.1/32",))


@pytest.fixture
def start_agent():
    """An agent's answer starts with its name, so one named `Wrong` fails the sample."""
    agents = []

    def start(name="Right", **options):
        agents.append(Agent("echo", name=name, **options).start())
        return agents[-1]

    yield start
    for agent in agents:
        agent.stop(wait=False)


def answering(stub, respond):
    """Have a stub pass its probe, and give each message to `respond`. Returns the list of those requests."""
    requests = []

    async def endpoint(request):
        if (await request.json())["method"] != "SendMessage":
            return await jsonrpc("GetTask")(request)
        requests.append(request)
        return respond(await request.json())

    stub.serve_endpoint(endpoint)
    return requests


def says(text):
    message = {"messageId": "1", "role": "ROLE_AGENT", "parts": [{"text": text}]}
    return lambda call: web.json_response({"jsonrpc": "2.0", "id": call["id"], "result": {"message": message}})


async def call(registry, text, **ids):
    message = {"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}], **ids}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    return (await registry.http.post("/call/default/echo/", json=body, headers={"A2A-Version": "1.0"})).json()


@pytest.mark.on_both_databases
async def test_an_expired_key_is_announced_with_no_traffic_and_a_pass_brings_the_agent_back(
    registry, start_agent, stubs
):
    served, receiver = (
        start_agent(),
        await Receiver(stubs).subscribe(registry, events=["agent.down", "agent.recovered"]),
    )
    agent = await registry.register(served.url, samples=[HELLO])
    assert (agent["status"], agent["proved_by"], len(served.messages)) == ("live", "sample", 1)
    assert dict(served.messages[0].metadata) == {"agent-registry/sample": True}

    served.fails = True
    await registry.settle(after=290)
    assert len(served.messages) == 1
    await registry.settle(after=10)
    registry.clock.advance(1)

    (event,) = await receiver.until(1)
    assert (len(served.messages), await registry.resolve("echo")) == (3, "no_live_agent")
    assert "its task ended in the state failed" in event["data"]["agents"][0]["reason"]
    (result,) = (await registry.agent(agent))["sample_results"]
    assert (result["expect"]["contains"], result["last"]["reply"]) == ("right: HELLO", "Out of paper.")
    stranger = await registry.get(f"/v1/agents/{agent['id']}", headers=await registry.new_token("other", "reader"))
    for secret in ("hello", "paper"):
        assert secret not in json.dumps([stranger, event]).lower()

    served.fails = False
    await registry.settle(after=5)
    await receiver.until(2)
    assert (receiver.types, await registry.resolve("echo")) == (["agent.down", "agent.recovered"], [agent["id"]])


async def test_a_canary_that_answers_nonsense_never_gets_a_call(registry, start_agent):
    good, canary = start_agent(), start_agent("Wrong")
    await registry.register(good.url, samples=[HELLO])
    canary.delay = 0.1

    registering = asyncio.create_task(registry.register(canary.url, samples=[HELLO], weight=100))
    while not registering.done():
        assert "Right: work" in str(await call(registry, "work"))

    assert registering.result()["status"] == "down"
    assert {message.parts[0].text for message in canary.messages} == {"hello"}


async def test_a_new_version_or_process_waits_for_its_samples_and_another_edit_does_not(registry, stubs):
    stub = stubs.agent("echo")
    sent = answering(stub, says("Right: hello"))
    agent = await registry.register(stub.url, samples=[HELLO])

    stub.card["description"] = "Reworded."
    await registry.settle(after=9)
    stub.card["version"] = "2.0.0"
    await registry.settle(after=9)
    await registry.register(stub.url)

    history = (await registry.get(f"/v1/agents/{agent['id']}/history"))["items"]
    conditions = [entry["condition"] for entry in reversed(history) if entry["kind"] == "status"]
    assert (conditions, len(sent)) == (["live", "pending", "live", "pending", "live"], 4)


async def test_a_sample_that_times_out_is_canceled_and_delays_no_probe(registry, start_agent):
    served = start_agent()
    agent = await registry.register(served.url, samples=[{"send": "hang", "timeout_seconds": 1}], wait=0)
    await eventually(lambda: served.messages)

    checked_at = (await registry.agent(agent))["checked_at"]
    registry.clock.advance(9)
    await registry.node.crawler.settle()
    assert (await registry.agent(agent))["checked_at"] > checked_at

    await registry.until_status(agent, "down")
    assert "did not finish within 1 s" in (await registry.agent(agent))["reason"]
    query = {"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": served.messages[0].task_id}}
    task = (await registry.http.post(served.url, json=query, headers={"A2A-Version": "1.0"})).json()["result"]
    assert task["status"]["state"] == TaskState.Name(TaskState.TASK_STATE_CANCELED)


@pytest.mark.parametrize(("status", "expected"), [(429, "live"), (503, "live"), (401, "down"), (500, "down")])
async def test_an_agent_that_is_only_busy_has_not_failed(registry, stubs, status, expected):
    stub = stubs.agent("echo")
    answering(stub, says("Right: hello"))
    agent = await registry.register(stub.url, samples=[HELLO])

    sent = answering(stub, lambda call: web.Response(status=status))
    await registry.settle(after=300)
    await registry.settle(after=5)

    assert len(sent) >= 2
    assert (await registry.agent(agent))["status"] == expected


@pytest.mark.on_postgres
async def test_a_long_sample_is_sent_once_by_two_crawlers(start_registry, registry, start_agent):
    other, served = await start_registry(clock=registry.clock), start_agent()
    agent = await registry.register(served.url, samples=[{"send": "hang"}], wait=0)
    await eventually(lambda: served.messages)

    for _ in range(4):
        registry.clock.advance(8)
        for node in (registry.node, other.node):
            await node.sampler.keep_claims()
        assert [await node.sampler.step() for node in (registry.node, other.node)] == [0, 0]
    served.may_finish.set()

    await other.until_status(agent, "live")
    assert len(served.messages) == 1


async def test_a_failed_call_has_the_samples_sent_and_an_open_task_is_still_answered(registry, start_agent):
    served = start_agent()
    agent = await registry.register(served.url, samples=[HELLO])
    task = (await call(registry, "ask"))["result"]["task"]

    served.name = "Wrong"
    await call(registry, "fail")
    await registry.operations.usage.flush()
    await registry.until_status(agent, "down")

    answered = await call(registry, "Lima", taskId=task["id"], contextId=task["contextId"])
    assert answered["result"]["task"]["status"]["state"] == "TASK_STATE_COMPLETED"


async def test_a_sample_is_logged_and_is_not_usage(registry, start_agent):
    agent = await registry.register(start_agent().url, samples=[{"send": "mirror", "data": {"n": 1}}])

    (logged,) = await eventually(lambda: logged_calls(registry))

    assert (logged["source"], logged["outcome"], logged["attempts"][0]["agent_id"]) == (
        "sample",
        "succeeded",
        agent["id"],
    )
    assert (await registry.get("/v1/usage"))["items"] == []


async def logged_calls(registry):
    return (await registry.get("/v1/calls"))["items"]


async def test_samples_stop_when_their_owner_loses_the_right_to_call(registry, stubs):
    stub = stubs.agent("echo")
    sent = answering(stub, says("Right: hello"))
    team = await registry.new_token("team", call_namespaces=["default"])
    agent = await registry.register(stub.url, samples=[HELLO], headers=team)
    assert sent[0].headers["Agent-Registry-Caller"]

    await registry.http.patch(f"/v1/tokens/{await token_id(registry, 'team')}", json={"call_namespaces": []})
    await registry.settle(after=300)
    stopped = await registry.agent(agent)
    assert (len(sent), stopped["status"]) == (1, "live")
    assert "can no longer call" in stopped["sample_results"][0]["last"]["reason"]

    await registry.new_token("its next", owner="team", call_namespaces=["default"])
    await registry.settle(after=5)
    assert len(sent) == 2


async def test_one_owners_hung_samples_leave_room_for_anothers(start_registry, stubs, monkeypatch):
    monkeypatch.setattr(sampler, "_MOST_IN_FLIGHT", 4)
    monkeypatch.setattr(sampler, "_TOGETHER", 1)
    registry, hung = await start_registry(allow_network=("127.0.0.1/32",)), []
    flooder = await registry.new_token("flooder", call_namespaces=["default"])

    async def endpoint(request):
        if (await request.json())["method"] != "SendMessage":
            return await jsonrpc("GetTask")(request)
        hung.append(request)
        return await hang(request)

    for number in range(5):
        (stub := stubs.agent("echo", path=f"/{number}")).serve_endpoint(endpoint)
        await registry.register(stub.url, samples=[HELLO], headers=flooder, wait=0)
    await registry.node.crawler.settle()
    await eventually(lambda: len(hung) >= 2)

    answering(stub := stubs.agent("echo", path="/other"), says("right: HELLO"))
    assert ((await registry.register(stub.url, samples=[HELLO]))["status"], len(hung)) == ("live", 2)
