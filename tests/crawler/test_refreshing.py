import json

import pytest
from a2a.types import AgentCard
from aiohttp import web
from google.protobuf.json_format import ParseDict
from sqlalchemy import text

from tests.support.stubs import jsonrpc, make_card, reply


async def history(registry, agent, kind):
    items = (await registry.get(f"/v1/agents/{agent['id']}/history", limit=500))["items"]
    return [item for item in items if item["kind"] == kind]


async def test_an_empty_object_is_invalid_and_says_what_is_missing(registry, stubs):
    stubs.agent("tax").serve_card({})

    agent = await registry.register(stubs.url)

    assert agent["status"] == "invalid"
    assert "name" in agent["problems"][0]["message"]
    assert await registry.resolve("tax") == "unknown_skill"


async def test_null_reads_as_absent(registry, stubs):
    stub = stubs.agent({"id": "tax", "inputModes": None}, provider=None, defaultInputModes=["application/pdf"])

    agent = await registry.register(stub.url)

    assert (agent["status"], agent["skills"][0]["input_modes"]) == ("live", ["application/pdf"])


async def test_a_null_url_is_repaired_from_the_address_that_served_the_card(registry, stubs):
    stub = stubs.agent("tax")
    del stub.card["supportedInterfaces"]
    stub.card["url"] = None
    stubs.routes["/"] = jsonrpc("tasks/get")

    agent = await registry.register(stub.url)

    assert agent["endpoint"]["url"].rstrip("/") == stubs.url
    assert "endpoint_repaired" in [problem["code"] for problem in agent["problems"]]


@pytest.mark.on_both_databases
async def test_the_next_check_updates_the_listing_and_history_shows_the_change(registry, stubs):
    stub = stubs.agent("tax", "audit", name="Old", version="2.0")
    agent = await registry.register(stub.url)
    stub.card |= make_card(f"{stub.url}/rpc", "tax", "refund", name="New", version="2.1")

    await registry.settle(after=10)

    assert (await registry.agent(agent))["name"] == "New"
    newest, first = await history(registry, agent, "card")
    assert newest["changes"]["version"] == ["2.0", "2.1"]
    assert (newest["changes"]["skills_added"], newest["changes"]["skills_removed"]) == (["refund"], ["audit"])
    assert first["version"] == "2.0"
    assert [item["status"] for item in await history(registry, agent, "status")] == ["live"]


async def test_an_owner_publishes_a_new_skill_by_registering_again(start_registry, stubs):
    registry = await start_registry(allow_network=("127.0.0.0/8",))
    team, stub = await registry.new_token("team"), stubs.agent("tax")
    agent = await registry.register(stub.url, headers=team)
    stub.card |= make_card(f"{stub.url}/rpc", "tax", "refund")

    again = await registry.http.post("/v1/agents?wait=20", json={"url": stub.url}, headers=team)

    assert (again.status_code, again.json()["id"]) == (200, agent["id"])
    assert await registry.resolve("refund") == [agent["id"]]


async def test_the_probe_follows_a_card_from_one_protocol_version_to_the_next(registry, stubs):
    stub = stubs.agent("tax")
    stub.card["supportedInterfaces"][0]["protocolVersion"] = "0.3"
    stub.serve_endpoint(jsonrpc("tasks/get"))
    agent = await registry.register(stub.url)
    assert agent["endpoint"]["protocol_version"] == "0.3"

    stub.card["supportedInterfaces"][0]["protocolVersion"] = "1.0"
    stub.serve_endpoint(jsonrpc("GetTask"))

    assert (await registry.refresh(agent))["endpoint"]["protocol_version"] == "1.0"
    assert [item["status"] for item in await history(registry, agent, "status")] == ["live"]


@pytest.mark.parametrize("broken", [reply(200, '{"name": "cut'), reply(200, "<html>"), reply(404), reply(500)])
async def test_a_broken_refresh_keeps_the_last_good_card_and_shows_the_problem(registry, stubs, broken):
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url)

    stub.serve_card(broken)
    kept = await registry.refresh(agent)
    assert (kept["status"], kept["skills"]) == ("live", agent["skills"])
    assert kept["problems"][0]["severity"] == "error"

    stub.serve_card(stub.card)
    assert (await registry.refresh(agent))["problems"] == []


@pytest.mark.on_both_databases
async def test_a_card_that_changes_on_every_fetch_is_kept_in_bounds(start_registry, stubs):
    registry = await start_registry(history_cards=3, log_retention=5)
    stub = stubs.agent("tax")
    stub.serve_card(lambda request: web.json_response(stub.card | {"version": str(len(stubs.requests))}))
    agent = await registry.register(stub.url)

    for _ in range(12):
        await registry.refresh(agent)
    await registry.settle()

    assert len(await history(registry, agent, "card")) == 3
    async with registry.node.database.read() as connection:
        assert await connection.scalar(text("SELECT count(*) FROM cards")) == 3
        assert await connection.scalar(text("SELECT count(*) FROM changes")) == 5


@pytest.mark.on_both_databases
async def test_the_card_is_served_as_clean_a2a_and_as_it_was_published(registry, stubs):
    stub = stubs.agent("tax")
    old = {"name": "税务", "url": f"{stub.url}/rpc", "defaultInputModes": ["text"], "skills": [{"name": "tax"}], "x": 1}
    published = json.dumps(old, ensure_ascii=False, indent=1).encode("utf-16")
    stub.serve_card(reply(200, published))
    path = f"/v1/agents/{(await registry.register(stub.url))['id']}/card"

    card = ParseDict(await registry.get(path), AgentCard())

    assert (card.name, card.skills[0].id, card.default_input_modes) == ("税务", "tax", ["text/plain"])
    assert (await registry.http.get(path, params={"as": "published"})).content == published


@pytest.mark.parametrize(
    "data", [b"", b"{}", b"<html>", b'{"name": "x', b"[" * 100_000, b" " * 2_000_000, b"\xff\xfe\x00"], ids=len
)
async def test_any_bytes_get_a_report(registry, data):
    checked = await registry.http.post("/v1/check", content=data)

    assert (checked.status_code, checked.json()["valid"]) == (200, False)
    assert checked.json()["problems"][0]["severity"] == "error"
