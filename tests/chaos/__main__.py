"""Kills, freezes and cuts off nodes, Postgres and agents while callers resolve and write, and checks six promises:

No acknowledged write is lost. The nodes agree at the end. No agent that is dead, or that lacks the skill, is handed out
unmarked for longer than docs/liveness.md says. No agent gets more tasks than its `max_tasks`, and no slot leaks.
No retry with an idempotency key starts a second task. The seed fixes the faults and their lengths, but not the races.
"""

import argparse
import asyncio
import logging
import re
import shutil
import signal
import socket
import sys
import tempfile
from collections import Counter
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from random import Random

from registry import AsyncDiscoveryClient
from tests.chaos.callers import HttpCaller, WarmCaller
from tests.chaos.cluster import Cluster
from tests.chaos.fleet import AgentPort
from tests.chaos.judge import Judge
from tests.chaos.keys import KeyedAgent
from tests.chaos.slots import CALL_TIMEOUT, FloodedAgent
from tests.chaos.timeline import Timeline
from tests.chaos.writes import Writes
from tests.support.processes import ADMIN_TOKEN
from tests.support.programs import ROOT
from tests.support.released import released_source

AGENTS = 24  # half of them hold leases


async def run(options, folder, timeline, judge):
    def seeded(purpose):
        return Random(f"{options.seed} {purpose}")

    async with AsyncExitStack() as stack:
        cluster = Cluster(timeline)
        source = released_source() if options.released else ROOT
        await cluster.start(stack, folder, source, ["--call-timeout", CALL_TIMEOUT])
        flooded = await stack.enter_async_context(FloodedAgent(timeline, judge, cluster))
        keyed = await stack.enter_async_context(KeyedAgent(timeline, cluster))
        if not options.released:
            await flooded.register()
            await keyed.register()

        ports = []
        for n in range(AGENTS):
            registries = cluster.urls(first=n) if n % 2 else []
            ports.append(port := await stack.enter_async_context(AgentPort(timeline, judge, seeded(n), registries)))
            if not registries:
                await cluster.request(cluster.nodes[0], "POST", "/v1/agents", {"url": port.url}, timeout=60)

        callers = [HttpCaller(judge, cluster, node) for node in cluster.nodes]
        for n in range(3):
            discovery = await stack.enter_async_context(AsyncDiscoveryClient(cluster.urls(first=n), ADMIN_TOKEN))
            callers.append(WarmCaller(f"client-{n + 1}", judge, discovery))

        refusing = stack.enter_context(socket.socket())
        refusing.bind(("127.0.0.1", 0))
        writes = Writes(timeline, cluster, seeded("writes"), f"http://127.0.0.1:{refusing.getsockname()[1]}")

        async with asyncio.TaskGroup() as tasks:
            observers = [timeline.measure_stalls(cluster.pids), *(caller.run(timeline) for caller in callers)]
            observing = [tasks.create_task(observer) for observer in observers]
            await timeline.until(partial(find_wrong_answer, callers, judge), 60)

            asyncio.get_running_loop().call_later(options.seconds, timeline.ending.set)
            faults = [cluster.suffer(seeded("registry"), judge, writes.burst), *(port.suffer() for port in ports)]
            calls = [flooded.flood(seeded("flood")), keyed.keep_retrying(seeded("keys"))]
            await asyncio.gather(writes.run(), *calls, *faults)

            # One node reads the database anew, and the others must have come to the same by following its log.
            with judge.registry_fault("node-1 restarted, for the last checks"):
                await cluster.restart(cluster.nodes[0])
            await timeline.until(partial(find_wrong_answer, callers, judge), 60)
            await timeline.until(partial(find_disagreement, cluster, writes), 60)
            if not options.released:
                await timeline.until(flooded.find_leak, 60)
            for task in observing:
                task.cancel()


async def find_wrong_answer(callers, judge):
    """With no fault left, all agents are handed out unmarked. So a registry cannot pass by calling everything stale."""
    for caller in callers:
        if (answer := await caller.unmarked()) != (truth := judge.present()):
            return f"{caller.name} leaves out {sorted(truth - answer)}, and adds {sorted(answer - truth)}."
    return None


async def find_disagreement(cluster, writes):
    """Once there is none, the writes are checked against what the nodes hold."""
    first, *others = await asyncio.gather(*map(cluster.agents, cluster.nodes))
    if None in (first, *others):
        return "a node does not answer, or is stale."
    for node, agents in zip(cluster.nodes[1:], others, strict=True):
        for url in first.keys() | agents.keys():
            if first.get(url) != agents.get(url):
                return f"node-1 has {first.get(url)}, but {node.name} has {agents.get(url)}."
    writes.check(first)
    return None


def print_account(folder, timeline, judge):
    print(f"\nIt ran for {timeline.now():.0f} s, of which {timeline.stalled(0, timeline.now()):.0f} s were stalls.")
    for topic in ("registry", "agents", "writes", "tasks", "keys", "handed out"):
        counts = [f"{what}: {count}" for (of, what), count in sorted(timeline.counts.items()) if of == topic]
        print(f"{topic.capitalize()}. {'; '.join(counts)}.")
    print("The longest that an absent agent was handed out unmarked:")
    for bound, (age, stall) in sorted(judge.longest.items(), key=lambda item: item[0].seconds):
        print(f"  {age:5.1f} s (stalls {stall:4.1f} s) of {bound.seconds:2} s: {bound.case}")
    logs = "".join(path.read_text() for path in folder.glob("node-*.log"))
    for event, count in Counter(re.findall(r'"level": "error", "event": "(.*?)"', logs)).items():
        print(f"The nodes logged an error {count} times: {event}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=600, help="for how long faults go on (default: 600)")
    parser.add_argument("--released", action="store_true", help="run the released version's server")
    options = parser.parse_args()

    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # so that it ends what it has started
    folder = Path(tempfile.mkdtemp(prefix=f"chaos-{options.seed}-"))
    print(f"Seed {options.seed}. The timeline and the logs are in {folder}, and stay there if the run fails.")
    logging.basicConfig(filename=folder / "clients.log", format="%(asctime)s %(name)s %(message)s")
    timeline = Timeline(folder / "timeline.log")
    judge = Judge(timeline)
    asyncio.run(run(options, folder, timeline, judge))
    print_account(folder, timeline, judge)
    if timeline.violations:
        sys.exit(f"Seed {options.seed} failed, with {len(timeline.violations)} violations. See {folder}.")
    shutil.rmtree(folder)
    print(f"Seed {options.seed} passed.")


if __name__ == "__main__":
    main()
