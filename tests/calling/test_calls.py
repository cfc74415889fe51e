"""What a call does, whichever path it takes."""

import asyncio
from itertools import pairwise
from time import monotonic
from uuid import uuid4

import pytest
from a2a.utils.errors import MethodNotFoundError, UnsupportedOperationError
from aiohttp import web

from registry.calling import attempt, patience
from registry.calling.a2a import fold
from tests.web.gateway.parts import chunk, status, task


def error(call, code, **fields):
    return web.json_response({"jsonrpc": "2.0", "id": call["id"], "error": {"code": code, "message": "No", **fields}})


def said(text, **ids):
    return {"role": "agent", "messageId": "m", "parts": [{"text": text}], **ids}


def forever():
    return asyncio.Event().wait()


def streams(*steps, stored=None):
    """An agent that streams these steps for any message, and gives `stored` to any poll."""

    async def answer(request, call):
        if call["method"] == "GetTask":
            return stored or error(call, -32001)
        return [step() if callable(step) else step for step in steps]

    return answer


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON", "GRPC"])
async def test_an_sdk_agent_answers_asks_and_fails_in_each_binding_and_version(registry, add_agent, path, binding):
    for version in ("1.0", "0.3"):
        agent = await add_agent(registry, version, binding, version)
        for stream in (False, True):
            replies = [await path.call("echo", text, stream=stream) for text in ("你好", "chat", "ask", "fail")]
            assert [(reply.state, reply.text) for reply in replies] == [
                ("completed", f"{version}: 你好"),
                ("completed", version),
                ("input-required", f"{version} asks"),
                ("failed", "Out of paper."),
            ]
        assert len(agent.messages) == 8
        await registry.http.delete(f"/v1/agents/{agent.record['id']}")
        await asyncio.sleep(0.05)  # for the client's cache to hear of it


@pytest.mark.parametrize("raised", [UnsupportedOperationError, MethodNotFoundError])
async def test_an_sdk_agent_that_works_and_then_raises_runs_once(registry, add_agent, path, raised):
    runs = []

    async def execute(context, event_queue):
        runs.append(context.message)
        raise raised

    for name in "AB":
        (await add_agent(registry, name)).execute = execute

    got = await path.call("echo", "pay", stream=True)

    assert (len(runs), got.state in (None, "failed"), got.may_have_started) == (1, True, True)


async def test_only_a_prompt_refusal_sends_a_message_to_another_replica(scripted, path, monkeypatch):
    monkeypatch.setattr(attempt, "PROMPT_SECONDS", 0.5)
    asked = []

    async def answer(request, call):
        asked.append(text := call["params"]["message"]["parts"][0]["text"])
        if asked.count(text) > 1:
            return said("done")
        code, _, delay = text.partition(" after ")
        await asyncio.sleep(float(delay or 0))
        if code.startswith("-"):
            return error(call, int(code))
        cut_off = "reset reason: connection termination" * (code == "503 from Envoy")
        return web.Response(status=int(code[:3]), text=cut_off, headers={"Location": "/elsewhere"})

    for _ in range(2):
        await scripted(answer, streaming=False)

    for refusal in ("503", "429", "404", "401", "307", "-31401", "-31403"):
        assert (await path.call("echo", refusal)).text == "done"
    for failure in ("500", "504", "503 from Envoy", "503 after 0.6", "408 after 0.6", "-31401 after 0.6", "-32603"):
        got = await path.call("echo", failure)
        assert (got.state, got.may_have_started, asked.count(failure)) == (None, True, 1)
    assert (await path.call("echo", "502", idempotent=True)).text == "done"


async def test_a_message_that_crashes_agents_is_not_sent_to_them_all(scripted, path):
    runs = []

    async def crash(request, call):
        runs.append(request.transport.abort())
        return web.Response()

    for _ in range(4):
        await scripted(crash)

    assert ((await path.call("echo", "poison", idempotent=True)).state, len(runs)) == (None, 3)


@pytest.mark.parametrize("code", [-32601, -32004])
async def test_an_agent_that_only_claims_to_stream_and_never_waits_is_polled(scripted, path, code):
    methods = []

    async def answer(request, call):
        methods.append(call["method"] if call["params"].keys() & {"message", "id"} else "probe")
        if call["method"] == "SendStreamingMessage":
            return error(call, code)
        return task("completed", "done") if methods[-2:] == ["GetTask"] * 2 else task("working")

    await scripted(answer)

    assert [(await path.call("echo", "hi", stream=True)).text for _ in range(2)] == ["done"] * 2
    assert methods == ["SendStreamingMessage", "probe"] + ["SendMessage", "GetTask", "GetTask"] * 2


async def test_a_poll_waits_as_long_as_it_is_told_to_even_if_the_message_may_be_repeated(scripted, path, monkeypatch):
    monkeypatch.setattr(patience, "FALLBACK_SECONDS", 0.1)
    asked_at = []

    async def answer(request, call):
        asked_at.append(monotonic())
        if call["method"] != "GetTask":
            return task("working")
        return web.Response(status=429, headers={"Retry-After": "1"}) if len(asked_at) == 2 else task("completed", "ok")

    for _ in range(2):
        await scripted(answer, streaming=False)

    assert (await path.call("echo", "hi", idempotent=True)).text == "ok"
    assert [later - earlier >= 1 for earlier, later in pairwise(asked_at)][1:] == [True]


ODD_STREAMS = {
    "no task first": [chunk("the "), chunk("answer"), status("completed")],
    "messages beside the task": [status("working"), said("the "), said("answer"), status("completed")],
    "a message and no final status": [task("working"), said("the answer")],
    "a pause between bare messages": [b"data: {}\n\n", said("the "), lambda: asyncio.sleep(0.3), said("answer")],
    "the answer in a remark": [task("submitted"), status("working", "the answer"), status("completed")],
    "the answer after the final status": [task("working"), status("completed"), task("completed", "the answer")],
    "a stream that is never closed": [task("working"), chunk("the answer"), status("completed"), forever],
    "a sub-task's events": [
        task("working"),
        chunk("not ") | {"taskId": "sub"},
        task("completed", "wrong") | {"id": "sub"},
        lambda: asyncio.sleep(0.3),
        chunk("the answer"),
        status("completed"),
        status("failed") | {"taskId": "sub"},
    ],
}


async def test_odd_streams_give_the_answer(scripted, path):
    async def answer(request, call):
        steps = ODD_STREAMS[call["params"]["message"]["parts"][0]["text"]] if "message" in call["params"] else ()
        return await streams(*steps)(request, call)

    await scripted(answer)

    for stream in (False, True):
        replies = await asyncio.gather(*(path.call("echo", name, stream=stream) for name in ODD_STREAMS))
        assert dict(zip(ODD_STREAMS, [reply.text for reply in replies], strict=True)) == dict.fromkeys(
            ODD_STREAMS, "the answer"
        )


async def test_a_stream_that_falls_silent_is_finished_from_the_stored_task(scripted, path, monkeypatch):
    monkeypatch.setattr(attempt, "SILENT_SECONDS", 0.05)
    await scripted(streams(status("working"), said("one "), forever, stored=task("completed", "one two")))

    assert (await path.call("echo", "hi", stream=True)).text == "one two"


async def test_bare_messages_that_fall_silent_are_no_answer(scripted, path, monkeypatch):
    monkeypatch.setattr(fold, "NEXT_MESSAGE_SECONDS", 0.5)
    await scripted(streams(said("Transfer 1"), said("00"), forever))

    assert "fell silent" in (await path.call("echo", "hi", stream=True)).error


async def test_a_broken_stream_whose_answer_is_not_stored_is_an_error_that_names_the_task(scripted, path):
    await scripted(streams(task("working"), chunk("half"), b"data: {", stored=task("completed")))

    got = await path.call("echo", "hi", stream=True)

    assert ("stored task holds no answer" in got.error, bool(got.task_id)) == (True, True)


async def test_a_stream_goes_on_after_a_sign_in_and_a_call_returns_there(scripted, path):
    steps = [task("working"), status("auth-required", "Sign in"), lambda: asyncio.sleep(1), chunk("done")]
    await scripted(streams(*steps, status("completed")))

    streamed = await path.call("echo", "hi", stream=True)

    assert (streamed.state, streamed.text, "auth-required" in streamed.states) == ("completed", "done", True)
    assert (await path.call("echo", "hi")).state == "auth-required"


async def test_a_canceled_task_does_not_show_its_old_question(scripted, path):
    async def answer(request, call):
        return task("canceled", history=[said("Which city?")])

    await scripted(answer)

    assert [(got.state, got.text) for got in [await path.call("echo", "hi")]] == [("canceled", "")]


async def test_an_errors_data_and_its_retry_after_are_kept(scripted, path):
    async def answer(request, call):
        if call["params"]["message"]["parts"][0]["text"] == "flood":
            return web.Response(status=429, headers={"Retry-After": "7"})
        return error(call, -32603, data={"ok": False})

    await scripted(answer)

    assert (await path.call("echo", "hi")).data["ok"] is False
    refused = await path.call("echo", "flood")
    assert (refused.retry_after, refused.may_have_started) == (7, False)


async def test_a_task_that_only_an_errors_data_names_is_not_taken_for_the_callers(scripted, path):
    async def busy(request, call):
        return error(call, -32603, data={"taskId": "another's"})

    await scripted(busy)

    got = await path.call("echo", "hi")

    assert (got.may_have_started, got.task_id) == (True, None)


async def test_a_poll_never_takes_the_task_that_a_restarted_counter_gave_to_another(scripted, path):
    async def answer(request, call):
        context = {"id": "1", "contextId": str(uuid4())}
        return task("completed", "another's", **context) if call["method"] == "GetTask" else task("working", **context)

    await scripted(answer, streaming=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(patience, "REFUSAL_SECONDS", 0.05)
        got = await path.call("echo", "hi")

    assert (got.state, "another's" in got.error) == (None, False)
