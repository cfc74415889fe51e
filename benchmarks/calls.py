"""Times one caller against a2a-sdk's own client, and `agent-registry call` against `resolve`.

The agent costs next to nothing, and answers 100 words with 100 words.

python -m benchmarks.calls [--rounds 5]
"""

import argparse
import asyncio
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import msgspec
import uvicorn

from registry import AsyncDiscoveryClient
from tests.support.processes import HttpProcess, RegistryProcess, clean_environ, free_port

WORDS = " ".join(["word"] * 100)
CALLS = 300


def serve_agent(port: int) -> None:
    interface = {"url": f"http://127.0.0.1:{port}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    skill = {"id": "echo", "name": "echo", "description": "Repeats text.", "tags": ["echo"]}
    card = {"name": "Echo", "description": "Repeats text.", "version": "1", "supportedInterfaces": [interface]}
    message = {"messageId": "1", "role": "ROLE_AGENT", "parts": [{"text": WORDS}]}

    async def app(scope: Any, receive: Any, send: Any) -> None:
        reply: dict[str, Any] = card | {"capabilities": {}, "skills": [skill]}
        if scope["method"] == "POST":
            request = msgspec.json.decode((await receive())["body"])
            no_task = {"error": {"code": -32001, "message": "Task not found"}}
            result = no_task if request["method"] == "GetTask" else {"result": {"message": message}}
            reply = {"jsonrpc": "2.0", "id": request["id"], **result}
        body = msgspec.json.encode(reply)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    uvicorn.run(app, port=port, lifespan="off", log_level="warning")


async def time_calls(call: Callable[[], Awaitable[str]]) -> tuple[float, float]:
    """Calls a second, and the caller's CPU microseconds for each."""
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(CALLS):
        assert await call() == WORDS
    return CALLS / (time.perf_counter() - wall), (time.process_time() - cpu) / CALLS * 1e6


async def compare_clients(registry: RegistryProcess, agent_url: str, rounds: int) -> None:
    from a2a.client import create_client
    from a2a.helpers import new_text_message
    from a2a.types import Role, SendMessageRequest

    async with AsyncDiscoveryClient(registry.url, registry.token) as discovery, await create_client(agent_url) as sdk:

        async def ours() -> str:
            return (await discovery.call("echo", WORDS)).text

        async def theirs() -> str:
            request = SendMessageRequest(message=new_text_message(WORDS, role=Role.ROLE_USER))
            (event,) = [event async for event in sdk.send_message(request)]
            return str(event.message.parts[0].text)

        # The two take turns, so that a busy moment slows them alike. The first round warms up.
        turns = [[await time_calls(call) for call in (theirs, ours)] for _ in range(rounds + 1)][1:]
    report(("a2a-sdk's client", "AsyncDiscoveryClient"), turns, "calls a second", "CPU µs a call")


def compare_commands(registry: RegistryProcess, rounds: int) -> None:
    def run(*words: str) -> tuple[float, float]:
        wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "registry", *words]
        subprocess.run(command, env=clean_environ(**registry.client_env), check=True, capture_output=True)
        return (time.perf_counter() - wall) * 1e3, (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu) * 1e3

    turns = [[run("resolve", "echo"), run("call", "echo", WORDS)] for _ in range(rounds + 1)][1:]
    report(("agent-registry resolve", "agent-registry call"), turns, "ms", "CPU ms")


def report(names: tuple[str, str], turns: list[list[tuple[float, float]]], *units: str) -> None:
    medians = [[statistics.median(turn[who][what] for turn in turns) for what in (0, 1)] for who in (0, 1)]
    for name, figures in zip(names, medians, strict=True):
        cells = zip(figures, medians[0], units, strict=True)
        print(f"{name:24}", *(f"{figure:7.0f} {unit:14} {figure / first:.2f}x" for figure, first, unit in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--serve-agent", type=int, help=argparse.SUPPRESS)
    options, port = parser.parse_args(), free_port()
    if options.serve_agent:
        serve_agent(options.serve_agent)
        return
    command = [sys.executable, "-m", "benchmarks.calls", f"--serve-agent={port}"]
    with (
        tempfile.TemporaryDirectory() as folder,
        HttpProcess(command, port=port, ready_path="/") as agent,
        RegistryProcess(Path(folder)) as registry,
    ):
        assert registry.http.post("/v1/agents?wait=30", json={"url": agent.url}).json()["status"] == "live"
        asyncio.run(compare_clients(registry, agent.url, options.rounds))
        compare_commands(registry, options.rounds)


if __name__ == "__main__":
    main()
