"""What the gateway keeps, refuses and bounds as it translates between a caller and an agent."""

import asyncio
import json
import tracemalloc
from random import Random
from uuid import uuid4

import pytest
from aiohttp import web

from registry.calling.a2a.decoding import decode_json, decoded
from registry.calling.a2a.model import Artifact, Part, Task, TaskStatus
from registry.calling.a2a.reading import read_event
from registry.calling.a2a.writing import WireFormat, write_event
from tests.calling.a2a.test_wire import event
from tests.web.gateway.parts import RpcError, SkillCaller, result, scripted, start_stream, status, task
from tests.web.gateway.test_access import done, refusal
from tests.web.gateway.test_replies import relayed


@pytest.mark.parametrize("form", [WireFormat.V1, WireFormat.V03])
def test_an_event_whose_data_stays_as_bytes_is_written_as_if_it_had_been_decoded(form):
    for chance in map(Random, range(200)):
        sent = event(chance)
        body = json.dumps(write_event(sent, chance.choice([WireFormat.V1, WireFormat.V03])) | {"padding": "x" * 5000})
        kept, eager = (read_event(decode_json(body.encode(), is_relaying=flag)) for flag in (True, False))

        assert decoded(write_event(kept, form)) == decoded(write_event(eager, form))


def test_relayed_data_takes_no_more_memory_than_its_bytes():
    nested = b"[" + b"[]," * 300_000 + b"[]]"
    body = b'{"parts": [{"data": %b, "metadata": {"key": %b}}]}' % (nested, nested)

    tracemalloc.start()
    message = read_event(decode_json(body, is_relaying=True))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert (bytes(message.parts[0].data), peak < len(body)) == (nested, True)


async def test_snapshots_with_ever_new_artifact_ids_do_not_pile_up():
    async def drop(event):
        pass

    snapshots = (Task("t", "c", TaskStatus("working"), (Artifact(f"{n:100000}", [Part("a")]),)) for n in range(100))

    tracemalloc.start()
    await relayed(emit=drop, events=snapshots)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 1_000_000


async def test_only_the_versions_that_are_understood_are_taken(registry, stubs, caller):
    await registry.register(scripted(stubs, done).url)

    for later in (
        caller.but(headers=caller.headers | {"A2A-Version": "1.1"}),
        caller.but(path=f"{caller.path}?A2A-Version=2.0"),
    ):
        assert (await refusal(later.send("hi"))).code == -32009
    in_query = caller.but(path=f"{caller.path}?A2A-Version=1.0&owner=admin")
    assert (await in_query.send("hi", configuration={"historyLength": "2"})).text == "done"


async def test_polling_loses_neither_the_history_length_nor_extensions_nor_metadata(registry, stubs, caller):
    history = [{"role": "user", "parts": [{"text": "hi"}]}]

    async def answer(request, call):
        if call["method"] == "GetTask":
            return result(task("completed", "done", history=history))
        if "historyLength" not in call["params"]["configuration"]:
            return await (await start_stream(request))(status("working") | {"metadata": {"cost": 3}})
        reply = result(task("working"))
        reply.headers["A2A-Extensions"] = "urn:a"
        return reply

    await registry.register(scripted(stubs, answer).url)
    method, params = caller.message("hi", configuration={"historyLength": 0})

    body = {"jsonrpc": "2.0", "method": method, "params": params}
    reply = await registry.http.post(caller.path, headers=caller.headers, json=body)

    assert ("history" in reply.json()["result"]["task"], reply.headers["A2A-Extensions"]) == (False, "urn:a")
    assert (await caller.send("hi", stream=True)).events[-1].metadata == {"cost": 3}


async def test_an_errors_details_are_kept_in_1_0_beside_the_gateways_facts(registry, stubs, caller):
    own = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "QUOTA", "domain": "a.test"}
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3s"}

    async def answer(request, call):
        data = {"list": [retry, own], "object": {"ok": False}}[call["params"]["message"]["parts"][0]["text"]]
        return web.json_response({"id": call["id"], "error": {"code": -32603, "message": "No", "data": data}})

    await registry.register(scripted(stubs, answer).url)

    assert (await refusal(caller.send("list"))).data == [own | {"metadata": {"mayHaveStarted": "true"}}, retry]
    info, value = (await refusal(caller.send("object"))).data
    assert (info["metadata"]["ok"], value["value"]) == ("false", {"ok": False})


async def test_a_subscription_goes_on_after_a_sign_in(registry, stubs, caller):
    async def answer(request, call):
        if call["method"] != "SubscribeToTask":
            return result(task("auth-required"))
        send = await start_stream(request)
        await send(task("auth-required"))
        await asyncio.sleep(0.5)
        return await send(task("completed", "done"))

    await registry.register(scripted(stubs, answer).url)

    followed = await caller.ask("SubscribeToTask", {"id": (await caller.send("hi")).task_id})

    assert (followed.text, followed.events[1].status.state) == ("done", "auth-required")


async def test_a_message_may_refer_to_its_owners_tasks_at_any_replica_and_skill(registry, stubs, caller):
    referred = []

    async def answer(request, call):
        referred[:] = call["params"]["message"].get("referenceTaskIds", [])
        return result(task("completed", "done", id=f"{uuid4()}"))

    for path, skill in (("/a", "echo"), ("/b", "echo"), ("/c", "other")):
        await registry.register(scripted(stubs, answer, path=path, skill=skill).url, labels={"n": path[1]})
    targets = ("echo?label=n=a", "echo?label=n=b", "other")
    ids = [(await caller.but(path=f"/call/default/{target}").send("hi")).task_id for target in targets]

    await caller.send("more", referenceTaskIds=ids)

    assert (len(referred[0]), referred[1:], stubs.requests[-1].path) == (36, ids[1:], "/a/rpc")
    with pytest.raises(RpcError, match="not found"):
        await SkillCaller(registry.http).send("more", referenceTaskIds=ids[2:])


@pytest.mark.on_both_databases
@pytest.mark.parametrize("taken_by", ["a caller of another node", "a direct caller", "nobody, but it was down"])
async def test_an_id_that_a_restarted_counter_gives_out_again_is_refused(start_registry, stubs, taken_by):
    registry, other_node, tasks, methods = await start_registry(), await start_registry(crawler=False), {}, []

    def new_task(id):
        tasks[id] = task("input-required", id=id, contextId=str(uuid4()) if "direct" in taken_by else "c")
        return result(tasks[id])

    async def answer(request, call):
        methods.append(call["method"])
        if "id" in call["params"]:
            return result(tasks[call["params"]["id"]])
        return new_task(str(uuid4()) if call["params"]["message"]["parts"][0]["text"] == "unique" else "1")

    agent = await registry.register(scripted(stubs, answer).url)
    alice, bob = SkillCaller(registry.http), SkillCaller(other_node.http, await registry.new_token("bob", "admin"))
    counted, unique = [(await alice.send(text)).task_id for text in ("counted", "unique")]
    assert (await alice.ask("GetTask", {"id": counted})).state == "input-required"

    if "node" in taken_by:
        await other_node.node.follower.sync()
        assert (await bob.ask("GetTask", {"id": (await bob.send("counted")).task_id})).state == "input-required"
    elif "direct" in taken_by:
        new_task("1")
    else:
        await stubs.stop()
        assert (await registry.refresh(agent))["status"] == "down"
        await stubs.start()
        await registry.refresh(agent)
        await registry.settle(after=60)
        await registry.until_status(agent, "live")

    for call in (
        alice.ask("GetTask", {"id": counted}),
        alice.ask("CancelTask", {"id": counted}),
        alice.send("x", taskId=counted),
    ):
        assert "reuses ids" in str(await refusal(call))
    assert "CancelTask" not in methods
    assert (await alice.ask("GetTask", {"id": unique})).state == "input-required"
