"""Who is at a URL that is used again, and which settings the newcomer gets."""

import pytest

from tests.support.stubs import jsonrpc, reply

SETTINGS = {"weight": 5, "labels": {"zone": "a"}, "check_seconds": 60}


@pytest.fixture
async def registry(start_registry):
    return await start_registry(allow_network=("127.0.0.0/8",))


async def leave(registry, agent, headers=None):
    (await registry.http.delete(f"/v1/leases/{agent['lease']['id']}", headers=headers)).raise_for_status()


async def patch(registry, agent, headers=None, **changes):
    return await registry.http.patch(f"/v1/agents/{agent['id']}", json=changes, headers=headers)


@pytest.mark.on_both_databases
@pytest.mark.parametrize("sends_its_card", [False, True])
async def test_an_agent_of_another_name_gets_only_its_own_settings(registry, stubs, sends_its_card):
    stub = stubs.agent("tax", name="A")
    first = await registry.register(stub.url, lease_seconds=60, card=stub.card, **SETTINGS)
    await patch(registry, first, draining=True)
    await leave(registry, first)

    stub = stubs.agent("payroll", name="B")
    second = await registry.register(stub.url, lease_seconds=60, weight=2, card=stub.card if sends_its_card else None)

    assert (second["id"], second["status"], second["name"]) == (first["id"], "live", "B")
    assert (second["weight"], second["labels"], second["draining"], second["check_seconds"]) == (2, {}, False, 0)
    assert second["sent_card_digest"] != first["sent_card_digest"]


async def test_under_the_same_name_nothing_is_reset(registry, stubs):
    stub = stubs.agent("tax")
    first = await registry.register(stub.url, lease_seconds=60, **SETTINGS)
    await patch(registry, first, draining=True)
    await leave(registry, first)

    second = await registry.register(stub.url, lease_seconds=60)

    assert second["status"] == "draining"
    assert second.items() >= SETTINGS.items()


async def test_a_newcomer_is_not_let_in_by_the_lenient_probe_of_the_agent_before(registry, stubs):
    first = await registry.register(stubs.agent("tax", name="A").url, lease_seconds=60, probe="reachable")
    await leave(registry, first)
    stub = stubs.agent("payroll", name="B")
    stub.serve_endpoint(jsonrpc())

    second = await registry.register(stub.url, lease_seconds=60)
    await registry.until_status(second, "down")

    history = (await registry.get(f"/v1/agents/{second['id']}/history"))["items"]
    assert [it["condition"] for it in history if it["kind"] == "status"] == ["down", "pending", "stopped", "live"]


async def test_a_sent_card_ends_with_its_registration_but_its_own_lease_restores_it(registry, stubs):
    stub = stubs.agent("tax")
    stub.serve_card(reply(401))
    first = await registry.register(stub.url, lease_seconds=60, card=stub.card)
    await registry.settle(after=100)
    assert await registry.resolve("tax") == "no_live_agent"

    await registry.http.put(f"/v1/leases/{first['lease']['id']}")
    await registry.until_status(first, "live")

    await registry.settle(after=100)
    second = await registry.register(stub.url, lease_seconds=60)
    assert second["status"] == "down"
    assert (await registry.http.put(f"/v1/leases/{first['lease']['id']}")).status_code == 404


@pytest.mark.on_both_databases
async def test_an_admins_drain_outlasts_whatever_the_owner_does(registry, stubs):
    team = await registry.new_token("team")
    agent = await registry.register(stubs.agent("tax", name="A").url, lease_seconds=60, headers=team)
    await patch(registry, agent, draining=True)

    assert (await patch(registry, agent, team, draining=False)).status_code == 403
    await leave(registry, agent, team)
    stub = stubs.agent("tax", name="B")
    assert (await registry.register(stub.url, lease_seconds=60, headers=team))["status"] == "draining"
    assert (await registry.http.delete(f"/v1/agents/{agent['id']}", headers=team)).status_code == 204
    again = await registry.register(stub.url, headers=team)
    assert (again["status"], again["drained_by"]) == ("draining", "admin")

    assert (await patch(registry, again, draining=False)).json()["status"] == "live"
    await registry.http.delete(f"/v1/agents/{again['id']}", headers=team)
    assert (await registry.register(stub.url, headers=team))["status"] == "live"


async def test_an_admins_drain_holds_however_the_url_comes_back(registry, stubs):
    team, stub = await registry.new_token("team"), stubs.agent("tax")
    agent = await registry.register(stub.url, lease_seconds=60, headers=team)
    await patch(registry, agent, draining=True)

    await leave(registry, agent, team)
    agent = await registry.register(stub.url, managed_by="agents.yaml", headers=team)
    assert agent["status"] == "draining"

    stubs.routes["/catalog.json"] = {"entries": [{"type": "application/a2a-agent-card+json", "url": stub.url}]}
    for _ in range(2):  # the owner removes the agent, and then the catalog that lists it
        await registry.http.delete(f"/v1/agents/{agent['id']}", headers=team)
        agent = await registry.register(f"{stubs.url}/catalog.json", headers=team)
        await registry.settle()
        [listed] = (await registry.get("/v1/agents", skill="tax"))["items"]
        assert (listed["status"], listed["drained_by"]) == ("draining", "admin")

    await registry.http.delete(f"/v1/agents/{listed['id']}")  # an admin's removal ends it
    assert (await registry.register(stub.url, headers=team))["status"] == "live"


async def test_an_admins_drain_is_forgotten_with_an_agent_that_has_long_stopped(registry, stubs):
    team, stub = await registry.new_token("team"), stubs.agent("tax")
    agent = await registry.register(stub.url, lease_seconds=60, headers=team)
    await patch(registry, agent, draining=True)
    await leave(registry, agent, team)

    await registry.settle(after=registry.operations.settings.forget_after + 1)

    assert (await registry.register(stub.url, headers=team))["status"] == "live"


async def test_an_agent_that_is_handed_over_loses_an_admins_reach(start_registry, stubs):
    registry = await start_registry()
    agent = await registry.register(stubs.agent("tax").url)

    await patch(registry, agent, owner="team")

    await registry.until_status(agent, "down")
    assert "--allow-network" in (await registry.agent(agent))["reason"]


async def test_handing_an_agent_over_keeps_to_the_new_owners_limit(start_registry, stubs):
    registry = await start_registry(max_agents_per_owner=1)
    await patch(registry, await registry.register(f"{stubs.url}/a", wait=0), owner="team")

    refusal = await patch(registry, await registry.register(f"{stubs.url}/b", wait=0), owner="team")

    assert refusal.json()["code"] == "limit_reached"
