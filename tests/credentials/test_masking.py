"""An agent repeats its secret in a way that no search of one event's bytes would find."""

import asyncio
from base64 import b64encode
from textwrap import wrap

import pytest
from aiohttp import web

from tests.support.credentials import SECRET, Issuer, store_credential
from tests.web.gateway.parts import SkillCaller, chunk, refusal, result, scripted, start_stream, status, task

TOKENS = wrap(f"key:{SECRET}!", 3)
MASKED = "key:[redacted]!"


@pytest.fixture
def caller_of(registry, stubs):
    async def register(answer, **credential):
        await store_credential(registry, stubs.url, **credential)
        await registry.register(scripted(stubs, answer).url, credential="crm-key")
        return SkillCaller(registry.http)

    return register


def holding(*parts):
    return task("completed", artifacts=[{"artifactId": "a", "parts": parts}])


def agent_message(text):
    return {"messageId": "m", "role": "agent", "parts": [{"text": text}]}


async def test_a_secret_that_is_streamed_in_chunks_is_masked(caller_of):
    async def answer(request, call):
        if call["method"] == "GetTask":
            stored = holding(*({"text": token} for token in TOKENS))
            return result(stored | {"history": [*map(agent_message, TOKENS)]})
        send = await start_stream(request)
        await send(task("working"))
        for token in TOKENS:
            await send(status("working", token))
            await send(chunk(token))
        return await send(status("completed"))

    caller = await caller_of(answer)

    streamed = await caller.send("hi", stream=True)
    stored = await caller.ask("GetTask", {"id": streamed.task_id})

    chunks = [part.text for event in streamed.events if hasattr(event, "artifact") for part in event.artifact.parts]
    remarks = [event.status.message for event in streamed.events if hasattr(event, "status") and event.status.message]
    assert "".join(chunks) == stored.text == MASKED
    for messages in (remarks, stored.history):
        assert "".join(part.text for message in messages for part in message.parts) == MASKED


async def test_text_that_only_begins_like_the_secret_arrives_unchanged_and_before_the_next_event(caller_of):
    has_arrived = asyncio.Event()

    async def answer(request, call):
        if call["method"] == "GetTask":
            return web.Response(status=404)
        send = await start_stream(request)
        await send(chunk(SECRET[:4]))
        await has_arrived.wait()
        await send(chunk(f" and {SECRET[:4]}"))
        return await send(task("completed", f"{SECRET[:4]} and {SECRET[:4]}"))

    caller, chunks = await caller_of(answer), []

    async for event in caller.events(*caller.message("hi", stream=True)):
        if hasattr(event, "artifact"):
            chunks += [part.text for part in event.artifact.parts]
            has_arrived.set()

    assert chunks == [SECRET[:4], f" and {SECRET[:4]}"]


async def test_an_error_after_held_text_still_names_the_task(caller_of):
    async def answer(request, call):
        send = await start_stream(request)
        response = await send(status("working", SECRET[:1]))
        await response.write(b'data: {"jsonrpc": "2.0", "id": "1", "error": {"code": -32602, "message": "No."}}\n\n')
        return response

    error = await refusal((await caller_of(answer)).send("hi"))

    assert error.code == -32602 and error.data[0]["metadata"]["taskId"]


async def test_a_secret_in_a_file_or_as_a_number_is_masked(caller_of):
    async def answer(request, call):
        file = {"raw": b64encode(f"key:{SECRET}!".encode()).decode()}
        return result(holding(file, {"data": {"account": 12345678, "total": 9123456789}}))

    caller = await caller_of(answer, bearer=SECRET, sends={"X-Account": "12345678"})

    file, data = (await caller.send("hi")).whole().attachments

    assert (file.raw, data.data) == (MASKED.encode(), {"account": "[redacted]", "total": 9123456789})


async def test_a_stored_task_does_not_show_another_nodes_oauth_token(start_registry, stubs, caller_of):
    issuer, stored = Issuer(stubs), []

    async def answer(request, call):
        stored.append(task("completed", f"Bearer tokens look like {request.headers['Authorization']}"))
        return result(stored[0])

    first = await (await caller_of(answer, oauth2=issuer.client)).send("hi")
    other = await start_registry(crawler=False)
    again = await SkillCaller(other.http).ask("GetTask", {"id": first.task_id})

    assert len(issuer.issued) == 2
    assert first.text == again.text == "Bearer tokens look like Bearer [redacted]"


async def test_a_secret_that_is_too_short_to_mask_is_refused(registry):
    oauth2 = {"token_url": "https://sso.test/token", "client_id": "crm", "client_secret": "ab12z"}
    for fields in (
        {"bearer": "Bearer ab12z"},
        {"headers": {"X-Key": "ab12z"}, "query": {"v": "2"}},
        {"oauth2": oauth2},
    ):
        reply = await registry.http.post("/v1/credentials", json={"name": "crm", "for": ["https://crm.test"], **fields})
        assert reply.status_code == 400 and "at least 6 characters" in reply.json()["detail"]

    await store_credential(registry, sends={"X-Key": SECRET}, query={"v": "2"})
