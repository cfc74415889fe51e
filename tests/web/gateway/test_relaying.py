"""Every kind of caller reaches every kind of agent."""

import asyncio

import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.compat.v0_3.types import AgentCard as LegacyCard
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import Role, SendMessageRequest

from registry.calling.a2a.model import ArtifactUpdate, StatusUpdate, Task
from tests.support.agents import SdkAgent
from tests.support.harness import eventually
from tests.support.stubs import CARD_PATH
from tests.web.gateway.parts import chunk, scripted, start_stream, status, task

AT_ONCE = {"1.0": {"returnImmediately": True}, "0.3": {"blocking": False}}


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON", "GRPC"])
@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_every_method_of_both_versions_reaches_an_agent(registry, add_agent, caller, binding, version):
    agent = await add_agent(registry, "A", binding, version)
    for caller in (caller, caller.but(version="0.3")):  # noqa: B020
        for stream in (False, True):
            assert (await caller.send("你好", stream=stream)).text == "A: 你好"
            assert (await caller.send("chat", stream=stream)).text == "A"
            asked = await caller.send("ask", stream=stream)
            assert (asked.state, asked.text) == ("input-required", "A asks")
            done = await caller.send("Paris", stream=stream, taskId=asked.task_id, contextId=asked.context_id)
            assert (done.text, done.task_id, done.context_id) == ("A: Paris", asked.task_id, asked.context_id)
        assert (await caller.ask("GetTask", {"id": done.task_id})).text == "A: Paris"

        started = await caller.send("hang", configuration=AT_ONCE[caller.version])
        assert (await caller.ask("CancelTask", {"id": started.task_id})).state == "canceled"

        started = await caller.send("hang", configuration=AT_ONCE[caller.version])
        events = caller.events("SubscribeToTask", {"id": started.task_id})
        assert (await anext(events)).task_id == started.task_id
        agent.may_finish.set()
        assert [event async for event in events][-1].status.state == "completed"
        agent.may_finish.clear()


async def test_a_python_a2a_agent_serves_both_kinds_of_caller(registry, caller):
    with await asyncio.to_thread(SdkAgent, "python-a2a") as agent:
        await registry.register(agent.url)
        for stream in (False, True):
            done = await caller.send("hi", stream=stream, contextId="mine")
            assert (done.text, done.context_id) == ("Echo: hi", "mine")
        assert (await caller.ask("GetTask", {"id": done.task_id})).text == "Echo: hi"


@pytest.mark.parametrize("streaming", [False, True])
async def test_the_official_client_needs_only_the_url(registry, add_agent, caller, streaming):
    await add_agent(registry, streaming=False, labels={"env": "prod"})
    await add_agent(registry, "Staging")
    async with httpx.AsyncClient(headers=caller.headers, trust_env=False) as http:
        config = ClientConfig(httpx_client=http, streaming=streaming)
        client = await create_client(f"{registry.url}/call/default/echo?label=env=prod", config)
        for _ in range(5):
            request = SendMessageRequest(message=new_text_message("hi", role=Role.ROLE_USER))
            answers = [get_stream_response_text(it, "") async for it in client.send_message(request)]
            assert "".join(answers) == "Echo: hi"


async def test_the_card_keeps_the_filters_and_tells_nothing_of_the_replica(registry, add_agent, caller):
    agent = await add_agent(registry)
    await registry.http.patch(f"/v1/agents/{agent.record['id']}", json={"draining": True})

    for path in (CARD_PATH, "/.well-known/agent.json"):
        reply = await registry.http.get(f"/call/default/echo{path}?owner=admin", headers=caller.headers)
        assert LegacyCard.model_validate(reply.json()).url == f"{registry.url}/call/default/echo/?owner=admin"
        assert agent.url not in reply.text
    assert (await registry.http.get(f"/call/default/echo{CARD_PATH}?owner=other")).status_code == 404
    assert (await registry.http.get(f"/call/default/ecko{CARD_PATH}")).json()["code"] == "unknown_skill"


def said(text):
    return {"role": "agent", "messageId": "m", "taskId": "t1", "parts": [{"text": text}]}


ODD_STREAMS = {
    "no task first": [chunk("the "), chunk("answer"), status("completed")],
    "messages beside the task": [status("working"), said("the "), said("answer"), status("completed")],
    "a message and no final status": [task("working"), said("the answer")],
    "the answer in a remark": [task("submitted"), status("working", "the answer"), status("completed")],
    "the answer after the final status": [task("working"), status("completed"), task("completed", "the answer")],
    "the whole task once more": [task("working"), chunk("the answer"), task("completed", "the answer")],
    "a sub-task's events": [
        task("working"),
        chunk("not ") | {"taskId": "sub"},
        chunk("the answer"),
        status("completed"),
        status("failed") | {"taskId": "sub"},
    ],
}


@pytest.mark.parametrize("events", ODD_STREAMS.values(), ids=ODD_STREAMS)
async def test_an_odd_stream_becomes_a_task_and_its_updates(registry, stubs, caller, events):
    async def answer(request, call):
        send = await start_stream(request)
        return [await send(event) for event in events][-1]

    await registry.register(scripted(stubs, answer).url)

    streamed = await caller.send("hi", stream=True)
    first, *between, last = streamed.events
    assert (type(first), type(last), last.status.state) == (Task, StatusUpdate, "completed")
    assert all(
        isinstance(it, ArtifactUpdate) or (type(it), it.status.state) == (StatusUpdate, "working") for it in between
    )
    assert not next((it.append for it in between if isinstance(it, ArtifactUpdate)), False)
    assert streamed.text == (await caller.send("hi")).text == "the answer"


async def test_a_stream_ends_with_its_task_but_not_with_a_repeated_question(registry, stubs, caller):
    async def answer(request, call):
        send = await start_stream(request)
        await send(task("input-required"))
        if "taskId" in call["params"]["message"]:
            await asyncio.sleep(0.4)
            await send(task("completed", "done"))
        await asyncio.Event().wait()

    await registry.register(scripted(stubs, answer).url)

    asked = await caller.send("hi", stream=True)
    assert (await caller.send("Paris", stream=True, taskId=asked.task_id)).text == "done"


async def test_events_come_one_by_one_and_a_caller_that_leaves_ends_the_request(registry, stubs, caller):
    ended = []

    async def answer(request, call):
        try:
            await (await start_stream(request))(task("working"))
            await asyncio.Event().wait()
        finally:
            ended.append(call["method"])

    await registry.register(scripted(stubs, answer).url)

    events = caller.events(*caller.message("hi", stream=True))
    assert (await anext(events)).status.state == "working"
    await events.aclose()
    waiting = asyncio.create_task(caller.send("hi"))
    await eventually(lambda: sum("Agent-Registry-Caller" in it.headers for it in stubs.requests) == 2)
    waiting.cancel()

    await eventually(lambda: len(ended) == 2 and not registry.operations.gateway.is_busy)
