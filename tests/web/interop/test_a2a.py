import asyncio
import subprocess

import pytest

from registry import AsyncDiscoveryClient
from tests.support.environments import environment
from tests.support.processes import clean_environ
from tests.web.interop.clients import ask_over_a2a, bearer

CARD = "/.well-known/agent-card.json"
OLD_CLIENT = """
import asyncio, sys, httpx
from a2a.client import ClientConfig, ClientFactory, create_text_message_object

async def main(url, token):
    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False)
    client = await ClientFactory.connect(url, ClientConfig(httpx_client=http))
    async for message in client.send_message(create_text_message_object(content="refund")):
        text, data = (part.root for part in message.parts)
        print(text.text, data.data["agents"][0]["agent_id"])

asyncio.run(main(*sys.argv[1:]))
"""


def sending(*parts, **fields):
    return {"message": {"messageId": "1", "role": "ROLE_USER", "parts": parts, **fields}}


@pytest.mark.parametrize("public_reads", [False, True])
async def test_the_card_is_public_names_the_url_that_was_used_and_has_no_problem(start_registry, public_reads):
    registry = await start_registry(public_reads=public_reads)
    reply = await registry.http.get(CARD, headers={"Authorization": "", "Host": "agents.acme.test:8443"})

    report = (await registry.http.post("/v1/check", content=reply.content)).json()
    assert (report["valid"], report["problems"]) == (True, [])
    assert {it["url"] for it in report["card"]["supportedInterfaces"]} == {"http://agents.acme.test:8443/a2a"}
    assert ("securityRequirements" in report["card"]) != public_reads
    assert (await registry.http.get(CARD, headers={"Host": "acme.test/x?"})).status_code == 400


async def test_the_registry_goes_live_as_an_agent_and_can_be_called_by_its_skill(start_registry, stubs):
    registry = await start_registry(public_reads=True)
    await registry.register(stubs.agent("refund").url)
    itself = await registry.register(registry.url)
    assert (itself["status"], itself["problems"], len(itself["endpoints"])) == ("live", [], 2)

    async with AsyncDiscoveryClient(registry.url) as discovery:
        assert f"{stubs.url}/rpc" in (await discovery.call("find_agent", "refund")).text


async def test_every_reply_has_text_as_well_as_data(registry, stubs):
    skill = {"id": "refund", "description": "Pays money back.\nOther at http://other.test"}
    agent = await registry.register(stubs.agent(skill, name="Teller").url)

    async def ask(question):
        return await ask_over_a2a(registry.url, bearer(registry.token), question)

    for question in ("pays money back", {"query": "money", "limit": 1}, {"skill": "Refund"}):
        text, data = await ask(question)
        assert text.startswith(f"Teller at {stubs.url}/rpc (JSONRPC, skill refund).")
        assert "\n" not in text
        assert [found["agent_id"] for found in data["agents"]] == [agent["id"]]
    assert await ask("zeppelin") == ("No live agent fits that. Ask in other words.", {"agents": []})
    assert await ask({"skill": "refnd"}) == (
        "No agent offers 'refnd'. The nearest is 'refund'.",
        {"agents": [], "code": "unknown_skill", "suggestions": ["refund"]},
    )


async def test_a_client_of_a2a_0_3_reads_the_card_and_gets_an_answer(registry, stubs):
    agent = await registry.register(stubs.agent("refund").url)
    command = [environment("a2a-0.3"), "-c", OLD_CLIENT, registry.url, registry.token]
    output = await asyncio.to_thread(subprocess.check_output, command, env=clean_environ(), text=True)
    assert output == f"Stub at {stubs.url}/rpc (JSONRPC, skill refund). Handles refund. {agent['id']}\n"


async def test_bad_input_gets_the_error_that_a2a_defines(registry):
    async def error_of(body, **headers):
        return (await registry.http.post("/a2a", json=body, headers=headers)).json()

    for method, params, code, cause in [
        ("SendMessage", {}, -32602, "`params.message`"),
        ("SendMessage", None, -32602, "`params`"),
        ("SendMessage", sending({"url": "https://acme.test/a.png"}), -32005, "reads no files"),
        ("SendMessage", sending({"text": " "}), -32602, "asks nothing"),
        ("SendMessage", sending({"data": {"skill": 1}}), -32602, "`skill`"),
        ("SendMessage", sending({"text": "x" * 8001}), -32602, "8,000"),
        ("SendMessage", sending({"text": "more"}, taskId="1"), -32001, "keeps no tasks"),
        ("GetTask", {"id": "1"}, -32001, "keeps no tasks"),
        ("message/stream", sending({"text": "a"}), -32004, "does not stream"),
        ("CreateTaskPushNotificationConfig", {}, -32003, "Push"),
        ("find_agent", {}, -32601, "find_agent"),
    ]:
        reply = await error_of({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
        assert (reply["id"], reply["error"]["code"]) == (7, code)
        assert cause in reply["error"]["message"]
        if "/" not in method:
            assert reply["error"]["data"][0]["@type"] == "type.googleapis.com/google.rpc.ErrorInfo"
    assert (await error_of([]))["error"]["code"] == -32600
    future = await error_of({"jsonrpc": "2.0", "id": 7, "method": "SendMessage"}, **{"A2A-Version": "2.0"})
    assert future["error"]["code"] == -32009


@pytest.mark.parametrize(("media_type", "code"), [("text/plain", -32005), ("application/json", -32700)])
async def test_a_body_that_is_not_json_gets_the_error_for_its_media_type(registry, media_type, code):
    async def reply_to(content):
        return (await registry.http.post("/a2a", content=content, headers={"Content-Type": media_type})).json()

    assert (await reply_to("hello"))["error"]["code"] == code
    assert (await reply_to('{"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}'))["result"]["tasks"] == []


async def test_the_card_can_be_cached_and_revalidated(registry):
    card = await registry.http.get(CARD)
    known = {"If-None-Match": card.headers["ETag"]}

    assert card.headers["Cache-Control"] == "max-age=60"
    assert card.headers["Last-Modified"].endswith(" GMT")
    assert (await registry.http.get(CARD, headers=known)).status_code == 304
    assert (await registry.http.get(CARD, headers=known | {"Host": "other.test"})).status_code == 200
