"""Calls through the gateway, against LiteLLM, HAProxy, Caddy and a bare relay; and the memory of open streams.

Each proxy has one core in turn. wrk and the agent, which costs next to nothing, share another.
"""

import asyncio
import json
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from random import randbytes
from typing import Any, NamedTuple

import aiohttp
import uvicorn
import yaml

from benchmarks.proxies import caddy, haproxy
from benchmarks.rig import CONNECTIONS, Rig, bearer, caller_token, cpu_seconds, megabytes, table
from tests.support.environments import environment
from tests.support.processes import HttpProcess, RegistryProcess, free_port, wait_until
from tests.support.programs import program
from tests.support.stubs import make_card

STREAMS, ROUNDS = 2000, 5
WORDS = " ".join(["word"] * 100)
CALL_PATH = "/call/default/echo/"
_REQUEST_ID = re.compile(rb'"id": ?(?:"[^"]*"|\d+)')
_ID_START = b"6f1c1f0e"
_LITELLM_OFFLINE = {
    **dict.fromkeys(("LITELLM_TELEMETRY_DISABLED", "AWS_EC2_METADATA_DISABLED", "HF_HUB_OFFLINE"), "true"),
    **{
        f"LITELLM_LOCAL_{name}": "True"
        for name in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    },
}


class Proxy(NamedTuple):
    process: HttpProcess
    path: str
    headers: Mapping[str, str]


class Run(NamedTuple):
    rate: float
    median_ms: float
    cpu_us: float  # of the proxy, for each call


def main() -> None:
    with Rig() as rig:
        agent = rig.enter_context(own_server("agent"))
        registry = rig.registry()
        registry.http.post("/v1/agents?wait=30", json={"url": agent.url}).raise_for_status()
        headers = bearer(caller_token(registry))
        proxies = {
            "None": Proxy(agent, "/", {}),
            "A bare relay on uvicorn and aiohttp": Proxy(rig.serve(lambda: own_server("relay", agent.url)), "/", {}),
            "Agent Registry": Proxy(registry, CALL_PATH, headers),
            "LiteLLM": Proxy(rig.serve(lambda: _litellm(rig.folder, agent.url)), "/a2a/echo", bearer("sk-bench")),
            "HAProxy": Proxy(rig.serve(lambda: haproxy(rig.folder, [agent.port])), "/", {}),
            "Caddy": Proxy(rig.serve(lambda: caddy(rig.folder, [agent.port])), "/", {}),
        }
        proxies["LiteLLM"].process.wait_ready(600)  # its first start compiles thousands of modules
        _compare(rig.folder, proxies)
        rows = []
        for name, text in (("Quiet, after one event", "quiet"), ("Endless, and the reader stalls", "flood")):
            registry.restart()  # or it would reuse the memory that the last streams freed
            rows.append((name, _kilobytes_per_stream(registry, headers, text)))
        table(f"{STREAMS:,} open streams", ("Stream", "KB each"), rows)


def _compare(folder: Path, proxies: Mapping[str, Proxy]) -> None:
    for proxy in proxies.values():
        assert WORDS in proxy.process.http.post(proxy.path, json=_request(WORDS), headers=proxy.headers).text
    # They take turns, so that a busy moment slows them alike.
    runs = {(name, connections): [] for name in proxies for connections in (CONNECTIONS, 1)}
    for _ in range(ROUNDS):
        for (name, connections), so_far in runs.items():
            so_far.append(hammer_calls(folder, proxies[name], connections))
    medians = {key: Run(*map(statistics.median, zip(*its, strict=True))) for key, its in runs.items()}
    ours, direct = medians["Agent Registry", CONNECTIONS].rate, medians["None", 1].median_ms
    rows = [
        (name, busy.rate, ours / busy.rate, busy.cpu_us, medians[name, 1].median_ms - direct)
        for name in proxies
        for busy in [medians[name, CONNECTIONS]]
    ]
    header = ("Proxy", "Calls a second", "Ours, as a multiple", "CPU µs a call", "Added ms, one caller")
    table("SendMessage, 100 words each way", header, rows)


def hammer_calls(folder: Path, proxy: Proxy, connections: int, seconds: int = 3) -> Run:
    (script := folder / "calls.lua").write_text(
        f"wrk.method, wrk.body = 'POST', [[{json.dumps(_request(WORDS))}]]\n"
        "function response(status, headers, body) if not body:find('word word') then print('FAILED', body) end end\n"
        "function done(all, latency) print('RESULT', all.requests, all.duration, latency:percentile(50)) end\n"
    )
    headers = {"Content-Type": "application/json", "A2A-Version": "1.0", **proxy.headers}
    command = [program("wrk"), "-t1", f"-c{connections}", f"-d{1 if connections == 1 else seconds}s", "-s", script]
    command += [*(f"-H{name}: {value}" for name, value in headers.items()), proxy.process.url + proxy.path]
    before = cpu_seconds(proxy.process)
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "FAILED" not in output, output[:1000]
    calls, microseconds, median = map(float, re.findall(r"RESULT\s+(\S+)\s+(\S+)\s+(\S+)", output)[0])
    cpu = cpu_seconds(proxy.process) - before
    time.sleep(0.5)  # for the calls that wrk left in flight
    return Run(calls / microseconds * 1e6, median / 1000, cpu / calls * 1e6)


def _kilobytes_per_stream(registry: RegistryProcess, headers: Mapping[str, str], text: str) -> float:
    body = json.dumps(_request(text, "SendStreamingMessage"))
    head = f"POST {CALL_PATH} HTTP/1.1\r\nHost: a\r\nAuthorization: {headers['Authorization']}\r\n"

    def is_idle() -> bool:
        before = cpu_seconds(registry)
        time.sleep(1)
        return cpu_seconds(registry) - before < 0.03

    registry.http.post(CALL_PATH, json=_request(WORDS))  # the first call loads what all share
    before = megabytes(registry)
    with ExitStack() as readers:
        for _ in range(STREAMS):
            reader = readers.enter_context(socket.socket())
            # A small window and small segments, or the kernel would take megabytes of each stream before it stalls.
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            reader.connect(("127.0.0.1", registry.port))
            reader.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            received = b""
            while b"\n\n" not in received:
                received += reader.recv(4096)
            assert b"TASK_STATE_WORKING" in received, received
        wait_until(is_idle, timeout=600)
        return (megabytes(registry) - before) * 1000 / STREAMS


def _request(text: str, method: str = "SendMessage") -> dict[str, Any]:
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": text}]}
    return {"jsonrpc": "2.0", "id": "1", "method": method, "params": {"message": message}}


def _litellm(folder: Path, url: str) -> HttpProcess:
    card, port = {"name": "echo", "url": f"{url}/", "protocolVersion": "1.0"}, free_port()
    config = {
        "agents": [{"agent_name": "echo", "agent_card_params": card}],
        "general_settings": {"master_key": "sk-bench"},
    }
    (folder / "litellm.yaml").write_text(yaml.safe_dump(config))
    command = [environment("litellm").with_name("litellm"), "--config", folder / "litellm.yaml"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    return HttpProcess(command, port=port, ready_path="/health/liveliness", env=_LITELLM_OFFLINE, wait=False)


def own_server(role: str, *arguments: str) -> HttpProcess:
    port = free_port()
    return HttpProcess(
        [sys.executable, "-m", "benchmarks.gateway", role, str(port), *arguments], port=port, ready_path="/"
    )


async def _reply(send: Any, body: bytes) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _agent(port: int) -> Any:
    def encoded(**fields: Any) -> bytes:
        return json.dumps({"jsonrpc": "2.0", "id": "1", **fields}).encode()

    card = json.dumps(make_card(f"http://127.0.0.1:{port}/", "echo", capabilities={"streaming": True})).encode()
    task_id, context_id = f"{_ID_START.decode()}-6a53-4a0c-9d0b-0d5f6c1a2b3c", "0b9d7c52-3f0a-4e55-8a44-7c1e2d3f4a5b"
    task, artifact = {"id": task_id, "contextId": context_id}, {"artifactId": "1", "parts": [{"text": WORDS}]}
    answer = encoded(result={"task": task | {"status": {"state": "TASK_STATE_COMPLETED"}, "artifacts": [artifact]}})
    working = encoded(result={"task": task | {"status": {"state": "TASK_STATE_WORKING"}}})
    update = {"taskId": task_id, "contextId": context_id, "artifact": artifact, "append": True}
    chunks = b"data: %s\n\n" % encoded(result={"artifactUpdate": update}) * 20

    def in_reply_to(body: bytes, reply: bytes) -> bytes:
        """A reply repeats the request's id, as JSON-RPC asks."""
        return reply.replace(b'"id": "1"', _REQUEST_ID.findall(body)[0])

    def answer_to(body: bytes) -> bytes:
        return in_reply_to(body, answer).replace(_ID_START, randbytes(4).hex().encode())  # each task has a new id

    async def app(scope: Any, receive: Any, send: Any) -> None:
        body = (await receive()).get("body", b"")
        if b"SendMessage" in body:
            return await _reply(send, answer_to(body))
        if b"SendStreamingMessage" not in body:
            return await _reply(send, encoded(error={"code": -32001, "message": "Task not found"}) if body else card)
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        if b"word word" in body:  # the gateway streams a replica's first calls, until it has proved prompt
            return await send({"type": "http.response.body", "body": b"data: %s\n\n" % answer_to(body)})
        first, more = b"data: %s\n\n" % in_reply_to(body, working), in_reply_to(body, chunks)
        await send({"type": "http.response.body", "body": first, "more_body": True})
        left = asyncio.ensure_future(receive())
        while b"flood" in body and not left.done():
            await send({"type": "http.response.body", "body": more, "more_body": True})
            await asyncio.sleep(0)
        return await left

    return app


def _bare_relay(url: str) -> Any:
    """It passes bytes to one agent, with no token, no parsing and no failover."""
    session = None

    async def app(scope: Any, receive: Any, send: Any) -> None:
        nonlocal session
        session = session or aiohttp.ClientSession()
        body = (await receive()).get("body", b"")
        async with session.post(url, data=body, headers={"Content-Type": "application/json"}) as response:
            await _reply(send, await response.read())

    return app


if __name__ == "__main__":
    role, port, *rest = sys.argv[1:]
    if role == "agent":
        # Small kernel buffers, or 2,000 stalled streams would take gigabytes there.
        listener = socket.create_server(("127.0.0.1", int(port)), backlog=4096)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65_536)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # uvicorn sets none on a socket that it is given
    options = {"fd": listener.fileno()} if role == "agent" else {"port": int(port)}
    served = _agent(int(port)) if role == "agent" else _bare_relay(*rest)
    uvicorn.run(served, lifespan="off", access_log=False, proxy_headers=False, server_header=False, **options)
