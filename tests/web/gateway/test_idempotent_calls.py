"""An idempotent call of the Python client fails over through the gateway as it does without it."""

import asyncio

import pytest

from registry import AsyncDiscoveryClient, CallFailed
from registry.protocol.calls import ATTEMPT_TIMEOUT
from tests.support.harness import eventually
from tests.web.gateway.parts import refusal, result, scripted, task

FIRST = {"first": "yes"}


@pytest.fixture
async def client(registry):
    async with AsyncDiscoveryClient(registry.url, registry.token) as client:
        yield client


async def test_a_failed_task_is_run_again_at_another_replica(registry, add_agent, client):
    failing = await add_agent(registry, "Failing", labels=FIRST, max_tasks=5)
    failing.fails = True
    await add_agent(registry)

    reply = await client.call("echo", "hi", idempotent=True, prefer=FIRST)

    assert (reply.text, len(failing.messages)) == ("Echo: hi", 1)


@pytest.mark.parametrize("setting", [{"callers": []}, {"max_tasks": 1}])
async def test_a_slow_replica_is_left_for_the_next(registry, add_agent, client, setting):
    slow, quick = await add_agent(registry, "Slow", labels=FIRST, **setting), await add_agent(registry)
    quick.may_finish.set()

    reply = await client.call("echo", "hang", idempotent=True, attempt_timeout=1, prefer=FIRST, timeout=20)

    assert (reply.text, len(slow.messages)) == ("Echo: hang", 1)


async def test_a_call_that_is_not_idempotent_ends_with_its_one_attempt(registry, add_agent, client):
    await add_agent(registry, callers=[])

    with pytest.raises(CallFailed, match=r"did not finish within 0\.2 s"):
        await client.call("echo", "hang", attempt_timeout=0.2, timeout=20)


async def test_a_replica_that_is_left_keeps_its_slot_until_its_task_ends(registry, stubs, caller):
    may_answer, messages = asyncio.Event(), []

    async def answer(request, call):
        messages.append(call)
        await may_answer.wait()
        return result(task("completed", "done"))

    await registry.register(scripted(stubs, answer, streaming=False).url, max_tasks=1)
    impatient = caller.but(headers=caller.headers | {ATTEMPT_TIMEOUT: "0.2"})

    assert "did not finish within 0.2 s" in str(await refusal(impatient.send("hi")))
    waiting = asyncio.create_task(caller.send("hi"))
    await eventually(lambda: messages and registry.operations.gateway.capacity.slots.waiting)
    assert len(messages) == 1
    may_answer.set()
    assert (await waiting).text == "done"


async def test_the_time_limit_must_be_a_positive_number(caller):
    for value in ("0", "nan", "inf", "soon"):
        error = await refusal(caller.but(headers=caller.headers | {ATTEMPT_TIMEOUT: value}).send("hi"))
        assert "positive number of seconds" in str(error)
