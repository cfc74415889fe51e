"""What a caller may not reach, and what an agent may not see."""

import asyncio
import json
import re
import shutil
import socket
import sqlite3
from base64 import b64encode
from contextlib import AsyncExitStack, closing

import httpx
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.model import GetTask, Task, TaskStatus
from registry.directory.directory import Directory
from registry.operations.gateway.ids import IdTranslator
from registry.protocol.schemas import Endpoint, Match, SkillName
from registry.settings import MIB
from tests.support.access import NOBODY, HalfSent, bearer, fake_dns, token_id
from tests.support.harness import eventually
from tests.support.programs import ROOT
from tests.support.stubs import CARD_PATH, jsonrpc, make_card
from tests.upgrades.test_stored_data import released
from tests.web.gateway.parts import RpcError, SkillCaller, refusal, result, scripted, start_stream, task


async def done(request, call):
    return result(task("completed", "done"))


async def test_only_the_right_to_call_or_an_admin_calls(start_registry, add_agent):
    registry = await start_registry(public_reads=True)
    agent = await add_agent(registry)
    may = await registry.new_token("may", "reader", namespaces=["other"], call_namespaces=["*"])
    session = await registry.operations.tokens.start_session(registry.operations.access.known(may["Authorization"][7:]))
    refused = [
        (401, NOBODY),
        (401, NOBODY | {"Cookie": f"session={session}"}),
        (401, {"Authorization": f"Basic {b64encode(f'token:{registry.token}'.encode()).decode()}"}),
        (403, await registry.new_token("everything else", namespaces=["*"])),
        (403, await registry.new_token("elsewhere", call_namespaces=["other"])),
    ]

    for status, headers in refused:
        assert (await refusal(SkillCaller(registry.http, headers).send("hi"))).status == status
        assert (await registry.http.get(f"/call/default/echo{CARD_PATH}", headers=headers)).status_code == status
    assert not agent.messages
    for headers in (may, bearer(session), None):
        assert (await SkillCaller(registry.http, headers).send("hi")).text == "Echo: hi"


async def test_a_refusal_tells_nothing_of_other_namespaces(registry, add_agent, caller):
    agent = await add_agent(registry, "Secret", namespace="hr")
    await registry.http.patch(f"/v1/agents/{agent.record['id']}", json={"draining": True})
    blind = caller.but(headers=await registry.new_token("blind", "reader", call_namespaces=["hr"]))

    async def words(caller, path):
        return str(await refusal(caller.but(path=f"/call/{path}").send("hi")))

    assert await words(caller, "hr/echo") == await words(caller, "hr/nothing")
    assert await words(caller, "default/echo") == "No agent offers 'echo' in the namespace 'default'."
    assert "go in the URL's path" in await words(caller, "default/echo?namespace=hr")
    assert "cannot call" in await words(caller, "*/echo")
    assert await words(blind, "hr/echo") == "No live agent offers 'echo' in the namespace 'hr'."
    assert await words(blind, "hr/ecko") == "No agent offers 'ecko' in the namespace 'hr'."
    assert "'Secret' is draining" in await words(caller.but(headers=None), "hr/echo")
    assert "The nearest is 'echo'" in await words(caller.but(headers=None), "hr/ecko")


async def test_no_owner_reaches_the_task_or_context_of_another(registry, add_agent, caller):
    agent = await add_agent(registry)
    await registry.register(agent.url, namespace="other")
    asked = await caller.send("ask")
    rival = caller.but(headers=await registry.new_token("rival", "reader", call_namespaces=["*"]))
    renewed = caller.but(headers=await registry.new_token("new", "reader", owner="app", call_namespaces=["*"]))

    assert (await refusal(renewed.but(path="/call/other/echo").send("hi", taskId=asked.task_id))).code == -32001
    attempts = [(it, asked.task_id) for it in (rival, caller.but(headers=None))]
    attempts += [(caller, it) for it in (agent.messages[0].task_id, asked.context_id, asked.task_id[:-3], "gw1.é")]
    for who, task_id in attempts:
        calls = [who.ask(method, {"id": task_id}) for method in ("GetTask", "CancelTask", "SubscribeToTask")]
        for call in (*calls, who.send("hi", taskId=task_id), who.send("hi", referenceTaskIds=[task_id])):
            assert (await refusal(call)).code == -32001
    assert "Context not found" in str(await refusal(rival.send("hi", contextId=asked.context_id)))
    assert len(agent.headers) == 1

    for who, context_id in (
        (rival, agent.messages[0].context_id),
        (rival, "ours"),
        (caller, "ours"),
        (renewed, "ours"),
    ):
        assert (await who.send("chat", contextId=context_id)).context_id == context_id
    *apart, same = [message.context_id for message in agent.messages]
    assert (len(set(apart)), same) == (4, apart[-1])
    assert (await renewed.send("Paris", taskId=asked.task_id)).text == "Echo: Paris"


async def test_two_owners_never_share_a_message_id(registry, add_agent, caller):
    agent = await add_agent(registry)

    for who in (caller, caller, caller.but(headers=None)):
        task_id = (await who.send("hi", messageId="1")).task_id
        assert (await who.ask("GetTask", {"id": task_id})).events[0].history[0].message_id == "1"

    first, repeated, others = [message.message_id for message in agent.messages]
    assert first == repeated != others


@given(st.text(min_size=1), st.integers(0, 200), st.sampled_from("Az0-_."))
def test_any_id_survives_wrapping_and_no_altered_one_names_another(task_id, place, letter):
    def translator():
        return IdTranslator(b"key", "owner", ("default", "echo"), Directory(1))

    names = dict.fromkeys(("agent_id", "namespace", "owner", "name", "version"), "x")
    match = Match(**names, skill=SkillName("echo", ""), endpoint=Endpoint("http://a.test", "JSONRPC", "1.0"), weight=1)
    shown = translator().outward(Task(task_id, "", TaskStatus("working")), match).task_id
    assert translator().inward(GetTask(shown)).task_id == task_id
    try:
        assert translator().inward(GetTask(shown[:place] + letter + shown[place + 1 :])).task_id == task_id
    except A2aError as error:
        assert error.code == -32001


async def test_an_id_is_void_once_its_agent_names_another_endpoint(registry, stubs, caller):
    victim = scripted(stubs, done, path="/victim")
    decoy = scripted(stubs, done)
    record = await registry.register(decoy.url)
    wrapped = (await caller.send("hi")).task_id
    decoy.card["supportedInterfaces"][0]["url"] = f"{victim.url}/rpc"
    assert (await registry.refresh(record))["endpoint"]["url"].startswith(victim.url)

    assert "moved to another endpoint" in str(await refusal(caller.ask("GetTask", {"id": wrapped})))


async def test_each_follow_up_meets_the_owner_filter_and_approval_again(registry, add_agent, caller):
    agent = await add_agent(registry, headers=await registry.new_token("team"))
    asked = await caller.send("ask")

    assert "does not belong" in str(
        await refusal(caller.but(path=f"{caller.path}?owner=x").send("hi", taskId=asked.task_id))
    )
    decision = {"namespace": "default", "owner": "team", "skill": "echo", "state": "blocked"}
    (await registry.http.post("/v1/approvals", json=decision)).raise_for_status()

    await refusal(caller.send("hi"))
    await refusal(caller.send("Paris", taskId=asked.task_id))
    await refusal(caller.ask("GetTask", {"id": asked.task_id}))
    assert (await registry.http.get(caller.path + CARD_PATH[1:], headers=caller.headers)).status_code == 404
    assert len(agent.headers) == 1


async def test_revoking_a_token_ends_its_calls(registry, add_agent, caller):
    await add_agent(registry)
    events = caller.events(*caller.message("hang", stream=True))
    await anext(events)

    await registry.http.delete(f"/v1/tokens/{await token_id(registry, 'app')}")

    with pytest.raises(RpcError, match="revoked"):
        [event async for event in events]


async def test_an_agent_gets_only_the_headers_that_are_meant_for_it(registry, stubs, caller):
    async def answer(request, call):
        reply = await done(request, call)
        reply.headers.update({"A2A-Extensions": "urn:a", "Set-Cookie": "a=b", "X-Private": "1"})
        return reply

    await registry.register(scripted(stubs, answer).url)
    trace = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "tracestate": "a=b"}
    sent = caller.headers | trace | {"Cookie": "a=b", "X-Api-Key": "k", "X-A2A-Extensions": "urn:a, urn:b"}
    sent |= {"Agent-Registry-Caller": "forged", "X-Forwarded-For": "10.0.0.1"}
    method, params = caller.message("hi")

    reply = await registry.http.post(
        caller.path, headers=sent, json={"jsonrpc": "2.0", "method": method, "params": params}
    )

    got = {name.lower(): value for name, value in stubs.requests[-1].headers.items()}
    ours = {"host", "user-agent", "accept", "accept-encoding", "content-type", "content-length", "a2a-version"}
    ours |= {"connection", "expect"}
    assert got.pop("agent-registry-caller") != "forged"
    assert got.pop("x-request-id") == reply.headers["X-Request-ID"]
    assert {name: got[name] for name in got.keys() - ours} == trace | {"a2a-extensions": "urn:a,urn:b"}
    assert reply.headers["A2A-Extensions"] == "urn:a"
    assert not reply.headers.keys() & {"set-cookie", "x-private"}


async def test_a_credential_goes_only_to_the_owner_that_the_url_names(registry, add_agent, caller):
    theirs = await add_agent(registry, headers=await registry.new_token("team"))
    rivals = await add_agent(registry, weight=1000, headers=await registry.new_token("rival"))
    named = caller.but(path=f"{caller.path}?owner=team")

    def with_credential(caller, credential):
        return caller.but(headers=caller.headers | {"Agent-Authorization": credential}).send("hi")

    assert "?owner=" in str(await refusal(with_credential(caller, "Bearer theirs")))
    for token in (caller.headers["Authorization"], f"Bearer {registry.token}"):
        assert "no agent may see" in str(await refusal(with_credential(named, token)))
    await with_credential(named, "Bearer theirs")

    assert ({it["authorization"] for it in theirs.headers}, rivals.headers) == ({"Bearer theirs"}, [])


async def test_the_manuals_verifier_knows_the_caller_through_rotations(registry, add_agent, caller, tmp_path):
    [code] = re.findall(r"```python\n(import jwt.*?)```", (ROOT / "docs/gateway.md").read_text(), re.DOTALL)
    agent = await add_agent(registry, headers=await registry.new_token("billing"))
    manual = {}
    exec(code.replace("http://127.0.0.1:8420", registry.url).replace("http://127.0.0.1:9001/", agent.url), manual)

    async def verified(caller):
        await caller.send("hi")
        headers = {"Agent-Registry-Caller": agent.headers[-1]["agent-registry-caller"]}
        return await asyncio.to_thread(manual["caller_of"], headers)

    async def key_ids():
        return {key["kid"] for key in (await registry.get("/.well-known/jwks.json", headers=NOBODY))["keys"]}

    assert await verified(caller) == "app"
    await registry.register(
        agent.url, namespace="other", headers=await registry.new_token("x", owner="billing", namespaces=["other"])
    )
    with pytest.raises(PermissionError):  # the same endpoint, registered in another namespace
        await verified(caller.but(headers=None, path="/call/other/echo"))

    today = await key_ids()
    registry.clock.advance(86_400)
    assert len(await key_ids() & today) == 2
    assert '"d"' not in (await registry.http.get("/.well-known/jwks.json")).text


async def test_the_secret_is_shown_nowhere_and_deleting_it_voids_every_key(registry, add_agent, caller, tmp_path):
    await add_agent(registry)
    task_id, keys = (await caller.send("hi")).task_id, await registry.get("/.well-known/jwks.json")

    def take_secret():
        with closing(sqlite3.connect(tmp_path / "registry.db")) as database, database:
            return database.execute("DELETE FROM secrets RETURNING secret").fetchall()

    [(secret,)] = await asyncio.to_thread(take_secret)  # the registry may hold the lock, and needs this loop to free it
    shown = (await registry.http.get("/v1/export")).text + (await registry.http.get("/v1/audit")).text
    assert not any(form in shown for form in (secret.hex(), b64encode(secret).decode(), '"secrets"'))
    assert '"call_namespaces":["default"]' in shown

    await registry.operations.gateway.keys.load()

    assert (await refusal(caller.ask("GetTask", {"id": task_id}))).code == -32001
    assert not any(key in keys["keys"] for key in (await registry.get("/.well-known/jwks.json"))["keys"])


async def test_a_name_that_turns_to_a_forbidden_address_is_not_called(start_registry, start_stubs):
    addresses = {"agent": ["127.0.0.2"]}
    dns = fake_dns(**addresses)
    registry = await start_registry(allow_network=("127.0.0.2/32",), resolver=dns, check_interval=3600)
    allowed, canary = await start_stubs(host="127.0.0.2"), await start_stubs()
    await canary.stop()
    canary.port = allowed.port
    await canary.start()
    url = f"http://agent.test:{allowed.port}"
    scripted(allowed, done).card["supportedInterfaces"][0]["url"] = f"{url}/rpc"
    await registry.register(url, headers=await registry.new_token("team"))
    assert (await SkillCaller(registry.http).send("hi")).text == "done"

    addresses["agent"][0] = "127.0.0.1"

    assert "loopback" in str(await refusal(SkillCaller(registry.http).send("hi")))
    assert not canary.requests


async def test_a_loop_through_any_node_is_refused(registry, start_registry, add_agent, caller):
    other = await start_registry(crawler=False)
    url = f"{other.url}/call/default/loop/"
    assert (await registry.register(url, card=make_card(url, "loop")))["status"] == "live"
    assert "HTTP 401" in str(await refusal(caller.but(path="/call/default/loop").send("hi")))  # the token stays behind

    agent = await add_agent(registry)
    await caller.send("hi")
    returning = {
        "Agent-Registry-Caller": agent.headers[0]["agent-registry-caller"]
    }  # as from a proxy that adds a token
    assert "leads back" in str(await refusal(SkillCaller(other.http, returning).send("hi")))


async def test_bad_requests_get_their_cause_and_reach_no_agent(start_registry, stubs):
    registry = await start_registry(max_message_bytes=2000)
    await registry.register(scripted(stubs, done).url)
    message = {"parts": [{"text": "hi"}]}

    def rpc(method="SendMessage", **params):
        return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    requests = [
        ("default/echo", "{", "not JSON"),
        ("default/echo", f"[{rpc(message=message)}]", "one JSON-RPC request"),
        ("default/echo", "[" * 100, "nested deeper"),
        ("default/echo", rpc(message={"parts": [{"text": "x" * 2000}]}), "larger than the limit of 2,000"),
        ("default/echo", rpc(message={"parts": []}), "is empty"),
        ("default/echo", rpc(message=message | {"contextId": "x" * 501}), "longer than 500"),
        ("default/echo", rpc(message=message, configuration={"pushNotificationConfig": {"url": "x"}}), "http(s) URL"),
        ("default/echo", rpc("GetExtendedAgentCard"), "not supported"),
        ("default/echo", rpc("tasks/pushNotificationConfig/set"), "taskId"),
        ("default/echo?onwer=x", rpc(message=message), "Did you mean `owner`"),
        ("default/echo?version=>>", rpc(message=message), "must be a version"),
        ("default", rpc(message=message), "names no skill"),
        ("Default/echo", rpc(message=message), "namespace"),
        ("default/%00%ff", rpc(message=message), "No agent offers"),
    ]
    for path, body, cause in requests:
        assert cause in (await registry.http.post(f"/call/{path}", content=body)).json()["error"]["message"]
    assert not any("Agent-Registry-Caller" in it.headers for it in stubs.requests)
    assert (
        "result"
        in (await registry.http.post("/call/default/E_cho", content=rpc(message=message).encode("utf-8-sig"))).json()
    )


async def test_only_a2a_within_the_size_limit_comes_back(start_registry, stubs):
    registry = await start_registry(max_message_bytes=2000)

    async def answer(request, call):
        match call["params"]["message"]["parts"][0]["text"]:
            case "large":
                return result(task("completed", "x" * 2000))
            case "endless":
                send = await start_stream(request)
                while True:
                    await send(task("working"))
            case body:
                return web.Response(text=body)

    await registry.register(scripted(stubs, answer).url)

    for text in ("large", "endless"):
        assert "larger than 2,000" in str(await refusal(SkillCaller(registry.http).send(text)))
    for body in (
        "<p>private</p>",
        '{"status": "private"}',
        '{"error": "private"}',
        '{"error": {"message": "private"}}',
    ):
        assert "private" not in str(await refusal(SkillCaller(registry.http).send(body)))


async def test_countless_parts_are_refused_but_large_data_passes(registry, stubs, caller):
    countless = [{"text": "a"}] * 50_001

    async def answer(request, call):
        parts = call["params"]["message"]["parts"]
        return result({"role": "agent", "parts": parts if "data" in parts[0] else countless})

    await registry.register(scripted(stubs, answer).url)

    assert "more than 50,000 parts and ids" in str(await refusal(caller.send("", parts=countless)))
    assert "its reply has more than 50,000" in str(await refusal(caller.send("hi")))
    data = {"rows": [1] * 60_000}
    assert (await caller.but(version="0.3").send("", parts=[{"data": data}])).whole().attachments[0].data == data


async def test_one_owners_half_sent_calls_leave_room_for_others(start_registry, add_agent, cleanup, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("registry.descriptors.for_requests", lambda: 60)
        registry = await start_registry()
    await add_agent(registry)
    tokens = [await registry.new_token(name, "reader", owner="flooder", call_namespaces=["*"]) for name in "ab"]
    flood = [await HalfSent.start(cleanup, registry, "/call/default/echo/", {}, token) for token in tokens * 20]

    assert await flood[-1].status() == 429
    assert (await SkillCaller(registry.http).send("hi")).text == "Echo: hi"


async def test_an_owner_with_too_many_calls_open_stops_no_other_request(start_registry, add_agent):
    registry = await start_registry(max_calls_per_token=1, cors_origin=("http://app.test",))
    agent = await add_agent(registry)
    greedy = SkillCaller(registry.http, await registry.new_token("greedy", "reader", call_namespaces=["default"]))
    held = asyncio.create_task(greedy.send("hang"))
    await eventually(lambda: agent.messages)

    second_token = await registry.new_token("second", "reader", owner="greedy", call_namespaces=["default"])
    assert (await refusal(greedy.but(headers=second_token).send("hi"))).status == 429
    assert await registry.resolve("echo", headers=greedy.headers)
    assert (await SkillCaller(registry.http).send("hi", stream=True)).text == "Echo: hi"
    from_a_page = await registry.http.post(greedy.path, headers={"Origin": "http://app.test"})
    assert from_a_page.headers["Access-Control-Allow-Origin"] == "http://app.test"
    agent.may_finish.set()
    await held
    assert (await greedy.send("hi")).text == "Echo: hi"


async def test_replies_that_an_owner_leaves_unread_count_against_it_alone(start_registry, stubs):
    registry, size = await start_registry(max_message_bytes=6 * MIB), 5 * MIB

    async def answer(request, call):
        return result({"role": "agent", "parts": [{"text": "a" * int(call["params"]["message"]["parts"][0]["text"])}]})

    await registry.register(scripted(stubs, answer).url)
    greedy = SkillCaller(registry.http, await registry.new_token("greedy", "reader", call_namespaces=["default"]))
    method, params = greedy.message(str(size))
    body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    small_window = httpx.AsyncHTTPTransport(socket_options=[(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)])

    async with httpx.AsyncClient(base_url=registry.url, transport=small_window) as http, AsyncExitStack() as unread:
        for _ in range(18):
            await unread.enter_async_context(http.stream("POST", greedy.path, json=body, headers=greedy.headers))

        assert "reply was dropped. This owner's open calls hold" in str(await refusal(greedy.send(str(size))))
        assert (await greedy.send("3")).text == "aaa"
        assert len((await SkillCaller(registry.http).send(str(size))).text) == size

    await eventually(lambda: not registry.operations.gateway.is_busy)
    assert len((await greedy.send(str(size))).text) == size


async def test_a_node_with_no_gateway_says_so(start_registry):
    registry = await start_registry(gateway=False, crawler=False)

    assert "--no-gateway" in str(await refusal(SkillCaller(registry.http).send("hi")))


async def test_a_token_of_the_released_version_cannot_call(start_registry, tmp_path):
    data = ROOT / "tests/upgrades/0.1.0"
    shutil.copy(data / "registry.db", tmp_path)
    registry = await start_registry(crawler=False)
    publisher = SkillCaller(registry.http, released(data, "sqlite")["publisher"], "/call/team/held")

    assert (await refusal(publisher.send("hi"))).status == 403


async def test_sessions_share_the_limits_of_their_token(start_registry, add_agent):
    registry = await start_registry(max_calls_per_token=1)
    agent = await add_agent(registry)
    greedy = await registry.new_token("greedy", "reader", call_namespaces=["default"])
    held = asyncio.create_task(SkillCaller(registry.http, greedy).send("hang"))
    await eventually(lambda: agent.messages)

    secret = greedy["Authorization"][7:]
    for _ in range(2):  # a session, and one that is made from it
        secret = await registry.operations.tokens.start_session(registry.operations.access.known(secret))
        assert (await refusal(SkillCaller(registry.http, bearer(secret)).send("hi"))).status == 429
    agent.may_finish.set()
    await held


async def test_a_credential_is_no_way_to_test_many_guesses_at_the_admins_token(start_registry, stubs):
    registry = await start_registry(admin_token="correct-horse-battery-staple")
    registry.http.headers.update(bearer("correct-horse-battery-staple"))
    await registry.register(scripted(stubs, done).url)
    token = await registry.new_token("app", "reader", call_namespaces=["default"])
    guesses = {"Agent-Authorization": "hunter2 correct-horse-battery-staple swordfish"}
    guesser = SkillCaller(registry.http, token | guesses, "/call/default/echo?owner=admin")

    assert (await guesser.send("hi")).text == "done"
    assert "no agent may see" in str(await refusal(guesser.but(headers=guesses).send("hi")))


async def test_a_failure_names_its_replica_only_to_a_caller_that_reads_the_namespace(registry, stubs):
    async def broken(request, call):
        return web.Response(status=500)

    agent = await registry.register(scripted(stubs, broken).url, namespace="hr")
    admin = SkillCaller(registry.http, path="/call/hr/echo")
    blind = admin.but(headers=await registry.new_token("blind", "reader", call_namespaces=["hr"]))

    assert f"'Stub' ({agent['id']}): HTTP 500" in str(await refusal(admin.send("hi")))
    assert str(await refusal(blind.send("hi"))).startswith(
        "The call failed. A replica: HTTP 500 Internal Server Error."
    )


async def test_no_reply_piles_up_in_the_gateway(start_registry, stubs):
    registry = await start_registry(max_message_bytes=2000)

    async def answer(request, call):
        send = await start_stream(request)
        while True:
            await send({"role": "agent", "parts": [{"text": "x" * 500}]})
            await asyncio.sleep(0.001)

    await registry.register(scripted(stubs, answer).url)

    for stream in (False, True):  # messages with no task
        assert "larger than 2,000" in str(await refusal(SkillCaller(registry.http).send("hi", stream=stream)))


async def test_the_requests_of_a_tokens_open_calls_are_bounded_in_bytes(start_registry, stubs):
    registry, arrived, may_finish = await start_registry(max_message_bytes=2000), [], asyncio.Event()
    stub, probe = stubs.agent("echo"), jsonrpc("GetTask")

    async def hold(request):
        if (await request.json())["method"] != "GetTask":
            arrived.append(request)
            await may_finish.wait()
        return await probe(request)

    stub.serve_endpoint(hold)
    await registry.register(stub.url)
    caller = SkillCaller(registry.http)
    held = [asyncio.create_task(refusal(caller.send("a" * 1750))) for _ in range(16)]
    await eventually(lambda: len(arrived) == 16)

    assert (await refusal(caller.send("a" * 1750))).status == 429
    may_finish.set()
    await asyncio.gather(*held)
    assert (await refusal(caller.send("a" * 1750))).status == 200


async def test_a_caller_that_cannot_read_the_namespace_learns_no_replicas_host(start_registry, stubs):
    await (await start_registry()).register(stubs.agent("echo").url)
    node = await start_registry(crawler=False, deny_network=("127.0.0.0/8",))
    outsider = await node.new_token("outsider", "reader", namespaces=["other"], call_namespaces=["default"])

    assert "127.0.0.1" in str(await refusal(SkillCaller(node.http).send("hi")))
    assert "127.0.0.1" not in str(await refusal(SkillCaller(node.http, outsider).send("hi")))
