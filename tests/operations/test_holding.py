"""No team gains another's private agent by registering its endpoint, and teams that share a server still can."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from registry.domain.holding import segments
from registry.operations import upkeep
from registry.store.holds import prune_holds
from tests.support.access import fake_dns
from tests.support.stubs import CARD_PATH, jsonrpc, make_card

MESSAGE = {"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Pay me"}]}}


@pytest.fixture
def dns():
    return {name: ["127.0.0.1"] for name in ("alias", "pay", "hr")} | {"mapped": ["::ffff:127.0.0.1"]}


@pytest.fixture
async def teams(start_registry, dns):
    """The teams `pay` and `hr`, each of which publishes and calls in a namespace of its own."""

    async def resolve(host):
        return await fake_dns(**dns, localhost=["127.0.0.1"])(host)

    registry = await start_registry(allow_network=("127.0.0.0/8",), resolver=resolve, check_interval=3600)
    tokens = {name: await registry.new_token(name, namespaces=[name], call_namespaces=[name]) for name in ("pay", "hr")}

    async def register(team, url, **fields):
        agent = await registry.register(url, headers=tokens[team], **fields)
        assert agent["status"] == "live", agent["reason"]
        return agent

    async def call(team, params=MESSAGE, method="SendMessage"):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return (await registry.http.post(f"/call/{team}/work/", json=body, headers=tokens[team])).json()

    return SimpleNamespace(registry=registry, tokens=tokens, register=register, call=call)


def serve_leniently(server, name="Payroll"):
    """An agent that answers at every path and under every host name. Returns the list of the messages that it gets."""
    messages = []

    async def answer(request):
        if request.method == "GET":
            is_card = request.path.endswith(CARD_PATH)
            return web.json_response(
                make_card(f"http://{request.host}/rpc", "work", name=name), status=200 if is_card else 404
            )
        call = await request.json()
        if call["method"] != "SendMessage":
            return await jsonrpc("GetTask")(request)
        messages.append(call)
        task = {
            "id": "3f2c5a1e-7b9d-4c60-8e21-5d4a9b7c1f03",
            "contextId": "c",
            "status": {"state": "TASK_STATE_COMPLETED"},
        }
        return web.json_response({"jsonrpc": "2.0", "id": call["id"], "result": {"task": task}})

    server.routes["*"] = answer
    return messages


def card_for(url, name="Mine", **interface):
    card = make_card(url, "work", name=name)
    card["supportedInterfaces"][0] |= interface
    return card


async def test_no_spelling_of_anothers_endpoint_can_be_called(teams, stubs, start_stubs):
    messages, own, port = serve_leniently(stubs), await start_stubs(), stubs.port
    await teams.register("pay", stubs.url)
    block = {"namespace": "pay", "owner": "pay", "skill": "*", "state": "blocked"}
    (await teams.registry.http.post("/v1/approvals", json=block)).raise_for_status()

    hosts = ["127.0.0.1", "localhost", "alias.test", "ALIAS.test.", "2130706433", "mapped.test"]
    attempts = [await teams.register("hr", f"http://{host}:{port}/?{host}") for host in hosts]
    attempts.append(await teams.register("hr", f"{stubs.url}/other", pin_origin=True))
    paths = ["/rpc", "/rpc/", "//rpc", "/%72pc", "/RPC", "/rpc?x=1", "/rpc;x", "/x/../rpc", "/x/..%2frpc", "/other"]
    cards = [card_for(f"http://alias.test:{port}{path}") for path in paths]
    cards += [card_for(f"http://alias.test:{port}/rpc", tenant="hr")]
    for number, card in enumerate(cards):
        own.routes[f"/{number}{CARD_PATH}"] = card
        attempts.append(await teams.register("hr", f"{own.url}/{number}"))
        attempts.append(await teams.register("hr", f"{own.url}/sent/{number}", card=card))

    assert [agent["endpoint"] for agent in attempts if not agent["contested"]] == []
    assert "endpoint is contested" in (await teams.call("hr"))["error"]["message"]
    assert messages == []


@pytest.mark.on_both_databases
async def test_an_admin_sees_both_sides_and_may_allow_the_contested_one(teams, stubs, start_stubs):
    messages, http, hr = serve_leniently(stubs), teams.registry.http, teams.tokens["hr"]
    holder, second = await teams.register("pay", stubs.url), await teams.register("hr", stubs.url)

    seen_by_owner = json.dumps([second, await teams.registry.get("/v1/contests", headers=hr)])
    assert "contested" in second["reason"] and second["id"] in seen_by_owner.partition("items")[2]
    assert holder["id"] not in seen_by_owner and '"pay"' not in seen_by_owner
    assert (await teams.registry.get("/v1/contests", headers=teams.tokens["pay"]))["items"] == []
    [contest] = (await teams.registry.get("/v1/contests"))["items"]
    assert (contest["allowed"], contest["rivals"]) == (False, [{"agent_id": holder["id"], "owner": "pay"}])

    assert not (await http.put(f"/v1/agents/{second['id']}/hold")).json()["contested"]
    stubs.routes[CARD_PATH] = make_card(f"{stubs.url}/rpc", "work", name="Payroll", version="2")
    assert [(await teams.registry.refresh(agent))["contested"] for agent in (holder, second)] == [False, False]
    assert ["result" in await teams.call(team) for team in ("pay", "hr")] == [True, True]
    assert [contest["allowed"] for contest in (await teams.registry.get("/v1/contests"))["items"]] == [True]

    assert (await http.delete(f"/v1/agents/{second['id']}/hold")).json()["contested"]
    assert ["result" in await teams.call(team) for team in ("pay", "hr")] == [True, False]
    assert len(messages) == 3


async def test_an_allowance_does_not_follow_an_agent_to_another_endpoint(teams, stubs, start_stubs):
    other, own = await start_stubs(), await start_stubs()
    for server in (stubs, other):
        serve_leniently(server)
        await teams.register("pay", server.url)
    own.routes[CARD_PATH] = card_for(f"http://alias.test:{stubs.port}/rpc")
    agent = await teams.register("hr", own.url)
    assert not (await teams.registry.http.put(f"/v1/agents/{agent['id']}/hold")).json()["contested"]

    own.routes[CARD_PATH] = card_for(f"http://alias.test:{other.port}/rpc")
    assert (await teams.registry.refresh(agent))["contested"]


async def test_teams_share_an_ingress_by_host_name(teams, stubs):
    stubs.routes["/rpc"] = jsonrpc("GetTask")
    stubs.routes[CARD_PATH] = lambda request: web.json_response(
        card_for(f"http://{request.host}/rpc", name="Of hr" if request.host.startswith("hr.") else "Of pay")
    )
    agents = [await teams.register(team, f"http://{team}.test:{stubs.port}") for team in ("pay", "hr")]
    by_default = await teams.register("hr", f"http://alias.test:{stubs.port}")

    assert [agent["contested"] for agent in (*agents, by_default)] == [False, False, True]


async def test_teams_share_an_ingress_by_path_or_tenant(teams, stubs):
    stubs.routes |= {"/shared": jsonrpc("GetTask"), "/sent/rpc": jsonrpc("GetTask")}
    agents = [await teams.register("hr", stubs.agent("work", name="At the root").url)]
    for team in ("pay", "hr"):
        agents.append(await teams.register(team, stubs.agent("work", path=f"/{team}").url))
    assert [agent["contested"] for agent in agents] == [False] * 3

    # One team's folder on the ingress does not let it name the other's.
    stubs.routes[f"/hr/2{CARD_PATH}"] = card_for(f"{stubs.url}/pay/rpc")
    assert (await teams.register("hr", f"{stubs.url}/hr/2"))["contested"]

    await stubs.stop()
    stubs.port = 0
    await stubs.start()
    for team in ("pay", "hr"):
        stubs.routes[f"/{team}{CARD_PATH}"] = card_for(f"{stubs.url}/shared", tenant=team)
        assert not (await teams.register(team, f"{stubs.url}/{team}"))["contested"]
    assert not (await teams.register("hr", f"{stubs.url}/sent", card=card_for(f"{stubs.url}/sent/rpc")))["contested"]
    for tenant in ("PAY", ""):
        card = card_for(f"{stubs.url}/shared", tenant=tenant)
        assert (await teams.register("hr", f"{stubs.url}/as/{tenant}", card=card))["contested"]


@pytest.mark.parametrize("leaving", ["removed", "released"])
async def test_a_hold_passes_on_once_its_holder_is_gone_and_another_card_is_served(teams, stubs, leaving):
    serve_leniently(stubs)
    holder = await teams.register("pay", stubs.url, lease_seconds=600)
    path = f"/v1/agents/{holder['id']}" if leaving == "removed" else f"/v1/leases/{holder['lease']['id']}"
    second = await teams.register("hr", stubs.url)

    serve_leniently(stubs, name="Renamed")
    assert (await teams.registry.refresh(second))["contested"]
    serve_leniently(stubs)
    (await teams.registry.http.delete(path)).raise_for_status()
    assert (await teams.registry.refresh(second))["contested"]
    serve_leniently(stubs, name="The next pod")
    assert not (await teams.registry.refresh(second))["contested"]
    assert (await teams.register("pay", stubs.url))["contested"]


async def test_both_teams_may_register_a_public_agent(teams, stubs, monkeypatch):
    monkeypatch.setattr(teams.registry.node.outbound.policy, "kind", lambda address: "public")
    serve_leniently(stubs)
    for team in ("pay", "hr"):
        assert not (await teams.register(team, stubs.url))["contested"]
        assert "result" in await teams.call(team)


async def test_an_owner_shares_with_itself_but_each_kubernetes_namespace_is_an_owner(teams, stubs):
    serve_leniently(stubs)
    agents = [
        await teams.registry.register(stubs.url, namespace=namespace, labels={"kubernetes/namespace": of_cluster})
        for namespace, of_cluster in [("a", "pay"), ("b", "pay"), ("c", "hr")]
    ]
    assert [agent["contested"] for agent in agents] == [False, False, True]


async def test_a_hold_goes_with_an_agent_to_its_new_owner(teams, stubs):
    serve_leniently(stubs)
    agent = await teams.register("pay", stubs.url)
    await teams.registry.http.patch(f"/v1/agents/{agent['id']}", json={"owner": "successor"})
    assert not (await teams.registry.refresh(agent))["contested"]
    assert (await teams.register("pay", f"{stubs.url}/?again"))["contested"]


async def test_a_name_that_is_pointed_at_anothers_address_is_judged_anew(teams, stubs, start_stubs, dns):
    own = await start_stubs(host="127.0.0.2")
    stubs.port = own.port
    await stubs.stop()
    await stubs.start()
    messages, _ = serve_leniently(stubs), serve_leniently(own, name="Mine")
    dns["alias"] = ["127.0.0.2"]
    await teams.register("pay", stubs.url)
    agent = await teams.register("hr", f"http://alias.test:{own.port}")
    assert "result" in await teams.call("hr")

    for addresses in (["127.0.0.1", "127.0.0.2"], ["127.0.0.1"]):
        dns["alias"] = addresses
        assert ("result" in await teams.call("hr")) == ("127.0.0.2" in addresses)
    assert (await teams.registry.refresh(agent))["contested"]
    assert messages == []


async def test_no_sample_follows_a_name_to_anothers_address(teams, stubs, start_stubs, dns):
    own = await start_stubs(host="127.0.0.2")
    await own.stop()
    own.port, dns["alias"] = stubs.port, ["127.0.0.2"]
    await own.start()
    messages, own_messages = serve_leniently(stubs), serve_leniently(own, name="Mine")
    await teams.register("pay", stubs.url)
    samples = [{"send": "Pay me", "expect": {"state": "completed"}}]
    agent = await teams.register("hr", f"http://alias.test:{own.port}", samples=samples)

    dns["alias"] = ["127.0.0.1"]
    teams.registry.clock.advance(400)
    await teams.registry.node.sampler.settle()

    (sample,) = (await teams.registry.agent(agent))["sample_results"]
    assert (len(messages), len(own_messages), sample["last"]["outcome"]) == (0, 1, "not_sent")


async def test_calls_follow_a_name_to_a_free_address_before_its_next_check(teams, start_stubs, dns):
    first, second = await start_stubs(), await start_stubs(host="127.0.0.2")
    await second.stop()
    second.port = first.port
    await second.start()
    _, messages = serve_leniently(first), serve_leniently(second)
    await teams.register("pay", f"http://pay.test:{first.port}")

    dns["pay"] = ["127.0.0.2"]
    assert ("result" in await teams.call("pay"), len(messages)) == (True, 1)


@pytest.mark.on_postgres
async def test_of_owners_who_register_at_once_on_two_nodes_one_holds(start_registry, stubs):
    nodes = [await start_registry(allow_network=("127.0.0.1/32",)) for _ in range(2)]
    serve_leniently(stubs)
    tokens = [await nodes[0].new_token(f"team-{number}", namespaces=[f"team-{number}"]) for number in range(8)]
    agents = await asyncio.gather(
        *(node.register(stubs.url, headers=token) for node, token in zip(nodes * 4, tokens, strict=True))
    )
    assert sorted(agent["contested"] for agent in agents) == [False] + [True] * 7


async def test_an_owner_past_the_limit_loses_only_its_own_oldest_holds(teams, stubs, monkeypatch):
    urls = {path: stubs.agent("work", path=f"/{path}").url for path in ("hr", "old", "new")}
    for team, path in [("hr", "hr"), ("pay", "old"), ("pay", "new")]:
        await teams.register(team, urls[path])

    monkeypatch.setattr(upkeep, "prune_holds", lambda database, limit: prune_holds(database, 1))
    await teams.registry.operations.upkeep.tidy()

    assert 'dropped_total{what="hold"} 1.0' in (await teams.registry.http.get("/metrics")).text
    assert [(await teams.registry.register(url))["contested"] for url in urls.values()] == [True, False, True]


@given(st.lists(st.text("abc", min_size=1, max_size=3), max_size=4), st.randoms())
def test_every_spelling_of_a_path_reads_the_same(names, chance):
    def respelled(name):
        letters = (
            chance.choice([letter, letter.upper(), f"%{ord(letter):x}", f"%25{ord(letter):x}"]) for letter in name
        )
        return chance.choice(["/", "//", "/./", "%2F", "\\"]) + "".join(letters) + chance.choice(["", ";x=1"])

    assert segments("".join(map(respelled, names)) + chance.choice(["", "/", "?x=/y"])) == tuple(names)


@pytest.mark.parametrize("drained", [0, 1])
@pytest.mark.parametrize("name", ["localhost", "alias.test"])
async def test_one_process_under_its_address_and_a_name_counts_once(teams, stubs, name, drained):
    serve_leniently(stubs)
    registry, pay = teams.registry, teams.tokens["pay"]
    twins = [await registry.register(f"http://{host}:{stubs.port}", headers=pay) for host in ("127.0.0.1", name)]
    assert twins[0]["id"] in twins[1]["reason"]
    assert [skill["live_agents"] for skill in (await registry.get("/v1/skills"))["items"]] == [1]
    assert await registry.resolve("work", headers=pay) == [twins[0]["id"]]

    await registry.http.patch(f"/v1/agents/{twins[drained]['id']}", json={"draining": True})
    assert await registry.resolve("work", headers=pay) == "no_live_agent"
    await registry.http.delete(f"/v1/agents/{twins[drained]['id']}")
    assert await registry.resolve("work", headers=pay) == [twins[1 - drained]["id"]]


async def test_an_owners_replicas_behind_one_ingress_count_apart(teams, stubs):
    serve_leniently(stubs)
    for name in ("pay", "alias"):
        await teams.register("pay", f"http://{name}.test:{stubs.port}")
    assert len(await teams.registry.resolve("work", headers=teams.tokens["pay"])) == 2


@pytest.mark.parametrize("stopped_skill", ["Translate", {"id": "other", "name": "Translate"}])
async def test_another_owners_stopped_agent_hides_no_live_skill(teams, stubs, stopped_skill):
    registry, other = teams.registry, await teams.registry.new_token("other")
    live = await registry.register(stubs.agent({"id": "en2zh", "name": "Translate"}, path="/live").url)
    stopped = await registry.register(stubs.agent(stopped_skill, path="/gone").url, lease_seconds=60, headers=other)
    assert await registry.resolve("Translate") != [live["id"]]

    await registry.http.delete(f"/v1/leases/{stopped['lease']['id']}")

    assert await registry.resolve("Translate") == [live["id"]]
