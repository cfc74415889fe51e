"""Agents on the Go, Java and .NET SDKs, as stubs that reply as the SDKs' source does."""

import grpc
import pytest
from a2a.types import a2a_pb2, a2a_pb2_grpc
from aiohttp import web

from registry import AsyncDiscoveryClient, RegistryError
from tests.support.stubs import CARD_PATH, make_card, reply

EXTENSION = "https://tax.example/ext/v1"
REQUIRES_EXTENSION = {"extensions": [{"uri": EXTENSION, "required": True}]}
REFUSALS = {
    "go": "extension support required",
    "java": f"Required extension '{EXTENSION}' was not requested by the client",
}


def publish(stubs, binding, version, *, url=None, tenant="", **fields):
    interface = {"url": url or f"{stubs.url}/a2a", "protocolBinding": binding, "protocolVersion": version}
    stubs.routes[CARD_PATH] = make_card("", "tax", supportedInterfaces=[interface | {"tenant": tenant}], **fields)


@pytest.fixture
async def discovery(registry):
    async with AsyncDiscoveryClient(registry.url, token=registry.token) as client:
        yield client


async def answers(registry, stubs, discovery, **options):
    agent = await registry.register(stubs.url)
    assert agent["status"] == "live", agent["reason"]
    called = await discovery.call("tax", "hi", **options)
    return {called.text, "".join([piece.text async for piece in discovery.stream("tax", "hi", **options)])}


def answer_1_0(params):
    text = f"You said: {params['message']['parts'][0]['text']}"
    return {"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": text}]}}


def dotnet_0_3_answer(params):
    """None if a field is missing that its models mark as required."""
    match params:
        case {"configuration": dict(configuration)} if "acceptedOutputModes" not in configuration:
            return None
        case {
            "message": {"kind": "message", "role": "user", "messageId": _, "parts": [{"kind": "text", "text": text}]}
        }:
            parts = [{"kind": "text", "text": f"You said: {text}"}]
            return {"kind": "message", "role": "agent", "messageId": "m", "parts": parts}


def dotnet_rest(prefix, no_task, answer):
    """ASP.NET's own errors have no body."""

    async def route(request):
        if request.path.startswith(f"{prefix}/tasks/"):
            return no_task()
        if request.path != f"{prefix}/message:send":
            return web.Response(status=404)
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "POST"})
        result = answer(await request.json())
        return web.json_response(result) if result else web.Response(status=400)

    return route


async def test_dotnet_0_3_over_jsonrpc(registry, stubs, discovery):
    async def route(request):
        sent = await request.json()
        if sent["method"] == "tasks/get":
            outcome = {"error": {"code": -32001, "message": "Task not found"}}
        elif result := dotnet_0_3_answer(sent["params"]):
            outcome = {"result": result}
        else:
            outcome = {"error": {"code": -32602, "message": "Invalid parameters"}}
        return web.json_response({"jsonrpc": "2.0", "id": sent["id"], **outcome})

    publish(stubs, "JSONRPC", "0.3.0")
    stubs.routes["/a2a"] = route

    assert await answers(registry, stubs, discovery) == {"You said: hi"}


async def test_dotnet_0_3_over_http_json(registry, stubs, discovery):
    publish(stubs, "HTTP+JSON", "0.3.0")
    stubs.routes["*"] = dotnet_rest("/a2a/v1", lambda: web.Response(status=404), dotnet_0_3_answer)

    assert await answers(registry, stubs, discovery) == {"You said: hi"}


async def test_dotnet_1_0_preview_over_http_json(registry, stubs, discovery):
    publish(stubs, "HTTP+JSON", "1.0")
    stubs.routes["*"] = dotnet_rest("/a2a", lambda: web.json_response("Task not found.", status=404), answer_1_0)

    assert await answers(registry, stubs, discovery) == {"You said: hi"}


async def test_a_host_whose_every_404_is_as_bare_as_dotnets_is_live_only_on_its_owners_word(registry, stubs):
    publish(stubs, "HTTP+JSON", "0.3.0")
    stubs.routes["*"] = reply(404)

    assert (await registry.register(stubs.url))["status"] == "down"
    assert (await registry.register(stubs.url, probe="reachable"))["status"] == "live"


@pytest.mark.parametrize("sdk", REFUSALS)
async def test_a_required_extension_over_http_json(registry, stubs, discovery, sdk):
    async def route(request):
        if EXTENSION in request.headers.get("A2A-Extensions", ""):
            return web.json_response(answer_1_0(await request.json()))
        info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "EXTENSION_SUPPORT_REQUIRED"}
        error = {"code": 400, "status": "FAILED_PRECONDITION", "message": REFUSALS[sdk], "details": [info]}
        return web.json_response({"error": error}, status=400)

    publish(stubs, "HTTP+JSON", "1.0", capabilities=REQUIRES_EXTENSION)
    stubs.routes["*"] = route

    assert await answers(registry, stubs, discovery, extensions=[EXTENSION]) == {"You said: hi"}
    with pytest.raises(RegistryError, match=EXTENSION):
        await discovery.call("tax", "hi")


@pytest.mark.parametrize("sdk", REFUSALS)
async def test_a_required_extension_and_a_tenant_over_grpc(registry, stubs, discovery, cleanup, sdk):
    class Service(a2a_pb2_grpc.A2AServiceServicer):
        async def GetTask(self, request, context):
            await self.admit(request, context)
            await context.abort(grpc.StatusCode.NOT_FOUND, "task not found")

        async def SendMessage(self, request, context):
            await self.admit(request, context)
            parts = [{"text": f"You said: {request.message.parts[0].text}"}]
            return a2a_pb2.SendMessageResponse(message={"message_id": "m", "role": "ROLE_AGENT", "parts": parts})

        async def admit(self, request, context):
            if request.tenant != "eu":
                await context.abort(grpc.StatusCode.INTERNAL, "no tenant")
            if EXTENSION not in dict(context.invocation_metadata()).get("a2a-extensions", ""):
                await context.abort(grpc.StatusCode.FAILED_PRECONDITION, REFUSALS[sdk])

    server = grpc.aio.server()
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    cleanup.push_async_callback(server.stop, None)
    publish(stubs, "GRPC", "1.0", url=f"127.0.0.1:{port}", tenant="eu", capabilities=REQUIRES_EXTENSION)

    assert await answers(registry, stubs, discovery, extensions=[EXTENSION]) == {"You said: hi"}


async def test_a_go_proxy_whose_pod_is_gone_is_down(registry, stubs):
    async def route(request):
        error = {"code": -32603, "message": "failed to send HTTP request: dial tcp: connect: connection refused"}
        return web.json_response({"jsonrpc": "2.0", "id": (await request.json())["id"], "error": error})

    publish(stubs, "JSONRPC", "1.0")
    stubs.routes["/a2a"] = route

    assert (await registry.register(stubs.url))["status"] == "down"
