"""Every way to lead the crawler somewhere, each aimed at a listener on loopback that counts who calls."""

import asyncio
import base64
import json
from collections import Counter
from itertools import cycle

import pytest

from registry.domain.address_policy import AddressPolicy
from tests.support.access import fake_dns
from tests.support.stubs import CARD_PATH, jsonrpc, make_card, reply

CANARY = "127.0.0.9"
SPELLINGS = ("127.0.0.9", "127.0.0.9.", "127.9", "2130706441", "0x7f.0.0.9", "0177.0.0.011", "[::ffff:127.0.0.9]")
DNS = {"canary": [CANARY], "mapped": [f"::ffff:{CANARY}"], "agent": ["127.0.0.1"]}


@pytest.fixture
def canary(cleanup):
    """Gives a way its own port. `calls` counts the connections that each way has made."""

    async def listen(way, port=0):
        def called(reader, writer):
            listen.calls[way] += 1
            writer.close()

        server = await cleanup.enter_async_context(await asyncio.start_server(called, CANARY, port))
        return server.sockets[0].getsockname()[1]

    listen.calls = Counter()
    return listen


def signature(jku):
    protected = json.dumps({"alg": "ES256", "kid": "k", "jku": jku}).encode()
    return {"protected": base64.urlsafe_b64encode(protected).decode().rstrip("="), "signature": "AAAA"}


async def ways_through_an_agent(stubs, canary):
    """Registrations at the stub server, which then points at the canary. Also the origin to trust for keys."""
    ways = {}

    async def way(name, host="canary.test"):
        path = f"/{len(ways)}"
        ways[name] = {"url": stubs.url + path}
        return stubs.agent("echo", path=path), f"{host}:{await canary(name)}"

    for host in ("canary.test", "mapped.test", *SPELLINGS):
        stub, target = await way(f"a redirect to {host}", host)
        stub.serve_card(reply(302, Location=f"http://{target}/"))
    for binding in ("JSONRPC", "HTTP+JSON", "GRPC"):
        stub, target = await way(f"an endpoint for {binding}")
        stub.card["supportedInterfaces"][0] |= {"url": f"http://{target}", "protocolBinding": binding}
    stub, target = await way("a second interface")
    stub.card["supportedInterfaces"].append(stub.card["supportedInterfaces"][0] | {"url": f"https://{target}"})
    stub, target = await way("a catalog's entry")
    entry = {"type": "application/a2a-agent-card+json", "url": f"http://{target}/card.json"}
    stubs.routes["/catalog.json"] = {"specVersion": "1.0", "entries": [entry]}
    ways["a catalog's entry"] = {"url": f"{stubs.url}/catalog.json"}
    stub, target = await way("a key URL")
    stub.card["signatures"] = [signature(f"http://{target}/keys")]
    return ways, f"http://{target}"


async def try_all(registry, ways, headers=None):
    posts = (registry.http.post("/v1/agents?wait=20", json=body, headers=headers) for body in ways.values())
    replies = dict(zip(ways, await asyncio.gather(*posts), strict=True))
    await registry.settle()
    await registry.settle(after=10)  # a later check takes other paths than the first
    return replies


@pytest.mark.parametrize("denied", [True, False], ids=["denied", "as a control, not denied"])
async def test_a_canary_is_reached_by_no_way_once_its_range_is_denied(start_registry, stubs, canary, denied):
    ways, key_origin = await ways_through_an_agent(stubs, canary)
    for host in ("canary.test", "mapped.test", "①②⑦.0.0.9", *SPELLINGS):
        ways[host] = {"url": f"http://{host}:{await canary(host)}"}
    sent = make_card(f"http://canary.test:{await canary('a sent card')}", "echo")
    ways["a sent card"] = {"url": f"{stubs.url}/no-card", "card": sent}
    registry = await start_registry(
        deny_network=(f"{CANARY}/32",) if denied else (),
        allow_network=("127.0.0.0/8",),
        trusted_key_origin=(key_origin,),
        resolver=fake_dns(**DNS),
    )

    replies = await try_all(registry, ways)

    assert set(canary.calls) == (set() if denied else set(ways))
    if denied:
        assert {replies[host].json()["code"] for host in SPELLINGS} == {"address_not_allowed"}
        assert "--deny-network" in replies["canary.test"].json()["reason"]


async def test_by_default_a_publisher_reaches_nothing_on_loopback(start_registry, canary):
    registry = await start_registry(resolver=fake_dns(**DNS))
    ways = {host: {"url": f"http://{host}:{await canary(host)}"} for host in ("canary.test", *SPELLINGS)}

    replies = await try_all(registry, ways, await registry.new_token("stranger"))

    assert not canary.calls
    assert all("--allow-network" in answer.text for answer in replies.values())


async def test_a_public_agent_leads_to_no_private_address_even_for_an_admin(start_registry, stubs, canary):
    class WithAPublicStubServer(AddressPolicy):
        def kind(self, address):
            return "public" if str(address) == stubs.host else super().kind(address)

    ways, _ = await ways_through_an_agent(stubs, canary)
    registry = await start_registry(policy=WithAPublicStubServer(allow=["127.0.0.0/8"]), resolver=fake_dns(**DNS))

    replies = await try_all(registry, ways)

    assert not canary.calls
    assert "a public address may lead only to public ones" in replies["an endpoint for GRPC"].json()["reason"]


async def test_a_name_whose_address_changes_is_dialled_only_where_it_was_checked(start_registry, stubs, canary):
    answers = cycle([["127.0.0.1"], [CANARY], [CANARY, "127.0.0.1"]])

    async def resolver(host):
        return next(answers)

    await canary("the same port", stubs.port)
    url = f"http://changing.test:{stubs.port}"
    card = make_card(f"{url}/rpc", "echo", signatures=[signature(f"{url}/keys")])
    card["supportedInterfaces"].append({"url": url, "protocolBinding": "GRPC", "protocolVersion": "1.0"})
    stubs.routes |= {CARD_PATH: card, "/rpc": jsonrpc("GetTask"), "/keys": reply(302, Location="/moved")}
    registry = await start_registry(deny_network=(f"{CANARY}/32",), resolver=resolver)

    agent = await registry.register(url)
    for _ in range(8):
        await registry.refresh(agent)

    assert {CARD_PATH, "/rpc", "/keys"} <= set(stubs.paths())
    assert not canary.calls


async def test_a_failed_fetch_shows_nothing_of_the_reply(registry, stubs, cleanup):
    secret = "internal-secret"

    async def no_http(reader, writer):
        await reader.readline()
        writer.write(f"-ERR {secret}\r\n".encode())
        writer.close()

    raw = await cleanup.enter_async_context(await asyncio.start_server(no_http, "127.0.0.1", 0))
    urls = [f"http://127.0.0.1:{raw.sockets[0].getsockname()[1]}"]
    bodies = (secret, f"<p>{secret}", json.dumps({secret: secret}), json.dumps([secret]), f'{{"a": "{secret}" x')
    for number, route in enumerate(reply(status, body) for status in (200, 403, 500) for body in bodies):
        as_card, as_endpoint = (stubs.agent("echo", path=f"/{number}{part}") for part in "ce")
        as_card.serve_card(route)
        as_endpoint.serve_endpoint(route)
        urls += [as_card.url, as_endpoint.url]

    agents = await asyncio.gather(*map(registry.register, urls))

    assert all(agent["reason"] for agent in agents)
    assert secret not in json.dumps([agents, await registry.get("/v1/audit", limit=500)])
