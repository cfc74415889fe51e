"""One caller against a2a-sdk's own client. The agent costs next to nothing, and repeats 100 words."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable

from benchmarks import rig
from benchmarks.fleet import skill_id
from registry import AsyncDiscoveryClient
from tests.support.processes import RegistryProcess

WORDS = " ".join(["word"] * 100)
CALLS, ROUNDS = 500, 7


def main() -> None:
    with rig.Rig() as bench:
        registry = bench.registry()
        [agent] = rig.fill(registry, bench.fleet.urls(1))
        with rig.on_cores(rig.SERVER_CORE):  # the caller has one core, and the agent another
            rounds = asyncio.run(_compare(registry, agent["url"]))
    theirs, ours = ([statistics.median(figures) for figures in zip(*its, strict=True)] for its in rounds)
    rows = [["a2a-sdk's client", *theirs, "1.00x"], ["AsyncDiscoveryClient", *ours, f"{ours[0] / theirs[0]:.2f}x"]]
    rig.table("One caller, 100 words each way", ["Client", "Calls a second", "CPU µs a call", "Ratio"], rows)


async def _compare(registry: RegistryProcess, agent_url: str) -> list[tuple[tuple[float, float], ...]]:
    from a2a.client import ClientConfig, create_client
    from a2a.helpers import new_text_message
    from a2a.types import Role, SendMessageRequest

    config = ClientConfig(streaming=False)  # its faster mode
    async with (
        AsyncDiscoveryClient(registry.url, registry.token) as discovery,
        await create_client(agent_url, config) as sdk,
    ):

        async def ours() -> str:
            return (await discovery.call(skill_id(0), WORDS)).text

        async def theirs() -> str:
            request = SendMessageRequest(message=new_text_message(WORDS, role=Role.ROLE_USER))
            (event,) = [event async for event in sdk.send_message(request)]
            return str(event.task.artifacts[0].parts[0].text)

        # The two take turns, so that a busy moment slows them alike. The first round warms up.
        turns = [[await _time(call) for call in (theirs, ours)] for _ in range(ROUNDS + 1)][1:]
    return list(zip(*turns, strict=True))


async def _time(call: Callable[[], Awaitable[str]]) -> tuple[float, float]:
    """Calls a second, and the caller's CPU microseconds for each."""
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(CALLS):
        assert await call() == WORDS
    return CALLS / (time.perf_counter() - wall), (time.process_time() - cpu) / CALLS * 1e6
