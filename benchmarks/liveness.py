"""How soon a dead agent is seen, and what an idle fleet costs, with and without leases."""

import asyncio
import random
import resource
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from itertools import cycle
from typing import Any

import aiohttp
import uvloop

from benchmarks import rig
from benchmarks.fleet import REPLICAS, Fleet, skill_id
from registry import DiscoveryClient, NoLiveAgent
from registry.settings import Settings
from tests.support.agents import SdkAgent
from tests.support.processes import RegistryProcess, wait_until
from tests.support.stubs import StubServer

LEASE, HOLD = 15, 10  # as the client has them


def main(sizes: Sequence[int] = (1000, 10_000)) -> None:
    columns = [without_leases(size) | with_leases(size) for size in sizes]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    rig.table("Liveness, with no model", ["", *(f"{size:,} agents" for size in sizes)], rows)
    cases = (in_use_among_many, replaced, hung_host, flood_of_reports, few_descriptors)
    rig.table("Verdicts under faults", ["", ""], [row for case in cases for row in case().items()])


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


def in_use_among_many(size: int = 10_000) -> dict[str, Any]:
    """Only the client's cache is asked, and no call is made, so nothing reports the agent."""
    with rig.Rig() as bench:
        registry, server = bench.registry(), bench.enter_context(Fleet())
        rig.fill(registry, bench.fleet.urls(size) + server.urls(1, start=size))
        client = bench.enter_context(DiscoveryClient(registry.url, token=rig.reader_token(registry)))

        def is_handed_out() -> bool:
            with suppress(NoLiveAgent):
                return bool(client.resolve(skill_id(size // REPLICAS)))
            return False

        wait_until(is_handed_out)
        figures = idle_cost(bench, registry, f"{size:,} agents, one skill in use")
        for name, fail, mend in (("frozen", server.freeze, server.thaw), ("killed", server.kill, server.start)):
            seconds = []
            for _ in range(2):
                checked = last_check(registry, skill_id(size // REPLICAS))
                wait_until(
                    lambda old=checked: is_handed_out() and last_check(registry, skill_id(size // REPLICAS)) > old
                )
                fail()  # just after a check, which is the worst moment
                seconds.append(seconds_until(lambda: not is_handed_out()))
                mend()
                wait_until(is_handed_out, timeout=300)
            figures[f"Its agent is {name}: gone from a warm client after, s (worst of 2)"] = max(seconds)
    return figures


def replaced(size: int = 1600) -> dict[str, Any]:
    figures = {}
    with rig.Rig() as bench, stub_server() as stubs:
        registry = bench.registry()
        stubs.agent("first", name="first")
        agent = rig.fill(registry, [stubs.url])[0]
        rig.fill(registry, bench.fleet.urls(size))
        time.sleep(20)
        for name, use in (("second", "not in use"), ("third", "in use")):
            stubs.requests.clear()
            wait_until(lambda: any(request.method == "GET" for request in stubs.requests), timeout=700)
            stubs.agent(name, name=name)  # just after its card was fetched
            figures[f"One of {size:,} is replaced, {use}: seen after, s"] = seconds_until(
                lambda name=name: registry.http.get(f"/v1/agents/{agent['id']}").json()["name"] == name
            )
            registry.http.get("/v1/resolve", params={"skill": name})
    return figures


def hung_host(size: int = 1000, hung: int = 400) -> dict[str, Any]:
    with rig.Rig() as bench:
        registry, server = bench.registry(), bench.enter_context(Fleet())
        rig.fill(registry, bench.fleet.urls(size - hung))
        rig.register(registry, [f"{server.url}/usual/{size + n}" for n in range(hung)], labels={"hung": "yes"})
        wait_until(lambda: rig.live_count(registry) == size, timeout=300)
        time.sleep(10)

        def are_marked() -> bool:
            time.sleep(0.3)
            live = registry.http.get("/v1/agents", params={"status": "live", "label": "hung=yes", "limit": hung})
            return all(agent["stale"] for agent in live.json()["items"])

        server.freeze()
        marked = seconds_until(are_marked)
        gone = marked + seconds_until(lambda: rig.live_count(registry) <= size - hung)
        return {
            f"{hung} of {size:,} hang on one host: each is stale or down after, s": marked,
            "The last is down after, s": gone,
            "Live then": rig.live_count(registry),
        }


def flood_of_reports(size: int = 600, rate: int = 300) -> dict[str, Any]:
    with rig.Rig() as bench, ThreadPoolExecutor() as threads:
        registry, stop = bench.registry(), threading.Event()
        paths = cycle(f"/v1/agents/{agent['id']}/suspect" for agent in rig.fill(registry, bench.fleet.urls(size)))
        headers = rig.bearer(rig.reader_token(registry))

        async def flood() -> float:
            began, sent = time.perf_counter(), 0
            async with aiohttp.ClientSession(registry.url, headers=headers, raise_for_status=True) as http:
                while not stop.is_set():
                    await asyncio.gather(*(http.post(next(paths)) for _ in range(10)))
                    sent += 10
                    await asyncio.sleep(began + sent / rate - time.perf_counter())
            return sent / (time.perf_counter() - began)

        flooding = threads.submit(uvloop.run, flood())
        try:
            time.sleep(5)
            urls = bench.fleet.urls(5, start=size)
            worst = max(seconds_until(partial(rig.fill, registry, [url])) for url in urls)
        finally:
            stop.set()
        return {
            "Reports a second from one reader": flooding.result(),
            "A new agent is live after, s (worst of 5)": worst,
        }


def few_descriptors(size: int = 1100, limit: int = 1024) -> dict[str, Any]:
    with rig.Rig() as bench:
        registry = bench.registry(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
        urls = bench.fleet.urls(size)
        rig.fill(registry, urls)
        with holding(registry, urls):
            live = []
            for _ in range(30):
                time.sleep(1)
                live.append(rig.live_count(registry))
            return {
                f"{size:,} leases with {limit:,} descriptors: fewest live in 30 s": min(live),
                "The log names the limit": "yes" if "ulimit -n" in registry.log else "no",
            }


@contextmanager
def stub_server() -> Iterator[StubServer]:
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(StubServer().start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield server
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.run_until_complete(server.stop())
        loop.close()


def last_check(registry: RegistryProcess, skill: str) -> datetime:
    return datetime.fromisoformat(
        registry.http.get("/v1/agents", params={"skill": skill}).json()["items"][0]["checked_at"]
    )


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
        lease = None
        while True:
            pause = 1.0  # after a failure, as the client pauses
            with suppress(aiohttp.ClientError):
                if not lease:
                    registration = {"url": url, "lease_seconds": LEASE}
                    async with http.post("/v1/agents", json=registration, raise_for_status=True) as reply:
                        held.add(lease := (await reply.json())["lease"]["id"])
                async with http.put(f"/v1/leases/{lease}?hold={HOLD}") as reply:
                    await reply.read()
                    pause = float(reply.headers.get("Retry-After", 0))
            await asyncio.sleep(pause)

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


def seconds_until(condition: Callable[[], object]) -> float:
    started = time.perf_counter()
    wait_until(condition, timeout=300, interval=0.02)
    return time.perf_counter() - started


def oldest_check(registry: RegistryProcess) -> float:
    """The longest that one of 500 live agents has gone unchecked."""
    agents = registry.http.get("/v1/agents", params={"status": "live", "limit": 500}).json()["items"]
    return (datetime.now(UTC) - min(datetime.fromisoformat(agent["checked_at"]) for agent in agents)).total_seconds()
