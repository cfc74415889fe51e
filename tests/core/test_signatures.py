import json

import pytest
from a2a.types import AgentCard
from a2a.utils.signing import create_agent_card_signer
from google.protobuf.json_format import MessageToDict, ParseDict
from joserfc.jwk import ECKey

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
