"""Which events arise, what they say, and who hears of them."""

import json
from functools import partial

import pytest
from msgspec.structs import replace

from registry.domain.records import Degradation
from tests.support.stubs import make_card
from tests.webhooks.steps import decide, fail, recover, stop, wait


@pytest.mark.on_both_databases
async def test_a_skill_is_lost_with_its_last_agent_and_returns_with_the_first(registry, stubs, subscribe):
    first, last = (stubs.agent("issue_invoice", path=f"/{name}", name=name) for name in ("first", "last"))
    agents = [await registry.register(stub.url) for stub in (first, last)]
    await registry.resolve("issue_invoice", headers=await registry.new_token("checkout", "reader"))
    receiver = await subscribe(registry)

    await fail(registry, first, agents[0])
    await wait(registry, 1)
    assert receiver.types == ["agent.down"]
    await fail(registry, last, agents[1])
    await wait(registry, 1)
    await recover(registry, first, agents[0])
    await wait(registry, 60)

    assert receiver.types[1:] == ["skill.unavailable", "agent.down", "skill.available", "agent.recovered"]
    lost = receiver.messages[1]
    assert set(lost) == {"type", "timestamp", "data"}
    data = lost["data"]
    assert (data["namespace"], data["skill"], data["callers"]) == ("default", "issue_invoice", ["checkout"])
    assert [(it["name"], "502" in it["reason"]) for it in data["agents"]] == [("last", True), ("first", True)]
    for event in receiver.messages:
        assert event["data"]["link"].startswith(registry.url)
        assert (await registry.http.get(event["data"]["link"])).status_code == 200


async def test_what_was_broken_before_the_webhook_is_no_news_but_its_recovery_is(registry, stubs, subscribe):
    stub = stubs.agent("echo")
    agent = await registry.register(stub.url)
    await registry.http.delete((await subscribe(registry)).path)
    await fail(registry, stub, agent)
    receiver = await subscribe(registry)

    await wait(registry, 60, 60)
    await recover(registry, stub, agent)
    await wait(registry)

    assert receiver.types == ["skill.available", "agent.recovered"]


@pytest.mark.on_both_databases
async def test_a_rolling_deploy_that_adds_a_skill_raises_no_alarm(start_registry, stubs, subscribe):
    registry = await start_registry(require_approval=("default",))
    await decide(registry, "admin", "echo")
    old = [await registry.register(stubs.agent("echo", path=f"/old{n}").url, lease_seconds=900) for n in range(2)]
    receiver = await subscribe(registry)

    for n, agent in enumerate(old):
        await registry.register(stubs.agent("echo", "shout", path=f"/new{n}").url, lease_seconds=900)
        await stop(registry, agent)
        await wait(registry, 5)
    await wait(registry, 60)

    assert [(it["type"], it["data"]["skill"]) for it in receiver.messages] == [("approval.requested", "shout")]
    assert (await registry.http.get(receiver.messages[0]["data"]["link"])).status_code == 200


async def test_a_restart_of_the_only_agent_raises_no_alarm_but_a_stop_does(registry, stubs, subscribe):
    stub, long_dead = stubs.agent("echo"), stubs.agent("echo", path="/dead")
    agent = await registry.register(stub.url, lease_seconds=900)
    await fail(registry, long_dead, await registry.register(long_dead.url))
    receiver = await subscribe(registry)

    await stop(registry, agent)
    await wait(registry, 10)
    await stubs.stop()
    assert (await registry.register(stub.url, lease_seconds=900))["status"] == "down"  # it does not listen yet
    await wait(registry, 10)
    await stubs.start()
    await recover(registry, stub, agent)
    await wait(registry, 60)
    assert receiver.types == []

    await registry.http.delete(f"/v1/agents/{agent['id']}")
    await wait(registry, 20)
    assert receiver.types == []
    await wait(registry, 10)
    assert receiver.types == ["skill.unavailable"]


async def test_a_flapping_agent_is_announced_as_down_until_it_is_steady(registry, stubs, subscribe):
    stub = stubs.agent("echo")
    agent = await registry.register(stub.url)
    receiver = await subscribe(registry, events=["skill.unavailable", "skill.available"])

    for _ in range(5):
        await fail(registry, stub, agent)
        await wait(registry, 10)
        await recover(registry, stub, agent)
        await wait(registry, 10)
    assert receiver.types == ["skill.unavailable", "skill.available"] * 2 + ["skill.unavailable"]
    assert receiver.messages[-1]["data"]["flapping"]

    await wait(registry, 120)
    assert receiver.types[5:] == ["skill.available"]


async def test_a_degraded_agent_is_announced_and_its_skill_is_not_lost(registry, stubs, subscribe):
    agent = await registry.register(stubs.agent("echo").url)
    receiver = await subscribe(registry)

    for degraded in (Degradation("calls", "Its calls fail.", registry.clock()), None):
        record = registry.node.directory.entries[agent["id"]].record
        await registry.node.writer.edit(record, "test", "degrade", partial(_degrade, degraded))
        await wait(registry, 1)

    assert receiver.types == ["agent.degraded", "agent.recovered"]
    assert receiver.messages[0]["data"]["agents"][0]["reason"] == "Its calls fail."


def _degrade(degraded, state):
    return replace(state, agent=replace(state.agent, degraded=degraded))


async def test_a_changed_card_says_what_could_break_callers(registry, stubs, subscribe):
    stub = stubs.agent({"id": "read", "inputModes": ["text/plain", "application/pdf"]}, "refund")
    agent = await registry.register(stub.url)
    receiver = await subscribe(registry, events=["card.changed"])

    stub.card |= make_card(f"{stub.url}/rpc", "read", "write", version="2.0.0")
    await registry.refresh(agent)
    await wait(registry)
    stub.card["description"] = "Another description."
    await registry.refresh(agent)
    await wait(registry)

    breaking, harmless = (event["data"] for event in receiver.messages)
    assert breaking["breaking"] == ["The skill read no longer takes application/pdf.", "The skill refund has gone."]
    assert (breaking["changes"]["skills_added"], breaking["changes"]["version"]) == (["write"], ["1.0.0", "2.0.0"])
    assert "breaking" not in harmless and harmless["changes"]["other_fields"] == ["description"]


async def test_a_webhook_hears_only_of_what_its_token_could_see(start_registry, stubs, subscribe):
    registry = await start_registry(allow_network=("127.0.0.1/32",), require_approval=("default",))
    names = ("owner", "colleague", "shopper")
    owner, colleague, shopper = [await registry.new_token(name) for name in names]
    outsider = await registry.new_token("outsider", namespaces=["elsewhere"], read_namespaces=["default"])
    await decide(registry, "owner", "echo")
    receivers = [await subscribe(registry, headers=it) for it in (None, owner, colleague, outsider)]
    stub = stubs.agent("echo", "secret_plan")
    agent = await registry.register(stub.url, headers=owner)
    await registry.resolve("echo", headers=shopper)
    await wait(registry, 1)

    stub.card |= make_card(f"{stub.url}/rpc", "echo", "secret_merger", version="2.0.0")
    await registry.refresh(agent)
    await wait(registry, 1)
    await fail(registry, stub, agent)
    await wait(registry, 1)

    to_admin, to_owner, to_colleague, to_outsider = (json.dumps(it.messages) for it in receivers)
    for text in ("secret_plan", "secret_merger", "shopper"):
        assert text in to_admin and text in to_owner and text not in to_colleague
    assert receivers[2].types == ["card.changed", "skill.unavailable", "agent.down"]
    assert to_outsider == "[]"


async def test_a_blocked_skill_is_unavailable(registry, stubs, subscribe):
    await registry.register(stubs.agent("echo").url)
    receiver = await subscribe(registry)

    await decide(registry, "admin", "echo", "blocked")
    await wait(registry, 30)

    assert [(it["type"], it["data"]["skill"]) for it in receiver.messages] == [("skill.unavailable", "echo")]
