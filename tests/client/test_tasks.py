"""Long tasks, and what travels with a call."""

import asyncio
import itertools
import json
import subprocess
import sys
import threading

import pytest
from a2a.types import AgentExtension
from starlette.responses import JSONResponse, PlainTextResponse

from registry import CallFailed, ConfigurationError, InvalidRequest, Part, TaskFailed
from registry.calling import attempt, patience
from registry.client.handles import handle_of
from registry.protocol.schemas import AgentPatch, AgentRegistration
from tests.client.parts import die_at_work
from tests.support.processes import clean_environ


def after_the_first_request(agent, *faults):
    """Lose the stream after its first event, and answer the next requests with these faults."""
    app, faults, requests = agent.sdk_app, iter(faults), itertools.count()

    async def intercept(scope, receive, send):
        async def send_one_event(message):
            await send(message)
            if b"task" in message.get("body", b""):
                raise OSError("The proxy has hung up.")

        if next(requests) == 0:
            return await app(scope, receive, send_one_event)
        if (fault := next(faults, None)) is None:
            agent.may_finish.set()
        return await (fault or app)(scope, receive, send)

    agent.intercept = intercept


def test_a_task_survives_passing_faults(discovery, new_agent, skill):
    agent = new_agent()
    internal = JSONResponse({"jsonrpc": "2.0", "id": "1", "error": {"code": -32603, "message": "The store is away"}})
    after_the_first_request(
        agent, *(PlainTextResponse("", it) for it in (502, 429, 404, 401, 200)), die_at_work, internal
    )

    assert discovery.call(skill, "hang").text == "so far"
    assert len(agent.messages) == 1


def test_a_task_outlasts_a_proxys_limit_on_requests(discovery, new_agent, skill):
    agent = new_agent(streaming=False)
    app = agent.sdk_app

    async def proxy(scope, receive, send):
        if len(agent.headers) == 4:  # a blocking request would never get this far
            agent.may_finish.set()
        await app(scope, receive, send)

    agent.intercept = proxy

    assert discovery.call(skill, "hang", timeout=30).text == "so far"


@pytest.mark.parametrize("silent_from", [b"TASK_STATE_WORKING", b"no such event"])
def test_a_stream_that_falls_silent_or_is_never_closed_ends_with_its_task(
    discovery, new_agent, skill, monkeypatch, silent_from
):
    monkeypatch.setattr(attempt, "SILENT_SECONDS", 0.05)
    agent, silent = new_agent(), threading.Event()
    app = agent.sdk_app

    async def proxy(scope, receive, send):
        async def until_silent(message):
            if silent_from in message.get("body", b""):
                silent.set()
            if not silent.is_set() and (message.get("more_body") or "status" in message):
                await send(message)

        is_the_stream = len(agent.headers) == 1
        await app(scope, receive, until_silent if is_the_stream else send)
        if is_the_stream:
            await asyncio.to_thread(agent.may_finish.wait)

    agent.intercept = proxy

    assert "".join(piece.text for piece in discovery.stream(skill, "count", timeout=30)) == "one two three"


def test_every_error_leads_back_to_the_task(discovery, new_agent, skill, monkeypatch):
    monkeypatch.setattr(patience, "OUTAGE_SECONDS", 0.05)
    agent = new_agent()
    with pytest.raises(TaskFailed) as failed:
        discovery.call(skill, "fail")
    with pytest.raises(CallFailed, match="did not finish") as timed_out:
        discovery.start(skill, "hang").wait(timeout=0.05)
    after_the_first_request(agent, *[PlainTextResponse("", 502)] * 100)
    with pytest.raises(CallFailed, match=r"lost.*502") as lost:
        discovery.call(skill, "hang")
    agent.intercept = None
    agent.may_finish.set()

    assert discovery.task(failed.value.handle).state == "failed"
    for error in (timed_out.value, lost.value):
        assert error.task_id in str(error)
        assert discovery.task(error.handle).wait().text == "so far"


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
def test_a_task_is_followed_and_canceled_on_its_own_replica_even_while_that_drains(
    connect, new_agent, skill, api, binding
):
    agents = [new_agent(binding=binding), new_agent(binding=binding, weight=0)]
    counting, hanging = (connect().start(skill, text) for text in ("count", "hang"))
    api.update(agents[0].id, AgentPatch(draining=True))

    assert hanging.state in ("submitted", "working")
    assert "".join(piece.text for piece in connect().task(counting.handle).follow()) == "one two three"
    assert connect().task(hanging.handle).cancel().state == "canceled"
    assert not agents[1].headers


def test_a_new_process_answers_the_question_that_a_killed_caller_was_asked(server, new_agent, skill):
    agents = [new_agent() for _ in range(3)]

    def run(code):
        command = [sys.executable, "-uc", f"import os, registry; client = registry.DiscoveryClient(); {code}"]
        return subprocess.run(command, env=clean_environ(**server.client_env), capture_output=True, text=True)

    killed = run(f"print(client.call({skill!r}, 'ask').handle); os.kill(os.getpid(), 9)")
    answered = run(f"task = client.task({killed.stdout!r}); print(task.text, task.send('Paris').text)")

    assert (killed.returncode, answered.stdout) == (-9, "Which city? Paris\n")
    assert sorted(len(agent.messages) for agent in agents) == [0, 0, 2]


def test_a_forged_handle_takes_no_credential_elsewhere(connect, new_agent, skill, api):
    mine, other = new_agent(), new_agent(weight=0)
    discovery = connect(credentials={mine.url: "secret"})
    reply = discovery.call(skill, "ask")
    real, elsewhere = discovery.resolve_all(skill)

    with pytest.raises(CallFailed, match="not found"):
        discovery.task(handle_of(elsewhere, reply.task_id, ""))
    api.remove(real.agent_id)
    with pytest.raises(CallFailed, match="no longer registered") as gone:
        connect().task(reply.handle)
    for wrong in ("", reply.task_id, reply.handle[:20], "task1.é", None):
        with pytest.raises(InvalidRequest, match="not a task's handle"):
            discovery.task(wrong)

    assert gone.value.task_id == reply.task_id
    assert [headers.get("authorization") for headers in other.headers] == [None]


def test_a_credential_function_is_asked_for_each_request_and_a_call_adds_its_own(connect, new_agent, skill):
    agent, tokens = new_agent(), map(str, itertools.count())
    discovery = connect(credentials={agent.url: lambda: next(tokens)})

    async def user():
        return {"X-User": "ann"}

    discovery.call(skill, "ask", credentials={agent.url: user, "owner:other": {"X-User": "bo"}}).send("Paris")
    discovery.call(skill, "hi", credentials={"owner:other": "theirs"})

    sent = [(headers["authorization"], headers.get("x-user")) for headers in agent.headers]
    assert sent == [("Bearer 0", "ann"), ("Bearer 1", "ann"), ("Bearer 2", "ann"), ("Bearer 3", None)]
    with pytest.raises(CallFailed, match=r"credential function.*ZeroDivisionError"):
        discovery.call(skill, "hi", credentials={agent.url: lambda: 1 / 0})
    for unset in ({None: "token"}, {agent.url: {None: "token"}}):
        with pytest.raises(ConfigurationError):
            discovery.call(skill, "hi", credentials=unset)


def test_a_required_extension_is_sent_when_named_and_is_named_in_the_error(discovery, new_agent, skill, api):
    agent = new_agent(start=False)
    agent.card.capabilities.extensions.append(AgentExtension(uri="urn:example:pay", required=True))
    api.register(AgentRegistration(agent.start().url), wait=30)

    with pytest.raises(CallFailed, match=r"urn:example:pay.*extensions="):
        discovery.call(skill, "hi")
    with pytest.raises(InvalidRequest, match="extension"):
        discovery.call(skill, "hi", extensions=["a\r\nb"])
    assert discovery.call(skill, "hi", extensions=["urn:example:pay"]).text == "Echo: hi"
    assert [headers["a2a-extensions"] for headers in agent.headers] == ["urn:example:pay"]


def test_parts_carry_metadata_both_ways(discovery, new_agent, skill):
    new_agent()
    response = Part(data={"id": "call-1"}, metadata={"adk_type": "function_response"})

    assert discovery.call(skill, "ask").send(parts=[response]).attachments == [response]


def test_integers_stay_integers(discovery, new_agent, skill):
    async def next_revision(scope, receive, send):
        (part,) = json.loads((await receive())["body"])["params"]["message"]["parts"]
        parts = [{"data": {"revision": part["data"]["revision"] + 1}}]
        await JSONResponse({"result": {"message": {"parts": parts}}})(scope, receive, send)

    new_agent().intercept = next_revision

    assert repr(discovery.call(skill, data={"revision": 2**53}).data) == "{'revision': 9007199254740993}"


@pytest.mark.parametrize(("streaming", "blocking"), [(True, False), (False, False), (False, True)])
def test_a_task_may_ask_the_same_question_twice(discovery, new_agent, skill, streaming, blocking):
    new_agent(streaming=streaming)

    first = discovery.call(skill, "ask", blocking=blocking)
    second = first.send("ask")
    third = discovery.task(second.handle).send("ask")

    assert [(it.state, it.text) for it in (second, third)] == [("input-required", "Which city?")] * 2
    assert [piece.text for piece in third.stream("Paris") if piece.text] == ["Paris"]
    assert first.wait().text == "Paris"
