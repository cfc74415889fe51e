"""How soon real calls degrade a failing replica, and what a million rows of usage cost queries and pages."""

import asyncio
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from benchmarks import rig
from benchmarks.console import Requests, compare
from benchmarks.fleet import skill_id
from registry import DiscoveryClient
from registry.protocol.errors import TaskFailed
from registry.protocol.schemas import skill_key
from registry.settings import Settings
from registry.store.database import Database
from registry.store.tables import usage_counts, usage_series
from registry.store.usage import HOUR, every_replica
from tests.client.parts import Agent
from tests.support.processes import RegistryProcess

SKILL, CALLS = "summarise", 200
HOURS, FEW_SERIES, MANY_SERIES = 40, 1250, 25_000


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
    registries, sizes = [bench.registry(database_url=url) for url in database_urls], (FEW_SERIES, MANY_SERIES)
    few, many = (requests(bench, registry, series) for registry, series in zip(registries, sizes, strict=True))
    compare(f"Reading usage on {name}", [f"{series * HOURS:,} rows" for series in sizes], few, many)
    for registry in registries:
        registry.kill()


def requests(bench: rig.Rig, registry: RegistryProcess, series: int) -> Requests:
    id, skill = rig.fill(registry, bench.fleet.urls(1))[0]["id"], skill_id(0)
    asyncio.run(add_history(registry.database_url, id, series))
    reader = registry.http.post("/v1/tokens", json={"name": "team-1", "role": "reader"}).json()["token"]
    since = datetime.fromtimestamp(time.time() - HOUR, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def get(path: str) -> None:
        target, _, as_a_reader = path.replace("ID", id).replace("LAST_HOUR", since).partition(" ")
        registry.http.get(target, headers=rig.bearer(reader) if as_a_reader else {}).raise_for_status()

    paths = (
        "/v1/usage",
        "/v1/usage as a reader",
        "/v1/usage?since=LAST_HOUR",
        "/v1/usage?since=2999-01-01T00:00:00Z",
        "/v1/usage?namespace=default",
        "/v1/usage?caller=team-1",
        f"/v1/usage?skill={skill}",
        f"/v1/usage?skill={skill} as a reader",
        "/v1/usage?agent_id=ID",
        "/v1/agents/ID/dependents",
        "/agents/ID?open=drain",
        f"/skills/default/{skill}",
        f"/skills/default/{skill}?span=30d",
        f"/skills/default/{skill}?span=30d as a reader",
    )
    return {path: partial(get, path) for path in paths}


async def add_history(database_url: str, agent_id: str, count: int) -> None:
    """Ten teams share 25 skills. Each has a series for each of four replicas, and one for the skill as a whole."""
    database, now = Database(Settings(database_url=database_url)), int(time.time())
    totals = {"span": HOUR, "resolves": 9, "calls": 5, "failures": 1, "seconds": 2.0, "max_seconds": 1.0}
    for first in range(0, count, 250):
        series = [
            {
                "id": f"{n * 2_654_435_761 % 2**32:020x}",
                "caller": f"team-{n // FEW_SERIES * 10 + n % 10}",
                "namespace": "default",
                "skill_key": key,
                "skill": skill_id(n // 50),
                "agent_id": every_replica(key) if n % 50 >= 40 else f"{n // 10:016x}" if n >= 10 else agent_id,
                "agent_owner": f"owner-{n // 50}",
                "used_at": now,
            }
            for n in range(first, first + 250)
            for key in [skill_key(skill_id(n // 50))]
        ]
        starts = [now // HOUR * HOUR - hour * HOUR for hour in range(HOURS)]
        counts = [{"series_id": it["id"], "start": start, **totals} for start in starts for it in series]
        async with database.write(timeout=600) as (connection, _):
            await connection.execute(usage_series.insert(), series)
            await connection.execute(usage_counts.insert(), counts)
    await database.close()
