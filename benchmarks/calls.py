"""One caller against a2a-sdk's own client. The agent costs next to nothing, and repeats 100 words."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks import rig
from benchmarks.fleet import skill_id
from registry import AsyncDiscoveryClient

WORDS = " ".join(["word"] * 100)
CALLS, ROUNDS = 500, 7


def main() -> None:
    with rig.Rig() as bench:
        registry, (leased, permanent) = bench.registry(), bench.fleet.urls(2, "1")
        rig.fill(registry, [permanent])
        # The caller has one core, and the agents another. In a new process, the client's own thread keeps to it too.
        with rig.on_cores(rig.SERVER_CORE), ProcessPoolExecutor(1, get_context("spawn")) as caller:
            medians = caller.submit(_measure, registry.url, registry.token, leased).result()
    theirs, _ = next(iter(medians.values()))
    rows = [[name, rate, cpu, f"{rate / theirs:.2f}x"] for name, (rate, cpu) in medians.items()]
    rig.table("One caller, 100 words each way", ["Client", "Calls a second", "CPU µs a call", "Ratio"], rows)


def _measure(url: str, token: str, leased_url: str) -> dict[str, list[float]]:
    return asyncio.run(_compare(url, token, leased_url))


async def _compare(url: str, token: str, leased_url: str) -> dict[str, list[float]]:
    from a2a.client import ClientConfig, create_client
    from a2a.helpers import new_text_message
    from a2a.types import Role, SendMessageRequest

    async with (
        AsyncDiscoveryClient(url, token) as discovery,
        discovery.register(leased_url),
        await create_client(leased_url, ClientConfig(streaming=False)) as sdk,
    ):

        async def ours(skill: str) -> str:
            return (await discovery.call(skill, WORDS, wait=30)).text

        async def theirs() -> str:
            request = SendMessageRequest(message=new_text_message(WORDS, role=Role.ROLE_USER))
            (event,) = [event async for event in sdk.send_message(request)]
            return str(event.task.artifacts[0].parts[0].text)

        clients = {
            "a2a-sdk's client": theirs,
            "AsyncDiscoveryClient, to an agent with a lease": partial(ours, skill_id(0)),
            "AsyncDiscoveryClient, to one without": partial(ours, skill_id(1)),
        }
        # They take turns, so that a busy moment slows them alike. The first round warms up.
        rounds = [{name: await _time(call) for name, call in clients.items()} for _ in range(ROUNDS + 1)][1:]
    return {name: [statistics.median(it[name][figure] for it in rounds) for figure in (0, 1)] for name in clients}


async def _time(call: Callable[[], Awaitable[str]]) -> tuple[float, float]:
    """Calls a second, and the caller's CPU microseconds for each."""
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(CALLS):
        assert await call() == WORDS
    return CALLS / (time.perf_counter() - wall), (time.process_time() - cpu) / CALLS * 1e6
