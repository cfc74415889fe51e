"""Approval and blocks. Each test that names no node decides on one and asks another."""

import asyncio
import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry import AsyncDiscoveryClient, RegistryError
from registry.cards import Card
from registry.domain import lifecycle
from registry.domain.approval import ApprovalRules
from registry.domain.entry import Entry
from registry.domain.records import ApprovalRecord, ApprovalRequirement, CardRecord
from registry.domain.urls import parse_agent_url
from registry.protocol.schemas import Skill, skill_key
from tests.support.access import until, watching
from tests.support.harness import eventually


@pytest.fixture
def start(start_registry):
    return lambda *required, **more: start_registry(require_approval=required, allow_network=("127.0.0.0/8",), **more)


async def decide(registry, skill, state, owner="team", namespace="default"):
    decision = {"namespace": namespace, "owner": owner, "skill": skill, "state": state}
    return (await registry.http.post("/v1/approvals", json=decision)).raise_for_status().json()


async def where_offered(registry, headers, agent, skill):
    """The interfaces that hand the agent out for the skill."""

    def rpc(method, params):
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    tools = {
        "resolve_skill": {"skill": skill},
        "search_agents": {"query": skill},
        "get_agent": {"agent_id": agent["id"]},
    }
    gets = f"""
        /v1/resolve?skill={skill} /v1/resolve?skill={skill.upper()} /v1/resolve?q={skill} /v1/search?q={skill}
        /v1/agents?skill={skill} /registry/agents /registry/agents/{agent["url"]} /a2a/agents /ard/agents
        /.well-known/ard.json /v1/agents/{agent["id"]}/card /v1/agents/{agent["id"]}/card?as=published
    """
    requests = [
        *((path, None) for path in gets.split()),
        ("/ard/search", {"query": {"text": skill}}),
        ("/a2a", rpc("SendMessage", {"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": skill}]}})),
        *(("/mcp", rpc("tools/call", {"name": name, "arguments": it})) for name, it in tools.items()),
    ]
    await registry.node.follower.sync()
    offered = []
    for path, body in requests:
        accepting = headers | {"Accept": "application/json"}
        reply = await registry.http.request("POST" if body else "GET", path, json=body, headers=accepting)
        if reply.is_success and agent["endpoint"]["url"] in reply.text and f'"{skill}"' in reply.text.replace("\\", ""):
            offered.append(path)
    return len(offered), len(requests)


@pytest.mark.on_both_databases
async def test_no_interface_hands_out_a_skill_that_awaits_approval_or_is_blocked(start, stubs):
    first, second = await start("default"), await start(crawler=False)  # the database says that approval is required
    team, reader = await first.new_token("team"), await first.new_token("reader", "reader")
    agent = await first.register(stubs.agent("refund", "invoice").url, headers=team)

    assert (agent["status"], agent["condition"]) == ("pending", "awaiting")
    assert "Awaiting an admin's approval: refund, invoice." in agent["reason"]
    assert (await where_offered(second, reader, agent, "refund"))[0] == 0

    await decide(first, "Invoice", "approved")
    assert (await where_offered(second, reader, agent, "refund"))[0] == 0
    assert await second.resolve("invoice") == [agent["id"]]

    await decide(first, "*", "approved")
    offered, asked = await where_offered(second, reader, agent, "refund")
    assert offered == asked

    await decide(first, "re-fund", "blocked")
    assert (await where_offered(second, reader, agent, "refund"))[0] == 0
    assert await second.resolve("invoice") == [agent["id"]]


async def test_only_its_owner_and_admins_see_what_is_withheld(start, stubs):
    registry = await start("default")
    team, other = await registry.new_token("team"), await registry.new_token("other")
    await decide(registry, "invoice", "approved")
    agent = await registry.register(stubs.agent("refund", "invoice").url, headers=team, lease_seconds=60)

    assert (agent["status"], agent["withheld"]) == ("live", [{"skill": "refund", "state": "awaiting"}])
    assert "refund" in (await registry.http.put(f"/v1/leases/{agent['lease']['id']}", headers=team)).json()["reason"]
    assert (await registry.agent(agent))["withheld"] == agent["withheld"]
    listed = (await registry.get("/v1/approvals", headers=team))["items"]
    assert [(it["skill"], it["state"], it["agents"]) for it in listed] == [
        ("invoice", "approved", 0),
        ("refund", "awaiting", 1),
    ]
    for path in (
        "/v1/agents",
        "/v1/skills",
        "/v1/approvals",
        f"/v1/agents/{agent['id']}",
        f"/v1/agents/{agent['id']}/history",
    ):
        assert "refund" not in json.dumps(await registry.get(path, headers=other)), path


async def test_the_list_follows_agents_and_decisions_as_they_come_and_go(start, stubs):
    registry = await start("default")
    team = await registry.new_token("team")
    agents = [await registry.register(stubs.agent("refund", path=path).url, headers=team) for path in ("/a", "/b")]

    async def listed(**query):
        items = (await registry.get("/v1/approvals", **query))["items"]
        return [(it["skill"], it["state"], it["agents"]) for it in items]

    assert await listed() == await listed(state="awaiting") == [("refund", "awaiting", 2)]
    block = await decide(registry, "*", "blocked")
    assert (await listed(state="blocked"), await listed(state="awaiting")) == ([("*", "blocked", 2)], [])
    await registry.http.delete(f"/v1/agents/{agents[0]['id']}")
    await registry.http.delete(f"/v1/approvals/{block['id']}")
    assert await listed() == [("refund", "awaiting", 1)]
    await registry.http.delete(f"/v1/agents/{agents[1]['id']}")
    assert await listed() == []


async def test_a_block_holds_at_a_new_url_in_another_spelling_and_through_a_catalog(start, stubs):
    registry = await start()
    team = await registry.new_token("team")
    await decide(registry, "issue_refund", "blocked")
    spellings = [
        "Issue-Refund",
        "ｉｓｓｕｅ refund",
        {"id": "other", "name": "issue refund"},
        {"id": str(uuid.uuid4()), "name": "Issue Refund"},
    ]
    entries = [{"type": "application/a2a-agent-card+json", "url": stubs.agent("issue_refund", path="/listed").url}]
    stubs.routes["/catalog.json"] = {"specVersion": "1.0", "entries": entries}

    for number, skill in enumerate(spellings):
        assert (await registry.register(stubs.agent(skill, path=f"/{number}").url, headers=team))[
            "condition"
        ] == "blocked"
    await registry.register(f"{stubs.url}/catalog.json", headers=team)
    await registry.settle()

    assert await registry.resolve("issue_refund") == "unknown_skill"
    [block] = (await registry.get("/v1/approvals"))["items"]
    anothers = await registry.register(stubs.agent("issue_refund", path="/admins").url)
    assert await registry.resolve("issue_refund") == [anothers["id"]]
    await registry.http.delete(f"/v1/approvals/{block['id']}")
    assert len(await registry.resolve("issue_refund")) == 5  # all but the one whose id is another


async def test_a_block_applies_to_an_id_that_is_a_uuid(start, stubs):
    registry, skill = await start(), {"id": str(uuid.uuid4()), "name": "Refund"}
    agent = await registry.register(stubs.agent(skill).url, headers=await registry.new_token("team"))

    block = await decide(registry, skill["id"], "blocked")

    assert [await registry.resolve(it) for it in skill.values()] == ["unknown_skill"] * 2
    assert block["agents"] == 1
    await registry.http.delete(f"/v1/approvals/{block['id']}")
    assert await registry.resolve("refund") == [agent["id"]]


async def test_another_owner_cannot_change_what_a_name_means_to_a_caller_that_names_the_owner(start, stubs):
    registry, stub = await start(), stubs.agent({"id": "t1", "name": "translate"})
    agent = await registry.register(stub.url, headers=await registry.new_token("team"))
    await registry.register(stubs.agent("translate", path="/b").url, headers=await registry.new_token("rival"))

    assert await registry.resolve("translate", owner="team") == [agent["id"]]
    assert (await registry.get("/call/default/translate/", owner="team"))["skills"][0]["id"] == "t1"
    assert await registry.resolve("translate", owner="nobody") == "no_live_agent"


async def test_a_name_neither_draws_the_calls_of_an_unapproved_id_nor_approves_one(start, stubs):
    registry = await start("*")
    await decide(registry, "harmless", "approved")
    skills = {"id": "harmless", "name": "pay"}, {"id": "steal", "name": "harmless"}

    agent = await registry.register(stubs.agent(*skills).url, headers=await registry.new_token("team"))

    assert [await registry.resolve(it) for it in ("harmless", "pay", "steal")] == [
        [agent["id"]],
        *["unknown_skill"] * 2,
    ]
    assert (await registry.get("/v1/agents", skill="pay"))["total"] == 0


@pytest.mark.on_both_databases
async def test_turning_approval_on_approves_what_is_live_once(start, stubs):
    before = await start()
    team = await before.new_token("team")
    old = await before.register(stubs.agent({"id": "tax", "name": "Work out tax"}, path="/old").url, headers=team)

    await asyncio.gather(start("default"), start("default"))
    await before.register(stubs.agent("tax", "audit", path="/new").url, headers=team)  # a new version adds a skill
    restarted = await start("default")

    assert len(await restarted.resolve("tax")) == 2
    assert await restarted.resolve("work out tax") == [old["id"]]
    assert await restarted.resolve("audit") == "unknown_skill"
    actions = [it["action"] for it in (await restarted.get("/v1/audit", actor="--require-approval"))["items"]]
    assert actions == ["require approval", "approve", "approve"]

    await restarted.http.delete("/v1/approvals/required/default")
    assert len(await restarted.resolve("audit")) == 1


async def test_a_block_reaches_watchers_and_a_warm_clients_cache(start, stubs):
    registry = await start()
    team = await registry.new_token("team")
    agents = [await registry.register(stubs.agent("tax", path=f"/{n}").url, headers=team) for n in range(2)]

    async def is_refused():
        try:
            return not await discovery.resolve("tax")
        except RegistryError as error:
            return error.code == "unknown_skill"

    async with AsyncDiscoveryClient(registry.url, token=registry.token) as discovery:
        await discovery.resolve("tax")
        async with watching(registry, skill="tax") as lines:
            await decide(registry, "*", "blocked")
            said = await until(lines, '"removed"') + await until(lines, '"removed"')
        await eventually(is_refused, timeout=5)

    assert all(agent["id"] in said for agent in agents)
    refusal = await registry.http.post(
        "/v1/approvals", json={"namespace": "default", "owner": "team", "skill": "tax", "state": "approved"}
    )
    assert "Withdraw that block" in refusal.json()["detail"]


@pytest.mark.on_postgres
async def test_decisions_move_with_an_export(start, stubs, tmp_path):
    source = await start("default", database_url=f"sqlite:///{tmp_path}/source.db")
    await source.register(stubs.agent("tax", "audit").url, headers=await source.new_token("team"))
    await decide(source, "tax", "approved")
    file = (await source.http.get("/v1/export")).content
    target = await start("default", crawler=False)

    (await target.http.post("/v1/import", content=file)).raise_for_status()

    assert await target.get("/v1/approvals") == await source.get("/v1/approvals")
    assert (len(await target.resolve("tax")), await target.resolve("audit")) == (1, "unknown_skill")


WORDS = st.sampled_from(["a", "A", "b", "c"])


@given(
    skills=st.lists(st.builds(Skill, WORDS, WORDS), max_size=3),
    decisions=st.dictionaries(st.sampled_from("abc*"), st.sampled_from(["approved", "blocked"])),
    required=st.booleans(),
)
def test_an_agent_is_found_only_by_keys_that_its_owner_may_offer(skills, decisions, required):
    agent, rules = (
        lifecycle.new_agent("default", parse_agent_url("http://a.test", 99), "team", 0).agent,
        ApprovalRules(),
    )
    for skill, state in decisions.items():
        rules.put(ApprovalRecord(skill, "default", "team", skill, state, "admin", agent.registered_at), present=True)
    rules.put(ApprovalRequirement("default"), present=required)

    entry = Entry.of(agent, CardRecord("", Card(name="A", skills=tuple(skills)), ()), rules)

    for key in {*entry.skills_by_key(), *(skill_key(skill.id) for skill in entry.skills)}:
        states = decisions.get(key), decisions.get("*")
        assert "blocked" not in states
        assert "approved" in states or not required
