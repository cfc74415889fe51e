"""What is remembered is bounded in bytes, however large callers and agents make each item."""

import weakref

from litestar._parsers import parse_cookie_string, parse_query_string

from registry.caching import cached
from registry.directory import replicas
from registry.domain.filters import Filters, Selection
from registry.operations import metering


def test_a_cache_keeps_many_small_items_and_few_large_ones():
    class Result:
        def __init__(self, text):
            self.parts = [text.upper()]

    read = cached(1_000_000)(lambda text: Result(text))

    def kept(length):
        results = [weakref.ref(read(f"{number}".ljust(length, "x"))) for number in range(100)]
        return sum(result() is not None for result in results)

    assert kept(10) == 100
    assert 0 < kept(100_000) <= 5
    assert read("same") is read("same")


async def test_large_matches_are_not_all_kept_and_are_all_counted(start_registry, stubs, monkeypatch):
    monkeypatch.setattr(replicas, "_MOST_BYTES", 100_000)
    monkeypatch.setattr(metering, "_MOST_BYTES_OF_MATCHES", 100_000)
    registry, skills = await start_registry(), [f"s{number}" for number in range(30)]
    extensions = [{"uri": f"urn:{number}:".ljust(250, "x"), "required": True} for number in range(64)]
    agent = await registry.register(stubs.agent(*skills, capabilities={"extensions": extensions}).url)
    resolving, admin = registry.operations.resolving, registry.operations.access.known(registry.token)

    def draw(skill):
        return resolving.replicas.draw(Selection(Filters(skill=skill), None), 1)

    first = [draw(skill) for skill in skills]
    for matches in first:
        resolving.hand_out(admin, matches)

    assert sum(len(match) for _, match in registry.operations.usage.meter._resolves) <= 100_000
    kept = [old for skill, (old,) in zip(skills[::-1], first[::-1], strict=True) if draw(skill)[0] is old]
    assert 0 < sum(map(len, kept)) <= 100_000
    assert [it["resolves"] for it in (await registry.get("/v1/usage"))["items"]] == [1] * 30
    assert await registry.resolve("s0") == [agent["id"]]


async def test_the_frameworks_caches_get_no_query_cookie_or_long_path(registry):
    before = [it.cache_info().misses for it in (parse_cookie_string, parse_query_string)]
    for path in ("/sign-in", "/", "/v1/agents", "/ard/agents", "/mcp", "/call/default/echo/"):
        await registry.http.get(f"{path}?unseen=1", headers={"Cookie": "unseen=1"})
    refusal = await registry.http.get("/v1/agents/" + "x" * 9000)

    assert [it.cache_info().misses for it in (parse_cookie_string, parse_query_string)] == before
    assert (refusal.status_code, "8,192" in refusal.json()["detail"]) == (400, True)
