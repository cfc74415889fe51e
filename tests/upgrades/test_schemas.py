"""Cards that a node of 0.2.0 has read gain their schemas, and that node goes on beside a new one."""

import asyncio

from tests.support.harness import eventually
from tests.support.processes import RegistryProcess
from tests.support.released import released_source
from tests.support.typed_cards import record, typed_skills

ORDER = record("wine", wine="string", cases="integer")


async def test_cards_gain_their_schemas_whichever_node_stored_them(start_registry, cleanup, stubs, postgres, tmp_path):
    url = postgres.create_database()
    old = await asyncio.to_thread(RegistryProcess, tmp_path / "old", database_url=url, cwd=released_source("0.2.0"))
    cleanup.enter_context(old)

    async def on_old(method, path, **body):
        return (await asyncio.to_thread(old.http.request, method, path, json=body or None)).raise_for_status().json()

    async def schema_of(agent):
        await new.node.follower.sync()
        return (await new.agent(agent))["skills"][0]["input_schema"]

    stub = stubs.agent(**typed_skills({"id": "quote", "input": ORDER}))
    agent = await on_old("POST", "/v1/agents?wait=20", url=stub.url)
    new = await start_registry(database_url=url, crawler=False)
    assert await schema_of(agent) == ORDER

    stub.card |= typed_skills({"id": "quote", "input": ORDER | {"required": []}})
    await on_old("POST", f"/v1/agents/{agent['id']}/refresh?wait=20")
    assert await schema_of(agent) == ORDER | {"required": []}

    # The new node stores a card that is sent to it, and the old one must read that row.
    sent = stubs.agent(path="/sent", **typed_skills({"id": "refund", "input": ORDER}))
    other = await new.register(sent.url, card=sent.card, wait=0)

    async def is_live_on_old():
        return (await on_old("GET", "/v1/agents?status=live"))["total"] == 2

    await eventually(is_live_on_old)
    assert (await on_old("GET", f"/v1/agents/{other['id']}"))["skills"][0]["id"] == "refund"
    assert await schema_of(other) == ORDER
