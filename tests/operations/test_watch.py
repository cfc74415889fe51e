import asyncio
from contextlib import asynccontextmanager

import pytest
from httpx_sse import aconnect_sse

from registry.domain.filters import Filters
from registry.domain.permissions import Caller

LARGE_SKILLS = [{"id": f"s{n}", "name": f"s{n}", "description": "word " * 400, "tags": []} for n in range(100)]


class Watcher:
    def __init__(self, source):
        self.all = source.aiter_sse()

    async def changes(self, count):
        """The next changes, as type and status. `position` is then the last one's id."""
        found = []
        while len(found) < count:
            if (event := await anext(self.all)).event != "keepalive":
                self.position = event.id
                found.append((event.json()["type"], event.json()["agent"]["status"]))
        return found


@asynccontextmanager
async def watching(registry, headers=None, **params):
    async with aconnect_sse(registry.http, "GET", "/v1/watch", params=params, headers=headers or {}) as source:
        yield Watcher(source)


def patch(registry, agent, **fields):
    return registry.http.patch(f"/v1/agents/{agent['id']}", json=fields)


async def test_a_watcher_hears_of_an_agents_whole_life(registry, stubs):
    async with watching(registry) as watcher:
        hello = await anext(watcher.all)
        agent = await registry.register(stubs.agent("tax").url)
        await patch(registry, agent, draining=True)
        await registry.http.delete(f"/v1/agents/{agent['id']}")

        assert (hello.event, hello.json()) == ("keepalive", {"revision": hello.id, "stale": False})
        life = [("added", "pending"), ("updated", "live"), ("updated", "draining"), ("removed", "draining")]
        assert await watcher.changes(4) == life


async def test_an_agent_that_enters_or_leaves_the_filter_is_added_or_removed(registry, stubs):
    async with watching(registry, skill="tax", status="live") as watcher:
        await registry.register(stubs.agent("other", path="/other").url)
        agent = await registry.register(stubs.agent("tax").url)
        await patch(registry, agent, draining=True)

        assert await watcher.changes(2) == [("added", "live"), ("removed", "draining")]


@pytest.mark.on_both_databases
async def test_a_stream_resumes_on_a_node_that_started_later_with_no_gap_or_repeat(start_registry, stubs):
    first = await start_registry()
    revision = (await first.get("/v1/agents"))["revision"]
    agent = await first.register(stubs.agent("tax").url)
    async with watching(first, since=revision) as watcher:
        assert await watcher.changes(1) == [("added", "pending")]
    await patch(first, agent, draining=True)

    second = await start_registry(crawler=False)
    async with watching(second, {"Last-Event-ID": watcher.position}, since=revision) as resumed:
        await patch(first, agent, draining=False)
        assert await resumed.changes(3) == [("updated", "live"), ("updated", "draining"), ("updated", "live")]


async def test_a_position_that_is_too_old_or_unknown_is_gone(start_registry, stubs):
    registry = await start_registry(watch_backlog=2)
    old = (await registry.get("/v1/agents"))["revision"]
    await patch(registry, await registry.register(stubs.agent("tax").url), weight=2)
    number = (await registry.get("/v1/agents"))["revision"].partition("-")[0]

    for since in (old, f"{number}-00000000", "999-abcdef01", "nonsense"):
        assert (await registry.http.get("/v1/watch", params={"since": since})).json()["code"] == "revision_gone"


async def test_a_reader_that_falls_out_of_the_backlog_is_cut_off_rather_than_queued_for(start_registry, stubs):
    registry = await start_registry(watch_backlog=5)
    agent = await registry.register(stubs.agent("tax").url)
    async with registry.operations.watching.open(Caller.of("id", "slow", "slow", "reader"), Filters()) as notices:
        await anext(notices)

        await asyncio.gather(*(patch(registry, agent, weight=weight) for weight in range(2, 12)))

        assert [notice async for notice in notices if notice] == []


async def register_large(registry, stub, version):
    stub.serve_card(stub.card | {"version": str(version), "skills": LARGE_SKILLS})
    return await registry.register(stub.url)


async def test_the_backlog_is_bounded_in_bytes_on_a_running_node_and_on_a_new_one(start_registry, stubs, monkeypatch):
    monkeypatch.setattr("registry.directory.feed._MOST_BYTES", 500_000)
    monkeypatch.setattr("registry.store.changelog._CARD_BYTES_AT_ONCE", 500_000)
    first, follower, stub, revisions = (
        await start_registry(),
        await start_registry(crawler=False),
        stubs.agent("tax"),
        [],
    )
    for version in range(6):
        agent = await register_large(first, stub, version)
        revisions.append((await first.get("/v1/agents"))["revision"])
    for weight in range(2, 12):  # these share one card, and cost next to nothing
        await patch(first, agent, weight=weight)

    for node in (first, follower, await start_registry(crawler=False)):
        async with watching(node, since=revisions[-2]) as watcher:
            assert len(await watcher.changes(11)) == 11
        assert (await node.http.get("/v1/watch", params={"since": revisions[0]})).json()["code"] == "revision_gone"


async def test_an_owner_whose_watchers_read_nothing_loses_its_streams_and_no_other_does(registry, stubs):
    headers = await registry.new_token("slow", "reader")
    slow = registry.operations.access.known(headers["Authorization"].split()[1])
    async with watching(registry, headers) as cut_off, watching(registry) as other:
        await anext(cut_off.all)

        with registry.operations.watching.sending(slow, 2**25):
            await registry.register(stubs.agent("tax").url)

            assert [event async for event in cut_off.all] == []
            assert registry.operations.watching.cut_off == 1
            assert await other.changes(2) == [("added", "pending"), ("updated", "live")]
