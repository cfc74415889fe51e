"""Cards are signed by the official SDK or by PyJWT, and keys come from a dictionary."""

import json
from functools import cache
from random import Random

import jwt
import pytest
import rfc8785
from a2a.compat.v0_3.types import AgentCard as OldAgentCard
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.types import AgentCard
from a2a.utils.signing import create_agent_card_signer
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from google.protobuf.json_format import MessageToDict, ParseDict
from jwt.utils import base64url_encode

from registry.cards import verify_signature
from registry.cards.payloads import without_empty
from tests.cards.mutations import mutate
from tests.cards.samples import FULL_1_0, SKILL, URL, V0_3, V1_0, oneof

OWN_KEYS = "https://tax.example/.well-known/jwks.json"
OTHER_KEYS = "https://keys.example/jwks.json"


@cache
def private_key(alg):
    if alg == "ES256":
        return ec.generate_private_key(ec.SECP256R1())
    return ed25519.Ed25519PrivateKey.generate() if alg == "EdDSA" else rsa.generate_private_key(65537, 2048)


def key_set(alg="ES256", key=None, **fields):
    jwk = jwt.get_algorithm_by_name(alg).to_jwk(key or private_key(alg).public_key(), as_dict=True)
    return json.dumps({"keys": [jwk | {"kid": "k1"} | fields]}).encode()


def sdk_signed(document=FULL_1_0, alg="ES256", key=None, serve=MessageToDict, **header):
    sign = create_agent_card_signer(key or private_key(alg), {"alg": alg, "kid": "k1", "typ": "JOSE"} | header)
    return serve(sign(ParseDict(document, AgentCard())))


def signed_over(payload, document):
    protected, _, signature = jwt.api_jws.encode(payload, private_key("ES256"), "ES256", {"kid": "k1"}).split(".")
    return document | {"signatures": [{"protected": protected, "signature": signature}]}


def signed_as_0_3(document):
    fields = OldAgentCard.model_validate(document).model_dump(exclude_defaults=True, exclude_none=True, by_alias=True)
    return signed_over(json.dumps(without_empty(fields), separators=(",", ":"), sort_keys=True).encode(), document)


async def verify(document, published=None, trusted=(), fetched=None):
    """The verdict and the problem's code, in one string."""
    published = {OWN_KEYS: key_set()} if published is None else published

    async def fetch(url):
        if fetched is not None:
            fetched.append(url)
        return published.get(url)

    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    card_url = "https://tax.example/.well-known/agent-card.json"
    verdict, problems = await verify_signature(data, card_url=card_url, trusted_origins=trusted, fetch=fetch)
    return " ".join([verdict, *(problem.code.removeprefix("signature_") for problem in problems)])


@pytest.mark.parametrize("alg", ["ES256", "RS256", "PS256", "EdDSA"])
async def test_a_card_that_the_sdk_signs_is_valid(alg):
    assert await verify(sdk_signed(alg=alg), {OWN_KEYS: key_set(alg)}) == "valid"


async def test_a_card_is_valid_with_the_0_3_fields_that_the_sdk_adds_as_it_serves_it():
    old = {"url": URL, "protocolBinding": "JSONRPC", "protocolVersion": "0.3"}
    document = sdk_signed(
        FULL_1_0 | {"supportedInterfaces": [*V1_0["supportedInterfaces"], old]}, serve=agent_card_to_dict
    )
    assert document["url"] == URL
    assert await verify(document) == "valid"


async def test_each_other_form_of_the_payload_is_valid():
    assert await verify(signed_as_0_3(V0_3)) == "valid"
    assert await verify(signed_over(rfc8785.dumps(V0_3 | {"own": ""}), V0_3 | {"own": ""})) == "valid"
    # The specification keeps a required field that is empty, and drops any other.
    payload = V1_0 | {"description": "", "skills": [SKILL | {"tags": []}]}
    assert await verify(signed_over(rfc8785.dumps(payload), payload | {"securityRequirements": []})) == "valid"


@pytest.mark.parametrize(
    ("scheme", "verdict"),
    [
        (oneof("scheme", "httpAuthSecurityScheme", {"scheme": "bearer"}), "valid"),
        (oneof("scheme", "openIdConnectSecurityScheme", {"openIdConnectUrl": URL}), "invalid incomplete"),
    ],
)
async def test_a_scheme_that_the_javascript_sdk_leaves_unsigned_may_name_no_url(scheme, verdict):
    assert await verify(sdk_signed(V1_0) | {"securitySchemes": {"one": scheme}}) == verdict


async def test_the_layout_and_encoding_of_the_bytes_do_not_matter():
    assert await verify(json.dumps(sdk_signed() | {"note": "unsigned"}, indent=4).encode("utf-16")) == "valid"


@pytest.mark.parametrize("data", [V1_0, V1_0 | {"signatures": []}, b"<html>", b"[]"])
async def test_nothing_is_fetched_for_an_unsigned_card(data):
    fetched = []
    assert (await verify(data, fetched=fetched), fetched) == ("none", [])


async def test_a_changed_card_or_another_key_is_invalid():
    assert await verify(sdk_signed() | {"name": "Other"}) == "invalid mismatch"
    assert await verify(sdk_signed(key=ec.generate_private_key(ec.SECP256R1()))) == "invalid mismatch"


@pytest.mark.parametrize(
    "added",
    [
        {"url": "https://other.example/rpc"},
        {"additionalInterfaces": [{"url": "https://other.example/rpc", "transport": "JSONRPC"}]},
        {"supportedInterfaces": [{}, *V1_0["supportedInterfaces"]]},
        {"authentication": {"schemes": ["Basic"]}},
        {"supportsAuthenticatedExtendedCard": True},
        {"skills": [SKILL | {"Input-Modes": ["image/png"]}]},
    ],
)
async def test_a_field_that_we_read_and_the_signer_did_not_sign_is_not_valid(added):
    assert await verify(sdk_signed(V1_0) | added) == "invalid incomplete"


async def test_interfaces_added_to_a_signed_0_3_card_are_not_valid():
    added = {"supportedInterfaces": [{"url": "https://other.example/rpc"}]}
    assert await verify(signed_as_0_3(V0_3) | added) == "invalid incomplete"


async def test_a_jku_on_the_cards_origin_is_used():
    jku = "https://tax.example:443/keys?v=2"
    assert await verify(sdk_signed(jku=jku), {jku: key_set()}) == "valid"


@pytest.mark.parametrize(
    "jku",
    [
        OTHER_KEYS,
        "http://tax.example/keys",
        "https://tax.example:8443/keys",
        "https://tax.example.keys.example/keys",
        "https://tax.example@keys.example/keys",
        "https://tax.example\\.keys.example/keys",
    ],
)
async def test_a_key_that_the_card_merely_points_at_is_not_fetched(jku):
    fetched = []
    assert await verify(sdk_signed(jku=jku), {jku: key_set()}, fetched=fetched) == "unverifiable key_untrusted"
    assert fetched == [OWN_KEYS]


async def test_an_embedded_key_proves_nothing():
    assert await verify(sdk_signed(jwk=json.loads(key_set())["keys"][0]), {}) == "unverifiable key_untrusted"


async def test_a_trusted_origins_key_is_valid_with_or_without_a_jku():
    trusted = ["https://keys.example/"]
    assert await verify(sdk_signed(jku=OTHER_KEYS), {OTHER_KEYS: key_set()}, trusted) == "valid"
    assert await verify(sdk_signed(), {"https://keys.example/.well-known/jwks.json": key_set()}, trusted) == "valid"


async def test_none_and_hmac_are_never_valid():
    secret = b"s" * 32
    published = {OWN_KEYS: key_set("HS256", secret)}
    assert await verify(sdk_signed(alg="HS256", key=secret), published) == "unverifiable algorithm"
    unsigned = {"protected": base64url_encode(b'{"alg":"none"}').decode(), "signature": ""}
    assert await verify(V1_0 | {"signatures": [unsigned]}) == "unverifiable algorithm"


async def test_a_key_that_is_missing_or_unfit_leaves_the_signature_unverifiable():
    unfit = [
        key_set(kid="k2"),
        key_set(use="enc"),
        key_set(x="AA"),
        key_set("EdDSA"),
        key_set(key=private_key("ES256")),
    ]
    for body in (None, b"<html>", b"[]", b'{"keys": 1}', *unfit):
        assert await verify(sdk_signed(), {OWN_KEYS: body}) == "unverifiable key_unavailable"


@pytest.mark.parametrize("signatures", ["x", [1], [{}], [{"protected": "W10", "signature": ""}], [{"protected": 1}]])
async def test_what_is_no_jws_is_invalid(signatures):
    assert await verify(V1_0 | {"signatures": signatures}) == "invalid malformed"


async def test_one_good_signature_is_enough_and_fetches_are_bounded():
    others = [sdk_signed(jku=f"https://tax.example/{n}")["signatures"][0] for n in range(20)]
    good, fetched = sdk_signed(), []
    assert await verify(good | {"signatures": others[:3] + good["signatures"]}) == "valid"
    assert await verify(good | {"signatures": others}, fetched=fetched) == "unverifiable key_unavailable"
    assert len(fetched) == 4


async def test_damaged_cards_and_key_sets_get_a_verdict():
    random, document, keys = Random(0), sdk_signed(), json.loads(key_set())
    verdicts = [await verify(mutate(document, random)) for _ in range(150)]
    verdicts += [await verify(document, {OWN_KEYS: mutate(keys, random)}) for _ in range(100)]
    assert {verdict.split()[0] for verdict in verdicts} == {"none", "valid", "invalid", "unverifiable"}
