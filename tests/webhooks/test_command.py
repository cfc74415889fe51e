"""`agent-registry webhook`, as someone sets up alerts with it."""

import asyncio
import json

from click.testing import CliRunner

from registry.cli import main
from tests.support.receivers import Receiver
from tests.support.stubs import reply


async def test_a_webhook_is_made_tried_shown_and_removed(registry, stubs):
    receiver = Receiver(stubs)
    env = {"AGENT_REGISTRY_URL": registry.url, "AGENT_REGISTRY_TOKEN": registry.token}

    async def run(*words, code=0, input=None):
        result = await asyncio.to_thread(CliRunner().invoke, main, ["webhook", *words], input=input, env=env)
        assert result.exit_code == code, result.output
        assert receiver.url not in result.output
        return result

    saved_by_notepad = f"\ufeff{receiver.url}\r\n"
    made = await run("create", "-", "--name", "on-call", "--event", "skill.unavailable", input=saved_by_notepad)
    receiver.webhook = {"secret": made.stdout.strip()}
    await run("test", "on-call")
    assert receiver.types == ["webhook.test"]

    receiver.reply = reply(404)
    assert "answered 404" in (await run("test", "on-call", code=1)).stdout
    assert "failing" in (await run("list")).stdout
    assert "delivered" in (await run("show", "on-call")).stdout
    assert json.loads((await run("resume", "on-call", "--json")).stdout)["events"] == ["skill.unavailable"]
    await run("remove", receiver.url, code=1)
    await run("remove", "on-call")
    assert "No webhooks yet" in (await run("list")).stderr
