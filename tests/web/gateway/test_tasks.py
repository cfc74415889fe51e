"""Idempotency keys, `ListTasks` and pushes, for agents that have none of them."""

import asyncio
import itertools
import json
from types import SimpleNamespace

import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import a2a_pb2 as a2a
from aiohttp import web
from google.protobuf.json_format import ParseDict
from sqlalchemy import select

from registry import AsyncDiscoveryClient, CallFailed
from registry.store.tables import OWNERS_TABLES, tasks
from tests.support.harness import eventually
from tests.web.gateway.parts import RpcError, SkillCaller, refusal, result, rpc, scripted, start_stream, task, with_key

AT_ONCE = {"returnImmediately": True}
LONG_ID = "a-long-and-unique-task-id"
SECRET_KEY = "a-key-of-thirty-two-characters-or-more"


@pytest.fixture
async def receiver(start_stubs):
    """`pushes` holds what it has accepted, each with its headers."""
    server = await start_stubs()
    server.pushes, server.refusals, server.hook = [], [], f"{server.url}/hook"

    async def receive(request):
        if server.refusals:
            return server.refusals.pop(0)
        server.pushes.append((await request.json(), request.headers))
        return web.Response()

    server.routes["/hook"] = receive
    return server


@pytest.fixture
def start_node(start_registry, receiver):
    usual = {"allow_network": ("127.0.0.1/32",), "check_interval": 3600, "secret_key": SECRET_KEY}
    return lambda **settings: start_registry(**usual | {"allow_push_to": (receiver.url,)} | settings)


@pytest.fixture
async def registry(start_node):
    return await start_node()


async def stored_rows(registry, tables=OWNERS_TABLES):
    await registry.operations.gateway.tasks.flush()
    async with registry.node.database.read() as connection:
        return [row for table in tables for row in await connection.execute(select(table))]


async def states(caller, **params):
    page = await rpc(caller, "ListTasks", params)
    return {listed["id"]: listed["status"]["state"].removeprefix("TASK_STATE_").lower() for listed in page["tasks"]}


@pytest.mark.on_both_databases
async def test_repeats_with_one_key_get_one_task_on_any_node(registry, start_node, add_agent, caller):
    agents = [await add_agent(registry, name) for name in ("A", "B")]
    here, there = with_key(caller, "k1"), with_key(caller.but(http=(await start_node()).http), '"k1"')

    kinds = [(here, False), (there, False), (here, True), (there, True)]
    waiting = [asyncio.create_task(node.send("hang", stream=stream)) for node, stream in kinds]
    early = await there.send("hang", configuration=AT_ONCE)
    for agent in agents:
        agent.may_finish.set()
    replies = [*await asyncio.gather(*waiting), await here.send("hang")]

    assert {reply.task_id for reply in replies} == {early.task_id}
    assert {reply.text for reply in replies} in ({"A: hang"}, {"B: hang"})
    assert sum(len(agent.messages) for agent in agents) == 1
    assert "another message" in str(await refusal(there.send("something else")))
    other = SkillCaller(registry.http, await registry.new_token("other", "reader", call_namespaces=["default"]))
    assert (await with_key(other, "k1").send("hang")).task_id != early.task_id
    assert "hang" not in str(await stored_rows(registry))

    await asyncio.gather(*(agent.stop() for agent in agents))
    info = (await refusal(here.send("hang", configuration=AT_ONCE))).data[0]
    assert (info["reason"], info["metadata"]) == (
        "TASK_UNAVAILABLE",
        {"mayHaveStarted": "true", "taskId": early.task_id},
    )


async def test_a_key_tells_what_became_of_a_message_with_no_task(registry, stubs, caller):
    replies = [web.Response(status=503), result({"role": "agent", "parts": [{"text": "hi"}]}), web.Response(status=500)]

    async def answer(request, call):
        return replies.pop(0)

    await registry.register(scripted(stubs, answer, streaming=False).url)
    first, second = with_key(caller, "first"), with_key(caller, "second")

    assert (await refusal(first.send("hi"))).data[0]["metadata"]["mayHaveStarted"] == "false"
    assert (await first.send("hi")).text == "hi"  # a message that never started has freed its key
    await refusal(second.send("hi"))
    for repeat, reason in ((first, "ALREADY_RAN"), (second, "MAY_HAVE_RUN")):
        info = (await refusal(repeat.send("hi"))).data[0]
        assert (info["reason"], info["metadata"]["mayHaveStarted"]) == (reason, "true")
    assert "1 to 255" in str(await refusal(with_key(caller, "k" * 256).send("hi")))

    registry.clock.advance(86_401)
    await registry.node.database.sync_clock()
    replies.append(result(task("completed", "again")))
    assert (await first.send("another day")).text == "again"


async def test_a_keyed_call_learns_its_task_after_its_caller_has_left(registry, stubs, caller):
    received, may_answer = [], asyncio.Event()

    async def answer(request, call):
        if call["method"] == "SendMessage":
            received.append(call)
            await may_answer.wait()
        return result(task("completed", "done"))

    await registry.register(scripted(stubs, answer, streaming=False).url)
    keyed = with_key(caller, "k")
    first = asyncio.create_task(keyed.send("work"))
    await eventually(lambda: received)
    first.cancel()
    (request,) = registry.operations.gateway._open
    await eventually(lambda: request.logging._has_left)
    may_answer.set()

    assert (await keyed.send("work")).text == "done"
    assert len(received) == 1


async def test_a_repeated_answer_to_a_question_is_sent_once(registry, add_agent, caller):
    agent = await add_agent(registry)
    asked = await caller.send("ask")
    replies = await asyncio.gather(*(with_key(caller, "k").send("yes", taskId=asked.task_id) for _ in range(3)))
    assert [reply.text for reply in replies] == ["Echo: yes"] * 3
    assert len(agent.messages) == 2


@pytest.mark.parametrize("streaming", [True, False])
async def test_a_stopping_node_names_the_task_that_it_cuts_off(start_node, add_agent, streaming):
    stopping, staying = await start_node(call_grace=0), await start_node()
    agent = await add_agent(stopping, streaming=streaming)
    await staying.node.follower.sync()
    waiting = asyncio.create_task(refusal(SkillCaller(stopping.http).send("hang")))
    await eventually(lambda: states(SkillCaller(staying.http)))
    await stopping.stop()
    agent.may_finish.set()

    task_id = (await waiting).data[0]["metadata"]["taskId"]
    assert (await SkillCaller(staying.http).ask("SubscribeToTask", {"id": task_id})).text == "Echo: hang"


async def test_a_blocking_call_is_not_failed_by_the_size_of_a_stream_that_it_did_not_ask_for(start_node, stubs):
    async def answer(request, call):
        if call["method"] == "GetTask":
            return result(task("completed", "the answer"))
        send = await start_stream(request)
        for _ in range(20):
            response = await send(task("working", "a draft " * 30))
            await asyncio.sleep(0.002)
        return response

    registry = await start_node(max_message_bytes=2000)
    await registry.register(scripted(stubs, answer).url)
    assert (await SkillCaller(registry.http).send("hi")).text == "the answer"


@pytest.mark.on_both_databases
async def test_list_tasks_filters_and_pages_over_replicas_and_nodes(registry, start_node, add_agent, caller):
    agents = [await add_agent(registry, name) for name in ("A", "B")]
    other_node = await start_node()
    done = [(await caller.send(f"m{number}", contextId=f"c{number % 2}")).task_id for number in range(5)]
    there = caller.but(http=other_node.http)
    asking, running = await there.send("ask"), await there.send("hang", configuration=AT_ONCE)
    await other_node.operations.gateway.tasks.flush()

    assert await states(caller, status="TASK_STATE_INPUT_REQUIRED") == {asking.task_id: "input_required"}
    assert list(await states(caller, contextId="c1")) == [done[3], done[1]]
    assert list(await states(caller, contextId=asking.context_id)) == [asking.task_id]
    for agent in agents:
        agent.may_finish.set()  # it ends unseen
    await eventually(lambda: _holds(states(caller, status="TASK_STATE_COMPLETED"), running.task_id))

    pages, token = [], ""
    while token or not pages:
        pages.append(await rpc(caller, "ListTasks", {"pageSize": 3, "pageToken": token, "historyLength": 0}))
        ParseDict(pages[-1], a2a.ListTasksResponse())
        token = pages[-1]["nextPageToken"]
    listed = [task for page in pages for task in page["tasks"]]
    assert [task["id"] for task in listed] == [running.task_id, asking.task_id, *reversed(done)]
    assert {page["totalSize"] for page in pages} == {7}
    assert not any("artifacts" in task or "history" in task for task in listed)
    since = {"statusTimestampAfter": listed[2]["status"]["timestamp"], "includeArtifacts": True}
    recent = (await rpc(caller.but(version="0.3"), "tasks/list", since))["tasks"]
    assert [bool(task["artifacts"]) for task in recent] == [True, False, True]

    stranger = SkillCaller(registry.http, await registry.new_token("other", "reader", call_namespaces=["default"]))
    assert await states(stranger) == {}
    for bad in ({"pageSize": 0}, {"pageSize": 101}, {"pageToken": "x"}, {"status": "x"}, {"statusTimestampAfter": 1}):
        assert (await refusal(rpc(caller, "ListTasks", bad))).code == -32602

    await agents[0].stop()
    await registry.http.patch(f"/v1/agents/{agents[1].record['id']}", json={"callers": []})
    left = (await rpc(caller, "ListTasks", {}))["tasks"]
    assert len(left) == len(agents[0].messages)
    assert all(task["metadata"] == {"agent-registry/lastSeen": True} for task in left)


async def _holds(listing, task_id):
    return task_id in await listing


@pytest.mark.parametrize("streaming", [True, False])
async def test_the_official_client_lists_and_gets_pushes(registry, add_agent, caller, receiver, cleanup, streaming):
    agent = await add_agent(registry, version="0.3", streaming=streaming)  # which has no `ListTasks`
    http = await cleanup.enter_async_context(httpx.AsyncClient(headers=caller.headers, trust_env=False, verify=False))
    config = ClientConfig(httpx_client=http, streaming=False, polling=True)
    client = await create_client(f"{registry.url}/call/default/echo/", client_config=config)
    request = a2a.SendMessageRequest(message=new_text_message("hang", role=a2a.ROLE_USER))
    request.configuration.task_push_notification_config.CopyFrom(a2a.TaskPushNotificationConfig(url=receiver.hook))
    (reply,) = [reply async for reply in client.send_message(request)]
    task_id = reply.task.id

    secrets = {"token": "the-token", "authentication": {"scheme": "Bearer", "credentials": "the-password"}}
    for id in ("kept", "deleted"):
        wanted = a2a.TaskPushNotificationConfig(task_id=task_id, id=id, url=receiver.hook, **secrets)
        await client.create_task_push_notification_config(wanted)
    named = {"task_id": task_id, "id": "deleted"}
    found = await client.get_task_push_notification_config(a2a.GetTaskPushNotificationConfigRequest(**named))
    assert (found.url, found.authentication.credentials) == (receiver.hook, "")
    await client.delete_task_push_notification_config(a2a.DeleteTaskPushNotificationConfigRequest(**named))
    listing = a2a.ListTaskPushNotificationConfigsRequest(task_id=task_id)
    assert len((await client.list_task_push_notification_configs(listing)).configs) == 2
    stored = str(await stored_rows(registry))
    assert not any(secret in stored for secret in ("the-token", "the-password", "/hook"))
    assert [task.id for task in (await client.list_tasks(a2a.ListTasksRequest())).tasks] == [task_id]

    agent.may_finish.set()
    await eventually(lambda: not registry.operations.gateway.tasks.following._watches)
    pushed = [ParseDict(body, a2a.StreamResponse()).task for body, _ in receiver.pushes]
    assert [(task.id, task.status.state) for task in pushed] == [(task_id, a2a.TASK_STATE_COMPLETED)] * 2
    assert "".join(part.text for part in pushed[0].artifacts[0].parts) == "Echo: hang"
    sent = {(headers.get("X-A2A-Notification-Token"), headers.get("Authorization")) for _, headers in receiver.pushes}
    assert sent == {(None, None), ("the-token", "Bearer the-password")}


async def test_a_question_and_then_the_end_are_pushed_in_the_callers_version(registry, add_agent, caller, receiver):
    await add_agent(registry)
    caller = caller.but(version="0.3")
    asked = await caller.send("ask", configuration={"pushNotificationConfig": {"url": receiver.hook}})
    await eventually(lambda: receiver.pushes)
    await caller.send("yes", taskId=asked.task_id)
    await eventually(lambda: len(receiver.pushes) == 2)

    assert [(body["kind"], body["status"]["state"]) for body, _ in receiver.pushes] == [
        ("task", "input-required"),
        ("task", "completed"),
    ]
    found = await rpc(caller, "tasks/pushNotificationConfig/get", {"id": asked.task_id})
    assert await rpc(caller, "tasks/pushNotificationConfig/list", {"id": asked.task_id}) == [found]


@pytest.mark.on_both_databases
async def test_a_push_outlives_its_node_and_a_refusal(registry, start_node, add_agent, caller, receiver):
    agent = await add_agent(registry)
    await caller.send("hang", configuration=AT_ONCE | {"taskPushNotificationConfig": {"url": receiver.hook}})
    await registry.stop()
    agent.may_finish.set()
    receiver.refusals.append(web.Response(status=307, headers={"Location": f"{receiver.url}/elsewhere"}))
    receiver.routes["/elsewhere"] = pytest.fail
    successor = await start_node()

    await eventually(lambda: receiver.pushes)
    await eventually(lambda: _is_empty(stored_rows(successor, [tasks])))
    assert [body["task"]["status"]["state"] for body, _ in receiver.pushes] == ["TASK_STATE_COMPLETED"]


async def _is_empty(rows):
    return not await rows


async def test_pushes_give_a_caller_no_reach_and_no_rights(registry, add_agent, caller, receiver, stubs):
    agent = await add_agent(registry)
    for url in (f"{stubs.url}/hook", "file:///hook", receiver.hook.replace("//", "//user:password@")):
        refused = await refusal(caller.send("hi", configuration={"taskPushNotificationConfig": {"url": url}}))
        assert refused.data[0]["reason"] == "ADDRESS_NOT_ALLOWED"
    config = {"url": receiver.hook, "token": "a\r\nb"}
    assert "printable" in str(await refusal(caller.send("hi", configuration={"taskPushNotificationConfig": config})))
    assert not agent.messages

    running = await caller.send("hang", configuration=AT_ONCE | {"taskPushNotificationConfig": {"url": receiver.hook}})
    stranger = SkillCaller(registry.http, await registry.new_token("other", "reader", call_namespaces=["default"]))
    params = {"taskId": running.task_id, "url": receiver.hook}
    for method in ("CreateTaskPushNotificationConfig", "ListTaskPushNotificationConfigs"):
        assert (await refusal(rpc(stranger, method, params))).code == -32001

    await registry.http.patch(f"/v1/agents/{agent.record['id']}", json={"callers": []})
    agent.may_finish.set()
    await eventually(lambda: not registry.operations.gateway.tasks.following._watches)
    assert not receiver.pushes


@pytest.fixture
async def pushed_task(registry, stubs, caller, receiver):
    """A running task with a push target. Each poll gets `read()`, and a later message gets no reply."""
    watched = SimpleNamespace(read=lambda: result(task("working", id=LONG_ID)), polls=0, messages=0)

    async def answer(request, call):
        if call["method"] == "GetTask":
            watched.polls += 1
        elif call["method"] == "CancelTask":
            watched.read = lambda: result(task("canceled", id=LONG_ID))
        else:
            watched.messages += 1
            if watched.messages > 1:
                return web.Response(status=502)
        return watched.read()

    await registry.register(scripted(stubs, answer, streaming=False).url)
    push = {"taskPushNotificationConfig": {"url": receiver.hook}}
    watched.id = (await caller.send("work", configuration=AT_ONCE | push)).task_id
    await eventually(lambda: watched.polls)
    return watched


def pushed_states(receiver):
    events = (body.get("task") or body["statusUpdate"] for body, _ in receiver.pushes)
    return [event["status"]["state"].removeprefix("TASK_STATE_").lower() for event in events]


@pytest.mark.parametrize("end", ["canceled", "completed"])
async def test_the_end_is_pushed_after_a_cancel_or_an_answer_that_got_no_reply(
    registry, caller, receiver, pushed_task, end
):
    pushed_task.read = lambda: result(task("input_required", id=LONG_ID))
    await eventually(lambda: not registry.operations.gateway.tasks.following._watches)
    if end == "canceled":
        await caller.ask("CancelTask", {"id": pushed_task.id})
    else:
        answering = asyncio.create_task(caller.send("yes", taskId=pushed_task.id))
        await eventually(lambda: pushed_task.messages == 2)
        answering.cancel()
        await asyncio.gather(answering, return_exceptions=True)
        pushed_task.read = lambda: result(task("completed", id=LONG_ID))
    await eventually(lambda: pushed_states(receiver) == ["input_required", end])


async def test_one_failed_poll_loses_no_task(registry, receiver, pushed_task):
    def fail_once():
        registry.clock.advance(registry.node.database.settings.call_timeout + 1)  # as after a long, quiet stream
        pushed_task.read = lambda: result(task("completed", id=LONG_ID))
        return web.Response(status=500)

    pushed_task.read = fail_once
    assert await eventually(lambda: pushed_states(receiver)) == ["completed"]


async def test_a_status_is_pushed_once_although_each_read_gives_it_a_new_time(receiver, pushed_task):
    years = itertools.count(2030)

    def read():
        status = {"state": "TASK_STATE_AUTH_REQUIRED", "timestamp": f"{next(years)}-01-01T00:00:00Z"}
        return result({"id": LONG_ID, "contextId": "c", "status": status})

    pushed_task.read, polls = read, pushed_task.polls
    await eventually(lambda: pushed_task.polls >= polls + 3)
    assert pushed_states(receiver) == ["auth_required"]


async def test_a_task_that_its_agent_has_lost_is_pushed_as_failed(registry, add_agent, caller, receiver):
    agent = await add_agent(registry, streaming=False)
    await caller.send("hang", configuration=AT_ONCE | {"taskPushNotificationConfig": {"url": receiver.hook}})
    await registry.http.delete(f"/v1/agents/{agent.record['id']}")

    ((body, _),) = await eventually(lambda: receiver.pushes or registry.clock.advance(6))
    assert body["statusUpdate"]["status"]["state"] == "TASK_STATE_FAILED"
    assert "may have been done" in json.dumps(body)


@pytest.mark.on_both_databases
async def test_what_is_kept_is_bounded_for_each_owner_and_goes_with_it(start_node, add_agent, receiver):
    registry = await start_node(max_listed_tasks=2, max_conversations=2, max_idempotency_keys=3)
    await add_agent(registry)
    busy, quiet = [
        SkillCaller(registry.http, await registry.new_token(name, "reader", call_namespaces=["default"]))
        for name in ("busy", "quiet")
    ]
    push = {"taskPushNotificationConfig": {"url": receiver.hook}}
    await with_key(quiet, "k").send("hi", contextId="c", configuration=push)
    sent = [await with_key(busy, text).send(text, contextId=text) for text in ("ask", "one", "two")]
    gateway = registry.operations.gateway
    await gateway.tasks.flush()
    await gateway.tasks.tidy()

    assert set(await states(busy)) == {sent[0].task_id, sent[2].task_id}
    owners = [row.owner for row in await stored_rows(registry)]
    assert (owners.count("busy"), owners.count("quiet")) == (2 + 2 + 3, 4)
    with pytest.raises(RpcError, match="idempotency keys"):
        await with_key(busy, "one more").send("hi")
    assert (await with_key(busy, "two").send("two", contextId="two")).task_id == sent[2].task_id

    (await registry.http.delete("/v1/owners", params={"owner": "quiet"})).raise_for_status()
    assert {row.owner for row in await stored_rows(registry)} == {"busy"}
    registry.clock.advance(8 * 86_400)
    await gateway.tasks.tidy()
    assert not await stored_rows(registry)


async def test_the_client_sends_a_key_through_the_gateway(registry, add_agent):
    agent = await add_agent(registry)
    async with AsyncDiscoveryClient(registry.url, registry.token) as client:
        first, repeat = [await client.call("echo", "ask", idempotency_key="order-7") for _ in range(2)]
        assert (first.task_id, len(agent.messages)) == (repeat.task_id, 1)
        with pytest.raises(CallFailed, match="another message"):
            await client.call("echo", "other", idempotency_key="order-7")
        assert (await repeat.send("yes")).text == "Echo: yes"


@pytest.mark.parametrize("key", [SECRET_KEY, "another key, of thirty-two characters"])
async def test_an_import_keeps_ids_and_pushes_or_says_what_is_lost(
    registry, start_node, add_agent, caller, receiver, tmp_path, key
):
    agent = await add_agent(registry, "A")
    options = {"contextId": "chat", "configuration": AT_ONCE | {"taskPushNotificationConfig": {"url": receiver.hook}}}
    running = await with_key(caller, "k").send("hang", **options)
    export = (await registry.http.get("/v1/export")).content
    await registry.stop()

    moved = await start_node(database_url=f"sqlite:///{tmp_path}/other.db", secret_key=key)
    imported = (await moved.http.post("/v1/import", content=export)).raise_for_status().json()
    caller = caller.but(http=moved.http)
    if key != SECRET_KEY:
        assert "(tasks: 1, conversations: 1, push configurations: 1, idempotency keys: 1)" in imported["lost"]
        assert not await stored_rows(moved)
        return
    assert "lost" not in imported
    await add_agent(moved, "B", weight=1000)
    assert (await caller.send("hi", contextId="chat")).text == "A: hi"
    assert agent.messages[0].context_id == agent.messages[1].context_id
    assert (await with_key(caller, "k").send("hang", **options)).task_id == running.task_id
    agent.may_finish.set()
    assert [body["task"]["id"] for body, _ in await eventually(lambda: receiver.pushes)] == [running.task_id]
