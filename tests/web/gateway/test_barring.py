"""What an admin's block or drain does to calls that have begun."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.harness import eventually
from tests.web.gateway.parts import RpcError, SkillCaller


async def refusal(call):
    with pytest.raises(RpcError) as raised:
        await call
    return raised.value


@pytest.mark.parametrize("skill", ["*", "echo"])
async def test_a_block_ends_open_calls_and_leaves_their_tasks_to_be_canceled(registry, add_agent, caller, skill):
    agent = await add_agent(registry, headers=await registry.new_token("vendor"))
    stream = caller.events(*caller.message("hang", stream=True))
    task_id = (await anext(stream)).task_id
    blocking = asyncio.create_task(caller.send("hang"))
    await eventually(lambda: len(agent.messages) == 2)
    innocent = await add_agent(registry, "Innocent")
    other = asyncio.create_task(caller.but(path="/call/default/echo/?owner=admin").send("hang"))
    await eventually(lambda: innocent.messages)

    block = {"namespace": "default", "owner": "vendor", "skill": skill, "state": "blocked"}
    (await registry.http.post("/v1/approvals", json=block)).raise_for_status()

    async def rest_of_the_stream():
        return [event async for event in stream]

    async with asyncio.timeout(10):
        for call in (rest_of_the_stream(), blocking):
            ended = await refusal(call)
            assert ("blocked" in str(ended), ended.data[0]["metadata"]["mayHaveStarted"]) == (True, "true")
    for follow_up in (caller.ask("GetTask", {"id": task_id}), caller.send("more", taskId=task_id)):
        assert "can only be canceled" in str(await refusal(follow_up))
    assert (await caller.ask("CancelTask", {"id": task_id})).events[-1].status.state == "canceled"
    innocent.may_finish.set()
    assert (await other).text == "Innocent: hang"


async def test_an_admins_drain_starts_no_task_in_an_old_context_but_lets_open_ones_end(registry, add_agent, caller):
    vendor = await registry.new_token("vendor")
    agent = await add_agent(registry, "Drained", headers=vendor)
    asked, to_cancel, done = [await caller.send(text) for text in ("ask", "ask", "hi")]
    await caller.send("hi", contextId="made-up")
    await add_agent(registry, "Other")
    path = f"/v1/agents/{agent.record['id']}"

    await registry.http.patch(path, json={"draining": True}, headers=vendor)
    assert (await caller.send("hi", contextId=done.context_id)).text == "Drained: hi"

    await registry.http.patch(path, json={"draining": True})
    assert "An admin has drained" in str(await refusal(caller.send("hi", contextId=done.context_id)))
    assert (await caller.send("hi", contextId="made-up")).text == "Other: hi"
    assert (await caller.send("hi", referenceTaskIds=[done.task_id])).text == "Other: hi"
    assert (await caller.ask("GetTask", {"id": done.task_id})).text == "Drained: hi"
    assert (await caller.send("yes", taskId=asked.task_id, contextId=asked.context_id)).text == "Drained: yes"
    assert (await caller.ask("CancelTask", {"id": to_cancel.task_id})).events[-1].status.state == "canceled"


async def test_a_call_outlives_its_tokens_expiry(registry, add_agent):
    agent, expiry = await add_agent(registry), (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    token = await registry.new_token("app", "reader", call_namespaces=["default"], expires_at=expiry)
    call = asyncio.create_task(SkillCaller(registry.http, token).send("hang"))
    await eventually(lambda: agent.messages or call.done())

    registry.clock.advance(3601)
    agent.may_finish.set()
    assert (await call).text == "Echo: hang"
