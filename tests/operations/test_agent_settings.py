"""Readiness, an agent's own interval and timeout, and skills that share a name."""

import asyncio
import uuid

import pytest

from tests.support.stubs import jsonrpc


@pytest.mark.on_both_databases
async def test_an_agent_is_not_handed_out_while_every_lease_says_that_it_is_not_ready(registry, stubs):
    url = stubs.agent("tax").url
    agent = await registry.register(url, lease_seconds=60, not_ready="Loading the model")
    lease = f"/v1/leases/{agent['lease']['id']}"
    assert (agent["status"], agent["reason"]) == ("draining", "It says that it is not ready: Loading the model")

    assert (await registry.http.put(lease)).json()["status"] == "live"
    assert "No key" in (await registry.http.put(lease, params={"not_ready": "No key"})).json()["reason"]
    assert await registry.resolve("tax") == "no_live_agent"
    revision = registry.node.directory.feed.revision
    await registry.http.put(lease, params={"not_ready": "No key"})
    assert registry.node.directory.feed.revision == revision

    assert (await registry.register(url, lease_seconds=60))["status"] == "live"


async def test_an_agent_with_its_own_interval_is_left_to_sleep_and_still_handed_out(registry, stubs):
    agent = await registry.register(stubs.agent("tax").url, check_seconds=3600)
    stubs.requests.clear()

    await registry.settle(after=1700)
    assert (stubs.requests, await registry.resolve("tax")) == ([], [agent["id"]])
    await registry.settle(after=1901)
    assert stubs.requests


async def test_a_slow_agent_is_told_how_it_can_be_admitted(start_registry, stubs):
    registry, stub = await start_registry(probe_timeout=0.1), stubs.agent("tax")

    async def slowly(request):
        await asyncio.sleep(0.3)
        return await jsonrpc("GetTask")(request)

    stub.serve_endpoint(slowly)

    assert "`timeout_seconds`" in (await registry.register(stub.url))["reason"]
    assert (await registry.register(stub.url, timeout_seconds=20))["status"] == "live"


async def test_with_no_lease_the_last_registration_says_whether_it_is_ready(registry, stubs):
    url = stubs.agent("echo").url
    agent = await registry.register(url, not_ready="Its pod is terminating.")
    assert (agent["status"], agent["reason"]) == ("draining", "It is not ready: Its pod is terminating.")
    assert (await registry.http.get("/v1/resolve?skill=echo")).is_error
    assert (await registry.register(url)).items() >= {"id": agent["id"], "status": "live", "not_ready": None}.items()

    await registry.register(url, lease_seconds=60, not_ready="Loading")
    assert (await registry.register(url))["not_ready"] == "Loading"


@pytest.mark.parametrize(
    ("setting", "flag"),
    [
        ({"check_seconds": 1}, "--min-check-seconds"),
        ({"check_seconds": 10**6}, "--max-check-seconds"),
        ({"timeout_seconds": 31}, "--max-timeout-seconds"),
    ],
)
async def test_a_setting_past_its_limit_is_refused(registry, stubs, setting, flag):
    refusal = await registry.http.post("/v1/agents", json={"url": stubs.url, **setting})

    assert refusal.status_code == 400
    assert flag in refusal.json()["detail"]


async def test_a_name_that_different_skills_share_is_ambiguous_and_an_exact_id_wins(registry, stubs):
    weather = await registry.register(stubs.agent({"id": "weather", "name": "model"}, path="/weather").url)
    assert await registry.resolve("model") == [weather["id"]]

    await registry.register(stubs.agent({"id": "tax", "name": "model"}, path="/tax").url)
    refusal = (await registry.http.get("/v1/resolve?skill=model")).json()
    assert (refusal["code"], refusal["suggestions"]) == ("ambiguous_skill", ["tax", "weather"])

    model = await registry.register(stubs.agent("Model", path="/model").url)
    assert await registry.resolve("model") == [model["id"]]
    await registry.http.patch(f"/v1/agents/{model['id']}", json={"draining": True})
    assert await registry.resolve("model") == "no_live_agent"


async def test_skills_with_random_ids_are_replicas_by_their_name(registry, stubs):
    for path in ("/a", "/b"):
        await registry.register(stubs.agent({"id": str(uuid.uuid4()), "name": "Get Weather"}, path=path).url)

    assert len(await registry.resolve("get_weather")) == 2
    assert [skill["agents"] for skill in (await registry.get("/v1/skills"))["items"]] == [2]
