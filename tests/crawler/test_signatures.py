import json
from types import SimpleNamespace

import pytest
from a2a.types import AgentCard
from a2a.utils.signing import create_agent_card_signer
from aiohttp import web
from google.protobuf.json_format import MessageToDict, ParseDict
from joserfc.jwk import ECKey

from tests.support.processes import free_port
from tests.support.stubs import StubServer

KEYS_PATH = "/.well-known/jwks.json"


@pytest.fixture
def key():
    return ECKey.generate_key("P-256", {"kid": "one"})


def sign(stub, key, keys_at):
    signer = create_agent_card_signer(
        key.as_pem(private=True), {"kid": "one", "alg": "ES256", "jku": keys_at.url + KEYS_PATH}
    )
    stub.card |= MessageToDict(signer(ParseDict(json.loads(json.dumps(stub.card)), AgentCard())))
    keys_at.routes[KEYS_PATH] = {"keys": [key.as_dict(private=False)]}


async def test_a_card_signed_with_its_origins_key_is_valid_until_the_key_goes(registry, stubs, key):
    stub = stubs.agent("tax")
    sign(stub, key, keys_at=stubs)

    agent = await registry.register(stub.url)
    await registry.settle(after=10)
    assert (await registry.agent(agent))["signature"] == "valid"
    assert await registry.resolve("tax", signed=True) == [agent["id"]]

    stubs.routes[KEYS_PATH] = {"keys": []}
    await registry.settle(after=301)
    assert await registry.resolve("tax", signed=True) == "no_live_agent"


async def test_a_card_signed_anew_for_each_request_is_unchanged_until_its_signature_fails(registry, stubs, key):
    stub, keys = stubs.agent("tax"), [key]
    stubs.routes[KEYS_PATH] = {"keys": [key.as_dict(private=False)]}

    def signed_anew(request):
        signer = create_agent_card_signer(keys[-1].as_pem(private=True), {"kid": "one", "alg": "ES256"})
        return web.json_response(MessageToDict(signer(ParseDict(stub.card, AgentCard()))))

    async def state():
        signature = (await registry.refresh(agent))["signature"]
        await registry.settle(after=10)
        history = (await registry.get(f"/v1/agents/{agent['id']}/history"))["items"]
        return signature, sum(it["kind"] == "card" for it in history), (await registry.get("/v1/agents"))["revision"]

    stub.serve_card(signed_anew)
    agent = await registry.register(stub.url)
    first = await state()
    assert first[:2] == ("valid", 1)
    assert await state() == first

    keys.append(ECKey.generate_key("P-256", {"kid": "one"}))
    broken = await state()
    assert broken[0] == "invalid"
    assert await state() == broken

    stub.card["version"] = "2.0.0"
    assert (await state())[1] == broken[1] + 1


async def test_a_changed_card_no_longer_passes(registry, stubs, key):
    stub = stubs.agent("tax")
    sign(stub, key, keys_at=stubs)
    stub.card["description"] = "Changed after signing."

    assert (await registry.register(stub.url))["signature"] == "invalid"


@pytest.mark.parametrize("trusted", [False, True])
async def test_a_key_at_another_origin_counts_only_if_that_is_trusted(start_registry, start_stubs, key, trusted):
    stubs, elsewhere = await start_stubs(), await start_stubs()
    registry = await start_registry(trusted_key_origin=(elsewhere.url,) if trusted else ())
    stub = stubs.agent("tax")
    sign(stub, key, keys_at=elsewhere)

    assert (await registry.register(stub.url))["signature"] == ("valid" if trusted else "unverifiable")
    assert bool(elsewhere.requests) == trusted


async def test_a_strangers_key_url_reaches_no_further_than_its_card(start_registry, cleanup, key):
    """Its name answers with an allowed address for the card, and then with one that only an admin may reach."""
    stubs, canary = StubServer("127.0.0.2"), StubServer()
    stubs.port = canary.port = free_port()
    for server in (stubs, canary):
        cleanup.push_async_callback((await server.start()).stop)
    addresses = iter([stubs.host])

    async def resolver(host):
        return [next(addresses, canary.host)]

    registry = await start_registry(resolver=resolver, allow_network=("127.0.0.2/32",))
    stub = stubs.agent("tax")
    sign(stub, key, keys_at=SimpleNamespace(url=f"http://A.example.:{stubs.port}", routes={}))

    agent = await registry.register(f"http://a.example:{stubs.port}", headers=await registry.new_token("stranger"))

    assert (agent["signature"], canary.requests) == ("unverifiable", [])
