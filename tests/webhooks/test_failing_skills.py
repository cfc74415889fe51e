"""A skill whose calls all fail is announced, whether or not it has another replica."""

import pytest

from tests.support.stubs import reply
from tests.webhooks.steps import fail, recover, wait


async def report(registry, agent, headers=None, **counts):
    tally = {"agent_id": agent["id"], "skill": "echo", **counts}
    (await registry.http.post("/v1/usage", json={"tallies": [tally]}, headers=headers)).raise_for_status()
    await registry.operations.usage.flush()


@pytest.mark.on_both_databases
async def test_an_only_replica_that_fails_every_task_is_announced_until_one_succeeds(registry, stubs, subscribe):
    agent, receiver = await registry.register(stubs.agent("echo").url), await subscribe(registry)
    reader = await registry.new_token("shop", "reader")

    await report(registry, agent, reader, calls=30, failures=30)
    await wait(registry, 1)
    assert receiver.types == ["skill.failing"]
    assert receiver.messages[0]["data"]["callers"] == ["shop"]
    assert await registry.resolve("echo") == [agent["id"]]

    registry.clock.advance(7200)
    await registry.operations.usage.tidy()
    await report(registry, agent, reader, calls=1, rejected=1)
    await wait(registry, 1)
    assert receiver.types == ["skill.failing"]

    await report(registry, agent, reader, calls=1)
    await wait(registry, 1)
    assert receiver.types == ["skill.failing", "skill.working"]


async def test_failures_between_another_callers_successes_raise_no_alert(registry, stubs, subscribe):
    agent, receiver = await registry.register(stubs.agent("echo").url), await subscribe(registry)

    for _ in range(3):
        await report(registry, agent, calls=1)
        await report(registry, agent, calls=30, failures=30)
        await wait(registry, 1, 1)

    assert receiver.types == []


async def test_a_proxy_with_nothing_behind_it_is_announced_through_the_gateway(registry, stubs, subscribe):
    stub = stubs.agent("echo")
    stub.serve_endpoint(reply(401))
    await registry.register(stub.url)
    receiver = await subscribe(registry)
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hello"}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}

    for _ in range(5):
        await registry.http.post("/call/default/echo/", json=call, headers={"A2A-Version": "1.0"})
    await registry.operations.usage.flush()
    await wait(registry, 1)

    assert receiver.types == ["skill.failing"]


async def test_a_failing_skill_that_is_lost_and_returns_ends_both_alerts(registry, stubs, subscribe):
    stub = stubs.agent("echo")
    agent = await registry.register(stub.url)
    events = ["skill.failing", "skill.working", "skill.unavailable", "skill.available"]
    receiver = await subscribe(registry, events=events)

    await report(registry, agent, calls=5, failures=5)
    await wait(registry, 1)
    await fail(registry, stub, agent)
    await wait(registry, 1)
    await recover(registry, stub, agent)
    await wait(registry, 1)
    await report(registry, agent, calls=1)
    await wait(registry, 1)

    assert receiver.types[:2] == ["skill.failing", "skill.unavailable"]
    assert sorted(receiver.types[2:4]) == ["skill.available", "skill.failing"]
    assert receiver.types[4:] == ["skill.working"]
