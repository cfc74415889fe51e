"""The rules of python-a2a's protocol. Its real client runs in tests/frameworks."""

from urllib.parse import quote

import pytest

from tests.support.stubs import jsonrpc

DAY = 86_400


async def post(registry, action, body, **options):
    return await registry.http.post(f"/registry/{action}", json=body, **options)


async def join(registry, agent, **options):
    reply = await post(registry, "register", agent.card | {"url": agent.url}, **options)
    assert (reply.status_code, reply.json()) == (200, {"success": True})
    await registry.settle()


async def listed(registry):
    await registry.settle()
    return [card["name"] for card in await registry.get("/registry/agents")]


@pytest.mark.parametrize("waits", [[301], [301, DAY + 1]], ids=["lapsed", "forgotten"])
async def test_a_heartbeat_brings_back_an_agent_that_was_silent(registry, stubs, waits):
    agent = stubs.agent("echo")
    await join(registry, agent)
    for seconds in waits:
        await registry.settle(after=seconds)
    assert await listed(registry) == []
    assert (await registry.get("/v1/agents"))["total"] == (waits == [301])

    assert (await post(registry, "heartbeat", {"url": f"{agent.url}/"})).json() == {"success": True}
    assert await listed(registry) == ["Stub"]


async def test_heartbeats_keep_one_lease_current(registry, stubs):
    agent = stubs.agent("echo")
    await join(registry, agent)
    await join(registry, agent)
    for _ in range(3):
        await registry.settle(after=200)
        assert await listed(registry) == ["Stub"]
        await post(registry, "heartbeat", {"url": agent.url})
    assert [it["leases"] for it in (await registry.get("/v1/agents"))["items"]] == [1]


async def test_heartbeats_that_go_on_after_unregister_never_bring_the_agent_back(registry, stubs):
    agent = stubs.agent("echo")
    await join(registry, agent)
    assert (await post(registry, "unregister", {"url": agent.url})).json() == {"success": True}

    for seconds in (0, DAY + 1):
        await registry.settle(after=seconds)
        assert (await post(registry, "heartbeat", {"url": agent.url})).status_code == 404
        assert await listed(registry) == []
    assert (await post(registry, "unregister", {"url": agent.url})).status_code == 404

    await join(registry, agent)
    assert await listed(registry) == ["Stub"]


async def test_only_an_agents_owner_writes_to_it(start_registry, stubs):
    registry, agent = await start_registry(allow_network=("127.0.0.1/32",)), stubs.agent("echo")
    await join(registry, agent, headers=await registry.new_token("owner"))
    other, reader = await registry.new_token("other"), await registry.new_token("reader", "reader")

    for action, status in (("register", 409), ("heartbeat", 403), ("unregister", 403)):
        body = agent.card | {"url": agent.url}
        assert (await post(registry, action, body, headers=other)).status_code == status
        assert (await post(registry, action, body | {"url": f"{agent.url}/new"}, headers=reader)).status_code == 403
    assert await listed(registry) == ["Stub"]


async def test_the_token_is_the_password_or_the_lone_user_name_of_basic_credentials(registry):
    for auth in (("token", registry.token), ("", registry.token), (registry.token, "")):
        assert (await registry.http.get("/registry/agents", auth=auth)).status_code == 200

    for credentials in ("Basic dG9rZW46bm8=", "Basic a", "Basic /w==", "Basic", ""):
        reply = await registry.http.get("/registry/agents", headers={"Authorization": credentials})
        assert (reply.status_code, reply.json()["success"]) == (401, False)
        assert "http://token:TOKEN@HOST" in reply.json()["error"]


async def test_a_refusal_names_its_cause(start_registry, stubs):
    registry, card = await start_registry(deny_network=("127.0.0.2/32",)), stubs.agent("echo").card
    for action, body, status, cause in [
        ("register", card | {"url": None}, 400, "@agent(url=…)"),
        ("register", card | {"url": "weather:5000"}, 400, "no http(s) URL"),
        ("register", card | {"url": "http://127.0.0.2:1"}, 422, "--deny-network"),
        ("register", {"url": stubs.url}, 400, "not usable"),
        ("register", [], 400, "Expected `object`"),
        ("heartbeat", {}, 400, "`url`"),
        ("heartbeat", {"url": "http://127.0.0.2:1"}, 422, "--deny-network"),
        ("unregister", {"url": stubs.url}, 404, "nothing to unregister"),
    ]:
        reply = await post(registry, action, body)
        assert (reply.status_code, reply.json()["success"]) == (status, False)
        assert cause in reply.json()["error"]
    assert (await registry.get("/v1/agents"))["total"] == 0


async def test_an_agent_of_any_kind_is_listed_in_the_shape_that_python_a2a_reads(registry, stubs):
    provider = {"organization": "Acme", "url": "https://acme.test"}
    agent = stubs.agent("echo", path="/a b", provider=provider, defaultInputModes=["image/png"])
    agent.card["supportedInterfaces"][0]["url"] = endpoint = f"{stubs.url}/a%20b/rpc"
    await registry.register(agent.url)
    await registry.register(stubs.agent(path="/bare").url)

    card, bare = await registry.get("/registry/agents")
    assert (card["url"], card["provider"], card["skills"][0]["inputModes"]) == (endpoint, "Acme", ["image/png"])
    assert bare["skills"] == []
    assert await registry.get("/a2a/agents") == {"agents": [card, bare]}
    for url in (endpoint, f"{stubs.url}/a%20b/", quote(endpoint, safe="")):
        assert await registry.get(f"/registry/agents/{url}") == card

    agent.serve_endpoint(jsonrpc())
    await registry.settle(after=60)
    assert (await registry.http.get(f"/registry/agents/{endpoint}")).status_code == 404
