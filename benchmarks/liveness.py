"""How soon a dead agent is seen, and what an idle fleet costs, with and without leases."""

import asyncio
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import aiohttp
import uvloop

from benchmarks import rig
from registry.settings import Settings
from tests.support.agents import SdkAgent
from tests.support.processes import RegistryProcess, wait_until

LEASE, HOLD = 15, 10  # as the client has them


def main(sizes: Sequence[int] = (1000, 10_000)) -> None:
    columns = [without_leases(size) | with_leases(size) for size in sizes]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    rig.table("Liveness, with no model", ["", *(f"{size:,} agents" for size in sizes)], rows)


def without_leases(size: int) -> dict[str, Any]:
    with rig.Rig() as bench:
        registry = bench.registry()
        rig.fill(registry, bench.fleet.urls(size))
        figures = idle_cost(bench, registry, "No leases")
        figures["No leases: oldest check, s"] = oldest_check(registry)
        bench.fleet.http.get("/close")
        figures |= idle_cost(bench, registry, "No leases, no keep-alive")

        agent = bench.enter_context(SdkAgent("0.2"))
        registry.http.post("/v1/agents?wait=10", json={"url": agent.url})
        time.sleep(10)
        agent.kill()
        figures["No leases: kill -9 seen after, s"] = seconds_until(lambda: not resolves(registry))

        bench.fleet.http.get("/hang")
        time.sleep(max(30, 1.2 * size / Settings.check_rate))
        figures["With a tenth hanging: oldest check of the rest, s"] = oldest_check(registry)
        figures["With a tenth hanging: live"] = rig.live_count(registry)
    return figures


def with_leases(size: int) -> dict[str, Any]:
    with rig.Rig() as bench:
        registry = bench.registry()
        urls = bench.fleet.urls(size)
        rig.fill(registry, urls)
        before = rig.megabytes(registry)
        with holding(registry, urls):
            figures = idle_cost(bench, registry, "Held leases")
            figures["Held leases: KB each"] = (rig.megabytes(registry) - before) * 1000 / size

            second = bench.registry(database_url=registry.database_url)
            kills = []
            for _ in range(3):
                agent = bench.enter_context(SdkAgent("0.2", register=registry))
                wait_until(lambda: resolves(second))
                time.sleep(2 + random.random())
                agent.popen.kill()
                kills.append(seconds_until(lambda: not resolves(second)))
            figures["Leased: kill -9 seen on a second node after, s (worst of 3)"] = max(kills)

            agent = bench.enter_context(SdkAgent("0.2", register=registry))
            wait_until(lambda: resolves(second))
            time.sleep(1)
            agent.freeze()
            figures["Leased: SIGSTOP seen after, s"] = seconds_until(lambda: not resolves(second))
            agent.thaw()
            figures["Leased: back after SIGCONT, s"] = seconds_until(lambda: resolves(second))

            agent.terminate()
            figures["SIGTERM ends the registry after, s"] = seconds_until(lambda: registry.terminate() == 0)
            figures["Live on the second node then"] = rig.live_count(second)
    return figures


def idle_cost(bench: rig.Rig, registry: RegistryProcess, title: str, seconds: int = 20) -> dict[str, Any]:
    def counters() -> list[float]:
        revision = int(registry.http.get("/v1/agents?limit=1").json()["revision"].partition("-")[0])
        return [rig.cpu_seconds(registry), rig.cpu_seconds(bench.postgres), revision]

    time.sleep(12)
    before = counters()
    time.sleep(seconds)
    ours, database, changes = (after - start for start, after in zip(before, counters(), strict=True))
    return {
        f"{title}: share of a core, registry + Postgres": f"{ours / seconds:.0%} + {database / seconds:.0%}",
        f"{title}: changes logged": changes,
        f"{title}: MB": rig.megabytes(registry),
    }


@contextmanager
def holding(registry: RegistryProcess, urls: Sequence[str]) -> Iterator[None]:
    """Hold a lease for each URL, over a connection each, as that many agents would."""
    held, stop = set(), threading.Event()

    async def hold(http: aiohttp.ClientSession, url: str) -> None:
        await asyncio.sleep(random.uniform(0, len(urls) / 250))
        async with http.post("/v1/agents", json={"url": url, "lease_seconds": LEASE}) as reply:
            lease = (await reply.json())["lease"]["id"]
        held.add(lease)
        with suppress(aiohttp.ClientError):
            while True:
                async with http.put(f"/v1/leases/{lease}?hold={HOLD}") as reply:
                    await reply.read()

    async def run() -> None:
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(registry.url, headers=rig.bearer(registry.token), connector=connector) as http:
            holders = [asyncio.create_task(hold(http, url)) for url in urls]
            await asyncio.to_thread(stop.wait)
            for holder in holders:
                holder.cancel()

    thread = threading.Thread(target=lambda: uvloop.run(run()))
    thread.start()
    try:
        wait_until(lambda: len(held) == len(urls), timeout=300)
        yield
    finally:
        stop.set()
        thread.join()


def resolves(registry: RegistryProcess) -> bool:
    return registry.http.get("/v1/resolve?skill=echo").is_success


def seconds_until(condition: Callable[[], bool]) -> float:
    started = time.perf_counter()
    wait_until(condition, timeout=300, interval=0.02)
    return time.perf_counter() - started


def oldest_check(registry: RegistryProcess) -> float:
    """The longest that one of 500 live agents has gone unchecked."""
    agents = registry.http.get("/v1/agents", params={"status": "live", "limit": 500}).json()["items"]
    return (datetime.now(UTC) - min(datetime.fromisoformat(agent["checked_at"]) for agent in agents)).total_seconds()
