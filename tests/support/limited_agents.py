"""A stub agent that can run only a few tasks at once, and measures how it was used."""

import asyncio
import json
import time
from contextlib import suppress
from uuid import uuid4

from aiohttp import web

from tests.support.stubs import StubServer

SKILL = "work"


def message(text="job", *, method="SendMessage", early=False, **fields):
    """A JSON-RPC request. With `early`, the reply comes before the task has ended."""
    sent = {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [{"text": text}], **fields}
    params = {"message": sent, "configuration": {"returnImmediately": early}}
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


class LimitedAgent:
    """It answers "done: TEXT" after `seconds`, or asks if the text is `ask`. Past its `capacity` it answers 503.

    A task goes on when its caller leaves. With `seconds=None`, each task runs until `finish` is called.
    """

    def __init__(self, capacity, seconds=0.1, *, streaming=False, name="Limited"):
        self.capacity, self.seconds, self.streaming, self.name = capacity, seconds, streaming, name
        self.started, self.refused, self.most_at_once, self.busy_seconds = [], 0, 0, 0.0
        self.running, self._tasks = {}, {}
        self._server = StubServer()

    async def __aenter__(self):
        await self._server.start()
        stub = self._server.agent(SKILL, name=self.name, capabilities={"streaming": self.streaming})
        stub.serve_endpoint(self._serve)
        self.url, self.port = stub.url, self._server.port
        return self

    async def __aexit__(self, *_):
        await self._server.stop()

    def finish(self):
        """End the oldest task."""
        self._end(next(iter(self.running)))

    def result_of(self, text):
        """The final state of a task, and its text."""
        return ("INPUT_REQUIRED", "which one?") if text == "ask" else ("COMPLETED", f"done: {text}")

    def has_room_for(self, text):
        return len(self.running) < self.capacity

    async def _serve(self, request):
        self._server.requests.clear()
        if request.headers.get("Expect"):
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        call = await request.json()
        params, head = call.get("params", {}), {"jsonrpc": "2.0", "id": call["id"]}
        if "message" not in params:
            if task := self._tasks.get(params.get("id")):
                return web.json_response(head | {"result": task})
            return web.json_response(head | {"error": {"code": -32001, "message": "Task not found"}})
        text = params["message"]["parts"][0]["text"]
        if not self.has_room_for(text):
            self.refused += 1
            return web.Response(status=503, text="Busy")
        task, ended = self._start(params["message"].get("taskId") or str(uuid4()), text)
        if call["method"] == "SendStreamingMessage":
            return await _stream(request, head | {"result": {"task": task}}, ended)
        if not params.get("configuration", {}).get("returnImmediately"):
            await ended.wait()
        return web.json_response(head | {"result": {"task": task}})

    def _start(self, task_id, text):
        task = self._tasks[task_id] = {"id": task_id, "contextId": task_id, "status": {"state": "TASK_STATE_WORKING"}}
        self.running[task_id] = text, time.monotonic(), (ended := asyncio.Event())
        self.started.append(text)
        self.most_at_once = max(self.most_at_once, len(self.running))
        if self.seconds is not None:
            asyncio.get_running_loop().call_later(self.seconds, self._end, task_id)
        return task, ended

    def _end(self, task_id):
        text, started_at, ended = self.running.pop(task_id)
        self.busy_seconds += time.monotonic() - started_at
        state, answer = self.result_of(text)
        artifact = {"artifactId": "answer", "parts": [{"text": answer}]}
        self._tasks[task_id] |= {"status": {"state": f"TASK_STATE_{state}"}, "artifacts": [artifact]}
        ended.set()


async def _stream(request, reply, ended):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write(f"data: {json.dumps(reply)}\n\n".encode())
        await ended.wait()
        await response.write(f"data: {json.dumps(reply)}\n\n".encode())
    return response
