import asyncio
import base64
import json
import time

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet, OctKey, RSAKey
from yarl import URL

from registry.protocol.errors import ConfigurationError
from registry.server.node import Node
from registry.settings import Settings
from tests.support.access import NOBODY, bearer, fake_dns, status_of, until_the_end, watching
from tests.support.stubs import reply

DISCOVERY = "/.well-known/openid-configuration"


class Issuer:
    def __init__(self, server):
        self.server, self.url = server, server.url
        server.routes[DISCOVERY] = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        self.key = new_key("first")
        self.publish(self.key)

    def publish(self, *keys):
        self.server.routes["/keys"] = KeySet(list(keys)).as_dict(private=False)

    @property
    def fetches(self):
        return self.server.paths().count("/keys")

    def sign(self, key=None, header=(), **claims):
        key = key or self.key
        usual = {"iss": self.url, "aud": "registry", "sub": "ada", "exp": time.time() + 3600, "role": "publisher"}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        header = {"alg": "ES256", "kid": key.kid, **dict(header)}
        strict_off = jwt.JWSRegistry(algorithms=[header["alg"]], strict_check_header=False)
        return bearer(jwt.encode(header, claims, key, registry=strict_off))


def new_key(kid):
    return ECKey.generate_key("P-256", {"kid": kid})


@pytest.fixture
async def issuer(start_stubs):
    return Issuer(await start_stubs())


@pytest.fixture
def start(start_registry, issuer):
    usual = {"oidc_issuer": issuer.url, "oidc_audience": "registry", "crawler": False}
    return lambda **settings: start_registry(**usual | settings)


async def register(registry, headers, **fields):
    """The crawler is off, so the name is never looked up."""
    return await registry.http.post("/v1/agents", json={"url": "http://agent.test", **fields}, headers=headers)


async def test_claims_give_the_owner_the_role_and_the_namespaces(start, issuer):
    registry = await start()
    await register(registry, None, namespace="hr")
    await register(registry, None, namespace="shared")
    ada = issuer.sign(namespaces=["billing", "/Some Group"], read_namespaces="shared", aud=["other", "registry"])

    agent = (await register(registry, ada)).json()

    assert (agent["owner"], agent["namespace"]) == ("oidc:ada", "billing")
    assert {it["namespace"] for it in (await registry.get("/v1/agents", headers=ada))["items"]} == {"billing", "shared"}
    assert (await register(registry, ada, namespace="shared")).status_code == 403
    assert await status_of(registry, ada, "/v1/tokens") == 403


async def test_any_of_its_audiences_will_do_and_so_will_its_own_url(start, issuer):
    registry = await start(oidc_audience=("api://registry", "4f1c"), public_url="https://registry.test/tools/")
    own = "https://registry.test/tools"
    accepted = ["api://registry", "4f1c", ["other", "4f1c"], own, f"{own}/", f"{own}/mcp", f"{own}/mcp/billing"]
    refused = [
        "api://registry2",
        "4",
        "",
        [],
        {"4f1c": 1},
        "https://registry.test",
        f"{own}/other",
        f"{own}2",
        registry.url,
    ]

    statuses = [await status_of(registry, issuer.sign(aud=audience)) for audience in accepted + refused]

    assert statuses == [200] * len(accepted) + [401] * len(refused)


async def test_cognitos_access_token_names_its_audience_in_client_id(start, issuer):
    registry = await start()
    cognito = {"aud": None, "token_use": "access", "client_id": "registry"}
    unlike = [{"client_id": "other"}, {"client_id": None}, {"token_use": "id"}, {"token_use": None}, {"aud": "other"}]

    statuses = [await status_of(registry, issuer.sign(**cognito | claims)) for claims in ({}, *unlike)]

    assert statuses == [200] + [401] * len(unlike)


@pytest.mark.parametrize("public_url", [None, "https://registry.test/tools"])
async def test_an_mcp_hosts_401_leads_to_the_issuer(start, issuer, public_url):
    registry = await start(public_url=public_url, oidc_scope=("agents",))
    base, well_known = public_url or registry.url, "/.well-known/oauth-protected-resource"

    for headers in (NOBODY, issuer.sign(exp=1)):
        refusal = await registry.http.post("/mcp", json={}, headers=headers)
        assert refusal.headers.get_list("WWW-Authenticate") == [f'Bearer resource_metadata="{base}{well_known}/mcp"']

    for path, resource in {"/mcp": "/mcp", "": "", "/mcp/hr": "/mcp/hr", URL(base + "/mcp").path: "/mcp"}.items():
        metadata = await registry.get(well_known + path, headers=NOBODY)
        assert (metadata["resource"], metadata["authorization_servers"]) == (base + resource, [issuer.url])
        assert metadata["scopes_supported"] == ["agents"]
    assert await status_of(registry, NOBODY, f"{well_known}/other") == 404


async def test_only_its_own_claim_lets_a_jwt_call(start, issuer):
    registry = await start()

    async def status(**claims):
        return await status_of(registry, issuer.sign(**claims), "/call/billing/echo/")

    assert await status(namespaces=["*"]) == await status(call_namespaces=["hr", "/Billing"]) == 403
    assert await status(call_namespaces=["billing"]) == 404


async def test_the_longest_subject_owns_agents_and_can_share_them(start, issuer):
    registry = await start()

    owner = (await register(registry, issuer.sign(sub="s" * 255))).json()["owner"]

    assert (await register(registry, await registry.new_token("ci", owner=owner))).status_code == 200


async def test_a_subject_is_one_caller_across_its_jwts(start, issuer):
    access = (await start()).operations.access
    jwts = [issuer.sign(jti="1"), issuer.sign(jti="2"), issuer.sign(sub="bob")]

    first, second, other = [(await access.authenticate(it["Authorization"][7:])).token_id for it in jwts]

    assert first.startswith("jwt:")
    assert first == second != other


async def test_a_jwt_that_is_not_the_issuers_for_this_registry_now_is_refused(start, issuer):
    registry = await start()
    secret = OctKey.generate_key(256, {"kid": "shared"})
    issuer.server.routes["/keys"]["keys"] += [secret.as_dict(private=True), {"kty": "EC", "kid": "broken"}]
    registry.clock.advance(10)
    await registry.node.issuer_keys.refresh()
    payload = issuer.sign()["Authorization"].split(".")[1]

    def with_header(header):
        return bearer(f"{base64.urlsafe_b64encode(json.dumps(header).encode()).decode().rstrip('=')}.{payload}.")

    refused = {
        "another issuer": issuer.sign(iss="https://other.test"),
        "another audience": issuer.sign(aud="registry-2"),
        "no audience": issuer.sign(aud=None),
        "no subject": issuer.sign(sub=None),
        "no expiry": issuer.sign(exp=None),
        "an endless expiry": issuer.sign(exp=10**400),
        "expired": issuer.sign(exp=time.time() - 1),
        "not yet valid": issuer.sign(nbf=time.time() + 600),
        "another key": issuer.sign(new_key("first")),
        "a shared secret": issuer.sign(secret, {"alg": "HS256"}),
        "no signature": with_header({"alg": "none", "kid": "first"}),
        "the wrong kind of key": with_header({"alg": "RS256", "kid": "first"}),
        **{
            f"the header {it}": with_header(it) for it in ([], 1, {}, ["alg"], {"alg": []}, {"alg": "ES256", "crit": 1})
        },
        "rubbish": bearer("a.b.c"),
    }
    statuses = {name: await status_of(registry, headers) for name, headers in refused.items()}

    assert statuses == dict.fromkeys(refused, 401)
    assert await status_of(registry, issuer.sign(iat=time.time() + 30, header={"nonce": "of Entra ID"})) == 200


async def test_a_valid_jwt_with_no_role_gets_nothing(start, issuer):
    registry = await start(public_reads=True)

    for role in (None, "", "owner", "not admin", 1, [["admin"]]):
        refusal = await registry.http.get("/v1/agents", headers=issuer.sign(role=role))
        assert (refusal.status_code, "gives no role" in refusal.text) == (403, True)


async def test_a_jwt_whose_namespaces_are_all_invalid_does_not_get_the_default_one(start, issuer):
    assert await status_of(await start(), issuer.sign(namespaces=["Team A"])) == 403


@pytest.mark.parametrize(
    ("name", "claims"),
    [
        ("realm_access.roles", lambda values: {"realm_access": {"roles": values}}),
        ("https://corp.test/groups", lambda values: {"https://corp.test/groups": values}),
        ("scope", lambda values: {"scope": " ".join(values)}),
    ],
)
async def test_mapped_values_give_the_highest_role_and_no_other_value_counts(start, issuer, name, claims):
    registry = await start(oidc_role_claim=name, oidc_role_map=("staff=reader", "cn=ops=admin"))

    async def rights(*values):
        headers = issuer.sign(**claims(values))
        return await status_of(registry, headers), await status_of(registry, headers, "/v1/tokens")

    assert await rights("staff") == (200, 403)
    assert await rights("cn=ops", "staff") == (200, 200)
    assert await rights("admin") == (403, 403)


async def test_a_jwt_owns_nothing_of_a_stored_token_unless_an_admin_names_its_owner(start, issuer):
    registry = await start(oidc_owner_claim="email")
    await register(registry, await registry.new_token("billing"))
    await register(registry, await registry.new_token("ci", owner="oidc:ada@corp.test"), url="http://ada.test")

    async def again(url, **claims):
        return (await register(registry, issuer.sign(**claims), url=url)).status_code

    assert await again("http://agent.test", email="billing") == 409
    assert await again("http://ada.test", email="ada@corp.test") == 200
    assert await again("http://ada.test", email="ada@corp.test", email_verified=False) == 403
    assert await again("http://new.test", email="nul\0") == 403


async def test_a_new_key_works_at_once_and_a_withdrawn_one_ends_its_streams(start, issuer):
    registry = await start()
    old, key = issuer.sign(), RSAKey.generate_key(2048, {"kid": "second"})
    async with watching(registry, old) as lines:
        issuer.publish(key)
        registry.clock.advance(10)

        assert await status_of(registry, issuer.sign(key, {"alg": "RS256"})) == 200
        assert await status_of(registry, old) == 401
        await until_the_end(lines)


async def test_a_flood_of_unknown_key_ids_costs_the_issuer_one_fetch(start, issuer):
    registry = await start()
    assert await status_of(registry, issuer.sign()) == 200
    forged = [issuer.sign(header={"kid": f"guess-{number}"}) for number in range(30)]
    registry.clock.advance(10)
    before = issuer.fetches

    assert set(await asyncio.gather(*(status_of(registry, headers) for headers in forged))) == {401}
    assert issuer.fetches == before + 1


async def test_known_keys_work_while_the_issuer_is_away(start, issuer):
    registry = await start()
    assert await status_of(registry, issuer.sign()) == 200
    issuer.server.routes["/keys"] = reply(503)
    registry.clock.advance(10)

    assert await status_of(registry, issuer.sign(new_key("unknown"))) == 503
    assert await status_of(registry, issuer.sign(sub="bob")) == 200


async def test_a_jwt_and_the_sessions_made_from_it_end_when_it_expires(start, issuer):
    registry = await start()
    headers, tokens = issuer.sign(exp=time.time() + 100), registry.operations.tokens
    caller = await registry.operations.access.authenticate(headers["Authorization"][7:])
    sessions = [await tokens.start_session(caller), await tokens.trade_link(await tokens.sign_in_link(caller))]
    everyone = [headers, *map(bearer, sessions)]
    assert [await status_of(registry, it) for it in everyone] == [200] * 3

    registry.clock.advance(101)

    assert [await status_of(registry, it) for it in everyone] == [401] * 3


async def test_a_discovery_document_of_another_issuer_is_not_believed(start, issuer, caplog):
    issuer.server.routes[DISCOVERY]["issuer"] = "https://other.test"

    assert await status_of(await start(), issuer.sign()) == 503
    assert issuer.fetches == 0
    assert any("--oidc-issuer" in getattr(record, "cause", "") for record in caplog.records)


async def test_keys_are_fetched_through_the_door(start, issuer):
    keys = f"http://keys.test:{issuer.server.port}/keys"
    settings = {"oidc_jwks_url": keys, "resolver": fake_dns(keys=["127.0.0.1"])}

    assert await status_of(await start(**settings, deny_network=("127.0.0.1/32",)), issuer.sign()) == 503
    assert issuer.server.paths() == []
    assert await status_of(await start(**settings), issuer.sign()) == 200
    assert issuer.server.paths() == ["/keys"]


async def test_a_wrong_role_map_stops_the_start(issuer, tmp_path):
    settings = Settings(data_dir=tmp_path, oidc_issuer=issuer.url, oidc_audience="a", oidc_role_map=("ops=root",))

    with pytest.raises(ConfigurationError, match=r"--oidc-role-map.*VALUE=ROLE"):
        async with Node(settings).open():
            pass
