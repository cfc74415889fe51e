"""No owner's questions hold up another's."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from registry.protocol.errors import RateLimited
from registry.search.download import model_folder
from registry.search.queue import FairQueue
from tests.support.harness import eventually

WEATHER = {"id": "forecast", "description": "Get the weather forecast for a city."}


async def test_a_flood_is_refused_and_another_owner_goes_straight_in():
    queue, release, running = FairQueue(at_once=2), asyncio.Event(), []

    async def ask(owner, question):
        async with queue.turn(owner, question):
            running.append(owner)
            await release.wait()

    asked = [asyncio.create_task(ask(*it)) for it in [("flood", "x" * 8000)] * 64 + [("other", "hello")]]
    await asyncio.sleep(0)
    assert running == ["flood", "flood", "other"]
    asked[2].cancel()
    release.set()
    outcomes = await asyncio.gather(*asked, return_exceptions=True)
    assert [it.retry_after for it in outcomes if isinstance(it, RateLimited)] == [1] * 57
    await asyncio.gather(*(ask("flood", "x" * 8000) for _ in range(7)))  # its whole share is free again


async def test_a_lone_question_of_any_length_gets_a_turn_until_too_many_owners_wait(cleanup):
    queue = FairQueue(at_once=1)
    for owner in range(256):
        await cleanup.enter_async_context(queue.turn(str(owner), "x" * 100_000))
    with pytest.raises(RateLimited):
        await cleanup.enter_async_context(queue.turn("one more", "x"))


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
