"""No owner's questions hold up another's."""

import asyncio
import threading
from types import SimpleNamespace

from registry.domain.filters import EVERYTHING
from registry.protocol.errors import RateLimited
from registry.search.download import model_folder
from tests.support.harness import eventually

WEATHER = {"id": "forecast", "description": "Get the weather forecast for a city."}


async def test_a_flood_is_refused_and_another_owner_does_not_wait_behind_it(registry):
    searcher, served = registry.operations.search.searcher, []

    def ask(owner, question):
        return searcher.ask(owner, question, EVERYTHING, lambda rank: served.append(owner))

    flood = [ask("flood", "x" * 8000) for _ in range(64)]
    outcomes = await asyncio.gather(*flood, ask("other", "hello"), return_exceptions=True)

    refused = [error.retry_after for error in outcomes if isinstance(error, RateLimited)]
    assert refused == [1] * (65 - len(served))
    assert len(served) <= 11
    assert "other" in served[:6]
    await ask("flood", "x" * 200_000)  # its share is free again, and a lone question of any length fits


async def test_a_slow_second_look_delays_no_search_and_hands_out_no_agent_that_left(start_registry, stubs, cleanup):
    registry = await start_registry(
        model=str(model_folder("sentence-transformers/all-MiniLM-L6-v2")), entailment_model="none"
    )
    agent, searcher = await registry.register(stubs.agent(WEATHER).url), registry.operations.search.searcher
    await eventually(lambda: searcher.model, timeout=120)
    started, release = threading.Event(), threading.Event()
    cleanup.callback(release.set)

    def infer(premise, hypothesis):
        started.set()
        release.wait()
        return SimpleNamespace(entailment=5, contradiction=-5)

    searcher.entailment = SimpleNamespace(infer=infer)
    resolving = [asyncio.create_task(registry.http.get("/v1/resolve", params={"q": "will it rain?"})) for _ in range(8)]
    await eventually(started.is_set)
    assert (await registry.get("/v1/search", q="weather"))["total"] == 1
    assert (await registry.get("/v1/resolve", q="forecast"))["matches"]

    await registry.http.patch(f"/v1/agents/{agent['id']}", json={"draining": True})
    release.set()
    assert {it.json()["code"] for it in await asyncio.gather(*resolving)} == {"no_live_agent"}
