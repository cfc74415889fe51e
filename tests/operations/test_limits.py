import asyncio
import gzip
import threading

import httpx
import pytest
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.domain.permissions import ANONYMOUS
from registry.operations import cards
from registry.operations.access import RateLimit
from registry.operations.calls import request_id
from registry.protocol.schemas import TokenRequest
from registry.settings import Settings
from registry.store import database
from tests.support.access import bearer, status_of, watching
from tests.support.harness import eventually


async def test_a_body_past_a_limit_gets_a_refusal_that_names_it(start_registry):
    registry = await start_registry(crawler=False, max_request_bytes=10_000)

    async def refusal(content, **headers):
        problem = (await registry.http.post("/v1/agents", content=content, headers=headers)).json()
        return f"{problem['status']} {problem['detail']}"

    async def with_no_length():
        for _ in range(100):
            yield b" " * 1000

    assert await refusal(with_no_length()) == "413 The body is larger than the limit of 10,000 bytes."
    assert await refusal("[" * 5000) == "400 The body is nested deeper than the limit of 64."
    assert "the limit is 2,048" in await refusal(f'{{"url": "http://agent.test/{"a" * 3000}"}}')
    assert (await refusal(gzip.compress(b" " * 5_000_000), **{"Content-Encoding": "gzip"})).startswith("400")
    long_query = await registry.http.post("/v1/search", json={"q": "a" * 8001})
    assert (long_query.is_client_error, "8,000" in long_query.text) == (True, True)


async def test_an_owner_past_its_rate_is_told_when_to_return_and_slows_no_other(start_registry, stubs):
    registry = await start_registry(read_rate=0.01, write_rate=0.01)
    admin = registry.operations.access.known(registry.token)
    other = await registry.operations.tokens.create(admin, TokenRequest("other", "reader"))
    second = await registry.operations.tokens.create(admin, TokenRequest("second", "reader", owner="admin"))
    await registry.register(stubs.agent("echo").url)

    assert (await registry.http.get("/v1/resolve?skill=echo")).status_code == 200
    assert await status_of(registry, bearer(second.token)) == 429
    for refusal in (await registry.http.get("/v1/resolve?skill=echo"), await registry.http.delete("/v1/agents/x")):
        assert (refusal.status_code, refusal.json()["code"]) == (429, "rate_limited")
        assert 0 < int(refusal.headers["Retry-After"]) <= 100
    assert (
        await registry.http.get("/v1/agents", headers={"Authorization": f"Bearer {other.token}"})
    ).status_code == 200


def test_the_default_rates_let_one_token_start_a_large_fleet_and_resolve_flat_out():
    settings = Settings()
    for limit, burst in ((RateLimit(settings.write_rate, ""), 20_000), (RateLimit(settings.read_rate, ""), 100_000)):
        assert [limit.spend(ANONYMOUS) for _ in range(burst)] == [None] * burst
    assert min(settings.max_agents_per_owner, settings.max_leases_per_owner) > 10_000


async def test_an_owner_gets_no_more_agents_or_leases_than_its_limits_even_in_a_rush(start_registry):
    registry = await start_registry(crawler=False, max_agents_per_owner=3, max_leases_per_owner=2)
    other = await registry.new_token("other")

    async def rush(bodies, headers=None):
        replies = await asyncio.gather(*(registry.http.post("/v1/agents", json=it, headers=headers) for it in bodies))
        return sum(it.is_success for it in replies), next(it.json()["detail"] for it in replies if it.is_error)

    accepted, refusal = await rush({"url": f"http://{number}.agent.test"} for number in range(10))
    assert (accepted, "--max-agents-per-owner" in refusal) == (3, True)
    accepted, refusal = await rush([{"url": "http://other.test", "lease_seconds": 60}] * 10, other)
    assert (accepted, "--max-leases-per-owner" in refusal) == (2, True)


async def test_an_owner_gets_no_more_sessions_than_the_limit(start_registry, monkeypatch):
    monkeypatch.setattr("registry.operations.tokens._MOST_SESSIONS_PER_OWNER", 2)
    registry = await start_registry(crawler=False)
    reader = await registry.new_token("reader", "reader")

    async def ask(headers):
        return (await registry.http.post("/v1/sign-in-links", headers=headers)).status_code

    assert [await ask(headers) for headers in (reader, reader, reader, None)] == [201, 201, 429, 201]
    registry.clock.advance(16 * 60)
    assert await ask(reader) == 201


async def test_an_owner_opens_no_more_streams_than_its_limit(start_registry):
    registry = await start_registry(crawler=False, max_streams_per_token=1)

    second_token = await registry.new_token("second", owner="admin")

    async def status():
        async with registry.http.stream("GET", "/v1/watch", headers=second_token) as reply:
            return reply.status_code

    async def has_room():
        return await status() == httpx.codes.OK

    async with watching(registry), watching(registry, await registry.new_token("other")):
        assert await status() == 429
    await eventually(has_room)


async def test_an_owners_flood_of_cards_to_check_is_refused_and_holds_up_no_other(registry, monkeypatch):
    flooder, go_on, parse = await registry.new_token("flooder", "reader"), threading.Event(), cards.parse_pasted

    def parse_slowly(data, settings):
        assert data != b"slow" or go_on.wait(60)
        return parse(data, settings)

    def check(content, headers=None):
        return asyncio.create_task(registry.http.post("/v1/check", content=content, headers=headers))

    monkeypatch.setattr(cards, "parse_pasted", parse_slowly)
    flood = [check(b"slow", flooder) for _ in range(65)]
    try:
        done, _ = await asyncio.wait(flood, return_when=asyncio.FIRST_COMPLETED)
        assert done.pop().result().status_code == 429
        assert (await check(b"{}")).status_code == 200
    finally:
        go_on.set()
    assert sum(reply.is_success for reply in await asyncio.gather(*flood)) == 64


@pytest.mark.parametrize(
    "path",
    ["/v1/usage", "/v1/calls", "/v1/agents/{id}/history", "/metrics"],
)
async def test_an_owners_slow_queries_leave_the_database_to_others(start_registry, stubs, monkeypatch, path):
    monkeypatch.setattr(database, "_MOST_READS", 20)
    registry, go_on = await start_registry(), asyncio.Event()
    path = path.format(id=(await registry.register(stubs.agent("echo").url))["id"])
    flooder = await registry.new_token("flooder", "reader") | {"X-Request-ID": "flood"}
    execute = AsyncConnection.execute

    async def execute_slowly(*given, **named):
        if request_id.get() == "flood":
            await go_on.wait()
        return await execute(*given, **named)

    monkeypatch.setattr(AsyncConnection, "execute", execute_slowly)
    flood = [asyncio.create_task(registry.http.get(path, headers=flooder)) for _ in range(21)]
    try:
        done, _ = await asyncio.wait(flood, return_when=asyncio.FIRST_COMPLETED)
        assert done.pop().result().status_code == 429
        assert (await registry.http.get(path)).status_code == 200
        assert await registry.new_token("other")
    finally:
        go_on.set()
    assert sum(reply.is_success for reply in await asyncio.gather(*flood)) == 20
