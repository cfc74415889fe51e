import json

import pytest
from aiohttp import web

from tests.support.stubs import CARD_PATH, jsonrpc, make_card, reply

LEGACY_PATH = "/.well-known/agent.json"


async def test_a_card_under_the_registered_path_is_found(registry, stubs):
    stub = stubs.agent("tax", path="/team/tax")
    stubs.routes[CARD_PATH] = reply(405)

    agent = await registry.register(stub.url)

    assert (agent["status"], agent["card_url"]) == ("live", f"{stubs.url}/team/tax{CARD_PATH}")


async def test_the_origins_card_counts_when_it_names_the_registered_path(registry, stubs):
    stubs.agent("tax")

    agent = await registry.register(f"{stubs.url}/rpc")

    assert (agent["card_url"], agent["endpoint"]["url"]) == (stubs.url + CARD_PATH, f"{stubs.url}/rpc")


async def test_the_origins_card_is_a_neighbours_when_it_names_another_path(registry, stubs):
    stubs.agent("tax")

    for path in ("/payroll", "/r"):
        agent = await registry.register(stubs.url + path)
        assert (agent["status"], agent["skills"]) == ("invalid", [])
        assert "another agent's" in agent["reason"]


async def test_a_legacy_card_is_found_and_later_checks_go_straight_to_it(registry, stubs):
    stubs.agent("tax")
    stubs.routes[LEGACY_PATH] = stubs.routes.pop(CARD_PATH)
    agent = await registry.register(stubs.url)
    stubs.requests.clear()

    assert (await registry.refresh(agent))["card_url"] == stubs.url + LEGACY_PATH
    assert set(stubs.paths()) == {LEGACY_PATH, "/rpc"}


async def test_a_url_that_is_itself_a_card_is_used_as_given(registry, stubs):
    card = stubs.agent("tax", path="/tax").card
    stubs.routes |= {"/cards/tax": card, "/cards/tax.json": card}

    for path in ("/cards/tax", "/cards/tax.json"):
        agent = await registry.register(stubs.url + path)
        assert (agent["status"], agent["card_url"]) == ("live", stubs.url + path)


async def test_redirects_are_followed_and_each_hop_meets_the_policy(named_registry, names, start_stubs):
    first, second = await start_stubs(), await start_stubs(host="127.0.0.2")
    canary = await start_stubs(host="127.0.0.9")
    second.agent("tax")
    names |= {"b.example": "127.0.0.2", "c.example": "127.0.0.9"}
    first.routes[LEGACY_PATH] = reply(301, Location=CARD_PATH)
    first.routes[CARD_PATH] = reply(307, Location=f"http://b.example:{second.port}{CARD_PATH}")
    first.routes[f"/c{CARD_PATH}"] = reply(307, Location=f"http://c.example:{canary.port}{CARD_PATH}")

    followed = await named_registry.register(f"http://a.example:{first.port}{LEGACY_PATH}")
    refused = await named_registry.register(f"http://a.example:{first.port}/c")

    assert (followed["status"], followed["card_url"]) == ("live", f"http://b.example:{second.port}{CARD_PATH}")
    assert "--deny-network" in refused["reason"]
    assert not canary.requests


async def test_a_catch_all_401_does_not_end_the_search(registry, stubs):
    stubs.agent("tax")
    stubs.routes |= {LEGACY_PATH: stubs.routes.pop(CARD_PATH), "*": reply(401)}

    agent = await registry.register(stubs.url)

    assert (agent["status"], agent["problems"]) == ("live", [])


async def test_a_guarded_card_is_called_guarded_and_can_be_sent_instead(registry, stubs):
    stub = stubs.agent("tax")
    del stubs.routes[CARD_PATH]
    stubs.routes["*"] = reply(401, WWW_Authenticate="Bearer")

    guarded = await registry.register(stub.url)
    assert "guarded" in guarded["reason"]
    assert "send it with the registration" in guarded["reason"]
    assert await registry.resolve("tax") == "unknown_skill"

    sent = await registry.register(stub.url, card=stub.card)
    assert (sent["status"], sent["card_url"], sent["problems"]) == ("live", None, [])
    stub.serve_endpoint(reply(404))
    assert (await registry.refresh(sent))["status"] == "down"  # the probe still decides


async def test_a_card_that_can_be_fetched_wins_over_a_sent_one(registry, stubs):
    stub = stubs.agent("real")

    agent = await registry.register(stub.url, card=make_card(f"{stub.url}/rpc", "claimed"))

    assert [skill["id"] for skill in agent["skills"]] == ["real"]


async def test_a_sent_card_that_is_no_card_is_refused(registry, stubs):
    refusal = await registry.http.post("/v1/agents", json={"url": stubs.url, "card": {"title": "Tax"}})

    assert (refusal.status_code, refusal.json()["code"]) == (400, "invalid_card")


async def test_two_paths_of_one_host_are_two_agents(registry, stubs):
    tax, payroll = stubs.agent("tax", path="/tax"), stubs.agent("payroll", path="/payroll")
    payroll.serve_endpoint(reply(404))

    agents = [await registry.register(stub.url) for stub in (tax, payroll)]

    assert [agent["status"] for agent in agents] == ["live", "down"]
    assert agents[0]["id"] != agents[1]["id"]


async def test_an_etag_spares_the_card_being_sent_again(registry, stubs):
    stub = stubs.agent("tax")
    sent = []

    def card(request):
        if request.headers.get("If-None-Match") == '"one"':
            return web.Response(status=304)
        sent.append(request)
        return web.Response(text=json.dumps(stub.card), headers={"ETag": '"one"'})

    stub.serve_card(card)
    agent = await registry.refresh(await registry.register(stub.url))

    assert (agent["status"], len(agent["skills"]), len(sent)) == ("live", 1, 1)


async def test_a_redirect_at_the_endpoint_is_published_where_it_leads(registry, stubs):
    stub = stubs.agent("tax")
    stubs.routes |= {"/rpc": reply(307, Location="/rpc/"), "/rpc/": jsonrpc("GetTask")}

    assert (await registry.register(stub.url))["endpoint"]["url"] == f"{stubs.url}/rpc/"


async def test_a_redirect_to_a_sign_in_page_is_no_endpoint(registry, stubs):
    stub = stubs.agent("tax")
    stubs.routes |= {"/rpc": reply(302, Location="/login"), "/login": reply(403)}

    assert (await registry.register(stub.url))["status"] == "down"


async def test_a_url_that_answers_with_no_card_is_told_where_the_card_belongs(registry, stubs):
    stubs.agent("tax")
    stubs.routes["/status"] = {"ok": True}

    agent = await registry.register(f"{stubs.url}/status")

    assert f"is no agent card. Serve the card at {stubs.url}/status{CARD_PATH}" in agent["reason"]


@pytest.mark.parametrize(
    ("card_reply", "status"),
    [
        (reply(400, '{"error": {"code": -32602, "message": "Assistant \'7\' not found"}}'), "down"),
        (reply(404, '{"detail": "Agent not found"}'), "down"),
        (reply(410), "down"),
        (reply(404, '{"detail": "Agent card not found"}'), "live"),
        (reply(404, '{"message": "Route GET:/.well-known/agent.json not found"}'), "live"),
    ],
)
async def test_an_agent_is_down_while_its_server_says_that_it_is_gone(registry, stubs, card_reply, status):
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url, card=stub.card)

    stub.serve_card(card_reply)
    assert [(await registry.refresh(agent))["status"] for _ in range(2)] == [status] * 2

    stub.serve_card(stub.card)
    assert (await registry.refresh(agent))["status"] == "live"


async def test_replicas_that_order_a_cards_keys_differently_make_no_new_version(registry, stubs):
    stub = stubs.agent("tax")
    agent = await registry.register(stub.url)

    stub.serve_card(dict(reversed(stub.card.items())))
    await registry.refresh(agent)

    history = (await registry.get(f"/v1/agents/{agent['id']}/history"))["items"]
    assert [item["kind"] for item in history].count("card") == 1
