"""A registry, or a proxy in front of it, asks for a pause."""

import asyncio
import time
from email.utils import formatdate

import pytest

from registry import AsyncDiscoveryClient, RateLimited, RegistryError
from registry.client.api import RegistryApi
from registry.client.link import Link
from tests.support.processes import free_port
from tests.support.stubs import reply

PROBLEM = '{"title": "Too Many Requests", "status": 429, "code": "rate_limited", "detail": "Slow down."}'


async def wait_asked_by(*urls):
    with RegistryApi(urls, token="token") as api, pytest.raises(RegistryError) as refusal:
        await asyncio.to_thread(api.whoami)
    return refusal.value.retry_after


@pytest.mark.parametrize("as_date", [False, True])
@pytest.mark.parametrize(("status", "body"), [(429, PROBLEM), (429, "<html>"), (503, "")], ids=["ours", "429", "503"])
async def test_the_error_has_the_wait(stubs, status, body, as_date):
    stubs.routes["*"] = reply(status, body, Retry_After=formatdate(time.time() + 60, usegmt=True) if as_date else "60")
    assert 50 < await wait_asked_by(stubs.url) <= 60


async def test_the_wait_is_the_shortest_of_the_nodes_and_at_most_two_minutes(start_stubs):
    long, short = await start_stubs(), await start_stubs()
    long.routes["*"], short.routes["*"] = reply(503, Retry_After="3600"), reply(503, Retry_After="5")
    assert await wait_asked_by(long.url) == 120
    assert await wait_asked_by(short.url, long.url) == 5
    assert await wait_asked_by(long.url, f"http://127.0.0.1:{free_port()}") is None


async def test_cached_answers_are_not_fetched_again_during_the_wait(server, new_agent, skill, monkeypatch):
    agent, refused = await asyncio.to_thread(new_agent), []

    async def refuse(_, request, **__):
        refused.append(request.path)
        raise RateLimited("Slow down.", retry_after=60)

    monkeypatch.setattr("registry.client.resolver.UNWATCHED_SECONDS", 0)
    monkeypatch.setattr("registry.client.cache.UNWATCHED_SECONDS", 0)
    async with AsyncDiscoveryClient(server.url, token=server.token) as discovery:
        await discovery.resolve(skill)
        monkeypatch.setattr(Link, "send", refuse)
        for _ in range(10):
            assert (await discovery.resolve(skill)).agent_id == agent.id
            await asyncio.sleep(0.01)
    assert refused.count("/v1/resolve") == 1
