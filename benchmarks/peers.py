"""Resolves and registrations against Consul, python-a2a's registry and a bare ASGI app, in one run."""

import random
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import httpx

from benchmarks import rig
from benchmarks.chart import draw_bars
from benchmarks.fleet import REPLICAS, skill_id
from benchmarks.rivals import Ceiling, Consul, PythonA2A
from registry import DiscoveryClient
from tests.support.processes import Process, RegistryProcess, free_port, wait_until

AGENTS, MORE_AGENTS = 10_000, 5000
ROUNDS = 3


def main(chart: Path | None = None) -> None:
    with rig.Rig() as bench:
        urls = bench.fleet.urls(AGENTS)
        skills = [skill_id(number) for number in range(AGENTS // REPLICAS)]

        python_a2a = bench.serve(PythonA2A)
        python_a2a_row = ["python-a2a 0.5.10, in memory", python_a2a.register(urls).rate]
        python_a2a_row += [1000 / rig.median_ms(lambda: python_a2a.http.get("/registry/agents").json()), "", "", ""]
        python_a2a_row += [rig.megabytes(python_a2a)]
        python_a2a.kill()

        our_bursts, consul_bursts, used = [], [], []
        for _ in range(ROUNDS):  # each burst fills a new server, and the last two stay for the lookups
            for server in used:
                server.kill()
            consul = bench.serve(lambda: Consul(bench.folder))
            consul_bursts.append(consul.register(urls))
            consul.freeze()
            registry = bench.registry(model=True)
            started, used = time.perf_counter(), [consul, registry]
            our_bursts.append(rig.register(registry, urls)[1])
        our_writes, consul_writes = (median(it.rate for it in bursts) for bursts in (our_bursts, consul_bursts))
        wait_until(lambda: rig.live_count(registry) == AGENTS, timeout=600, interval=0.25)
        all_live = time.perf_counter() - started
        rig.until_indexed(registry)
        token = rig.reader_token(registry)
        ceiling = bench.serve(lambda: Ceiling(registry.http.get(f"/v1/resolve?skill={skills[0]}").text))

        ours = [f"/v1/resolve?skill={skill}" for skill in skills]
        theirs = [f"/v1/health/service/{skill}?passing" for skill in skills]
        consul_name = f"Consul {Consul.version()}"
        contenders = {
            "Agent Registry": (registry, ours, rig.bearer(token)),
            f"{consul_name}, cached": (consul, [f"{path}&cached" for path in theirs], {}),
            f"{consul_name}, stale": (consul, [f"{path}&stale" for path in theirs], {}),
            "Bare ASGI app": (ceiling, ours, rig.bearer(token)),
        }
        loads = defaultdict(list)
        for _ in range(ROUNDS):
            for name, (server, paths, headers) in contenders.items():
                alone(server, among=(registry, consul, ceiling))
                rig.hammer(server.url, paths, headers, seconds=2)
                loads[name].append(rig.hammer(server.url, paths, headers))
        results = {name: rig.median_load(rounds) for name, rounds in loads.items()}
        best = max(load.rate for name, load in results.items() if name.startswith("Consul"))

        rows = []
        for name, load in results.items():
            server = contenders[name][0]
            writes = {registry: our_writes, consul: consul_writes}.get(server, "")
            shares = [f"{load.rate / best:.2f}x", f"{load.rate / results['Bare ASGI app'].rate:.0%}"]
            rows.append([name, writes, load.rate, *shares, load.p99_ms, rig.megabytes(server)])
        header = ["Server", "Registrations/s", "Lookups/s", "To Consul's best", "Of the ceiling", "p99 ms", "MB"]
        rig.table(f"{AGENTS:,} agents, one core", header, [*rows, python_a2a_row])
        print(f"\nRegistrations: {our_writes / consul_writes:.2f}x Consul's. All live after {all_live:.1f} s.")
        for name, bursts in (("Ours", our_bursts), ("Consul's", consul_bursts)):
            rates, share = ", ".join(f"{it.rate:,.0f}" for it in bursts), max(it.load_share for it in bursts)
            print(f"{name}: {rates} a second. The sender used at most {share:.0%} of its core.")

        registry.thaw(), consul.thaw()
        with DiscoveryClient(registry.url, token) as discovery, httpx.Client(base_url=consul.url) as http:
            some = random.sample(skills, 100)
            asked = rig.median_ms(lambda: [http.get(f"/v1/health/service/{it}?passing&cached").json() for it in some])
            warm = rig.median_ms(lambda: [discovery.resolve(skill) for skill in some], seconds=3)
        print(f"A warm DiscoveryClient.resolve: {warm * 10:.1f} µs, {asked / warm:.0f}x faster than asking Consul.")
        _register_more(registry, consul)
        if chart:
            rates = {name: load.rate for name, load in results.items()} | {"python-a2a 0.5.10": python_a2a_row[2]}
            chart.write_text(
                draw_bars(f"Lookups a second on one core, {AGENTS:,} agents", rates, ours="Agent Registry")
            )


def _register_more(registry: RegistryProcess, consul: Consul) -> None:
    """Bursts into the full servers, of agents whose host refuses every connection."""
    ours, theirs, host = [], [], f"http://127.0.0.1:{free_port()}"
    for start in range(AGENTS, AGENTS + ROUNDS * MORE_AGENTS, MORE_AGENTS):
        urls = [f"{host}/usual/{number}" for number in range(start, start + MORE_AGENTS)]
        alone(consul, among=(registry, consul))
        theirs.append(consul.register(urls, start).rate)
        alone(registry, among=(registry, consul))
        time.sleep(3)  # in which it makes up for the time that it was frozen
        ours.append(rig.register(registry, urls)[1].rate)
    rates = f"{median(ours):,.0f} a second, {median(ours) / median(theirs):.2f}x Consul's {median(theirs):,.0f}"
    print(f"Registrations into a full server, of agents that do not answer: {rates}.")


def alone(server: Process, among: tuple[Process, ...]) -> None:
    """Give one server the core. Its own background work, and the database's, goes on."""
    for other in among:
        other.thaw() if other is server else other.freeze()
