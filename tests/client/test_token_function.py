"""A function as the registry's token."""

import asyncio
import threading

import pytest

from registry import AsyncDiscoveryClient, RegistryUnavailable
from registry.client import token_function
from registry.client.api import RegistryApi
from tests.support.access import token_id
from tests.support.harness import eventually


async def test_an_agent_stays_live_while_the_secret_in_its_file_is_rotated(start_registry, stubs, tmp_path):
    registry, file = await start_registry(allow_network=("127.0.0.0/8",)), tmp_path / "token"
    file.write_text((await registry.new_token("team"))["Authorization"][7:] + "\n")
    rotate, statuses = f"/v1/tokens/{await token_id(registry, 'team')}/rotate", set()

    async with (
        AsyncDiscoveryClient(registry.url, file.read_text) as discovery,
        discovery.register(stubs.agent("tax").url, handle_sigterm=False) as registration,
    ):
        await registration.wait_live()
        registry.node.directory.subscribe(lambda before, after: statuses.add(after.status))
        file.write_text((await registry.http.post(rotate, json={"overlap_seconds": 0})).json()["token"])

        assert (await discovery.resolve("tax")).agent_id == registration.agent_id
        assert statuses == {"live"}
        registration.set_not_ready("This shows that a heartbeat got through.")
        await eventually(lambda: "draining" in statuses)
    with RegistryApi(registry.url, token=file.read_text) as api:
        assert (await asyncio.to_thread(api.whoami)).owner == "team"


async def test_the_last_token_stays_in_use_while_its_function_fails_or_hangs(registry, monkeypatch, caplog):
    monkeypatch.setattr(token_function, "_SECONDS_FOR_NEXT", 0.05)
    released = threading.Event()

    async def succeed():
        return registry.token

    behaviours = [lambda: 1 / 0, lambda: None, succeed, lambda: 1 / 0, lambda: "bad\ntoken", released.wait, succeed]
    async with AsyncDiscoveryClient(registry.url, lambda: behaviours.pop(0)()) as discovery:
        for cause in ("ZeroDivisionError", "must return the token"):
            with pytest.raises(RegistryUnavailable, match=cause):
                await discovery.search("tax")
        while released.wait in behaviours:
            assert await discovery.search("tax") == []
        assert await discovery.search("tax") == []
        assert behaviours == [succeed]  # no second call while the first hangs
        assert caplog.text.count("last token stays in use") == 1
        released.set()
