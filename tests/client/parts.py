"""Parts that start in milliseconds: an SDK agent on a thread, a relay that can fail, and a blocking async client."""

import asyncio
import inspect
import socket
import threading
from collections.abc import AsyncGenerator
from contextlib import suppress

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part
from starlette.applications import Starlette

from registry import AsyncDiscoveryClient, AsyncRegistration, AsyncReply
from tests.support.processes import free_port, wait_until


class Agent(AgentExecutor):
    """Does what the text says: `ask`, `fail`, `count`, `hang` or `mirror`. It echoes anything else after its name."""

    def __init__(self, skill, *, name="Echo", binding="JSONRPC", streaming=True, description="Repeats text.", tags=()):
        self.name, self.port = name, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.messages, self.headers = [], []
        self.intercept = None  # an ASGI app that takes the client's requests in the agent's place
        self.blocks = True  # whether a plain send waits for the task to end
        self.fails = False  # whether every task fails
        self.task_texts = {"ask", "fail", "count", "hang", "mirror"}  # anything else is answered with a message
        self.delay = 0
        self.may_finish = threading.Event()
        self.card = AgentCard(
            name=name,
            description=description,
            version="1.0.0",
            supported_interfaces=[AgentInterface(url=self.url + "/", protocol_binding=binding, protocol_version="1.0")],
            capabilities=AgentCapabilities(streaming=streaming),
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
            skills=[AgentSkill(id=skill, name=skill, description=description, tags=["test", *tags])],
        )
        self._thread = None

    def app(self):
        agent = self

        class Handler(DefaultRequestHandler):
            async def on_message_send(self, params, context):
                params.configuration.return_immediately |= not agent.blocks
                return await super().on_message_send(params, context)

        handler = Handler(self, InMemoryTaskStore(), self.card)
        routes = [*create_agent_card_routes(self.card), *create_jsonrpc_routes(handler, "/")]
        app = self.sdk_app = Starlette(routes=routes + create_rest_routes(handler))

        async def recorded(scope, receive, send):
            headers = {name.decode(): value.decode() for name, value in scope["headers"]}
            from_client = "agent-registry-client" in headers.get("user-agent", "")
            if from_client:
                self.headers.append(headers)
            await (self.intercept if from_client and self.intercept else app)(scope, receive, send)

        return recorded

    def start(self, **options):
        config = uvicorn.Config(self.app(), port=self.port, lifespan="off", log_config=None, ws="none", **options)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started, interval=0.005)
        return self

    def stop(self, *, wait=True):
        self.may_finish.set()
        if self._thread:
            self._server.should_exit = self._server.force_exit = True
            self._thread.join(30 if wait else 0)

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        text = context.get_user_input()
        await asyncio.sleep(self.delay)
        if not (context.current_task or self.fails) and text not in self.task_texts:
            return await event_queue.enqueue_event(new_text_message(f"{self.name}: {text}", context_id="chat"))
        task = context.current_task or new_task_from_user_message(context.message)
        if not context.current_task:
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        if text == "ask":
            return await updater.requires_input(updater.new_agent_message([Part(text="Which city?")]))
        if text == "fail" or self.fails:
            return await updater.failed(updater.new_agent_message([Part(text="Out of paper.")]))
        await updater.start_work(updater.new_agent_message([Part(text="Thinking")]))
        if text == "count":
            for index, word in enumerate(["one ", "two ", "three"]):
                await updater.add_artifact([Part(text=word)], artifact_id="numbers", append=index > 0)
                await asyncio.sleep(0.02)
        elif text == "hang":
            await updater.add_artifact([Part(text="so far")])
            while not self.may_finish.is_set():
                await asyncio.sleep(0.01)
        else:
            await updater.add_artifact(list(context.message.parts))
        return await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def die_at_work(scope, receive, send):
    await receive()
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"100")]})


class Relay:
    """Passes bytes to a loopback port, under the path `/prefix`. It notes each request, and can be cut or frozen."""

    def __init__(self, target_port):
        self.port, self.target_port = free_port(), target_port
        self.url = f"http://127.0.0.1:{self.port}/prefix"
        self.requests = []
        self.spoils_revisions = False
        self.flowing = threading.Event()
        self.flowing.set()
        self._sockets, self._pumps = [], []
        self.start()

    def count(self, start):
        return sum(request.startswith(start) for request in self.requests)

    @property
    def open_connections(self):
        return sum(pump.is_alive() for pump in self._pumps) / 2

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self._sockets.append(listener)
        self._accepting = threading.Thread(target=self._accept, args=[listener], daemon=True)
        self._accepting.start()

    def cut(self):
        self.flowing.set()
        if self._sockets:
            _hang_up(self._sockets[0])
            self._accepting.join()
        while self._sockets:
            with self._sockets.pop() as connection:
                _hang_up(connection)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                near, _ = listener.accept()
                far = socket.create_connection(("127.0.0.1", self.target_port))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._pumps.append(threading.Thread(target=self._pass, args=ends, daemon=True))
                    self._pumps[-1].start()

    def _pass(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if b" HTTP/1.1\r\n" in data:
                    assert b" /prefix/" in data
                    data = data.replace(b" /prefix/", b" /", 1)
                    data = data.replace(b"since=", b"since=x") if self.spoils_revisions else data
                    self.requests.append(data.partition(b" HTTP/1.1")[0].decode())
                self.flowing.wait()
                sink.sendall(data)
        _hang_up(sink)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Blocking:
    """Drives the async client's objects from plain code, so that one set of tests serves both clients."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        value = getattr(self._target, name)
        return (lambda *args, **kwargs: self._settle(value(*args, **kwargs))) if inspect.ismethod(value) else value

    def __enter__(self):
        return self.__aenter__()

    def __exit__(self, *error):
        return self.__aexit__(*error)

    def _settle(self, result):
        if inspect.isawaitable(result):
            result = self._loop.run_until_complete(result)
        if isinstance(result, AsyncGenerator):
            return self._iterate(result)
        wrapped = isinstance(result, AsyncDiscoveryClient | AsyncRegistration | AsyncReply)
        return Blocking(result, self._loop) if wrapped else result

    def _iterate(self, items):
        try:
            while item := self._settle(anext(items, None)):
                yield item
        finally:
            if not self._loop.is_closed():
                self._settle(items.aclose())
