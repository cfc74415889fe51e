"""How soon samples take out an agent that answers wrongly, what they cost, and how often calls degrade a replica."""

import random
import statistics
import time
from collections import Counter
from contextlib import ExitStack
from typing import Any

from benchmarks import rig
from benchmarks.fleet import Fleet, skill_id
from benchmarks.liveness import seconds_until, stub_server
from registry import DiscoveryClient
from tests.client.parts import Agent
from tests.domain.test_degradation import calls_until_degraded, degradations
from tests.support.agents import SdkAgent
from tests.support.processes import RegistryProcess, wait_until
from tests.support.stubs import reply

INTERVAL = 5
SAMPLE = {"send": "hello", "expect": {"contains": "right: hello"}, "every_seconds": INTERVAL}


def main() -> None:
    wrong_answers()
    large_fleet()
    simulation()


def wrong_answers(calls: int = 1000) -> None:
    """Agents on the official SDK. One whose name is not `Right` answers nonsense."""
    with rig.Rig() as bench, stub_server() as receiver, ExitStack() as stack:
        registry = bench.registry()
        sound, expiring, canary = (Agent("echo", name=name).start() for name in ("Right", "Right", "Nonsense"))
        for agent in (sound, expiring, canary):
            stack.callback(agent.stop)
        for agent in (sound, expiring):
            registry.http.post("/v1/agents?wait=30", json={"url": agent.url, "samples": [SAMPLE]})
        receiver.routes["/events"] = reply(200)
        registry.http.post("/v1/webhooks", json={"url": f"{receiver.url}/events", "events": ["agent.down"]})

        sent = len(expiring.messages)
        wait_until(lambda: len(expiring.messages) > sent, interval=0.005)
        time.sleep(0.1)
        expiring.fails = True  # just after a pass, which is the worst moment
        rows = [["An expired key is announced after, s", seconds_until(lambda: receiver.requests)]]

        discovery = stack.enter_context(DiscoveryClient(registry.url, registry.token))
        discovery.call("echo", "work")
        registry.http.post("/v1/agents", json={"url": canary.url, "samples": [SAMPLE], "weight": 100})
        message = {"role": "ROLE_USER", "parts": [{"text": "work"}]}
        for number in range(calls):
            params = {"message": {"messageId": str(number), **message}}
            request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
            assert "Right: work" in registry.http.post("/call/default/echo/", json=request).text
            discovery.call("echo", "work")
        texts = Counter(message.parts[0].text for message in canary.messages)
        rows.append([f"Calls that a nonsense canary gets, of {calls:,} relayed and {calls:,} direct", texts["work"]])
    rig.table(f"With a sample every {INTERVAL} s", ["", "Measured"], rows)


def large_fleet(size: int = 1000) -> None:
    slow = {"send": "slow", "every_seconds": INTERVAL}
    cases = {"No samples": [], "Samples answered at once": [slow | {"send": "hello"}], "Samples that take 5 s": [slow]}
    columns = [fleet_with(size, samples) for samples in cases.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    rig.table(f"{size:,} agents, each with a sample every {INTERVAL} s", ["", *cases], rows)


def fleet_with(size: int, samples: list[dict[str, Any]]) -> dict[str, Any]:
    with rig.Rig() as bench:
        registry, doomed = bench.registry(), bench.enter_context(Fleet())
        rig.register(registry, bench.fleet.urls(size) + doomed.urls(1, "1", start=size), samples=samples)
        figures: dict[str, Any] = {"All live after, s": seconds_until(lambda: rig.live_count(registry) > size)}
        time.sleep(10)
        cpu, started = rig.cpu_seconds(registry), time.monotonic()

        def checked_at() -> str:
            return str(
                registry.http.get("/v1/agents", params={"skill": skill_id(size)}).json()["items"][0]["checked_at"]
            )

        last_check = checked_at()
        wait_until(lambda: checked_at() != last_check)
        doomed.kill()  # just after a check, which is the worst moment
        figures["No lease: kill -9 seen after, s"] = seconds_until(lambda: not resolves(registry, skill_id(size)))

        kills = []
        for _ in range(3):
            agent = bench.enter_context(SdkAgent("0.2", register=registry))
            wait_until(lambda: resolves(registry, "echo"))
            time.sleep(2 + random.random())
            agent.popen.kill()
            kills.append(seconds_until(lambda: not resolves(registry, "echo")))
        figures["Leased: kill -9 seen after, s (worst of 3)"] = max(kills)
        figures["Registry's CPU, % of a core"] = 100 * (rig.cpu_seconds(registry) - cpu) / (time.monotonic() - started)
        figures["Still live"] = rig.live_count(registry)
    return figures


def resolves(registry: RegistryProcess, skill: str) -> bool:
    return bool(registry.http.get("/v1/resolve", params={"skill": skill}).is_success)


def simulation(runs: int = 500, calls: int = 200_000) -> None:
    draws, rows = random.Random(1), []
    for replicas, teams in ((2, 1), (4, 1), (2, 2), (3, 3)):
        needed = [calls_until_degraded(draws, replicas, teams) for _ in range(runs)]
        in_time = 100 * sum(count <= 100 for count in needed) / runs
        wrongly = degradations(draws, replicas, teams, lambda *_: 0.1, calls) * 10_000 / calls
        rows.append([replicas, teams, statistics.median(needed), in_time, wrongly])
    header = [
        "Replicas",
        "Teams",
        "Failing 30%: median calls",
        "Within 100 calls, %",
        "All failing 10%: per 10,000 calls",
    ]
    rig.table("When simulated calls degrade a replica", header, rows)
