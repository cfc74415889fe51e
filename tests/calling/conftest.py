import json

import pytest
from aiohttp import web

from tests.calling.paths import ClientPath, GatewayPath
from tests.support.stubs import jsonrpc
from tests.web.gateway.conftest import add_agent, registry  # noqa: F401


@pytest.fixture(params=[ClientPath, GatewayPath], ids=lambda kind: kind.name)
async def path(request, registry, cleanup):  # noqa: F811
    """Each test that takes it runs through the client, and again through the gateway."""
    headers = await registry.new_token("app", "reader", call_namespaces=["default"])
    path = request.param(registry.url, headers["Authorization"].removeprefix("Bearer "))
    cleanup.push_async_callback(path.close)
    return path


@pytest.fixture
def scripted(registry, stubs):  # noqa: F811
    """Registers a replica of `echo` whose requests, but for probes, go to `answer(request, call)`.

    What that returns is a response, or a result to send as JSON, or a list of results to stream.
    """

    async def add(answer, *, streaming=True, **registration):
        place = f"/{len(stubs.routes)}"
        agent = stubs.agent("echo", path=place, name=place, capabilities={"streaming": streaming})

        async def endpoint(request):
            if request.headers.get("Expect"):
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            call = await request.json()
            if call["id"] == "1":
                return await jsonrpc("GetTask")(request)
            reply = await answer(request, call)
            if isinstance(reply, list):
                return await stream(request, *reply)
            return web.json_response({"id": call["id"], "result": reply}) if isinstance(reply, dict) else reply

        agent.serve_endpoint(endpoint)
        return await registry.register(agent.url, **registration)

    return add


async def stream(request, *steps):
    """A step is a result, raw bytes, or something to await."""
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for step in steps:
        if isinstance(step, dict):
            await response.write(
                f"data: {json.dumps({'id': (await request.json())['id'], 'result': step})}\n\n".encode()
            )
        else:
            await (response.write(step) if isinstance(step, bytes) else step)
    return response
