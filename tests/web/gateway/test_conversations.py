"""A context stays on its replica, and a shared store lets tasks and contexts outlive theirs."""

import asyncio

import pytest
from a2a.server.tasks import InMemoryTaskStore
from aiohttp import web

from registry.operations.gateway.turn import ABSENCE_SECONDS, MOVED
from registry.protocol.schemas import KUBERNETES_NAMESPACE_LABEL
from registry.store.database import DatabaseUnavailable
from tests.support.harness import eventually
from tests.web.gateway.parts import TaskAgent, refusal, result, scripted, task, with_key

CONTEXTS = [f"chat {number}" for number in range(12)]


async def homes(caller, contexts=CONTEXTS):
    """The replica that answers in each context, with a star if the reply says that it moved."""
    replies = await asyncio.gather(*(caller.send("hi", contextId=context) for context in contexts))
    return [reply.text[0] + "*" * (MOVED in (reply.metadata or {})) for reply in replies]


def change(registry, agent, headers=None, **fields):
    return registry.http.patch(f"/v1/agents/{agent.record['id']}", json=fields, headers=headers)


@pytest.mark.on_both_databases
async def test_a_context_stays_through_scaling_up_and_its_owners_drain(registry, start_registry, add_agent, caller):
    team = await registry.new_token("team")
    first = await add_agent(registry, "A", headers=team)
    assert await homes(caller) == ["A"] * 12
    await add_agent(registry, "B", headers=team)
    await registry.operations.gateway.tasks.flush()
    there = caller.but(http=(await start_registry(allow_network=("127.0.0.1/32",))).http)
    assert await homes(caller) == await homes(there) == ["A"] * 12
    await change(registry, first, team, draining=True)
    assert await homes(caller) == ["A"] * 12

    await change(registry, first, team, draining=False)
    await change(registry, first, draining=True)
    assert await homes(caller) == ["B*"] * 12
    await change(registry, first, draining=False)
    await registry.operations.gateway.tasks.flush()
    await registry.node.call_log.flush()
    moves = [call["context_moved"] for call in (await registry.get("/v1/calls", limit=12))["items"]]
    assert moves == ["An admin has drained its replica."] * 12
    assert await homes(caller) == ["B"] * 12
    await eventually(lambda: _equals(homes(there), ["B"] * 12))  # once that node's directory has heard


@pytest.mark.on_both_databases
async def test_a_move_from_a_healthy_replica_reaches_other_nodes_and_retries(
    registry, start_registry, add_agent, caller
):
    await add_agent(registry, "A")
    await homes(caller, ["chat"])
    await add_agent(registry, "B", labels={"env": "new"})
    await registry.operations.gateway.tasks.flush()
    there = with_key(caller.but(http=(await start_registry()).http, path=f"{caller.path}?label=env=new"), "k")

    assert await homes(there, ["chat"]) == await homes(there, ["chat"]) == ["B*"]
    await eventually(lambda: _equals(homes(caller, ["chat"]), ["B"]))


async def _equals(coming, wanted):
    return await coming == wanted


async def test_later_turns_run_no_query_and_an_outage_stops_none(registry, add_agent, caller, monkeypatch):
    await add_agent(registry, "A")
    await homes(caller)
    reads = []

    async def away(ids, timeout):
        reads.append(ids)
        raise DatabaseUnavailable("away")

    monkeypatch.setattr(registry.operations.gateway._parts.conversations._store, "read", away)
    assert (await homes(caller), reads) == (["A"] * 12, [])
    assert await homes(caller, ["new"]) == await homes(caller, ["newer"]) == ["A"]
    assert len(reads) == 1


async def test_a_failure_moves_no_context_until_its_replica_is_degraded(registry, stubs, caller):
    failing = set()

    def replica(name):
        async def answer(request, call):
            return web.Response(status=500) if name in failing else result(task("completed", name))

        return scripted(stubs, answer, path=f"/{name}", streaming=False).url

    await registry.register(replica("A"))
    await homes(caller)
    failing.add("A")
    await refusal(caller.send("hi", contextId="another"))
    failing.clear()
    await registry.register(replica("B"))
    assert await homes(caller) == ["A"] * 12

    failing.add("A")

    async def is_degraded():
        await asyncio.gather(*(caller.send("hi") for _ in range(8)), return_exceptions=True)
        registry.operations.gateway._parts.placing.balancer_of.cache_clear()  # or it would get no more calls
        await registry.operations.usage.flush()
        return any(entry.record.degraded for entry in registry.node.directory.entries.values())

    await eventually(is_degraded)
    await refusal(caller.send("hi", contextId=CONTEXTS[0]))
    failing.clear()
    assert await homes(caller, CONTEXTS[:2]) == ["B*", "A"]


async def test_a_turn_waits_through_a_short_absence_and_moves_after_a_long_one(registry, stubs, add_agent, caller):
    async def answer(request, call):
        return result(task("completed", "A"))

    stub = scripted(stubs, answer, streaming=False)
    record = await registry.register(stub.url)
    await homes(caller, ["chat"])
    await add_agent(registry, "B")

    async def wait_while_down():
        stub.serve_endpoint(gone)
        await registry.refresh(record)
        await registry.until_status(record, "down")
        waiting = asyncio.create_task(homes(caller, ["chat"]))
        await eventually(lambda: registry.operations.gateway.is_busy)
        return waiting

    async def gone(request):
        return web.Response(status=404)

    routes = dict(stubs.routes)
    waiting = await wait_while_down()
    stubs.routes.update(routes)
    await registry.refresh(record)
    assert await waiting == ["A"]

    waiting = await wait_while_down()
    registry.clock.advance(ABSENCE_SECONDS)
    assert await waiting == ["B*"]


@pytest.fixture
def add_sharer(registry, cleanup):
    store = InMemoryTaskStore()

    async def add(name, **fields):
        agent = await cleanup.enter_async_context(TaskAgent(name, store).running())
        agent.record = await registry.register(agent.url, **{"shares_tasks": True} | fields)
        return agent

    return add


async def test_a_shared_store_loses_nothing_in_a_rolling_deploy(registry, add_sharer, caller):
    old = await add_sharer("A")
    done, asked, made_up = await caller.send("hi"), await caller.send("ask"), await caller.send("hi", contextId="c")
    await add_sharer("B")
    assert (await caller.send("hi", contextId=done.context_id)).text == "A: hi"

    await old.stop()  # and the registry does not know yet
    assert (await caller.ask("GetTask", {"id": done.task_id})).text == "A: hi"
    await registry.http.delete(f"/v1/agents/{old.record['id']}")

    answered = await caller.send("yes", taskId=asked.task_id, contextId=asked.context_id)
    assert (answered.text, answered.task_id, answered.context_id) == ("B: yes", asked.task_id, asked.context_id)
    later = await caller.send("ask", contextId=done.context_id)
    read = await caller.ask("GetTask", {"id": later.task_id})
    assert later.context_id == read.context_id == done.context_id
    assert (await caller.send("yes", taskId=later.task_id, contextId=done.context_id)).text == "B: yes"
    assert await homes(caller, [made_up.context_id]) == ["B"]


async def test_a_call_follows_its_task_to_another_replica_of_the_store(registry, stubs, caller):
    is_stopped = asyncio.Event()

    async def old(request, call):
        if call["method"] == "SendMessage":
            return result(task("working", id="a-long-and-unique-task-id"))
        await is_stopped.wait()
        return web.Response(status=502)

    async def new(request, call):
        assert call["method"] == "GetTask"
        return result(task("completed", "done", id="a-long-and-unique-task-id"))

    await registry.register(scripted(stubs, old, path="/old", streaming=False).url, shares_tasks=True)
    waiting = asyncio.create_task(caller.send("work"))
    await eventually(lambda: any(request.match for request in registry.operations.gateway._open))
    await registry.register(scripted(stubs, new, path="/new", streaming=False).url, shares_tasks=True)
    is_stopped.set()
    assert (await waiting).text == "done"


@pytest.mark.parametrize("stranger", ["another owner", "another Kubernetes namespace", "no store"])
async def test_only_the_same_owners_sharers_take_a_follow_up(registry, add_sharer, caller, stranger):
    old = await add_sharer("A")
    done = await caller.send("hi")
    fields = {
        "another owner": {"headers": await registry.new_token("other")},
        "another Kubernetes namespace": {"labels": {KUBERNETES_NAMESPACE_LABEL: "other"}},
        "no store": {"shares_tasks": False},
    }
    other = await add_sharer("B", **fields[stranger])
    await registry.http.delete(f"/v1/agents/{old.record['id']}")
    assert (await refusal(caller.ask("GetTask", {"id": done.task_id}))).code == -32001
    assert not other.headers
