"""An hour in which agents come, change and go, to show that memory and the database level off."""

import itertools
import random
import sys
import time
from collections import deque

from benchmarks import rig
from benchmarks.fleet import question

AGENTS = 10_000
TURNS_A_SECOND = 10


def main(minutes: int = 60) -> None:
    """Each turn removes the oldest agent, registers one with a card never seen before, and changes another.

    About once a second, there is also a new question in words.
    """
    rows, turns = [], itertools.count(AGENTS)
    rng = random.Random(0)
    with rig.Rig() as bench:
        # A shorter log than by default, so that it is full within the first quarter of the hour.
        registry = bench.registry("--log-retention", 30_000, model=True)
        ids = deque(agent["id"] for agent in rig.fill(registry, bench.fleet.urls(AGENTS)))
        due = time.monotonic()
        for minute in range(1, minutes + 1):
            for _ in range(60 * TURNS_A_SECOND):
                time.sleep(max(0.0, (due := due + 1 / TURNS_A_SECOND) - time.monotonic()))
                registry.http.delete(f"/v1/agents/{ids.popleft()}").raise_for_status()
                [url] = bench.fleet.urls(1, start=next(turns))
                ids.append(registry.http.post("/v1/agents", json={"url": url}).json()["id"])
                registry.http.patch(f"/v1/agents/{random.choice(ids)}", json={"weight": random.randint(1, 99)})
                if random.random() < 1 / TURNS_A_SECOND:
                    registry.http.get("/v1/resolve", params={"q": question(rng)})
            if minute % max(1, minutes // 12) == 0:
                counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in ("changes", "cards", "vectors"))
                stored = bench.postgres.sql(
                    f"SELECT pg_database_size(current_database()) / 1000000, {counts}", registry.database_url
                )
                rows.append([minute, rig.megabytes(registry), *map(int, stored.split("|"))])
                print(*rows[-1], file=sys.stderr, flush=True)
    rig.table("Churn", ["Minute", "Memory, MB", "Database, MB", "Changes", "Cards", "Vectors"], rows)
