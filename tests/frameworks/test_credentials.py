"""Agents on the official SDK behind each kind of credential, on two nodes, called with only a registry token."""

import asyncio

import pytest

from registry import AsyncDiscoveryClient, CallFailed
from tests.support.access import bearer
from tests.support.credentials import SECRET, SECRET_KEY, Issuer, pem_of, store_credential
from tests.support.guarded_agents import Authority, guarded_agent
from tests.support.harness import eventually
from tests.web.gateway.parts import RpcError, SkillCaller
from tests.web.interop.clients import mcp_client


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def start_node(start_registry, authority):
    return lambda: start_registry(secret_key=SECRET_KEY, ca_file=authority.file, allow_network=("127.0.0.1/32",))


def kinds(authority, issuer):
    """For each kind: the credential's fields, and the agent's check of a request's headers and query."""
    return {
        "bearer": ({"bearer": SECRET}, lambda headers, _: headers.get("authorization") == f"Bearer {SECRET}"),
        "headers": ({"sends": {"X-Api-Key": SECRET}}, lambda headers, _: headers.get("x-api-key") == SECRET),
        "query": ({"query": {"code": SECRET}}, lambda _, query: query.get("code") == SECRET),
        "oauth2": ({"oauth2": issuer.client}, lambda headers, _: headers.get("authorization", "")[7:] in issuer.issued),
        "certificate": ({"certificate": pem_of(authority.issue("registry.test"))}, lambda *_: True),
    }


@pytest.mark.on_postgres
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON", "GRPC"])
async def test_a_named_team_calls_each_kind_through_the_gateway_mcp_and_the_client(
    start_node, authority, stubs, cleanup, binding
):
    first, second, issuer = await start_node(), await start_node(), Issuer(stubs)
    crm = await first.new_token("crm", call_namespaces=["default"])
    sales, hr = [await first.new_token(name, "reader", call_namespaces=["default"]) for name in ("sales", "hr")]
    tried = kinds(authority, issuer)
    if binding == "GRPC":
        del tried["query"]

    async def add(kind, fields, admits):
        options = {"binding": binding, "guards_card": kind == "headers", "needs_certificate": kind == "certificate"}
        url, endpoint = await cleanup.enter_async_context(guarded_agent(authority, kind, admits, **options))
        await store_credential(first, url, endpoint, name=kind, headers=crm, **fields)
        samples = [{"send": "ping", "expect": {"contains": "echo: ping"}}]
        agent = await second.register(url, credential=kind, callers=["sales"], samples=samples, headers=crm)
        for node in (first, second):
            await node.node.follower.sync()
            await node.until_status(agent, "live")
        assert not (await first.agent(agent))["guarded"]

    await asyncio.gather(*(add(kind, *parts) for kind, parts in tried.items()))

    for node in (first, second):
        client, stranger = [
            await cleanup.enter_async_context(AsyncDiscoveryClient(node.url, headers["Authorization"][7:]))
            for headers in (sales, hr)
        ]
        async with mcp_client(node.url, sales) as mcp:
            for kind in tried:
                caller = SkillCaller(node.http, sales, f"/call/default/{kind}/")
                assert (await caller.send("A2A")).text == "echo: A2A"
                answer = await mcp.call_tool("call_skill", {"skill": kind, "message": "MCP"})
                assert answer.structured_content["text"] == "echo: MCP"
                assert (await client.call(kind, "Python")).text == "echo: Python"
                with pytest.raises(RpcError, match="'hr' is not among them"):
                    await caller.but(headers=hr).send("A2A")
                with pytest.raises(CallFailed, match="'hr' is not among them"):
                    await stranger.call(kind, "Python")
    assert len(issuer.issued) == 2  # one for each node


@pytest.mark.parametrize("binding", ["JSONRPC", "GRPC"])
async def test_an_agent_that_needs_a_client_certificate_says_so(start_node, authority, cleanup, tmp_path, binding):
    node = await start_node()
    running = guarded_agent(authority, "echo", lambda *_: True, binding=binding, needs_certificate=True)
    url, endpoint = await cleanup.enter_async_context(running)

    agent = await node.register(url)
    assert (agent["status"], "If it requires a client certificate" in agent["reason"]) == ("down", True)

    (tmp_path / "other").mkdir()
    await store_credential(node, url, endpoint, certificate=pem_of(Authority(tmp_path / "other").issue("a.test")))
    agent = await node.refresh(await node.register(url, credential="crm-key"))
    assert "refuse the stored credential's client certificate" in agent["reason"]

    await store_credential(node, url, endpoint, certificate=pem_of(authority.issue("a.test")), replace=True)
    await node.until_status(agent, "live")


@pytest.mark.on_postgres
async def test_replacing_a_secret_under_load_costs_no_call(start_node, authority, cleanup):
    nodes, accepted, sent = [await start_node(), await start_node()], {"Bearer first-secret"}, []

    def admits(headers, query):
        sent.append(headers.get("authorization"))
        return sent[-1] in accepted

    url, _ = await cleanup.enter_async_context(guarded_agent(authority, "echo", admits))
    await store_credential(nodes[0], url, bearer="first-secret")
    await nodes[1].until_status(await nodes[1].register(url, credential="crm-key"), "live")
    await nodes[0].node.follower.sync()
    goes_on = True

    async def call(node):
        while goes_on:
            assert (await SkillCaller(node.http, bearer(node.token)).send("hi")).text == "echo: hi"

    async with asyncio.TaskGroup() as load:
        for node in nodes * 2:
            load.create_task(call(node))
        for secret in ("second-secret", "third-secret"):
            accepted.add(new := f"Bearer {secret}")
            await store_credential(nodes[0], url, bearer=secret, replace=True)
            await nodes[1].node.follower.sync()
            await eventually(lambda new=new: sent[-20:] == [new] * 20)
            accepted.intersection_update([new])
        goes_on = False
