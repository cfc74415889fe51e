"""Slots, the watcher and quotas, as several nodes share them through one database."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from registry.capacity.quotas import Quotas
from registry.capacity.slots import Slots
from registry.capacity.waiting import Choice, SlotRequest
from registry.capacity.watcher import Sighting, Watcher
from registry.protocol.errors import RateLimited, RegistryUnavailable
from registry.settings import Settings
from registry.store.database import Database, DatabaseUnavailable
from registry.store.migrate import migrate
from tests.support.harness import Clock, eventually

pytestmark = pytest.mark.on_both_databases


class Node(Slots):
    """Slots with their rounds running. The tasks that it takes over are in `orphans`."""

    def __init__(self, database):
        super().__init__(database)
        self.database, self.orphans = database, []
        self.sharing.on_orphan = lambda task: self.orphans.append(self.take_over(task))
        self.rounds = asyncio.create_task(self.run())

    def ask(self, owner="team", *, limit=1, wait=1000, **fields):
        choices = [Choice("agent", limit)]
        fields |= {"namespace": "default", "skill": "echo", "deadline": self.clock() + wait}
        return asyncio.create_task(self.take(SlotRequest(owner=owner, choices=lambda: choices, **fields)))

    async def in_use(self):
        in_use, _ = await self.sharing.store.read_load(["agent"])
        return in_use["agent"].total()

    async def until_in_use(self, count):
        async def has_count():
            self.wake()
            return await self.in_use() == count

        await eventually(has_count)

    async def die(self):
        self.rounds.cancel()
        await asyncio.wait([self.rounds])

    def break_database(self, *, at_commit=False):
        working = self.database.exclusive

        @asynccontextmanager
        async def failing(*arguments):
            if at_commit:
                async with working(*arguments) as connection:
                    yield connection
            raise DatabaseUnavailable("cut off")

        self.database.exclusive = failing

    def mend_database(self):
        del self.database.exclusive


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def nodes(cleanup, database_url, clock):
    started = []
    for _ in range(2):
        database = Database(Settings(database_url=database_url), clock, clock.monotonic)
        cleanup.push_async_callback(database.close)
        await migrate(database)
        started.append(node := Node(database))
        listening = asyncio.create_task(database.dialect.listen(lambda: None, node.on_notice))
        cleanup.push_async_callback(asyncio.wait, [listening])
        cleanup.callback(listening.cancel)
        cleanup.push_async_callback(node.die)
    return started


async def has_ticket(node):
    await eventually(lambda: node.demand("agent").is_set())


async def test_a_burst_over_two_nodes_never_exceeds_the_limit_and_leaves_no_slot_in_use(nodes):
    running, counts = set(), []

    async def call(node, owner):
        running.add(slot := await node.ask(owner, limit=3))
        counts.append(len(running))
        await asyncio.sleep(0.01)
        running.remove(slot)
        node.free(slot)

    await asyncio.gather(*(call(nodes[number % 2], f"team-{number % 3}") for number in range(30)))

    assert max(counts) == 3
    await nodes[0].until_in_use(0)


async def test_an_owner_at_another_node_goes_ahead_of_a_flood_that_holds_the_slot(nodes):
    one, two = nodes
    held, flood = await one.ask("flood"), [one.ask("flood") for _ in range(10)]
    await has_ticket(one)
    quiet = two.ask("quiet")
    await has_ticket(two)

    one.free(held)

    await quiet
    assert not any(call.done() for call in flood)


async def test_a_call_that_leaves_or_waits_too_long_takes_nothing(nodes, clock):
    one, _ = nodes
    held, leaving, late, patient = await one.ask(), one.ask(), one.ask(wait=30), one.ask()
    await has_ticket(one)

    leaving.cancel()
    clock.advance(30)
    with pytest.raises(RateLimited) as refusal:
        await late
    one.free(held)
    one.free(await patient)

    assert refusal.value.retry_after >= 30  # its line has not moved
    await one.until_in_use(0)


async def test_a_message_to_a_running_task_shares_its_slot(nodes):
    one, two = nodes
    one.name_task(first := await one.ask(), "task-1")

    second = await two.ask(task_id="task-1", urgent=True)
    one.free(first)
    other = one.ask()
    await has_ticket(one)

    assert not other.done()
    two.free(second)
    await other


async def test_a_dead_node_loses_its_turns_and_its_tasks_and_keeps_unnamed_slots_for_the_call_timeout(nodes, clock):
    one, two = nodes
    named, _ = await one.ask(limit=2), await one.ask(limit=2)
    one.name_task(named, "task-1")
    one.ask(limit=2)
    await has_ticket(one)
    await asyncio.sleep(0.05)
    await one.die()
    first, second = two.ask(limit=2), two.ask(limit=2)

    clock.advance(5)
    [orphan] = await eventually(lambda: two.orphans)
    two.free(orphan)
    await first

    assert orphan.task.task_id == "task-1" and not second.done()
    clock.advance(600)
    await second


async def test_a_node_counts_alone_while_the_database_is_away_and_stores_its_slots_afterwards(nodes, monkeypatch):
    one, two = nodes
    monkeypatch.setattr("registry.capacity.slots._ALONE_AFTER_SECONDS", 0.01)
    one.break_database()
    first, second = one.ask(), one.ask()
    await first

    assert not second.done()
    one.free(first.result())
    await second
    one.mend_database()
    await two.until_in_use(1)


async def test_a_commit_whose_reply_is_lost_leaks_no_slot(nodes):
    one, two = nodes
    one.break_database(at_commit=True)
    call = one.ask()
    await two.until_in_use(1)
    one.mend_database()

    one.free(await call)
    await two.until_in_use(0)


async def test_a_stopping_node_refuses_its_waiting_calls(nodes):
    one, _ = nodes
    _, waiting = await one.ask(), one.ask()
    await has_ticket(one)

    one.refuse_waiting()

    with pytest.raises(RegistryUnavailable, match="was not started"):
        await waiting


@pytest.mark.parametrize("ends", [True, False])
async def test_the_watcher_frees_a_slot_when_its_task_ends_or_stops_changing(nodes, clock, ends):
    one, two = nodes
    watcher, looks = Watcher(one, patience=600), []

    async def look():
        looks.append(None)
        clock.advance(400)
        return Sighting(has_ended=ends and len(looks) == 3, progress=min(len(looks), 3))

    one.name_task(slot := await one.ask(), "task-1")
    watcher.watch(slot, look)
    await two.ask(wait=10_000)

    assert len(looks) == (3 if ends else 5)


async def test_the_watcher_stops_even_if_it_is_closed_just_as_a_poll_is_answered(nodes):
    one, _ = nodes
    watcher, closings = Watcher(one, patience=600), []

    async def look():
        closings.append(asyncio.create_task(watcher.close()))
        return Sighting(has_ended=len(closings) > 1)

    one.name_task(slot := await one.ask(), "task-1")
    watcher.watch(slot, look)
    await eventually(lambda: closings)
    await closings[0]

    assert len(closings) == 1


async def test_a_quota_holds_over_nodes_for_each_owner_and_outlasts_the_database(nodes, clock):
    quotas = [Quotas(node.database) for node in nodes]

    async def spend(count, owner="team"):
        calls = (quotas[number % 2].spend(owner, "default", "echo", 10) for number in range(count))
        return [refusal for refusal in await asyncio.gather(*calls, return_exceptions=True) if refusal]

    refusals = await spend(30)
    assert len(refusals) == 20 and not await spend(10, "another")
    clock.advance(refusals[0].retry_after - 2)
    assert await spend(1)
    clock.advance(4)
    assert not await spend(1)

    nodes[0].break_database()
    quotas[1] = quotas[0]
    assert len(await spend(12)) == 3
