"""The fields of an agent that a node of another release does not know survive that node's writes."""

import asyncio
import json

import httpx
from sqlalchemy import text

from tests.operations.test_call_settings import SETTINGS, patch, settings_of
from tests.support.access import until
from tests.support.credentials import SECRET_KEY, store_credential
from tests.support.processes import RegistryProcess
from tests.support.released import released_source


async def test_a_released_node_erases_no_call_setting(start_registry, cleanup, stubs, postgres, tmp_path):
    url, stub = postgres.create_database(), stubs.agent("tax", name="A")
    process = await asyncio.to_thread(RegistryProcess, tmp_path / "old", database_url=url, cwd=released_source("0.2.0"))
    cleanup.enter_context(process)
    old = httpx.AsyncClient(base_url=process.url, headers=process.http.headers, timeout=60, trust_env=False)
    await cleanup.enter_async_context(old)
    new = await start_registry(database_url=url, crawler=False, secret_key=SECRET_KEY)
    await store_credential(new, stubs.url)
    since = (await new.get("/v1/agents"))["revision"]
    agent = await new.register(stub.url, lease_seconds=600, wait=0, **SETTINGS)
    path = f"/v1/agents/{agent['id']}"

    async def on_old(method, path, **body):
        reply = (await old.request(method, path, json=body or None)).raise_for_status()
        await new.node.follower.sync()
        return reply.content and reply.json()

    async def settings():
        """As the directory has them from the log, which must be as the table has them."""
        for _ in range(3):  # the released node's crawler may write between the two reads
            await new.node.follower.sync()
            followed = new.node.directory.entries[agent["id"]].record
            stored = await new.node.writer.edit(followed, "test", "look", lambda state: state)
            if followed == stored.agent:
                break
        assert followed == stored.agent
        return settings_of(await new.agent(agent))

    assert (await on_old("POST", f"{path}/refresh?wait=20"))["status"] == "live"
    await on_old("PATCH", path, weight=7)
    lease = (await on_old("POST", "/v1/agents", url=stub.url, lease_seconds=600))["lease"]
    for ending in (lease, agent["lease"]):
        await on_old("DELETE", f"/v1/leases/{ending['id']}")
    assert await settings() == SETTINGS

    # Another agent takes the URL, and the released node is the one that sees its card.
    stubs.agent("payroll", name="B")
    await new.register(stub.url, lease_seconds=600, wait=0, **SETTINGS)
    assert (await on_old("POST", f"{path}/refresh?wait=20"))["name"] == "B"
    await patch(new, agent, max_tasks=0)
    await on_old("PATCH", path, weight=8)
    assert await settings() == SETTINGS | {"max_tasks": 0}

    await on_old("PATCH", path, owner="crm")
    handed_over = SETTINGS | {"max_tasks": 0, "samples": [], "credential": None}
    assert await settings() == handed_over

    restarted = await start_registry(database_url=url, crawler=False)
    assert settings_of(await restarted.agent(agent)) == handed_over
    async with restarted.http.stream("GET", "/v1/watch", params={"since": since}) as stream:
        replayed = await until(stream.aiter_lines(), '"crm"')
    events = [json.loads(line[5:]) for line in replayed.splitlines() if '"agent":' in line]
    assert {event["agent"]["weight"]: event["agent"]["max_tasks"] for event in events}[7] == 2
    assert {event["agent"]["calls_per_minute"] for event in events} == {30}


async def test_a_field_of_a_later_release_is_written_back(start_registry, stubs):
    registry = await start_registry(crawler=False)
    agent = await registry.register(stubs.url, wait=0)
    async with registry.node.database.write() as (connection, _):
        await connection.execute(text("""UPDATE agents SET annex = '{"owner": "admin", "colour": ["red"]}'"""))

    await patch(registry, agent, max_tasks=2)

    async with registry.node.database.read() as connection:
        annex = json.loads(await connection.scalar(text("SELECT annex FROM agents")))
    assert annex == {"owner": "admin", "max_tasks": 2, "colour": ["red"]}
