"""How busy the gateway keeps an agent with `max_tasks`, and what a burst loses when a node is killed."""

import asyncio
import time
from asyncio import to_thread
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

import aiohttp
import uvloop

from benchmarks.rig import Rig, bearer, caller_token, cpu_seconds, table
from tests.support.limited_agents import SKILL, LimitedAgent, message
from tests.support.processes import RegistryProcess

MAX_TASKS, SECONDS = 4, 5
KINDS = {"Blocking": {}, "Streamed": {"method": "SendStreamingMessage"}, "Early-returning": {"early": True}}


def main() -> None:
    with Rig() as rig:
        rows = []
        for database, url in (("SQLite", f"sqlite:///{rig.folder}/registry.db"), ("Postgres", "")):
            with ExitStack() as stack:
                first = stack.enter_context(rig.registry(database_url=url))
                rows.append((f"One node on {database}", *uvloop.run(_busy_shares([first]))))
                nodes = [first, stack.enter_context(rig.registry(database_url=first.database_url))]
                rows.append((f"Two nodes on {database}", *uvloop.run(_busy_shares(nodes))))
                if database == "Postgres":
                    bursts = [uvloop.run(_burst(nodes, kill=kill)) for kill in (False, True)]
        header = ("Gateway", *(f"{kind} calls, % busy" for kind in KINDS), "CPU ms a blocking call")
        table(f"An agent that runs {MAX_TASKS} tasks of 0.1 s at once, while calls wait", header, rows)
        header = ("Second node", "Most tasks at once", "Answers at the first node", "At the second")
        table(f"{10 * MAX_TASKS} calls at once for {MAX_TASKS} slots, half at each of two nodes", header, bursts)


@asynccontextmanager
async def _limited_agent(nodes: Sequence[RegistryProcess], seconds: float) -> AsyncIterator[LimitedAgent]:
    """It refuses nothing, so only the gateway keeps it within its limit."""
    async with LimitedAgent(1000, seconds, streaming=True) as agent:
        registration = {"url": agent.url, "max_tasks": MAX_TASKS}
        registered = (await to_thread(nodes[0].http.post, "/v1/agents?wait=30", json=registration)).json()
        await asyncio.sleep(1)  # for the other node to hear of it
        yield agent
        await to_thread(nodes[0].http.delete, f"/v1/agents/{registered['id']}")


async def _call(http: aiohttp.ClientSession, node: RegistryProcess, token: str, body: dict) -> bool:
    with suppress(aiohttp.ClientError):
        async with http.post(f"{node.url}/call/default/{SKILL}/", json=body, headers=bearer(token)) as reply:
            return "done: job" in await reply.text()
    return False


async def _busy_shares(nodes: Sequence[RegistryProcess]) -> list[float]:
    shares, costs = zip(*[await _busy_share(nodes, kind) for kind in KINDS.values()], strict=True)
    return [*shares, costs[0]]


async def _busy_share(nodes: Sequence[RegistryProcess], kind: dict) -> tuple[float, float]:
    """Each node has a team of its own, so that every other slot passes between the nodes."""
    tokens = {node: caller_token(node, f"team-{node.port}") for node in nodes}
    async with _limited_agent(nodes, 0.1) as agent, aiohttp.ClientSession() as http:

        async def keep_calling(node: RegistryProcess) -> None:
            while True:
                await _call(http, node, tokens[node], message(**kind))

        def reading() -> tuple[float, ...]:
            return agent.busy_seconds, time.monotonic(), sum(map(cpu_seconds, nodes)), len(agent.started)

        callers = [asyncio.create_task(keep_calling(node)) for node in list(nodes) * 4 * MAX_TASKS]
        await asyncio.sleep(1)
        before = reading()
        await asyncio.sleep(SECONDS)
        busy, elapsed, cpu, calls = (now - then for now, then in zip(reading(), before, strict=True))
        for caller in callers:
            caller.cancel()
    assert agent.most_at_once == MAX_TASKS
    return 100 * busy / (elapsed * MAX_TASKS), 1000 * cpu / calls


async def _burst(nodes: Sequence[RegistryProcess], *, kill: bool) -> tuple[str, int, str, str]:
    token, each = caller_token(nodes[0]), 5 * MAX_TASKS
    async with _limited_agent(nodes, 0.5) as agent, aiohttp.ClientSession() as http:
        bursts = [asyncio.gather(*(_call(http, node, token, message()) for _ in range(each))) for node in nodes]
        if kill:
            await asyncio.sleep(1.3)
            await to_thread(nodes[1].kill)
        first, second = [f"{sum(await burst)} of {each}" for burst in bursts]
    return "Killed" if kill else "Runs", agent.most_at_once, first, second
