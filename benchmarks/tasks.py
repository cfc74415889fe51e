"""What a made-up context and an idempotency key add to a call, and what it costs to watch tasks for their pushes."""

import asyncio
import json
import os
import statistics
import time
from asyncio import to_thread
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

import aiohttp
import uvloop
from aiohttp import web

from benchmarks.rig import Rig, bearer, caller_token, cpu_seconds, megabytes, table
from tests.support.limited_agents import SKILL, LimitedAgent, message
from tests.support.processes import RegistryProcess
from tests.support.stubs import StubServer

WATCHED = int(os.environ.get("WATCHED_TASKS", 10_000))
CALLS, ENDED = 300, 100
SETTLING_SECONDS, SECONDS = 75, 30  # polls slow down to their longest pause in the first


class SubscribableAgent(LimitedAgent):
    async def _serve(self, request: web.Request) -> web.StreamResponse:
        call = await request.json()
        running = self.running.get(call.get("params", {}).get("id"))
        if call["method"] != "SubscribeToTask" or not running:
            return await super()._serve(request)
        reply = {"jsonrpc": "2.0", "id": call["id"], "result": {"task": self._tasks[call["params"]["id"]]}}
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(f"data: {json.dumps(reply)}\n\n".encode())
            await running[2].wait()
            await response.write(f"data: {json.dumps(reply)}\n\n".encode())
        return response


def main() -> None:
    with Rig() as rig:
        calls = []
        for database, url in (("SQLite", f"sqlite:///{rig.folder}/registry.db"), ("Postgres", "")):
            with rig.registry(database_url=url) as node:
                calls.append((database, *uvloop.run(_added_ms(node))))
        header = (
            "Database",
            "Plain call",
            "A new context adds",
            "A later turn adds",
            "A key adds",
            "`ListTasks` of 50",
        )
        table("Median ms, one call at a time", header, calls)
        watches = [uvloop.run(_watching(rig, streaming=streaming)) for streaming in (True, False)]
        header = ("Agent", "% of a core", "MB added", "Median s until a push", "Longest s")
        table(f"{WATCHED:,} watched tasks, of which {ENDED} end", header, watches)


async def _added_ms(node: RegistryProcess) -> list[float]:
    """The kinds take turns, so that a busy machine slows them alike."""
    kinds: list[Callable[[], tuple[dict, dict]]] = [
        lambda: (message(), {}),
        lambda: (message(contextId=str(uuid4())), {}),
        lambda: (message(contextId="chat"), {}),
        lambda: (message(), {"Idempotency-Key": str(uuid4())}),
    ]
    async with LimitedAgent(1000, 0) as agent, aiohttp.ClientSession(headers=bearer(caller_token(node))) as http:
        await to_thread(node.http.post, "/v1/agents?wait=30", json={"url": agent.url})

        async def timed(body: dict, headers: dict) -> float:
            began = time.perf_counter()
            async with http.post(f"{node.url}/call/default/{SKILL}/", json=body, headers=headers) as reply:
                assert "result" in await reply.json()
            return 1000 * (time.perf_counter() - began)

        rounds = [[await timed(*kind()) for kind in kinds] for _ in range(CALLS)]
        plain, *others = map(statistics.median, zip(*rounds[CALLS // 5 :], strict=True))
        listing = [await timed({"jsonrpc": "2.0", "id": 1, "method": "ListTasks"}, {}) for _ in range(9)]
    return [plain, *(other - plain for other in others), statistics.median(listing)]


async def _watching(rig: Rig, *, streaming: bool) -> tuple[str, float, float, float, float]:
    receiver, delays = await StubServer().start(), list[float]()
    ended_at: dict[str, float] = {}

    async def receive(request: web.Request) -> web.Response:
        text = (await request.json())["task"]["artifacts"][0]["parts"][0]["text"]
        delays.append(time.monotonic() - ended_at[text.removeprefix("done: ")])
        return web.Response()

    receiver.routes["/hook"] = receive
    async with SubscribableAgent(WATCHED, None, streaming=streaming) as agent:
        with rig.registry("--allow-push-to", receiver.url) as node:
            await to_thread(node.http.post, "/v1/agents?wait=30", json={"url": agent.url})
            memory = megabytes(node)
            await _start_tasks(node, f"{receiver.url}/hook")
            await asyncio.sleep(5 if streaming else SETTLING_SECONDS)
            cpu = cpu_seconds(node)
            await asyncio.sleep(SECONDS)
            share, memory = (cpu_seconds(node) - cpu) / SECONDS, megabytes(node) - memory
            for _ in range(ENDED):
                ended_at[next(iter(agent.running.values()))[0]] = time.monotonic()
                agent.finish()
                await asyncio.sleep(0.02)
            async with asyncio.timeout(120):
                while len(delays) < ENDED:
                    await asyncio.sleep(0.1)
        while agent.running:
            agent.finish()
    await receiver.stop()
    return "Streams" if streaming else "Does not stream", 100 * share, memory, statistics.median(delays), max(delays)


async def _start_tasks(node: RegistryProcess, hook: str) -> None:
    numbers = iter(range(WATCHED))

    async def start(http: aiohttp.ClientSession) -> None:
        for number in numbers:
            body = message(f"job {number}", early=True)
            body["params"]["configuration"]["taskPushNotificationConfig"] = {"url": hook}
            async with http.post(f"{node.url}/call/default/{SKILL}/", json=body) as reply:
                assert "result" in await reply.json()

    async with aiohttp.ClientSession(headers=bearer(caller_token(node))) as http:
        await asyncio.gather(*(start(http) for _ in range(16)))
