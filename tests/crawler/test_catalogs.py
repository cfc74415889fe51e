import pytest
from aiohttp import web

from tests.support.credentials import SECRET, store_credential
from tests.support.harness import eventually
from tests.support.stubs import CARD_PATH, hang, reply

ARD = "/.well-known/ard.json"


def catalog(*entries):
    return {"specVersion": "1.0", "host": {"displayName": "Team"}, "entries": list(entries)}


def entry(kind="a2a-agent-card", **place):
    return {"identifier": "urn:air:team.example:one", "displayName": "One", "type": f"application/{kind}+json", **place}


async def fleet(registry):
    await registry.settle()
    agents = (await registry.get("/v1/agents"))["items"]
    return sorted(skill["id"] for agent in agents if agent["status"] == "live" for skill in agent["skills"])


@pytest.mark.on_both_databases
@pytest.mark.parametrize("path", [ARD, "/teams/catalog"])
async def test_a_catalogs_agents_are_registered_and_follow_its_changes(registry, stubs, path):
    tax, payroll, inline = (stubs.agent(skill, path=f"/{skill}") for skill in ("tax", "payroll", "inline"))
    inline.serve_card(reply(401))
    bundle = entry("ai-catalog", data=catalog(entry(data=inline.card)))
    stubs.routes[path] = catalog(entry(url=tax.path + CARD_PATH), bundle, entry("mcp-server-card", url="/mcp.json"))

    source = await registry.register(stubs.url + path)
    assert (source["kind"], source["status"], source["problems"]) == ("catalog", "live", [])
    assert await fleet(registry) == ["inline", "tax"]
    assert "/mcp.json" not in stubs.paths()

    stubs.routes[path] = catalog(entry(url=payroll.url), bundle)
    await registry.settle(after=10)
    assert await fleet(registry) == ["inline", "payroll"]

    stubs.routes[path] = reply(500)
    assert (await registry.refresh(source))["status"] == "down"
    assert await fleet(registry) == ["inline", "payroll"]

    await registry.http.delete(f"/v1/agents/{source['id']}")
    assert (await registry.get("/v1/agents"))["total"] == 0


async def test_a_catalog_leaves_alone_what_was_registered_directly(registry, stubs):
    before, after = stubs.agent("before", path="/before"), stubs.agent("after", path="/after")
    stubs.routes[ARD] = catalog(entry(url=before.url), entry(url=after.url))
    await registry.register(before.url)
    source = await registry.register(stubs.url + ARD)
    await registry.register(after.url)

    await registry.http.delete(f"/v1/agents/{source['id']}")

    assert await fleet(registry) == ["after", "before"]


async def test_catalogs_that_list_each_other_end(registry, stubs):
    stubs.routes["/a.json"] = catalog(entry("ai-catalog", url="/b.json"), entry("ai-catalog", url="/a.json"))
    stubs.routes["/b.json"] = catalog(entry("ai-catalog", url="/a.json"), entry(url=stubs.agent("tax").url))

    source = await registry.register(f"{stubs.url}/a.json")

    assert await fleet(registry) == ["tax"]
    assert (await registry.get("/v1/agents"))["total"] == 3
    await registry.http.delete(f"/v1/agents/{source['id']}")
    assert (await registry.get("/v1/agents"))["total"] == 0


async def test_a_catalog_stays_within_its_owners_limit_and_says_what_it_left_out(start_registry, stubs):
    registry = await start_registry(max_agents_per_owner=3)
    listed = [entry(url=stubs.agent("tax", path=f"/{number}").url) for number in range(5)]
    stubs.routes[ARD] = catalog(*listed, entry(url="file:///etc/hosts"), entry(), "nonsense")

    source = await registry.register(stubs.url + ARD)

    assert await fleet(registry) == ["tax", "tax"]
    assert [problem["code"] for problem in source["problems"]] == ["catalog_entry_unusable", "limit_reached"]


async def test_a_catalog_that_becomes_an_agent_drops_what_it_listed(registry, stubs):
    stubs.routes["/it.json"] = catalog(entry(url=stubs.agent("listed", path="/listed").url))
    source = await registry.register(f"{stubs.url}/it.json")

    stubs.routes["/it.json"] = stubs.agent("itself").card
    await registry.refresh(await registry.refresh(source))

    assert await fleet(registry) == ["itself"]


async def test_one_owners_catalogs_that_hang_leave_room_for_anothers(start_registry, stubs):
    registry = await start_registry(allow_network=("127.0.0.1/32",), fetch_timeout=600, check_interval=10**7)
    paths, other = [f"/{number}.json" for number in range(5)], await registry.new_token("other")
    stubs.routes |= dict.fromkeys([*paths, ARD], catalog())
    hanging = [await registry.register(stubs.url + path) for path in paths]
    stubs.routes |= dict.fromkeys(paths, hang)
    stubs.requests.clear()
    for source in hanging:
        await registry.http.post(f"/v1/agents/{source['id']}/refresh")
    await eventually(lambda: len(stubs.requests) >= 2)

    assert (await registry.register(stubs.url + ARD, headers=other))["status"] == "live"


async def test_a_guarded_catalog_is_read_with_its_credential_which_its_agents_do_not_get(registry, stubs):
    document = catalog(entry(url=stubs.agent("tax", path="/tax").url))
    stubs.routes["/catalog.json"] = lambda request: (
        web.json_response(document) if SECRET in request.headers.get("Authorization", "") else web.Response(status=401)
    )
    await store_credential(registry, stubs.url)

    source = await registry.register(f"{stubs.url}/catalog.json", credential="crm-key")

    assert (source["kind"], source["status"], await fleet(registry)) == ("catalog", "live", ["tax"])
    assert {request.path for request in stubs.requests if "Authorization" in request.headers} == {"/catalog.json"}
