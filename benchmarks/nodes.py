"""One and two API processes, and one and two crawlers, on one Postgres.

On a machine with two cores the second process shares its core with the load. So the figures that carry over to a
larger machine are the CPU times.
"""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import rig
from benchmarks.fleet import REPLICAS, skill_id
from tests.support.processes import wait_until

AGENTS = 10_000


def main() -> None:
    rows = [[count, *measure(count)] for count in (1, 2)]
    header = ["Of each", "Registrations/s", "API µs", "Postgres µs", "First checks/s", "Crawler µs", "Postgres µs"]
    rig.table("Processes on one Postgres, with CPU time per item", [*header, "Resolves/s", "API µs"], rows)


def measure(count: int) -> list[float]:
    with rig.Rig() as bench:
        url, cores = bench.postgres.create_database(), (rig.SERVER_CORE, rig.LOAD_CORE)[:count]
        apis = [bench.registry("--no-crawler", database_url=url, core=core) for core in cores]

        def spent(*groups: list) -> list[float]:
            return [sum(map(rig.cpu_seconds, group)) * 1e6 for group in groups]

        def per_agent(before: list[float], after: list[float]) -> list[float]:
            return [(end - start) / AGENTS for start, end in zip(before, after, strict=True)]

        before = spent(apis, [bench.postgres])
        bodies = ({"url": agent} for agent in bench.fleet.urls(AGENTS))
        _, writes = rig.send_all("POST", [f"{api.url}/v1/agents" for api in apis], bodies, rig.bearer(apis[0].token))
        figures = [writes.rate, *per_agent(before, spent(apis, [bench.postgres]))]

        crawlers = [bench.registry(database_url=url, core=core, command="crawl") for core in cores]
        wait_until(lambda: rig.live_count(apis[0]), interval=0.02)
        before, started = spent(crawlers, [bench.postgres]), time.perf_counter()
        wait_until(lambda: rig.live_count(apis[0]) == AGENTS, timeout=600, interval=0.1)
        figures += [AGENTS / (time.perf_counter() - started), *per_agent(before, spent(crawlers, [bench.postgres]))]

        for crawler in crawlers:
            crawler.terminate()
        paths = [f"/v1/resolve?skill={skill_id(number)}" for number in range(AGENTS // REPLICAS)]
        headers, [used] = rig.bearer(rig.reader_token(apis[0])), spent(apis)
        with ThreadPoolExecutor() as threads:
            rate = sum(load.rate for load in threads.map(lambda api: rig.hammer(api.url, paths, headers, 10), apis))
        return [*figures, rate, (spent(apis)[0] - used) / (rate * 10)]
