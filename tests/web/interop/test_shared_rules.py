"""Tokens, rates, limits and visibility are the same whatever the protocol. Only the form of an error differs."""

import re

import pytest

from registry.protocol.schemas import TokenRequest

MCP = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
ERROR_MESSAGES = {
    "/registry/register": lambda body: body["error"],
    "/ard/search": lambda body: body["errorCode"] and body["message"],
    "/mcp": lambda body: body["error"]["code"] and body["error"]["message"],
    "/a2a": lambda body: body["error"]["code"] and body["error"]["message"],
}


def jsonrpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@pytest.mark.parametrize("path", ERROR_MESSAGES)
async def test_what_the_api_refuses_is_refused_in_the_protocols_own_form(start_registry, path):
    registry = await start_registry(max_request_bytes=1000, max_nesting=8, read_rate=0.01, write_rate=0.01)

    async def refusal(content, headers):
        reply = await registry.http.post(path, content=content, headers=MCP | headers)
        return reply, ERROR_MESSAGES[path](reply.json())

    admin = registry.operations.access.known(registry.token)
    for content, status, cause in [
        (b"{" + b" " * 1000 + b"}", 413, "1,000 bytes"),
        (b"[" * 9 + b"]" * 9, 400, "nested deeper"),
        (b'{"', 400, "truncated"),
        (b'{"a": "\xff"}', 400, "UTF-8"),
        (b"", 400, "truncated"),
    ]:
        new = await registry.operations.tokens.create(admin, TokenRequest(f"team-{len(content)}", "publisher"))
        headers = {"Authorization": f"Bearer {new.token}"}
        reply, message = await refusal(content, headers)
        assert (reply.status_code, cause in message) == (status, True), message

    reply, message = await refusal(b"{}", headers)
    assert (reply.status_code, "Retry-After" in reply.headers, "Slow down" in message) == (429, True, True)
    reply, message = await refusal(b"{}", {"Authorization": ""})
    assert (reply.status_code, reply.headers["WWW-Authenticate"], "token" in message) == (401, "Bearer", True)


async def test_an_agent_in_a_namespace_that_the_token_cannot_read_does_not_exist(registry, stubs):
    outsider = await registry.new_token("outsider", "reader")
    insider = await registry.new_token("insider", "reader", namespaces=["hr"])
    agent = await registry.register(stubs.agent("payroll", name="Paymaster").url, namespace="hr")
    paths = ("/registry/agents", f"/registry/agents/{stubs.url}", "/a2a/agents", "/ard/agents", "/.well-known/ard.json")
    requests = [
        *(("GET", path, None) for path in paths),
        ("POST", "/ard/search", {"query": {"text": "payroll", "filter": {"metadata.namespace": ["hr", "*"]}}}),
        ("POST", "/a2a", jsonrpc("SendMessage", message={"parts": [{"text": "payroll"}]})),
        ("POST", "/mcp", jsonrpc("tools/call", name="resolve_skill", arguments={"skill": "payroll", "namespace": "*"})),
        ("POST", "/mcp", jsonrpc("tools/call", name="search_agents", arguments={"query": "payroll"})),
        ("POST", "/mcp", jsonrpc("tools/call", name="get_agent", arguments={"agent_id": agent["id"]})),
    ]

    async def replies(headers):
        sent = [await registry.http.request(it, path, json=body, headers=MCP | headers) for it, path, body in requests]
        return [re.sub(r"[0-9a-f-]{36}", "a message's id", reply.text) for reply in sent]

    assert all("Paymaster" in reply for reply in await replies(insider))
    while_it_exists = await replies(outsider)
    await registry.http.delete(f"/v1/agents/{agent['id']}")
    assert while_it_exists == await replies(outsider)
    # A refusal says where it looked, which is the one thing that differs between the two tokens.
    assert while_it_exists == [reply.replace(" in the namespace 'hr'", "") for reply in await replies(insider)]


async def test_a_malformed_namespace_is_refused_and_not_taken_for_an_empty_one(registry):
    query = {"text": "payroll", "filter": {"metadata.namespace": ["Human Resources"]}}
    for reply in (
        await registry.http.get("/v1/agents", params={"namespace": "Human Resources"}),
        await registry.http.post("/ard/search", json={"query": query}),
    ):
        assert reply.status_code == 400 and "lower-case letters" in reply.text
