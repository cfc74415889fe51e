"""Each page of the console, with 100 agents and an empty call log, and with 10,000 and a million calls.
None should take more than twice as long. One call is in both logs, so that its page can be timed.

One agent in twenty is a replica of one skill, with an hour of calls on record. One in five awaits approval.
"""

import asyncio
import itertools
import json
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from benchmarks import rig
from benchmarks.call_log import CALLS, add_history
from benchmarks.fleet import card, skill_id
from registry.protocol.schemas import skill_key
from registry.settings import Settings
from registry.store.database import Database
from registry.store.usage import MINUTE, Counts, UsageSeries, add_usage, every_replica
from registry.web.console.paging import ROWS
from tests.support.processes import RegistryProcess, wait_until

SKILL = skill_id(0)
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
Requests = Mapping[str, Callable[[], Any]]


def main(sizes: Sequence[int] = (100, 10_000)) -> None:
    with rig.Rig() as bench:
        few, many = (pages(*filled(bench, size, has_history=size == sizes[-1]), size) for size in sizes)
        headings = [f"{sizes[0]:,} agents", f"{sizes[-1]:,} agents and {CALLS:,} calls"]
        compare("The console's pages", headings, few, many)


def filled(bench: rig.Rig, size: int, *, has_history: bool) -> tuple[RegistryProcess, str]:
    """A registry, and the id of one of the replicas."""
    registry, replicas, awaiting = bench.registry("--require-approval", "prod"), size // 20, size // 5
    rig.register(registry, bench.fleet.urls(awaiting, start=size - awaiting), namespace="prod")
    ids = [agent["id"] for agent in rig.fill(registry, bench.fleet.urls(replicas, "same"))]
    rig.fill(registry, bench.fleet.urls(size - replicas - awaiting, start=replicas))
    wait_until(lambda: "waiting for the crawler" not in registry.http.get("/?status=pending").text, timeout=900)
    asyncio.run(add_calls(registry.database_url, ids))
    if has_history:
        asyncio.run(add_history(registry.database_url, SKILL, ids))
    registry.http.post("/call/default/unknown/", json={}, headers={"traceparent": f"00-{TRACE}-{TRACE[:16]}-01"})
    hook = registry.http.post("/v1/webhooks", json={"url": f"{bench.fleet.url}/hook"}).json()
    registry.http.post(f"/v1/webhooks/{hook['id']}/test").raise_for_status()
    rig.reader_token(registry)
    return registry, ids[0]


async def add_calls(database_url: str, agent_ids: Sequence[str]) -> None:
    """Two teams have called each replica in each minute of the last hour."""
    database, key = Database(Settings(database_url=database_url)), skill_key(SKILL)
    calls = dict.fromkeys(agent_ids, 10) | {every_replica(key): 10 * len(agent_ids)}
    counts = {id: Counts(1, n, 1, n / 4, 1, attempts=n, failed_attempts=1) for id, n in calls.items()}
    for age in range(59, -1, -1):
        at = time.time() - age * MINUTE
        series = [
            UsageSeries(team + id, team, "default", key, id, "admin", "1.0.0", SKILL, at)
            for team in "ab"
            for id in calls
        ]
        added = [(it.id, at, counts[it.agent_id]) for it in series]
        await add_usage(database, series, added)
    await database.close()


def pages(registry: RegistryProcess, agent_id: str, size: int) -> Requests:
    agent, skill, get = f"/agents/{agent_id}", f"/skills/default/{SKILL}", registry.http.get
    [call] = get("/v1/calls", params={"trace_id": TRACE}).json()["items"]
    noon = f"{datetime.fromtimestamp(time.time() - 43_200, UTC):%Y-%m-%dT%H:%M:%SZ}"
    paths = {
        "Calls": "/calls",
        "Calls, at a time": f"/calls?until={noon}",
        "Calls, a skill's failures": f"/calls?skill={SKILL}&namespace=default&outcome=failed&outcome=not_delivered",
        "Calls, a replica's": f"/calls?agent_id={agent_id}",
        "Calls, a replica's failed attempts": f"/calls?agent_id={agent_id}&attempt=failed",
        "Calls, a version's failed attempts": f"/calls?skill={SKILL}&version=1.0.0&attempt=failed",
        "Calls, samples": "/calls?source=sample",
        "Calls, a caller's": "/calls?caller=team0",
        "Call": f"/calls/{call['id']}",
        "Credentials": "/credentials",
        "Agent, an older card": f"{agent}/cards",
        "Audit, searched": "/audit?q=webhook",
        "Fleet": "/",
        "Fleet, last page": f"/?start={size - ROWS}",
        "Fleet, searched": "/?q=127.0",
        "Fleet, by condition": "/?status=awaiting",
        "Fleet, by skill": f"/?skill={SKILL}",
        "Suggestions": "/suggestions?of=skill&q=trans",
        "Skills": "/skills",
        "Skills, searched": "/skills?q=e",
        "Skill": skill,
        "Skill, 30 days": f"{skill}?span=30d",
        "Agent": agent,
        "Agent, settings": f"{agent}?open=settings",
        "Agent, before a drain": f"{agent}?open=drain",
        "Agent, card as published": f"{agent}/published",
        "Try a skill": f"/try?by=skill&q={SKILL}",
        "Try a question": "/try?q=translate+invoice+0",
        "Approvals": "/approvals",
        "Webhooks": "/webhooks",
        "Tokens": "/tokens",
        "Audit": "/audit",
        "Register": "/register",
        "API": "/docs",
        "Sign in": "/sign-in",
        "Not found": "/agents/gone",
    }
    requests: dict[str, Callable[[], Any]] = {name: partial(get, path) for name, path in paths.items()}
    typed = itertools.cycle(["agent 1", "agent 2"])  # the answer to the latest search is kept
    requests["Fleet, while typing"] = lambda: get("/", params={"q": next(typed)})
    csrf = get("/docs").text.partition('data-csrf="')[2].partition('"')[0]
    form = {"csrf": csrf, "card": json.dumps(card("http://127.0.0.1:9001", "usual", 0))}
    requests["Check a card"] = partial(registry.http.post, "/check", data=form)
    for name, request in requests.items():
        assert request().status_code == (404 if name == "Not found" else 200), name
    return dict(sorted(requests.items()))


def compare(title: str, headings: Sequence[str], few: Requests, many: Requests) -> None:
    """The two take turns, so that whatever else the machine does slows both alike."""
    rows = []
    for name in few:
        turns = [[rig.median_ms(it[name], seconds=0.05) for it in (few, many)] for _ in range(7)]
        short, long = map(statistics.median, zip(*turns, strict=True))
        rows.append([name, short, long, f"{long / short:.1f}x"])
    rig.table(f"{title} (medians, ms)", ["", *headings, "Ratio"], rows)
