"""What the call log costs the gateway, and how soon a page comes out of a million calls.

The log is full from the start, so each call that is written also costs the deletion of an old one.
"""

import asyncio
import os
import random
import statistics
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from benchmarks import rig
from benchmarks.gateway import CALL_PATH, Proxy, hammer_calls, own_server
from registry.protocol.calls import LoggedAttempt, LoggedCall, new_id
from registry.protocol.schemas import skill_key
from registry.settings import Settings
from registry.store.calls import StoredCall, write_calls
from registry.store.database import Database
from registry.store.migrate import migrate
from tests.support.processes import Process, RegistryProcess

CALLS = int(os.environ.get("CALLS", Settings.max_call_log_rows))
ROUNDS = int(os.environ.get("ROUNDS", 5))
SECONDS_EACH = 12  # so that the rounds together hold some passes of retention
DAY = 86_400


def main() -> None:
    with rig.Rig() as bench:
        agent, pages, costs = bench.enter_context(own_server("agent")), {}, []
        for name, urls in {
            "Postgres": [bench.postgres.create_database() for _ in range(2)],
            "SQLite": [f"sqlite:///{bench.folder}/{file}.db" for file in ("off", "on")],
        }.items():
            rare = asyncio.run(add_history(urls[1]))
            registries = [
                bench.registry("--max-call-log-rows", rows, database_url=url)
                for rows, url in zip((0, CALLS), urls, strict=True)
            ]
            pages[name] = page_times(registries[1], rare)
            costs.append([name, *cost(bench, registries, agent)])
            for registry in registries:
                registry.kill()
        rows = [[query, *(times[query] for times in pages.values())] for query in pages["SQLite"]]
        rig.table(f"A page of up to 100 calls out of {CALLS:,} (medians, ms)", ["Filter", *pages], rows)
        header = ["Database", "Calls/s with no log", "With it", "Rate lost", "CPU µs a call with no log", "With it"]
        rig.table("SendMessage, 100 words each way. CPU time includes the database's", header, costs)


def cost(bench: rig.Rig, registries: list[RegistryProcess], agent: Process) -> list[float | str]:
    """The two take turns. The totals are compared, since a median would leave out the rounds that ran retention."""
    proxies = []
    for registry in registries:
        registry.http.post("/v1/agents?wait=30", json={"url": agent.url}).raise_for_status()
        proxies.append(Proxy(registry, CALL_PATH, rig.bearer(rig.caller_token(registry))))
    rates, cpu = ([], []), [0.0, 0.0]
    for _ in range(ROUNDS):
        for side, proxy in enumerate(proxies):
            before = rig.cpu_seconds(proxy.process) + rig.cpu_seconds(bench.postgres)
            rates[side].append(hammer_calls(bench.folder, proxy, rig.CONNECTIONS, SECONDS_EACH).rate)
            cpu[side] += rig.cpu_seconds(proxy.process) + rig.cpu_seconds(bench.postgres) - before
    assert 'lost_calls_total{from="call_log"} 0.0' in registries[1].http.get("/metrics").text
    without, with_log = map(statistics.mean, rates)
    each = [seconds * 1e6 / (sum(its_rates) * SECONDS_EACH) for seconds, its_rates in zip(cpu, rates, strict=True)]
    return [without, with_log, f"{1 - with_log / without:.0%}", *each]


def page_times(registry: RegistryProcess, rare: LoggedCall) -> dict[str, float]:
    """`rare` is the oldest call, and the only one of its caller, skill and agent: the worst case for a scan."""
    noon = datetime.fromtimestamp(time.time() - DAY / 2, UTC).isoformat()
    queries = {
        "None": {},
        "A time": {"until": noon},
        "A busy skill": {"skill": "skill0"},
        "A rare skill": {"skill": rare.skill},
        "A busy caller": {"caller": "team0"},
        "A rare caller": {"caller": rare.caller},
        "A busy caller's failures at a time": {"caller": "team0", "outcome": "failed", "until": noon},
        "A busy caller and a rare skill": {"caller": "team0", "skill": rare.skill},
        "A request id": {"request_id": rare.request_id},
        "A trace id": {"trace_id": rare.trace_id},
        "A rare agent": {"agent_id": rare.attempts[0].agent_id},
        "A rare namespace": {"namespace": rare.namespace},
        "None, as a busy owner": {"as": "team0"},
        "None, as a rare owner": {"as": rare.caller},
        "A rare skill, as a busy owner": {"skill": rare.skill, "as": "team0"},
        "A busy skill, as a rare owner": {"skill": "skill0", "as": rare.caller},
    }

    def token_of(owner: str) -> str:
        return registry.http.post("/v1/tokens", json={"name": owner, "role": "reader"}).json()["token"]

    def get(query: dict[str, str], token: str) -> None:
        registry.http.get("/v1/calls", params=query, headers=rig.bearer(token)).raise_for_status()

    tokens = {None: registry.token} | {owner: token_of(owner) for owner in ("team0", rare.caller)}
    return {
        name: rig.median_ms(partial(get, query, tokens[query.pop("as", None)]), seconds=0.2)
        for name, query in queries.items()
    }


async def add_history(database_url: str, busy_skill: str = "skill0", its_replicas: Sequence[str] = ()) -> LoggedCall:
    """A day of calls. Half are one team's, half are to one skill, and one in fifty failed. Returns the oldest."""
    database, draw, start = Database(Settings(database_url=database_url)), random.Random(1), time.time() - DAY
    await migrate(database)

    def call(number: int) -> StoredCall:
        at, (team, skill) = start + number * DAY / CALLS, (max(draw.randint(-49, 50), 0) for _ in range(2))
        if not number:
            team = skill = 999
        outcome = "failed" if draw.random() < 0.02 else "succeeded"
        agent_id = draw.choice(its_replicas) if its_replicas and not skill else f"{skill:016x}"
        logged = LoggedCall(
            id=new_id(at),
            at=datetime.fromtimestamp(at, UTC),
            caller=f"team{team}",
            namespace="default" if number else "rare",
            skill=f"skill{skill}" if skill else busy_skill,
            request_id=new_id(at),
            outcome=outcome,
            task_id="t" * 120,
            context_id="c" * 120,
            trace_id=f"{draw.getrandbits(128):032x}" if number % 2 == 0 else None,
            attempts=[LoggedAttempt(agent_id, f"owner{skill}", "1.0.0", outcome=outcome)],
        )
        return StoredCall(logged, skill_key(logged.skill))

    oldest = call(0)
    await write_calls(database, [oldest])
    for first in range(1, CALLS, 5000):
        await write_calls(database, [call(number) for number in range(first, min(first + 5000, CALLS))])
    await database.close()
    return oldest.call
