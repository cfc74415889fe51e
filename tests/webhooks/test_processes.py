"""Real processes, killed. benchmarks/alerts.py measures how soon the events come."""

import asyncio

import pytest
from standardwebhooks import Webhook

from tests.support.agents import SdkAgent
from tests.support.harness import eventually
from tests.support.processes import RegistryProcess
from tests.support.receivers import Receiver


@pytest.mark.on_both_databases
async def test_no_event_is_lost_with_the_receiver_away_and_the_sender_killed(database_url, stubs, cleanup, tmp_path):
    async def start(make, *arguments, **options):
        return cleanup.enter_context(await asyncio.to_thread(make, *arguments, **options))

    sender, receiver = await start(RegistryProcess, tmp_path, database_url=database_url), Receiver(stubs)
    agent = await start(SdkAgent, "0.2", register=sender)
    await eventually(lambda: sender.http.get("/v1/resolve?skill=echo").is_success)
    receiver.webhook = sender.http.post("/v1/webhooks", json={"url": receiver.url}).json()
    has_peer = database_url.startswith("postgres")
    if has_peer:  # it starts second, so it does not lead
        await start(RegistryProcess, tmp_path, database_url=database_url)

    await stubs.stop()
    agent.kill()
    await eventually(lambda: sender.http.get(receiver.path).json()["state"] == "failing")
    sender.kill()
    await stubs.start()
    if not has_peer:
        await asyncio.to_thread(sender.start)
    await receiver.until(2)

    events = [Webhook(receiver.webhook["secret"]).verify(*attempt) for attempt in receiver.attempts]
    assert [event["type"] for event in events] == ["skill.unavailable", "agent.down"]
    assert events[0]["data"]["agents"][0]["name"] == "Echo"
