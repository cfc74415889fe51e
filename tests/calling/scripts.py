"""A seeded generator of what an agent does with a message, and an agent that does it. It shares no code with ours."""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass
from random import Random
from uuid import uuid4

from aiohttp import web

# Each is a skill, with three replicas: its binding, its version, whether it streams, and whether it answers twice.
DIALECTS = {
    "rpc1": ("JSONRPC", "1.0", True, False),
    "rpc03": ("JSONRPC", "0.3", True, False),
    "rest1": ("HTTP+JSON", "1.0", True, False),
    "rpc1plain": ("JSONRPC", "1.0", False, False),
    "rest1plain": ("HTTP+JSON", "1.0", False, False),
    "rpc1twice": ("JSONRPC", "1.0", False, True),
    "rest1twice": ("HTTP+JSON", "1.0", False, True),
}
# Where a stream has the answer.
IN_STREAM = ("chunks", "final task", "closing message", "messages beside the task", "bare messages")
ONLY_STORED = ("progress", "draft", "draft under another id", "half")
REFUSALS = ("hangs up unread", "429", "503", "401")
AFTER_WORK = ("500", "502", "late 503", "late 408", "503 with a task id")
BREAKS = ("dies", "ends early", "garbage")
ERROR_CODES = ("-32601", "-32004", "-32009", "-32008", "-32602", "-32603")
POLL_FAULTS = ("429", "503", "502", "dies", "garbage", "-32603")


@dataclass(frozen=True)
class Script:
    seed: int
    skill: str
    shape: str
    state: str  # in which the task ends
    keeps_task: bool
    fault: str | None
    step: int  # how many events are sent before the fault
    is_everywhere: bool  # whether every replica has the fault, or only the first that is tried
    poll_faults: tuple[str, ...]
    polls_to_finish: int

    @staticmethod
    def of(seed):
        chance = Random(seed)
        skill, shape = chance.choice(list(DIALECTS)), chance.choice(IN_STREAM + ONLY_STORED)
        state = chance.choice(["completed", "failed", "input-required"]) if shape == "closing message" else "completed"
        keeps_task = shape in ONLY_STORED or not DIALECTS[skill][2] or chance.random() < 0.9
        fault = chance.choice([None] * 5 + [*REFUSALS, *AFTER_WORK, *BREAKS * 3, *ERROR_CODES])
        step, poll_faults = chance.randint(0, 4), tuple(chance.choices(POLL_FAULTS, k=chance.choice([0, 0, 1, 2])))
        # In two cases nobody could tell a fault from a finished answer.
        if fault == "ends early" and (shape == "bare messages" or (shape == "messages beside the task" and step == 2)):
            fault = "dies"
        is_everywhere = fault not in REFUSALS and chance.random() < 0.5
        return Script(
            seed, skill, shape, state, keeps_task, fault, step, is_everywhere, poll_faults, chance.randint(0, 2)
        )


def answer_to(text):
    return f"The answer to <{text}>, whole."


class Run:
    """One execution of a message."""

    def __init__(self, script, text, is_legacy):
        self.script, self.answer, self.is_legacy = script, answer_to(text), is_legacy
        self.id, self.context = str(uuid4()), str(uuid4())
        self.poll_faults, self.polls_left = list(script.poll_faults), script.polls_to_finish

    def events(self):
        thirds = [self.answer[:7], self.answer[7:14], self.answer[14:]]
        opening, closing = self.task("working"), self.status("completed")
        match self.script.shape:
            case "chunks":
                return [opening, *map(self.chunk, thirds), closing]
            case "final task":
                return [opening, self.chunk("Draft: "), self.chunk("safe"), self.final()]
            case "closing message":
                return [opening, self.status("working", "Thinking"), self.status(self.script.state, self.answer)]
            case "messages beside the task":
                return [opening, *map(self.message, thirds), closing]
            case "bare messages":
                return [self.message(text, bare=True) for text in thirds]
            case "progress":
                return [opening, self.status("working", "Half done"), closing]
            case "half":
                return [opening, self.chunk(thirds[0]), closing]
        return [opening, self.chunk("Draft: safe", "a" if self.script.shape == "draft" else "draft"), closing]

    def final(self):
        if self.script.shape == "bare messages":
            return self.message(self.answer, bare=True)
        if self.script.shape in ("closing message", "messages beside the task"):
            return self.task(self.script.state, said=self.answer)
        return self.task("completed", artifacts=[self._artifact(self.answer, "a")])

    def task(self, state, said=None, **fields):
        return "task", {"id": self.id, "contextId": self.context, "status": self._status(state, said), **fields}

    def status(self, state, said=None):
        return "statusUpdate", {"taskId": self.id, "contextId": self.context, "status": self._status(state, said)}

    def chunk(self, text, id="a"):
        fields = {"taskId": self.id, "contextId": self.context, "append": True}
        return "artifactUpdate", fields | {"artifact": self._artifact(text, id)}

    def message(self, text, *, bare=False, id="answer"):
        fields = {"messageId": id, "role": "agent" if self.is_legacy else "ROLE_AGENT", "parts": [{"text": text}]}
        return "message", fields if bare else fields | {"taskId": self.id}

    def _status(self, state, said):
        name = state if self.is_legacy else f"TASK_STATE_{state.upper().replace('-', '_')}"
        return {"state": name} | ({"message": self.message(said, id=str(uuid4()))[1]} if said else {})

    def _artifact(self, text, id):
        return {"artifactId": id, "parts": [{"text": text}]}


class ScriptedAgents:
    """Every replica of every dialect. A message's text is its script's seed, a space, and anything else."""

    def __init__(self):
        self.runs, self.tries = Counter(), Counter()  # by the message's text
        self.told_task = set()  # the texts whose latest run has sent its task's id
        self._tasks = {}
        self._hang_ups = Counter()

    async def serve(self, request):
        skill = request.path.split("/")[1]
        if request.headers.get("Expect"):
            if self._hang_ups[skill]:  # as a server does with an idle connection
                self._hang_ups[skill] -= 1
                request.transport.abort()
                return web.Response()
            if request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        exchange = _Exchange(request, await request.json() if request.can_read_body else {}, *DIALECTS[skill])
        if exchange.polled_id:
            return self._poll(exchange)
        if not (message := exchange.params.get("message")):
            return exchange.error(-32602, "The message is missing")
        return await self._run(exchange, message["parts"][0]["text"])

    def forget(self, text):
        self.runs.pop(text, None)
        self.tries.pop(text, None)
        self.told_task.discard(text)
        while len(self._tasks) > 20_000:
            del self._tasks[next(iter(self._tasks))]

    def _poll(self, exchange):
        if not (run := self._tasks.get(exchange.polled_id)):
            return exchange.error(-32001, "Task not found")
        if run.poll_faults:
            return exchange.fault(run.poll_faults.pop(), run)
        run.polls_left -= 1
        return exchange.result(run.task("working") if run.polls_left >= 0 else run.final(), wrapped=False)

    async def _run(self, exchange, text):
        script = Script.of(int(text.split()[0]))
        self.tries[text] += 1
        fault = script.fault if script.is_everywhere or self.tries[text] == 1 else None
        if fault == "hangs up unread":  # it falls on a later message, which must not notice
            self._hang_ups[script.skill], fault = 1, None
        if fault in REFUSALS:
            return exchange.fault(fault, None)
        self.runs[text] += 1
        self.told_task.discard(text)
        run, has_task = Run(script, text, exchange.is_legacy), script.shape != "bare messages"
        if script.keeps_task and has_task:
            self._tasks[run.id] = run
        if fault in AFTER_WORK or (fault and not (exchange.streams and script.step)):
            await asyncio.sleep(1.2 if fault.startswith("late") else 0)
            return exchange.fault(fault, run)
        if has_task:
            self.told_task.add(text)
        if not exchange.streams:
            is_early = exchange.returns_at_once and has_task and script.keeps_task
            return exchange.result(run.task("working") if is_early else run.final())
        events = run.events()
        if not fault:
            run.polls_left = 0
        return await exchange.stream(events[: min(script.step, len(events) - 1)] if fault else events, fault)


class _Exchange:
    def __init__(self, request, body, binding, version, can_stream, answers_twice):
        self._request, self._id, self._answers_twice = request, body.get("id"), answers_twice
        self.is_legacy, self._is_rest = version == "0.3", binding == "HTTP+JSON"
        self.params, method = body.get("params", body), body.get("method", request.path).lower()
        self.streams = "stream" in method
        by_rpc = method in ("gettask", "tasks/get") and self.params["id"]
        self.polled_id = request.path.partition("/tasks/")[2] if self._is_rest else by_rpc
        options = self.params.get("configuration", {})
        self.returns_at_once = options.get("returnImmediately") or options.get("blocking") is False

    def result(self, event, wrapped=True):
        body = self._encode(event, wrapped).encode()
        if self._answers_twice and wrapped:
            head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
            asyncio.get_running_loop().call_later(0.02, self._write_late, self._request.transport, head + body)
        return web.Response(body=body, content_type="application/json")

    def error(self, code, message):
        return web.json_response(
            self._error(code, message), status=200 if not self._is_rest else 404 if code == -32001 else 400
        )

    def fault(self, fault, run):
        if fault in ("dies", "ends early"):
            self._request.transport.abort()
        if fault in BREAKS:
            return web.Response(text="<p>garbage")
        if fault in ERROR_CODES:
            return self.error(int(fault), "It went wrong")
        body = {"taskId": run.id} if "task id" in fault else {}
        return web.json_response(body, status=int(fault.removeprefix("late ")[:3]))

    async def stream(self, events, fault):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(self._request)
        lines = [self._encode(event, wrapped=True) for event in events]
        if fault in ERROR_CODES or fault == "garbage":
            lines.append("{garbage" if fault == "garbage" else json.dumps(self._error(int(fault), "It went wrong")))
        for line in lines:
            await response.write(f"data: {line}\n\n".encode())
        if fault == "dies":
            self._request.transport.close()
        return response

    def _encode(self, event, wrapped):
        result = {event[0]: event[1]} if wrapped and not self.is_legacy else event[1]
        return json.dumps(result if self._is_rest else {"jsonrpc": "2.0", "id": self._id, "result": result})

    def _error(self, code, message):
        return {"jsonrpc": "2.0", "id": self._id, "error": {"code": code, "message": message}}

    def _write_late(self, transport, response):
        if not transport.is_closing():
            transport.write(response)
