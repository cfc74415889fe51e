"""How soon a webhook hears of a killed agent, and how many messages a mass outage makes."""

import json
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks import rig
from tests.support.agents import SdkAgent
from tests.support.processes import RegistryProcess, wait_until

KILLS = 3


def main(size: int = 1000) -> None:
    columns = [measure(size, on_postgres=it) for it in (False, True)]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    rig.table(f"Webhooks, with {size:,} agents", ["", "SQLite", "Two nodes on Postgres"], rows)


def measure(size: int, *, on_postgres: bool) -> dict[str, Any]:
    with rig.Rig() as bench, receiving() as (program, events), receiving() as (chat, messages):
        nodes = [bench.registry(database_url="" if on_postgres else f"sqlite:///{bench.folder}/registry.db")]
        if on_postgres:
            nodes.append(bench.registry(database_url=nodes[0].database_url, core=rig.LOAD_CORE))
        rig.fill(nodes[0], bench.fleet.urls(size))
        started = time.monotonic()
        nodes[0].http.post("/v1/webhooks", json={"url": program}).raise_for_status()
        figures: dict[str, Any] = {"Making the first webhook, s": time.monotonic() - started}

        delays = [kill_to_event(nodes[-1], f"skill{n}", events) for n in range(KILLS)]
        figures["kill -9 to skill.unavailable, median s"] = statistics.median(delays)
        figures["The same, longest s"] = max(delays)

        webhook = nodes[0].http.post("/v1/webhooks", json={"url": chat, "format": "slack"}).json()
        events.clear()
        bench.fleet.kill()
        started = time.monotonic()
        wait_until(lambda: sum(it["type"] == "agent.down" for it in events) >= size, timeout=600, interval=0.25)
        figures["All killed: last JSON event after, s"] = time.monotonic() - started
        wait_until(lambda: not nodes[0].http.get(f"/v1/webhooks/{webhook['id']}").json()["undelivered"], 90, interval=1)
        return figures | {"All killed: JSON events": len(events), "All killed: chat messages": len(messages)}


def kill_to_event(registry: RegistryProcess, skill: str, events: list[Any]) -> float:
    with SdkAgent("0.2", skills=[skill], register=registry) as agent:
        wait_until(lambda: registry.http.get("/v1/resolve", params={"skill": skill}).is_success)
        time.sleep(2)
        started = time.monotonic()
        agent.kill()
        wait_until(lambda: any(it["data"].get("skill") == skill for it in events))
        return time.monotonic() - started


@contextmanager
def receiving() -> Iterator[tuple[str, list[Any]]]:
    """A receiver's URL, and the bodies that it has been sent."""
    bodies: list[Any] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", bodies
        server.shutdown()
