"""Real processes, killed. benchmarks/alerts.py measures how soon the events come."""

import asyncio

import pytest
from standardwebhooks import Webhook

from tests.support.agents import SdkAgent
from tests.support.harness import eventually
from tests.support.processes import RegistryProcess
from tests.support.receivers import Receiver


@pytest.mark.on_both_databases
async def test_a_deploy_is_silent_and_a_kill_is_heard_although_receiver_and_sender_die(
    database_url, stubs, cleanup, tmp_path
):
    async def start(make, *arguments, **options):
        return cleanup.enter_context(await asyncio.to_thread(make, *arguments, **options))

    def live():
        return [it["name"] for it in sender.http.get("/v1/agents", params={"status": "live"}).json()["items"]]

    sender, receiver = await start(RegistryProcess, tmp_path, database_url=database_url), Receiver(stubs)
    receiver.webhook = sender.http.post("/v1/webhooks", json={"url": receiver.url}).json()
    has_peer = database_url.startswith("postgres")
    node = await start(RegistryProcess, tmp_path, database_url=database_url) if has_peer else sender

    old = await start(SdkAgent, "0.2", name="Old", register=node)
    agent = await start(SdkAgent, "0.2", name="New", skills=["echo", "shout"], register=node)
    await eventually(lambda: sorted(live()) == ["New", "Old"])
    await asyncio.to_thread(old.terminate)
    await eventually(lambda: live() == ["New"])

    await stubs.stop()
    agent.kill()
    await eventually(lambda: sender.http.get(receiver.path).json()["state"] == "failing")
    sender.kill()
    await stubs.start()
    if not has_peer:
        await asyncio.to_thread(sender.start)
    await receiver.until(3)

    events = [Webhook(receiver.webhook["secret"]).verify(*attempt) for attempt in receiver.attempts]
    assert [event["type"] for event in events] == ["skill.unavailable", "skill.unavailable", "agent.down"]
    assert [event["data"]["agents"][0]["name"] for event in events] == ["New"] * 3
