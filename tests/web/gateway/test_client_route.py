"""When the Python client takes the gateway, and what its caller sees there."""

import asyncio
import socket

import pytest
from aiohttp import web

from registry import AsyncDiscoveryClient, CallFailed
from tests.support.harness import eventually
from tests.web.gateway.parts import SkillCaller, result, scripted, task
from tests.web.gateway.test_tasks import states


@pytest.fixture
def connect(registry, cleanup):
    async def client(owner="sales", *, urls=None, may_call=True, **options):
        headers = await registry.new_token(owner, "reader", call_namespaces=["default"] * may_call)
        token = headers["Authorization"].removeprefix("Bearer ")
        return await cleanup.enter_async_context(AsyncDiscoveryClient(urls or registry.url, token, **options))

    return client


async def is_relayed(client, agent, **options):
    """The agent records only the requests that carry the gateway's JWT."""
    agent.headers.clear()
    assert (await client.call("echo", "hi", **options)).text == f"{agent.name}: hi"
    return bool(agent.headers)


async def test_the_gateway_is_taken_for_callers_or_a_limit_if_the_token_may_call(registry, add_agent, connect):
    agent, client = await add_agent(registry), await connect()
    path = f"/v1/agents/{agent.record['id']}"
    assert [await is_relayed(client, agent) for _ in range(2)] == [False, False]

    for setting in ({"callers": ["sales"]}, {"callers": ["*"], "max_tasks": 5}):
        (await registry.http.patch(path, json=setting)).raise_for_status()
        await eventually(lambda: is_relayed(client, agent))  # its cache follows the change
        assert await is_relayed(await connect(), agent)

    assert not await is_relayed(await connect(may_call=False), agent)
    assert not await is_relayed(client, agent, credentials={agent.url: "its-own"})
    assert not await is_relayed(await connect(credentials={f"owner:{agent.record['owner']}": "its-own"}), agent)
    assert await is_relayed(client, agent, credentials={"owner:another": "its-own"})
    assert not any("authorization" in headers for headers in agent.headers)


async def test_follow_ups_and_handles_keep_the_route_and_the_filters(registry, add_agent, connect):
    await add_agent(registry, "Test", labels={"env": "test"}, max_tasks=5)
    agent = await add_agent(registry, "Prod", streaming=False, labels={"env": "prod"}, max_tasks=5)
    client = await connect()

    asked = await client.call("echo", "ask", label={"env": "prod"}, signed=False)
    (await registry.http.patch(f"/v1/agents/{agent.record['id']}", json={"max_tasks": 0})).raise_for_status()
    answered = await (await (await connect()).task(asked.handle)).send("yes")

    assert (asked.text, answered.text, answered.task_id) == ("Prod asks", "Prod: yes", asked.task_id)
    assert "".join([piece.text async for piece in answered.stream("again")]) == "Prod: again"
    hanging = await answered.send("ask")
    assert (await hanging.cancel()).state == "canceled"


async def test_the_gateway_alone_fails_over_and_counts(registry, stubs, connect):
    seen = []

    async def fail(request, call):
        seen.append(request.path)
        return result(task("failed") | {"id": f"task-{len(seen)}-" + "x" * 30})

    for path in ("/a", "/b"):
        await registry.register(scripted(stubs, fail, path=path, streaming=False).url, max_tasks=5)
    client = await connect()

    with pytest.raises(CallFailed) as failure:
        await client.call("echo", "hi", idempotent=True, blocking=True)
    await client.close()
    await registry.node.call_log.flush()

    assert sorted(seen) == ["/a/rpc", "/b/rpc"]
    (logged,) = (await registry.get("/v1/calls"))["items"]
    assert (logged["request_id"], len(logged["attempts"])) == (failure.value.request_id, 2)


@pytest.mark.parametrize(("status", "may_have_started"), [(503, False), (500, True)])
async def test_an_error_says_what_the_gateway_knows(registry, stubs, connect, status, may_have_started):
    async def refuse(request, call):
        return web.Response(status=status)

    await registry.register(scripted(stubs, refuse).url, max_tasks=5)

    with pytest.raises(CallFailed, match=rf"through the gateway.*HTTP {status}") as failure:
        await (await connect()).call("echo", "hi")

    assert failure.value.may_have_started is may_have_started
    assert "The call failed" not in failure.value.detail
    assert failure.value.detail.count("may have started") == may_have_started


async def test_an_agents_error_is_one_call_and_its_own_task_id_is_no_handle(registry, stubs, connect):
    async def refuse(request, call):
        code, data = (-32004, {"taskId": "raw"}) if "message" in call["params"] else (-32602, None)
        return web.json_response({"id": call["id"], "error": {"code": code, "message": "No", "data": data}})

    async def logged():
        return (await registry.http.get("/v1/calls")).json()["items"]

    await registry.register(scripted(stubs, refuse).url, callers=["sales"])

    with pytest.raises(CallFailed) as failure:
        await (await connect()).call("echo", "hi")

    assert (failure.value.may_have_started, failure.value.handle) == (True, None)
    assert len(await eventually(logged)) == 1


async def test_an_error_has_the_handle_of_a_task_that_the_gateway_lost(registry, stubs, connect):
    polls = []

    async def answer(request, call):
        if call["method"] == "SendMessage":
            return result(task("working"))
        polls.append(call)
        lost = web.json_response({"jsonrpc": "2.0", "id": "1", "error": {"code": -32001, "message": "Gone"}})
        return lost if len(polls) == 1 else result(task("completed", "done"))

    await registry.register(scripted(stubs, answer, streaming=False).url, callers=["sales"])
    client = await connect()

    with pytest.raises(CallFailed, match="its task was lost") as failure:
        await client.call("echo", "hi", blocking=True)

    assert failure.value.may_have_started
    assert (await client.task(failure.value.handle)).text == "done"


async def test_any_node_with_a_gateway_will_do_and_only_a_limit_is_gone_around(
    registry, start_registry, add_agent, connect
):
    agent = await add_agent(registry, max_tasks=5)
    plain = await start_registry(gateway=False, crawler=False)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert await is_relayed(await connect(urls=[plain.url, dead, registry.url]), agent)
        assert not await is_relayed(await connect(urls=[plain.url, dead]), agent)

        (await registry.http.patch(f"/v1/agents/{agent.record['id']}", json={"callers": ["sales"]})).raise_for_status()
        await plain.node.follower.sync()
        with pytest.raises(CallFailed, match="--no-gateway") as failure:
            await (await connect(urls=[plain.url])).call("echo", "hi")

    assert not failure.value.may_have_started


@pytest.mark.parametrize("blocking", [False, True])
async def test_a_call_that_a_stopping_node_cuts_off_goes_on_at_another(
    registry, start_registry, add_agent, connect, blocking
):
    agent = await add_agent(registry, callers=["sales"])
    stopping = await start_registry(call_grace=0, crawler=False)
    client = await connect(urls=[stopping.url, registry.url])
    calling = asyncio.create_task(client.call("echo", "hang", blocking=blocking))
    watcher = SkillCaller(registry.http, await registry.new_token("watcher", "admin", owner="sales"))
    await eventually(lambda: states(watcher))
    await stopping.stop()
    agent.may_finish.set()

    assert ((await calling).text, len(agent.messages)) == ("Echo: hang", 1)
