import asyncio
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.support.harness import eventually
from tests.support.stubs import reply

pytestmark = pytest.mark.on_both_databases


def lease_path(agent):
    return f"/v1/leases/{agent['lease']['id']}"


async def test_a_lease_lapses_without_heartbeats_and_the_next_one_revives_it(registry, stubs):
    agent = await registry.register(stubs.agent("tax").url, lease_seconds=300)

    await registry.settle(after=200)
    assert (await registry.http.put(lease_path(agent))).json()["status"] == "live"
    await registry.settle(after=200)
    assert await registry.resolve("tax") == [agent["id"]]

    await registry.settle(after=101)
    assert "lapsed" in (await registry.agent(agent))["reason"]
    assert await registry.resolve("tax") == "no_live_agent"

    assert (await registry.http.put(lease_path(agent))).status_code == 200
    await registry.until_status(agent, "live")
    history = (await registry.get(f"/v1/agents/{agent['id']}/history"))["items"]
    assert [it["status"] for it in history if it["kind"] == "status"] == ["live", "pending", "down", "live"]


async def test_an_old_process_releases_only_its_own_lease(registry, stubs):
    url = stubs.agent("tax").url
    old, new = [await registry.register(url, lease_seconds=300) for _ in range(2)]

    assert (await registry.http.delete(lease_path(old))).status_code == 204
    assert await registry.resolve("tax") == [new["id"]]
    assert (await registry.http.put(lease_path(old))).json()["code"] == "unknown_lease"

    await registry.http.delete(lease_path(new))
    assert await registry.resolve("tax") == "no_live_agent"


async def test_a_dropped_heartbeat_starts_a_probe_at_once(start_registry, stubs):
    registry = await start_registry(check_interval=3600)
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url, lease_seconds=3600)
    held = asyncio.create_task(registry.http.put(lease_path(agent), params={"hold": 600}))
    await eventually(lambda: registry.operations.access._open)

    stub.serve_endpoint(reply(404))
    held.cancel()

    await registry.until_status(agent, "down")


async def test_a_hold_ends_before_its_lease_does(registry, stubs):
    agent = await registry.register(stubs.agent("tax").url, lease_seconds=1, wait=0)

    assert (await registry.http.put(lease_path(agent), params={"hold": 3600})).json()["seconds"] == 1


async def test_after_an_outage_every_lease_starts_a_full_term(start_registry, stubs):
    before = await start_registry(crawler=False)
    urls = [stubs.agent("tax", path=f"/{number}").url for number in range(200)]
    await asyncio.gather(*(before.register(url, lease_seconds=30, wait=0) for url in urls))
    await before.stop()
    before.clock.advance(300)

    after = await start_registry(clock=before.clock, crawler=False, check_interval=3600)
    await after.operations.leases.sweep()
    after.clock.advance(10)
    await after.operations.leases.sweep()
    assert {agent["leases"] for agent in (await after.get("/v1/agents", limit=500))["items"]} == {1}

    after.clock.advance(21)
    await after.operations.leases.sweep()
    assert (await after.get("/v1/agents", status="down"))["total"] == 200


async def test_an_agent_is_forgotten_a_day_after_its_lease_unless_it_was_registered_without_one(registry, stubs):
    leased, both = stubs.agent("leased", path="/leased"), stubs.agent("both", path="/both")
    await registry.register(both.url)
    for stub in (leased, both):
        await registry.http.delete(lease_path(await registry.register(stub.url, lease_seconds=30)))

    await registry.settle(after=86_000)
    assert await registry.resolve("leased") == "no_live_agent"
    await registry.settle(after=401)
    assert (await registry.resolve("leased"), await registry.resolve("both")) == ("unknown_skill", "no_live_agent")
    assert (await registry.register(both.url))["status"] == "live"


async def test_an_address_passes_to_another_owner_only_once_its_leases_are_gone(start_registry, stubs):
    registry = await start_registry(allow_network=("127.0.0.0/8",))
    url, other = stubs.agent("tax").url, await registry.new_token("other")
    first = await registry.register(url, lease_seconds=300, weight=9)
    assert (await registry.http.post("/v1/agents", json={"url": url}, headers=other)).status_code == 409

    await registry.http.delete(lease_path(first))
    second = await registry.register(url, headers=other)

    assert (second["owner"], second["weight"], second["status"]) == ("other", 1, "live")
    assert await registry.resolve("tax") == [second["id"]] != [first["id"]]


async def test_weights_share_the_calls_and_a_draining_agent_gets_none(registry, stubs):
    heavy, light, drained = [
        (await registry.register(stubs.agent("tax", path=f"/{number}").url, weight=weight))["id"]
        for number, weight in enumerate((3, 1, 1))
    ]
    assert (await registry.http.patch(f"/v1/agents/{drained}", json={"draining": True})).json()["status"] == "draining"

    firsts = Counter([(await registry.resolve("tax"))[0] for _ in range(400)])

    assert set(firsts) == {heavy, light}
    assert 250 < firsts[heavy] < 350


async def test_an_agent_that_comes_back_is_not_live_on_its_old_card(registry, stubs):
    stub = stubs.agent("tax")
    await registry.http.delete(lease_path(await registry.register(stub.url, lease_seconds=300)))
    stub.serve_card(reply(404))  # the address may have a new tenant

    agent = await registry.refresh(await registry.register(stub.url, lease_seconds=300))
    assert (agent["status"], await registry.resolve("tax")) == ("down", "no_live_agent")

    stub.serve_card(stub.card)
    assert (await registry.refresh(agent))["status"] == "live"


async def test_one_agent_has_a_limit_of_leases(start_registry, stubs):
    registry = await start_registry(max_leases_per_agent=2)

    replies = [await registry.http.post("/v1/agents", json={"url": stubs.url, "lease_seconds": 300}) for _ in range(3)]

    assert [reply.json().get("code") for reply in replies] == [None, None, "limit_reached"]


@pytest.mark.parametrize("fault", ["has expired", "has been revoked"])
async def test_a_lapse_names_the_token_that_ended_under_a_healthy_agent(start_registry, stubs, fault):
    registry = await start_registry(allow_network=("127.0.0.0/8",))
    expiry = datetime.fromtimestamp(registry.clock() + (200 if fault == "has expired" else 9999), UTC).isoformat()
    old, new = [await registry.new_token(name, owner="team", expires_at=expiry) for name in ("old", "rotated")]
    agent = await registry.register(stubs.agent("tax").url, lease_seconds=300, headers=old)
    await registry.http.put(lease_path(agent), headers=new)
    if fault == "has been revoked":
        await registry.http.delete(f"/v1/tokens/{(await registry.get('/v1/tokens'))['items'][-1]['id']}")

    await registry.settle(after=301)
    assert f"its token 'rotated' {fault}" in (await registry.agent(agent))["reason"]

    await registry.http.put(lease_path(agent))
    await registry.settle(after=301)
    assert "no heartbeat came in time" in (await registry.agent(agent))["reason"]
