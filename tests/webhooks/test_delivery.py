"""How events reach a receiver that is slow, away or gone, and what survives the registry's own faults."""

import sqlite3
import time
from contextlib import closing
from email.utils import formatdate

import pytest
from sqlalchemy import delete
from standardwebhooks import Webhook

from registry.store.tables import changes
from tests.support.access import fake_dns
from tests.support.harness import Clock, eventually
from tests.support.receivers import Receiver
from tests.support.stubs import hang, reply
from tests.webhooks.steps import fail, recover, wait


@pytest.fixture
async def echo(registry, stubs):
    stub = stubs.agent("echo")
    return stub, await registry.register(stub.url)


@pytest.mark.on_both_databases
async def test_events_wait_in_order_for_a_receiver_that_is_away(registry, echo, subscribe):
    receiver = await subscribe(registry)
    receiver.reply = reply(500, "a private stack trace")

    await fail(registry, *echo)
    await wait(registry, 1, 5)
    await recover(registry, *echo)
    await wait(registry, 5)
    shown = await registry.get(receiver.path)
    assert (shown["state"], shown["reason"], shown["undelivered"]) == ("failing", "The receiver answered 500.", 4)
    assert "private" not in str(shown)

    receiver.reply = reply(204)
    await wait(registry, 5)
    assert receiver.types == ["skill.unavailable", "agent.down", "skill.available", "agent.recovered"]
    assert len({headers["webhook-id"] for _, headers in receiver.attempts}) == 4 < len(receiver.attempts)
    for body, headers in receiver.attempts:
        Webhook(receiver.webhook["secret"]).verify(body, headers)
    shown = await registry.get(receiver.path)
    assert (shown["state"], shown["undelivered"], shown["deliveries"][0]["status"]) == ("active", 0, 204)


@pytest.mark.parametrize("as_date", [False, True])
async def test_retries_slow_down_obey_retry_after_and_end_after_a_day(registry, echo, subscribe, as_date):
    failing, busy = [await subscribe(registry, events=["agent.down"]) for _ in range(2)]
    retry_after = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    failing.reply, busy.reply = reply(500), reply(429, Retry_After=retry_after)

    await fail(registry, *echo)
    await wait(registry, 1, 400, 50)
    assert (len(failing.attempts), len(busy.attempts)) == (2, 1)
    await wait(registry, 80_000)
    assert (len(failing.attempts), len(busy.attempts)) == (3, 2)

    await wait(registry, 7000)
    shown = await registry.get(failing.path)
    assert (len(failing.attempts), shown["undelivered"], shown["dropped"]) == (3, 0, 1)
    [delivery] = shown["deliveries"]
    assert (delivery["attempts"], "is down" in delivery["subject"]) == (3, True)


async def test_a_receiver_that_hangs_delays_no_other(registry, echo, subscribe):
    stuck, working = [await subscribe(registry) for _ in range(2)]
    stuck.reply = hang

    await fail(registry, *echo)

    assert len(await working.until(2)) == 2
    assert (len(stuck.attempts), (await registry.get(stuck.path))["deliveries"]) == (1, [])


async def test_gone_disables_a_webhook_and_a_redirect_is_not_followed(registry, echo, stubs, subscribe):
    gone, moved = [await subscribe(registry) for _ in range(2)]
    gone.reply, moved.reply = reply(410), reply(307, Location=f"{stubs.url}/elsewhere")

    await fail(registry, *echo)
    await wait(registry, 1, 60)
    await recover(registry, *echo)
    await wait(registry, 60)

    assert (len(gone.attempts), (await registry.get(gone.path))["state"]) == (1, "disabled")
    assert "Redirects" in (await registry.get(moved.path))["reason"] and "/elsewhere" not in stubs.paths()
    gone.reply = reply(200)
    assert (await registry.http.post(f"{gone.path}/resume")).is_success
    await wait(registry)
    assert gone.types == ["skill.unavailable", "agent.down"]


async def test_slacks_word_that_a_webhook_is_gone_disables_it_and_a_proxys_404_does_not(registry, echo, subscribe):
    removed, misrouted = [await subscribe(registry, format="slack") for _ in range(2)]
    removed.reply, misrouted.reply = reply(404, "no_service"), reply(404, "Not Found")

    await fail(registry, *echo)
    await wait(registry, 1, 60)

    shown = await registry.get(removed.path)
    assert (len(removed.attempts), shown["state"]) == (1, "disabled")
    assert shown["deliveries"][0]["error"] == "The receiver answered 404 no_service."
    assert (len(misrouted.attempts), (await registry.get(misrouted.path))["state"]) == (2, "failing")


@pytest.mark.on_both_databases
async def test_a_full_outbox_gives_up_events_about_agents_first(start_registry, stubs, subscribe):
    registry = await start_registry(max_undelivered_events=2)
    replicas = [stubs.agent("echo", path=f"/{n}") for n in range(3)]
    agents = [await registry.register(stub.url) for stub in replicas]
    receiver = await subscribe(registry)
    receiver.reply = reply(503)

    for stub, agent in zip(replicas, agents, strict=True):
        await fail(registry, stub, agent)
        await wait(registry, 1)
    await recover(registry, replicas[0], agents[0])
    await wait(registry)
    receiver.reply = reply(200)
    await wait(registry, 10)

    assert receiver.types == ["skill.unavailable", "skill.available"]
    assert (await registry.get(receiver.path))["dropped"] == 4


async def test_the_address_policy_holds_at_every_delivery(start_registry, start_stubs):
    allowed, canary, addresses = await start_stubs(), await start_stubs(host="127.0.0.2"), ["127.0.0.1"]
    registry = await start_registry(allow_network=("127.0.0.1/32",), resolver=fake_dns(hidden=addresses))
    publisher = await registry.new_token("team")
    stub = allowed.agent("echo")
    agent = await registry.register(stub.url)
    receiver = await Receiver(canary).subscribe(registry, publisher, url=f"http://hidden.test:{canary.port}/")

    addresses[:] = ["127.0.0.2"]
    await fail(registry, stub, agent)
    await wait(registry, 1)
    tested = (await registry.http.post(f"{receiver.path}/test")).json()  # by an admin, who could reach it

    shown = await registry.get(receiver.path)
    assert len(shown["deliveries"]) > 1 and all("loopback" in it["error"] for it in shown["deliveries"])
    assert not tested["delivered"] and not canary.requests and "hidden" not in str(shown)


@pytest.mark.on_both_databases
async def test_a_loss_is_announced_although_no_node_saw_it_and_the_log_is_gone(start_registry, stubs, subscribe):
    clock, stub = Clock(), stubs.agent("echo")
    first = await start_registry(clock=clock)
    agent, removed = await first.register(stub.url), await first.register(stubs.agent("other", path="/other").url)
    receiver = await subscribe(first, events=["skill.unavailable"])

    first.operations.webhooks.notifier._monitor.update = lambda before, after: None
    await fail(first, stub, agent)
    await first.http.delete(f"/v1/agents/{removed['id']}")
    async with first.node.database.write() as (connection, _):
        await connection.execute(delete(changes))
    await first.stop()
    await wait(await start_registry(clock=clock), 1, 30)

    assert [event["data"]["skill"] for event in receiver.messages] == ["echo", "other"]


async def test_a_loss_is_announced_after_the_database_is_restored(registry, echo, subscribe, tmp_path):
    def copy(source, target):
        with closing(sqlite3.connect(tmp_path / source)) as old, closing(sqlite3.connect(tmp_path / target)) as new:
            old.backup(new)

    receiver = await subscribe(registry, events=["skill.unavailable"])
    receiver.reply = reply(503)
    async with registry.node.database._write_lock:
        copy("registry.db", "backup.db")
    await fail(registry, *echo)
    await wait(registry, 1)

    async with registry.node.database._write_lock:
        copy("backup.db", "registry.db")  # the event that waited is lost with the rest
    receiver.reply = reply(200)
    async with registry.operations.webhooks.notifier._stepping:  # so that it never sees the agent live again
        await registry.node.follower.sync()
        await fail(registry, *echo)
    await wait(registry, 0, 0, 1, 10)

    assert receiver.types == ["skill.unavailable"]


@pytest.mark.on_postgres
async def test_two_nodes_send_each_event_once_and_hand_over(start_registry, stubs, subscribe):
    clock, stub = Clock(), stubs.agent("echo")
    nodes = [await start_registry(clock=clock) for _ in range(2)]
    agent = await nodes[0].register(stub.url)
    receiver = await subscribe(nodes[1])
    follower, leader = sorted(nodes, key=lambda node: node.operations.webhooks.notifier.leads)

    await fail(follower, stub, agent)
    await receiver.until(2)
    await eventually(lambda: _is_empty(follower, receiver))
    await leader.stop()
    await recover(follower, stub, agent)
    await receiver.until(4)
    await wait(follower, 60)

    assert receiver.types == ["skill.unavailable", "agent.down", "skill.available", "agent.recovered"]


@pytest.mark.on_postgres
async def test_a_first_webhook_made_on_another_node_hears_of_what_follows(start_registry, stubs, subscribe):
    clock, stub = Clock(), stubs.agent("echo")
    nodes = [await start_registry(clock=clock) for _ in range(2)]
    agent = await nodes[0].register(stub.url)
    earlier = await subscribe(nodes[0])
    follower, _ = sorted(nodes, key=lambda node: node.operations.webhooks.notifier.leads)

    await follower.http.delete(earlier.path)
    receiver = await subscribe(follower, events=["agent.down"])
    await fail(follower, stub, agent)

    assert [event["data"]["agent_id"] for event in await receiver.until(1)] == [agent["id"]]


async def _is_empty(registry, receiver):
    return not (await registry.get(receiver.path))["undelivered"]
