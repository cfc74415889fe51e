"""How soon real calls degrade a failing replica, and what a million rows of usage cost its queries."""

import asyncio
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import Any

from benchmarks import rig
from benchmarks.fleet import skill_id
from registry import DiscoveryClient
from registry.protocol.errors import TaskFailed
from registry.settings import Settings
from registry.store.database import Database
from registry.store.tables import usage_counts, usage_series
from registry.store.usage import HOUR
from tests.client.parts import Agent
from tests.support.processes import RegistryProcess

SKILL, CALLS = "summarise", 200
HOURS, FEW_SERIES, MANY_SERIES = 40, 1000, 25_000


def main() -> None:
    with rig.Rig() as bench:
        failing_replica(bench.registry())
        for name, urls in {
            "Postgres": [bench.postgres.create_database() for _ in range(2)],
            "SQLite": [f"sqlite:///{bench.folder}/{it}.db" for it in ("few", "many")],
        }.items():
            queries(bench, name, urls)


def failing_replica(registry: RegistryProcess) -> None:
    """Two agents on the official SDK. One fails every task, and is mended as soon as it is degraded."""
    with ExitStack() as stack:
        broken, sound = Agent(SKILL).start(), Agent(SKILL).start()
        stack.callback(broken.stop), stack.callback(sound.stop)
        ids = [rig.fill(registry, [agent.url])[0]["id"] for agent in (broken, sound)]

        def failed(discovery: DiscoveryClient, text: str, calls: int = CALLS, **options: Any) -> int:
            succeeded = 0
            for _ in range(calls):
                with suppress(TaskFailed):
                    succeeded += bool(discovery.call(SKILL, text, **options))
            return calls - succeeded

        def degraded() -> list[bool]:
            return [registry.http.get(f"/v1/agents/{id}").json()["degraded"] for id in ids]

        reader = stack.enter_context(DiscoveryClient(registry.url, rig.reader_token(registry)))
        owner = stack.enter_context(DiscoveryClient(registry.url, registry.token))
        failed(owner, "hello"), failed(owner, "fail")
        time.sleep(6)
        rows = [["Degraded by 200 messages that fail on both", sum(degraded())]]
        while len(broken.messages) + len(sound.messages) < 5 * CALLS:
            owner.call(SKILL, "hello")

        broken.fails = True
        rows.append([f"Failed, of {CALLS} idempotent calls", failed(reader, "hello", idempotent=True)])
        started = time.monotonic()
        rows.append([f"Failed, of {CALLS} calls", failed(owner, "hello")])
        while not degraded()[0]:
            failed(owner, "hello", 1), time.sleep(0.1)
        rows.append(["Seconds until it is degraded", time.monotonic() - started])

        broken.fails, started, before = False, time.monotonic(), len(broken.messages)
        while len(broken.messages) == before:
            failed(owner, "hello", 1), time.sleep(0.1)
        rows.append(["Seconds from being mended until it is called", time.monotonic() - started])
    rig.table("One of two replicas fails every task", ["", "Measured"], rows)


def queries(bench: rig.Rig, name: str, database_urls: list[str]) -> None:
    """The same questions, with the same answers' sizes, of two registries in turn."""
    registries = [bench.registry(database_url=url) for url in database_urls]
    ids = [rig.fill(registry, bench.fleet.urls(1))[0]["id"] for registry in registries]
    for url, id, series in zip(database_urls, ids, (FEW_SERIES, MANY_SERIES), strict=True):
        asyncio.run(add_history(url, id, series))
    since = datetime.fromtimestamp(time.time() - HOUR, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    rows = []
    for path in (
        "/v1/usage",
        f"/v1/usage?since={since}",
        "/v1/usage?namespace=default",
        "/v1/usage?caller=team-1",
        f"/v1/usage?skill={skill_id(0)}",
        "/v1/usage?agent_id={id}",
        "/v1/agents/{id}/dependents",
        "/v1/usage as a reader",
        "/v1/usage?since=2999-01-01T00:00:00Z",
    ):
        asks = []
        for registry, id in zip(registries, ids, strict=True):
            token = registry.http.post("/v1/tokens", json={"name": "team-1", "role": "reader"}).json()["token"]
            target, headers = path.split()[0].format(id=id), rig.bearer(token) if " " in path else {}
            asks.append(lambda it=registry, to=target, h=headers: it.http.get(to, headers=h).raise_for_status())
        few, many = map(min, zip(*([rig.median_ms(ask, seconds=0.15) for ask in asks] for _ in range(3)), strict=True))
        rows.append([path, few, many, f"{many / few:.1f}x"])
    sizes = [f"ms, {series * HOURS:,} rows" for series in (FEW_SERIES, MANY_SERIES)]
    rig.table(f"Usage queries on {name}", ["Query", *sizes, "Ratio"], rows)
    for registry in registries:
        registry.kill()


async def add_history(database_url: str, agent_id: str, count: int) -> None:
    """Each team uses 100 agents, each skill has 50 series, and the first skill is the real agent's."""
    database, now = Database(Settings(database_url=database_url)), int(time.time())
    totals = {"span": HOUR, "resolves": 9, "calls": 5, "failures": 1, "seconds": 2.0, "max_seconds": 1.0}
    for first in range(0, count, 500):
        series = [
            {
                "id": f"{n * 2_654_435_761 % 2**32:020x}",
                "caller": f"team-{n % (count // 100)}",
                "namespace": "default",
                "skill_key": skill_id(n // 50).replace("_", ""),
                "skill": skill_id(n // 50),
                "agent_id": f"{n // 10:016x}" if n >= 10 else agent_id,
                "agent_owner": f"owner-{n // 50}",
                "used_at": now,
            }
            for n in range(first, first + 500)
        ]
        starts = [now // HOUR * HOUR - hour * HOUR for hour in range(HOURS)]
        counts = [{"series_id": it["id"], "start": start, **totals} for start in starts for it in series]
        async with database.write(timeout=600) as (connection, _):
            await connection.execute(usage_series.insert(), series)
            await connection.execute(usage_counts.insert(), counts)
    await database.close()
