"""Resolve on fleets of other shapes, and while agents change and watchers listen."""

import asyncio
import random
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import aiohttp
import uvloop

from benchmarks import rig
from benchmarks.fleet import skill_id, skills_of
from tests.support.processes import RegistryProcess

CHANGES_A_SECOND = 50
FLEETS = {
    "10,000 agents, five to a skill": ("usual", 10_000),
    "2,000 agents with 50 skills each": ("wide", 2000),
    "One skill with 5,000 replicas": ("same", 5000),
}


def main() -> None:
    rows = []
    for title, (shape, size) in FLEETS.items():
        with rig.Rig() as bench:
            registry = bench.registry()
            agents = rig.fill(registry, bench.fleet.urls(size, shape))
            skills = {skill for number in range(size) for skill in skills_of(shape, number)}
            paths = [f"/v1/resolve?skill={skill_id(skill)}" for skill in skills]
            headers = rig.bearer(rig.reader_token(registry))
            rig.hammer(registry.url, paths, headers)
            calm = rig.hammer(registry.url, paths, headers)
            with churning(registry, agents):
                stormy = rig.hammer(registry.url, paths, headers)
            rows.append([title, calm.rate, calm.p99_ms, stormy.rate, stormy.p99_ms, rig.megabytes(registry)])
            if shape == "usual":
                before = rig.megabytes(registry)
                delay, memory = uvloop.run(reach_watchers(registry, agents, 1000))
                watchers = f"A change reaches 1,000 watchers in {delay:.0f} ms. Each costs {memory - before:.0f} KB."
    header = ["Fleet", "Resolves/s", "p99 ms", f"With {CHANGES_A_SECOND} changes/s", "p99 ms", "MB"]
    rig.table("Other fleets, with no model", header, rows)
    print(f"\n{watchers}")
    hundred, thousand = map(cost_of_a_card, (100, 1000))
    print(f"To check and store a card: {hundred:.0f} ms of CPU with 100 skills, {thousand:.0f} ms with 1,000.")


def cost_of_a_card(skills: int, count: int = 40) -> float:
    """From its registration until it is live and found by keyword, in the registry and Postgres together."""
    with rig.Rig() as bench:
        registry = bench.registry()
        first, *urls = bench.fleet.urls(count + 1, str(skills))
        rig.fill(registry, [first])
        before = rig.cpu_seconds(registry) + rig.cpu_seconds(bench.postgres)
        rig.fill(registry, urls)
        registry.http.get("/v1/search?q=anything", timeout=60).raise_for_status()
        return (rig.cpu_seconds(registry) + rig.cpu_seconds(bench.postgres) - before) * 1000 / count


@contextmanager
def churning(registry: RegistryProcess, agents: Sequence[Any]) -> Iterator[None]:
    stop = threading.Event()

    def churn() -> None:
        due = time.monotonic()
        while not stop.wait(max(0, (due := due + 1 / CHANGES_A_SECOND) - time.monotonic())):
            registry.http.patch(f"/v1/agents/{random.choice(agents)['id']}", json={"weight": random.randint(1, 99)})

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


async def reach_watchers(registry: RegistryProcess, agents: Sequence[Any], count: int) -> tuple[float, float]:
    """The median time from asking for a change until every watcher has it, and the registry's memory meanwhile."""

    async def next_change(stream: aiohttp.ClientResponse) -> None:
        while b'"updated"' not in await stream.content.readline():
            pass

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(registry.url, headers=rig.bearer(registry.token), connector=connector) as http:
        streams = await asyncio.gather(*(http.get("/v1/watch") for _ in range(count)))
        delays = []
        for weight in range(100, 120):
            started = time.perf_counter()
            async with http.patch(f"/v1/agents/{agents[0]['id']}", json={"weight": weight}):
                await asyncio.gather(*map(next_change, streams))
            delays.append(time.perf_counter() - started)
            await asyncio.sleep(0.2)
        return statistics.median(delays) * 1000, rig.megabytes(registry)
