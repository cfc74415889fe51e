"""Which replica gets a call, and which gets its follow-ups."""

import asyncio
from collections import Counter

import pytest
from aiohttp import web

from registry.operations.gateway.turn import ABSENCE_SECONDS
from tests.support.harness import eventually
from tests.web.gateway.parts import RpcError, SkillCaller, result, scripted, start_stream, task


@pytest.mark.on_postgres
async def test_follow_ups_reach_their_replica_from_any_node_also_after_a_restart(start_registry, add_agent):
    first, second = await start_registry(), await start_registry(crawler=False)
    agents = [await add_agent(first, name) for name in "ABC"]
    headers = await first.new_token("app", "reader", call_namespaces=["default"])
    asked = [await SkillCaller(first.http, headers).send("ask", contextId=f"chat {n}" * (n % 2)) for n in range(12)]
    await first.http.patch(f"/v1/agents/{agents[0].record['id']}", json={"draining": True})
    await first.stop()
    restarted = await start_registry(crawler=False)

    for question in asked:
        name = question.text[0]
        done = await SkillCaller(second.http, headers).send("Paris", taskId=question.task_id)
        again = await SkillCaller(restarted.http, headers, version="0.3").ask("GetTask", {"id": question.task_id})
        assert (done.text, done.context_id) == (again.text, again.context_id) == (f"{name}: Paris", question.context_id)
        history = again.events[0].history  # a2a-sdk 1.3.0 makes up a context for an answer that names none
        assert ({it.task_id for it in history}, history[0].context_id) == ({done.task_id}, done.context_id)
        related = await SkillCaller(second.http, headers).send("more", referenceTaskIds=[done.task_id])
        assert (related.text, related.events[0].history[0].reference_task_ids) == (f"{name}: more", (done.task_id,))
        if question.context_id.startswith("gw1."):
            assert (await SkillCaller(restarted.http, headers).send("chat", contextId=done.context_id)).text == name


async def test_a_made_up_context_stays_on_one_replica_until_that_fails(registry, add_agent, caller):
    agents = {name: await add_agent(registry, name) for name in "AB"}

    async def placed():
        return [(await caller.send("chat", contextId=f"chat {n}")).text for n in range(20)]

    before = await placed()
    assert await placed() == before
    assert set(before) == {"A", "B"}
    await agents["A"].stop()
    await registry.refresh(agents["A"].record)
    await registry.until_status(agents["A"].record, "down")
    registry.clock.advance(ABSENCE_SECONDS)
    assert set(await placed()) == {"B"}


async def test_a_dead_replica_fails_no_new_call_and_its_follow_ups_say_that_it_is_gone(registry, add_agent, caller):
    dying = await add_agent(registry, "A")
    asked = await caller.send("ask")
    await add_agent(registry, "B", weight=0)
    await dying.stop()

    assert {(await caller.send("hi", stream=bool(n % 2))).text for n in range(4)} == {"B: hi"}
    await registry.until_status(dying.record, "down")  # the failed attempt had it probed
    with pytest.raises(RpcError, match="is gone: it has stopped or is down"):
        await caller.send("Paris", taskId=asked.task_id)
    await registry.http.delete(f"/v1/agents/{dying.record['id']}")
    with pytest.raises(RpcError, match="is gone: it is no longer registered"):
        await caller.send("hi", contextId=asked.context_id)


@pytest.mark.parametrize(("status", "goes_on"), [(503, True), (429, True), (401, True), (307, True), (500, False)])
async def test_only_a_message_that_was_not_started_goes_to_another(registry, stubs, add_agent, caller, status, goes_on):
    async def answer(request, call):
        return web.json_response({"detail": "private words"}, status=status, headers={"Location": "/elsewhere"})

    await registry.register(scripted(stubs, answer).url)
    with pytest.raises(RpcError, match=f"HTTP {status}") as failure:
        await caller.send("hi")
    assert "private" not in str(failure.value)
    assert "/elsewhere" not in stubs.paths()

    caller = caller.but(headers=None)  # another owner, for which no replica has been ejected
    spare = await add_agent(registry, weight=0)
    if goes_on:
        assert (await caller.send("hi")).text == "Echo: hi"
    else:
        with pytest.raises(RpcError, match="The call failed"):
            await caller.send("hi")
        assert not spare.messages


async def test_a_failing_replica_goes_last_and_an_idempotent_call_never_fails(registry, add_agent, caller):
    failing = await add_agent(registry, "A", weight=1_000_000)
    await add_agent(registry, "B")
    failing.fails = True

    assert (await caller.but(path="/call/default/echo?idempotent=true").send("hi")).text == "B: hi"
    assert Counter([(await caller.send("hi")).state for _ in range(8)]) == {"failed": 2, "completed": 6}


async def test_calls_are_counted_by_caller_and_polls_are_not(registry, add_agent, caller):
    await add_agent(registry)
    done = await caller.send("hi", stream=True)
    await caller.ask("GetTask", {"id": done.task_id})
    await caller.send("fail")

    async def usage():
        await registry.settle(after=60)
        return [(it["caller"], it["calls"], it["failures"]) for it in (await registry.get("/v1/usage"))["items"]]

    assert await eventually(usage) == [("app", 2, 1)]


async def test_a_silent_agent_and_a_task_that_never_changes_are_given_up(start_registry, stubs):
    registry = await start_registry(call_timeout=0.3)

    async def answer(request, call):
        if call["method"] == "SendStreamingMessage":
            await (await start_stream(request))(task("working"))
            await asyncio.Event().wait()
        return result(task("working"))

    await registry.register(scripted(stubs, answer).url)

    with pytest.raises(RpcError, match="did not answer in time"):
        await SkillCaller(registry.http).send("hi", stream=True)
    with pytest.raises(RpcError, match=r"has not changed for 0\.3 s|did not answer in time"):
        await SkillCaller(registry.http).send("hi")


async def test_at_shutdown_a_call_gets_its_grace_and_then_an_error(start_registry, add_agent):
    registry = await start_registry(call_grace=1.5)
    quick, slow = await add_agent(registry, "A", labels={"n": "a"}), await add_agent(registry, "B", labels={"n": "b"})
    calls = [SkillCaller(registry.http, path=f"/call/default/echo?label=n={n}").send("hang") for n in "ab"]
    calls = asyncio.gather(*calls, return_exceptions=True)
    await eventually(lambda: quick.messages and slow.messages)

    registry.operations.access.end_open_requests()
    await asyncio.sleep(0.05)
    quick.may_finish.set()

    finished, cut = await calls
    assert (finished.text, cut.status, "stopping" in str(cut)) == ("A: hang", 503, True)
