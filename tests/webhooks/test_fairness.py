"""One owner's mass outage neither delays another's alert nor pushes it out of the outbox."""

import pytest

from registry.store import webhooks
from registry.webhooks.monitor import Monitor
from tests.support.stubs import reply
from tests.webhooks.steps import fail, wait


@pytest.fixture
async def registry(start_registry):
    return await start_registry(allow_network=("127.0.0.1/32",), check_interval=10**7, max_undelivered_events=20)


@pytest.fixture
async def agents(registry, stubs):
    """`large` has an agent with 200 skills, and `small` one with one. Each comes with its stub."""
    offers = {"large": [f"s{number}" for number in range(200)], "small": ["echo"]}
    served = {owner: stubs.agent(*skills, path=f"/{owner}") for owner, skills in offers.items()}
    return [
        (it, await registry.register(it.url, headers=await registry.new_token(owner))) for owner, it in served.items()
    ]


async def test_owners_take_turns_at_being_judged(registry, agents):
    monitor = Monitor([], grace=30)
    registry.node.directory.subscribe(monitor.update)
    monitor.step(0, 1000, 1000, baseline=True)
    for agent in agents:
        await fail(registry, *agent)
    monitor.step(0, 1000, 1000)

    first = monitor.step(1, 1000, 4).announcements

    assert [it.after.subject.kind for it in first if it.entries[0].record.owner == "small"] == ["skill", "agent"]


@pytest.mark.on_both_databases
async def test_a_small_owners_events_go_ahead_of_a_flood_and_outlast_it(registry, agents, subscribe):
    receiver = await subscribe(registry)
    receiver.reply = reply(500)
    for agent in agents:
        await fail(registry, *agent)
        await wait(registry, 1)
    shown = await registry.get(receiver.path)
    assert (shown["undelivered"], shown["dropped"]) == (20, 183)

    receiver.reply = reply(204)
    await wait(registry, 5)

    events = [(it["type"], it["data"]["agents"][0]["owner"]) for it in await receiver.until(20)]
    assert [kind for kind, owner in events[:3] if owner == "small"] == ["skill.unavailable", "agent.down"]


async def test_a_chat_message_is_made_from_a_bounded_number_of_bytes(registry, agents, subscribe, monkeypatch):
    monkeypatch.setattr(webhooks, "_BYTES_AT_ONCE", 2000)
    receiver = await subscribe(registry, format="slack")

    await fail(registry, *agents[0])
    await wait(registry, 1)

    assert 0 < 20 - (await registry.get(receiver.path))["undelivered"] < 10


async def test_events_expire_after_a_day_though_a_newer_one_of_another_owner_goes_first(registry, agents, subscribe):
    receiver = await subscribe(registry)
    receiver.reply = reply(500)
    for agent in agents:
        await fail(registry, *agent)
        await wait(registry, 1, 50_000)

    assert (await registry.get(receiver.path))["undelivered"] == 2
