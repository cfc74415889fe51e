"""Every known way to draw a secret out. A canary must never receive it, and no reply, record or log may hold it."""

import json
import logging
import re
from ipaddress import ip_address

import pytest
from aiohttp import web
from sqlalchemy import select

from registry.domain.address_policy import AddressPolicy
from registry.store import tables
from tests.support.access import fake_dns
from tests.support.credentials import SECRET, Issuer, store_credential
from tests.support.guarded_agents import Authority
from tests.support.stubs import CARD_PATH, jsonrpc, make_card, reply
from tests.web.gateway.parts import RpcError, SkillCaller, result, scripted, start_stream, status, task

SECRETS = {"bearer": SECRET, "sends": {"X-Key": SECRET}, "query": {"key": SECRET}}
MARK = "Zq81"  # a part of the secret that no encoding changes
PUBLIC = "127.0.0.2"


class _Policy(AddressPolicy):
    def kind(self, address):
        return "public" if address == ip_address(PUBLIC) else super().kind(address)


@pytest.fixture
def names():
    return {"agent": ["127.0.0.1"]}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
async def registry(start_registry, authority, names, caplog):
    """Afterwards, the secret must be in neither its database nor its log."""
    caplog.set_level(logging.DEBUG, "registry")
    policy, resolver = _Policy(["127.0.0.0/8"]), fake_dns(**names)
    registry = await start_registry(policy=policy, resolver=resolver, ca_file=authority.file, check_interval=3600)
    registry.crm = await registry.new_token("crm", call_namespaces=["default"])
    yield registry
    await registry.node.call_log.flush()
    async with registry.node.database.read() as connection:
        rows = [(await connection.execute(select(table))).all() for table in tables.metadata.sorted_tables]
    assert MARK not in repr([[tuple(row) for row in table] for table in rows])
    assert MARK not in repr([vars(record) for record in caplog.get_records("call") if "registry" in record.name])


class Canary:
    """Answers as a working agent at any path, and keeps all that it is sent."""

    def __init__(self, server):
        self.url, self.heard = server.url, []
        server.routes["*"] = self.answer

    async def answer(self, request):
        self.heard.append(repr((request.raw_path, request.raw_headers, await request.read())))
        if request.method == "GET":
            return web.json_response(make_card(f"{self.url}/rpc", "echo"))
        return await jsonrpc("GetTask")(request) if request.content_type == "application/json" else web.Response()

    @property
    def was_reached_without_the_secret(self):
        return bool(self.heard) and not any(MARK in heard or "access-token" in heard for heard in self.heard)


async def call(registry, headers=None, skill="echo", **options):
    """The events or the error, as text."""
    try:
        caller = SkillCaller(registry.http, headers or registry.crm, f"/call/default/{skill}/")
        return repr((await caller.send("hi", **options)).events)
    except RpcError as error:
        return repr((error, error.data))


async def test_no_card_redirect_or_registration_leads_it_past_its_prefixes(registry, stubs, start_stubs):
    canary = Canary(await start_stubs())

    def neighbour(request):
        is_under_prefix = re.fullmatch(r"/crm(/\.?\w[\w.-]*)*/?", request.rel_url.raw_path)
        return web.Response(status=404) if is_under_prefix else canary.answer(request)

    stubs.routes["*"] = neighbour
    await store_credential(registry, f"{stubs.url}/crm", headers=registry.crm, **SECRETS)
    elsewhere = [f"{canary.url}/crm", f"{stubs.url}/crm-old", f"http://agent.test:{stubs.port}/crm/x"]
    elsewhere += [f"{stubs.url}/crm/{up}/other" for up in ("..", "%2e%2e", "%252e%252e", "..;")]

    async def redirect_with_query(request, call=None):
        return web.Response(status=307, headers={"Location": f"{target}?{request.rel_url.raw_query_string}"})

    for number, target in enumerate(elsewhere):
        skills = [f"{way}_{number}" for way in ("card", "fetch", "probe", "message")]
        agents = [stubs.agent(skill, path=f"/crm/{skill}") for skill in skills[:3]]
        agents[0].card["supportedInterfaces"][0]["url"] = target
        agents[1].serve_card(redirect_with_query)
        agents[2].serve_endpoint(redirect_with_query)
        agents.append(scripted(stubs, redirect_with_query, path=f"/crm/{skills[3]}", skill=skills[3]))
        for url, skill in [*zip([agent.url for agent in agents], skills, strict=True), (target, "echo")]:
            registration = {"url": url, "credential": "crm-key"}
            answer = await registry.http.post("/v1/agents?wait=20", json=registration, headers=registry.crm)
            assert MARK not in answer.text + await call(registry, skill=skill)
            assert not [heard for heard in canary.heard if MARK in heard], (url, target)
    assert canary.was_reached_without_the_secret
    assert any(MARK in request.headers.get("X-Key", "") for request in stubs.requests)


async def test_it_stays_with_its_owner_and_its_prefixes(registry, stubs, start_stubs):
    canary, agent = Canary(await start_stubs()), stubs.agent("echo")
    await store_credential(registry, stubs.url, headers=registry.crm, **SECRETS)
    record = await registry.register(agent.url, credential="crm-key", headers=registry.crm)
    thief = await registry.new_token("thief", call_namespaces=["default"])

    # With its owner's own token, stolen.
    for body in ({"for": [canary.url]}, {"for": [canary.url], "headers": {"X-Key": ""}}):
        assert (await registry.http.put("/v1/credentials/crm-key", json=body, headers=registry.crm)).is_client_error
    await registry.register(canary.url, credential="crm-key", headers=registry.crm)
    await call(registry)
    assert canary.was_reached_without_the_secret

    await store_credential(registry, stubs.url, headers=thief, bearer="the-thief's-own")
    handed_over = await registry.http.patch(f"/v1/agents/{record['id']}", json={"owner": "thief"})
    assert not handed_over.json()["credential"]
    await registry.settle()
    stubs.requests.clear()
    await registry.refresh(record)
    await call(registry, thief)
    assert stubs.requests and not any("Authorization" in request.headers for request in stubs.requests)

    for path in ("/v1/credentials", "/v1/agents", "/v1/audit", "/v1/calls", "/v1/export", "/metrics"):
        assert MARK not in (await registry.http.get(path)).raise_for_status().text


@pytest.mark.parametrize("has_tls", [True, False])
async def test_a_changed_dns_answer_does_not_move_it(registry, start_stubs, authority, names, tmp_path, has_tls):
    (tmp_path / "other").mkdir()
    stubs = await start_stubs(tls=authority.server_tls() if has_tls else None)
    server = await start_stubs(host=PUBLIC, tls=Authority(tmp_path / "other").server_tls() if has_tls else None)
    await server.stop()
    server.port, url = stubs.port, stubs.url.replace("127.0.0.1", "agent.test")
    canary = Canary(await server.start())
    stubs.agent("echo").card["supportedInterfaces"][0]["url"] = f"{url}/rpc"
    await store_credential(registry, url, headers=registry.crm, **SECRETS)
    record = await registry.register(url, credential="crm-key", headers=registry.crm)
    assert record["status"] == "live"

    names["agent"][:] = [PUBLIC]

    cause = "has a certificate that fails" if has_tls else "a credential is sent only over TLS"
    assert cause in await call(registry)
    assert cause in (await registry.refresh(record))["reason"]
    assert not canary.heard


async def test_a_token_url_gets_only_its_own_secret_and_cannot_pass_it_on(registry, stubs, start_stubs):
    canary, issuer = Canary(await start_stubs()), Issuer(stubs)
    await store_credential(registry, stubs.url, headers=registry.crm, oauth2=issuer.client)
    issuer.fault = reply(307, Location=f"{canary.url}/token")
    record = await registry.register(stubs.agent("echo").url, credential="crm-key", headers=registry.crm)
    assert (record["status"], canary.heard) == ("down", [])

    # The issuer's error quotes the client's secret.
    issuer.fault, wrong = None, issuer.client | {"client_secret": f"{SECRET}x"}
    await store_credential(registry, stubs.url, headers=registry.crm, oauth2=wrong, replace=True)
    assert "invalid_client" in (await registry.refresh(record))["reason"]

    elsewhere = {"token_url": f"{canary.url}/token", "client_id": "crm", "client_secret": "another"}
    others = {"sends": {"X-Key": SECRET}, "query": {"key": SECRET}}
    await store_credential(registry, stubs.url, headers=registry.crm, oauth2=elsewhere, replace=True, **others)
    await registry.refresh(record)
    assert canary.was_reached_without_the_secret


@pytest.mark.parametrize("kind", ["static", "oauth2"])
async def test_what_an_agent_echoes_is_masked(registry, stubs, kind):
    issuer = Issuer(stubs)
    fields = SECRETS if kind == "static" else {"oauth2": issuer.client}
    await store_credential(registry, stubs.url, headers=registry.crm, **fields)

    def said(request):
        return f"{request.headers['Authorization']} at {request.raw_path}"

    def error(text):
        return {"jsonrpc": "2.0", "id": "1", "error": {"code": -32602, "message": text, "data": {"sent": text}}}

    async def streamed(request, text):
        send = await start_stream(request)
        await send(status("working", text))
        return await send(status("failed", text))

    ways = [
        lambda text: result(task("completed", text)),
        lambda text: result(task("failed") | status("failed", "x" * 280 + text)),  # where a record cuts it
        lambda text: web.json_response(error(text)),
        lambda text: web.json_response(error(text), status=403, headers={"A2A-Extensions": text}),
    ]

    async def echo(request, call):
        return ways.pop()(said(request)) if ways else await streamed(request, said(request))

    agent = scripted(stubs, echo)
    agent.serve_card(lambda request: web.json_response(agent.card | {"description": said(request)}))
    record = await registry.register(agent.url, credential="crm-key", headers=registry.crm)
    seen = [record["description"], *[await call(registry, stream=not ways) for _ in range(5)]]
    await registry.node.call_log.flush()
    seen += [json.dumps(await registry.get(path)) for path in ("/v1/calls", f"/v1/agents/{record['id']}/card")]

    for text in seen:
        assert "[redacted]" in text and MARK not in text and "access-token" not in text
    assert stubs.paths().count(CARD_PATH)
