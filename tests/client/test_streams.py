"""Streams as agents and proxies really deliver them."""

import asyncio
import json
import time

import pytest
from starlette.responses import JSONResponse, PlainTextResponse, StreamingResponse

from registry import CallFailed, DiscoveryClient
from registry.calling import attempt
from registry.calling.a2a import fold

IDS = {"taskId": "t", "contextId": "c"}


def status(state):
    return {"statusUpdate": {**IDS, "status": {"state": state}}}


def said(text, **ids):
    return {"message": {"messageId": "m", "role": "agent", "parts": [{"text": text}], **ids}}


def chunk(text):
    return {"artifactUpdate": {**IDS, "append": True, "artifact": {"artifactId": "a", "parts": [{"text": text}]}}}


def completed(text):
    return {"id": "t", "status": {"state": "completed"}, "artifacts": [{"artifactId": "a", "parts": [{"text": text}]}]}


@pytest.fixture
def discovery(server):
    with DiscoveryClient(server.url, server.token) as discovery:
        yield discovery


@pytest.fixture
def script(new_agent):
    """Makes an agent answer any message with these events, raw bytes and pauses, and any poll with `stored`."""
    agent = new_agent()

    def script(*steps, stored=None):
        async def events():
            for step in steps:
                if isinstance(step, int | float):
                    await asyncio.sleep(step)
                else:
                    yield step if isinstance(step, bytes) else f"data: {json.dumps({'result': step})}\n\n"

        async def intercept(scope, receive, send):
            response = StreamingResponse(events(), media_type="text/event-stream")
            if json.loads((await receive())["body"])["method"] == "GetTask":
                response = JSONResponse({"result": stored} if stored else {"error": {"code": -32001}})
            await response(scope, receive, send)

        agent.intercept = intercept

    return script


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(attempt, "SILENT_SECONDS", 0.05)


def test_a_pause_between_messages_does_not_cut_the_answer(discovery, script, skill, monkeypatch):
    monkeypatch.setattr(fold, "LINGER_SECONDS", 0.01)
    script(b"data: {}\n\n", said("one "), 0.1, said("two"))

    assert discovery.call(skill, "hi").text == "one two"


def test_a_slow_reader_loses_no_piece(discovery, script, skill, impatient):
    words = [f"{number} " for number in range(600)]
    script(*map(chunk, words), 60, stored=completed("".join(words)))

    pieces = discovery.stream(skill, "hi")
    first = next(pieces)
    time.sleep(0.2)  # longer than a stream may be silent

    assert first.text + "".join(piece.text for piece in pieces) == "".join(words)


@pytest.mark.parametrize("data", [b"Out of quota", b'{"message": "Out of quota"}', b'{"error": "Out of quota"}'])
def test_an_error_event_is_quoted(discovery, script, skill, data):
    script(b"event: error\ndata: %b\n\n" % data)

    with pytest.raises(CallFailed, match="Out of quota"):
        discovery.call(skill, "hi")


@pytest.mark.parametrize("steps", [[said("whole", **IDS)], [status("working"), chunk("whole"), status("completed")]])
def test_start_gives_no_handle_that_would_lead_nowhere(discovery, script, skill, steps):
    script(*steps)

    reply = discovery.start(skill, "hi")

    assert (reply.text, reply.handle) == ("whole", None)


def test_after_a_proxy_has_swallowed_a_stream_the_agent_is_polled(discovery, new_agent, skill):
    agent = new_agent()

    async def buffering_proxy(scope, receive, send):
        streams = (b"accept", b"text/event-stream") in scope["headers"]
        await (PlainTextResponse("", 504) if streams else agent.sdk_app)(scope, receive, send)

    agent.intercept = buffering_proxy

    with pytest.raises(CallFailed, match="504"):
        discovery.call(skill, "count")
    assert discovery.call(skill, "count").text == "one two three"


def test_a_started_task_that_has_since_asked_gets_the_answer(discovery, new_agent, skill):
    new_agent()
    started = discovery.start(skill, "ask")
    assert discovery.task(started.handle).wait().needs_input

    answered = started.send("Paris")

    assert (answered.task_id, answered.text) == (started.task_id, "Paris")


def test_the_end_of_a_relayed_sub_task_does_not_end_the_call(discovery, script, skill, monkeypatch):
    monkeypatch.setattr(fold, "LINGER_SECONDS", 0.01)
    script(status("working"), completed("wrong") | {"id": "sub"}, 0.1, chunk("right"), status("completed"))

    reply = discovery.call(skill, "hi")

    assert (reply.task_id, reply.text) == ("t", "right")
