"""What each bypass of Litestar and uvicorn saves: a registry's CPU time for a request, with it and without it."""

import asyncio
import statistics
import sys
from collections.abc import Callable
from itertools import count
from typing import Any

import aiohttp

from benchmarks import rig
from benchmarks.gateway import CALL_PATH, WORDS, own_server
from tests.support.processes import RegistryProcess

REQUESTS, ROUNDS = 5000, 5
MESSAGE = {"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": WORDS}]}}

Request = tuple[str, str, Any]  # a method, a path and a body


def main() -> None:
    with rig.Rig() as bench:
        agent = bench.enter_context(own_server("agent"))
        registries = {
            without: bench.registry("--no-crawler", launcher=(sys.executable, "-m", __name__, without))
            for without in ("nothing", "fast path", "joined write")
        }
        leases = {registry: _register(bench, registry, agent.url) for registry in registries.values()}
        numbers = count()
        call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": MESSAGE}
        kinds: list[tuple[str, str, Callable[[RegistryProcess], Request]]] = [
            ("Resolve by skill", "fast path", lambda _: ("GET", "/v1/resolve?skill=echo", None)),
            ("Resolve by skill", "joined write", lambda _: ("GET", "/v1/resolve?skill=echo", None)),
            ("Heartbeat", "fast path", lambda node: ("PUT", f"/v1/leases/{leases[node]}", None)),
            ("Call", "fast path", lambda _: ("POST", CALL_PATH, call)),
            ("Registration", "fast path", lambda _: ("POST", "/v1/agents", {"url": f"{agent.url}/{next(numbers)}"})),
        ]
        rows = []
        for name, without, request in kinds:
            pair = registries["nothing"], registries[without]
            rounds = [[_cpu_microseconds(registry, request) for registry in pair] for _ in range(ROUNDS)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            rows.append([name, without, ours, theirs, theirs / ours])
    rig.table("Bypasses", ["Request", "Bypass", "CPU µs with it", "Without it", "Ratio"], rows)


def _register(bench: rig.Rig, registry: RegistryProcess, url: str) -> str:
    """Return a live agent's lease. The crawler runs only for that, so that its checks are not measured."""
    with RegistryProcess(bench.folder, command="crawl", database_url=registry.database_url):
        agent = registry.http.post("/v1/agents?wait=30", json={"url": url, "lease_seconds": 3600}).json()
    return str(agent["lease"]["id"])


def _cpu_microseconds(registry: RegistryProcess, request: Callable[[RegistryProcess], Request]) -> float:
    remaining = iter(range(REQUESTS))

    async def send(session: aiohttp.ClientSession) -> None:
        for _ in remaining:
            method, path, body = request(registry)
            async with session.request(method, path, json=body, raise_for_status=True) as reply:
                await reply.read()

    async def run() -> None:
        async with aiohttp.ClientSession(registry.url, headers=rig.bearer(registry.token)) as session:
            await asyncio.gather(*(send(session) for _ in range(100)))

    before = rig.cpu_seconds(registry)
    asyncio.run(run())
    return (rig.cpu_seconds(registry) - before) / REQUESTS * 1e6


def _serve_without(bypass: str) -> None:
    from registry import cli
    from registry.server import http
    from registry.web import entrance, fast_path

    if bypass == "fast path":
        fast_path.FastPath._caller = lambda self, scope: None
        entrance.CALLS = "/nowhere/"
    if bypass == "joined write":
        http._HeadHolder = lambda transport, loop: transport
    cli.main()


if __name__ == "__main__":
    _serve_without(sys.argv.pop(1))
