"""What one team's load costs another, and what it costs the registry in memory."""

import socket
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx

from benchmarks import rig
from tests.support.processes import RegistryProcess, wait_until

EDITS, WATCHERS = 100, 8
LARGE_CARDS = 150
LONG_REQUESTS = 300
IMPORTED = 10_000


def main() -> None:
    with rig.Rig() as bench:
        rows = [*releases(bench, bench.registry("--allow-network", "127.0.0.0/8")), *watchers(bench, bench.registry())]
        rows += long_requests(bench.registry()) + during_an_import(bench)
    rig.table("One team against another", ["Situation", "Measure", "Value"], rows)


def releases(bench: rig.Rig, registry: RegistryProcess) -> list[list[object]]:
    """One team releases leases while another's large cards are stored."""
    token = registry.http.post("/v1/tokens", json={"name": "other", "role": "publisher"}).json()["token"]
    with httpx.Client(base_url=registry.url, headers=rig.bearer(token), timeout=60, trust_env=False) as other:
        bodies = ({"url": url, "lease_seconds": 3600} for url in bench.fleet.urls(200))
        leases = [other.post("/v1/agents", json=body).json()["lease"]["id"] for body in bodies]
        wait_until(lambda: rig.live_count(registry) == len(leases))

        def release() -> float:
            return other.delete(f"/v1/leases/{leases.pop()}").raise_for_status().elapsed.total_seconds() * 1000

        quiet, loaded = [release() for _ in range(20)], []
        with ThreadPoolExecutor(1) as pool:
            filling = pool.submit(rig.register, registry, bench.fleet.urls(LARGE_CARDS, "1000"))
            while leases and (not filling.done() or rig.live_count(registry) < len(leases) + LARGE_CARDS):
                loaded.append(release())
                time.sleep(0.25)
    registry.kill()
    situation = f"{LARGE_CARDS} cards of 1,000 skills are registered"
    return [
        ["No other load", "A release, median ms", statistics.median(quiet)],
        [situation, "Another team's release, median ms", statistics.median(loaded)],
        [situation, "Another team's release, slowest ms", max(loaded)],
    ]


def watchers(bench: rig.Rig, registry: RegistryProcess) -> list[list[object]]:
    """Watchers resume from before many changes to an agent with a 900 KB card, and read nothing."""
    (url,) = bench.fleet.urls(1)
    skills = [{"id": f"s{n}", "name": f"s{n}", "description": "word " * 170, "tags": []} for n in range(1000)]

    def register(version: int) -> str:
        card = {"name": "Large", "version": str(version), "url": f"{url}/rpc", "skills": skills}
        agent = (
            registry.http.post("/v1/agents?wait=30", json={"url": f"{url}/no-card.json", "card": card})
            .raise_for_status()
            .json()
        )
        assert (agent["status"], agent["version"]) == ("live", str(version)), agent["reason"]
        return str(agent["id"])

    agent_id = register(0)
    since, before = registry.http.get("/v1/agents?limit=1").json()["revision"], rig.megabytes(registry)
    for weight in range(2, EDITS + 2):
        registry.http.patch(f"/v1/agents/{agent_id}", json={"weight": weight}).raise_for_status()
    with ExitStack() as stack:
        for _ in range(WATCHERS):
            watcher = stack.enter_context(socket.create_connection(("127.0.0.1", registry.port)))
            head = f"GET /v1/watch?since={since} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {registry.token}\r\n\r\n"
            watcher.sendall(head.encode())
            assert watcher.recv(12) == b"HTTP/1.1 200"
        time.sleep(3)
        stalled = rig.megabytes(registry)
    for version in range(1, EDITS + 1):
        register(version)
    return [
        [f"{EDITS} edits with a 900 KB card; {WATCHERS} watchers read nothing", "MB more", stalled - before],
        [f"Then {EDITS} versions of that card", "MB more", rig.megabytes(registry) - stalled],
    ]


def long_requests(registry: RegistryProcess) -> list[list[object]]:
    """Requests that all differ, each in a part that something may remember."""
    pairs = [f"k{n}=v{n}" for n in range(4500)]
    requests: dict[str, Callable[[int], httpx.Response]] = {
        "query": lambda n: registry.http.get(f"/sign-in?{n}&{'&'.join(pairs)}"),
        "cookie": lambda n: registry.http.get("/", headers={"Cookie": f"n={n};{';'.join(pairs)}"}),
        "path": lambda n: registry.http.get(f"/v1/agents/{n}🙂{'x' * 50_000}"),
    }
    rows: list[list[object]] = []
    for part, send in requests.items():
        before = rig.megabytes(registry)
        for number in range(LONG_REQUESTS):
            send(number)
        rows.append(
            [f"{LONG_REQUESTS} requests, each with a 50 KB {part}", "MB more", rig.megabytes(registry) - before]
        )
    return rows


def during_an_import(bench: rig.Rig) -> list[list[object]]:
    """One agent is edited again and again while a fleet is imported."""
    source, target = bench.registry(), bench.registry("--no-crawler")
    edited, *urls = bench.fleet.urls(1 + IMPORTED)
    rig.register(source, urls)
    wait_until(lambda: rig.live_count(source) == IMPORTED, timeout=600)
    file = source.http.get("/v1/export", timeout=600).content
    source.kill()
    path, edits = f"/v1/agents/{target.http.post('/v1/agents', json={'url': edited}).json()['id']}", []
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(target.http.post, "/v1/import", content=file, timeout=600)
        while not importing.done():
            edits.append(target.http.patch(path, json={"weight": len(edits)}))
            time.sleep(0.1)
    situation = f"{IMPORTED:,} agents are imported"
    return [
        [situation, "The import, ms", importing.result().raise_for_status().elapsed.total_seconds() * 1000],
        [situation, "Another write, slowest ms", max(it.elapsed.total_seconds() for it in edits) * 1000],
        [situation, "Other writes refused", sum(it.is_error for it in edits)],
    ]
