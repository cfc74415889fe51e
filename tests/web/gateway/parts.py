"""An agent on the official SDK, in the test's own event loop, and callers of the gateway."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager, nullcontext
from uuid import uuid4

import grpc
import pytest
import uvicorn
from a2a.compat.v0_3 import a2a_v0_3_pb2_grpc
from a2a.compat.v0_3 import types as legacy_types
from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part, a2a_pb2, a2a_pb2_grpc
from aiohttp import web
from google.protobuf.json_format import ParseDict
from pydantic import TypeAdapter
from starlette.applications import Starlette

from registry.calling.a2a.fold import Fold
from registry.calling.a2a.reading import read_event
from registry.calling.a2a.writing import LEGACY_METHODS
from tests.support.harness import eventually
from tests.support.stubs import jsonrpc

_LEGACY_RESULT = TypeAdapter(legacy_types.SendStreamingMessageSuccessResponse.model_fields["result"].annotation)


class _Server(uvicorn.Server):
    capture_signals = nullcontext


class TaskAgent(AgentExecutor):
    """Does what the text says: `ask`, `fail`, `hang` or `chat`. It answers anything else with "NAME: TEXT"."""

    def __init__(self, name, store=None):
        self.name, self.url, self.fails, self.store = name, "", False, store or InMemoryTaskStore()
        self.messages, self.headers, self.card_fields = [], [], {}
        self.may_finish = asyncio.Event()

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        text = context.get_user_input()
        if text == "chat":
            return await event_queue.enqueue_event(new_text_message(self.name, context_id=context.context_id))
        task = context.current_task or new_task_from_user_message(context.message)
        if not context.current_task:
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        if text == "ask":
            return await updater.requires_input(updater.new_agent_message([Part(text=f"{self.name} asks")]))
        if text == "fail" or self.fails:
            return await updater.failed(updater.new_agent_message([Part(text="Out of paper.")]))
        await updater.start_work(updater.new_agent_message([Part(text="Thinking")]))
        await updater.add_artifact([Part(text=f"{self.name}: ")], artifact_id="answer")
        if text == "hang":
            await self.may_finish.wait()
        await updater.add_artifact([Part(text=text)], artifact_id="answer", append=True)
        return await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    @asynccontextmanager
    async def running(self, binding="JSONRPC", version="1.0", streaming=True):
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}"
        if grpc_server := binding == "GRPC" and grpc.aio.server():
            endpoint = f"127.0.0.1:{grpc_server.add_insecure_port('127.0.0.1:0')}"
        card = AgentCard(
            name=self.name,
            description="Repeats text.",
            version="1.0.0",
            supported_interfaces=[AgentInterface(url=endpoint, protocol_binding=binding, protocol_version=version)],
            capabilities=AgentCapabilities(streaming=streaming),
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
            skills=[AgentSkill(id="echo", name="Echo", description="Repeats text.", tags=["test"])],
        )
        ParseDict(self.card_fields, card)
        handler = DefaultRequestHandler(self, self.store, card)
        routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)]
        app = Starlette(routes=routes + create_rest_routes(handler, enable_v0_3_compat=version == "0.3"))

        async def recorded(scope, receive, send):
            headers = {name.decode(): value.decode() for name, value in scope["headers"]}
            if "agent-registry-caller" in headers:
                self.headers.append(headers)
            await app(scope, receive, send)

        if grpc_server:
            a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), grpc_server)
            a2a_v0_3_pb2_grpc.add_A2AServiceServicer_to_server(CompatGrpcHandler(handler), grpc_server)
            await grpc_server.start()
        server = _Server(uvicorn.Config(recorded, lifespan="off", log_config=None, ws="none"))
        server.main_loop = asyncio.Event().wait  # uvicorn's own polls, and takes 0.2 s to stop
        serving = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started)

        async def stop():
            self.may_finish.set()
            serving.cancel()
            server.servers[0].close()
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            await asyncio.sleep(0.01)

        self.stop = stop
        try:
            yield self
        finally:
            await stop()
            await handler.aclose()
            if grpc_server:
                await grpc_server.stop(None)


class RpcError(Exception):
    def __init__(self, status, error):
        super().__init__(error["message"])
        self.status, self.code, self.data = status, error["code"], error.get("data")


class SkillCaller:
    """Speaks JSON-RPC to a skill's URL. The official SDK's strict parsers judge every result."""

    def __init__(self, http, headers=None, path="/call/default/echo/", version="1.0"):
        self.http, self.headers, self.path, self.version = http, headers or {}, path, version

    def but(self, **changes):
        return SkillCaller(**vars(self) | changes)

    async def send(self, text, *, stream=False, configuration=None, **fields):
        """The folded reply."""
        return await self.ask(*self.message(text, stream=stream, configuration=configuration, **fields))

    def message(self, text, *, stream=False, configuration=None, **fields):
        role = "ROLE_USER" if self.version == "1.0" else "user"
        message = {"messageId": str(uuid4()), "role": role, "parts": [{"text": text}], **fields}
        return "SendStreamingMessage" if stream else "SendMessage", {"message": message, "configuration": configuration}

    async def ask(self, method, params):
        fold = Fold()
        fold.events = [event async for event in self.events(method, params)]
        for event in fold.events:
            fold.add(event)
        fold.text = fold.whole().text
        return fold

    async def events(self, method, params):
        name = method if self.version == "1.0" else LEGACY_METHODS[method]
        body = {"jsonrpc": "2.0", "id": 7, "method": name, "params": params}
        async with self.http.stream("POST", self.path, json=body, headers=self.headers) as reply:
            async for line in reply.aiter_lines():
                if line and not line.startswith(":"):
                    yield self._read(method, reply.status_code, json.loads(line.removeprefix("data:")))

    def _read(self, method, status, reply):
        if "error" in reply:
            raise RpcError(status, reply["error"])
        assert reply["id"] == 7
        if self.version == "1.0":
            ParseDict(
                reply["result"], a2a_pb2.Task() if method in ("GetTask", "CancelTask") else a2a_pb2.StreamResponse()
            )
        else:
            _LEGACY_RESULT.validate_python(reply["result"])
        return read_event(reply["result"])


async def refusal(call):
    with pytest.raises(RpcError) as raised:
        await call
    return raised.value


async def rpc(caller, method, params):
    """The result of a method that gives no event."""
    body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    reply = await caller.http.post(caller.path, json=body, headers=caller.headers)
    if error := reply.json().get("error"):
        raise RpcError(reply.status_code, error)
    return reply.json()["result"]


def with_key(caller, key):
    return caller.but(headers={**caller.headers, "Idempotency-Key": key})


def scripted(stubs, answer, *, path="", skill="echo", streaming=True):
    """A stub agent whose probe succeeds, and whose calls go to `answer(request, call)`."""
    agent, probe = stubs.agent(skill, path=path, capabilities={"streaming": streaming}), jsonrpc("GetTask")

    async def endpoint(request):
        if "Agent-Registry-Caller" not in request.headers:
            return await probe(request)
        return await answer(request, await request.json())

    agent.serve_endpoint(endpoint)
    return agent


def result(value):
    return web.json_response({"jsonrpc": "2.0", "id": "1", "result": value})


async def start_stream(request):
    """Gives a function that sends one result as an event."""
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)

    async def send(value):
        await response.write(f"data: {json.dumps({'jsonrpc': '2.0', 'id': '1', 'result': value})}\n\n".encode())
        return response

    return send


def task(state, text=None, **fields):
    artifacts = {"artifacts": [{"artifactId": "a", "parts": [{"text": text}]}]} if text else {}
    return {"id": "t1", "contextId": "c1", "status": {"state": state}, **artifacts, **fields}


def status(state, text=None):
    message = {"message": {"role": "agent", "parts": [{"text": text}]}} if text else {}
    return {"taskId": "t1", "contextId": "c1", "status": {"state": state, **message}}


def chunk(text):
    return {
        "taskId": "t1",
        "contextId": "c1",
        "append": True,
        "artifact": {"artifactId": "a", "parts": [{"text": text}]},
    }
