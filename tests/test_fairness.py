import asyncio
import random

import pytest

from registry.fairness import FairQueue, FairSemaphore, ShareExceeded, Shares


def queue_of(*items, **options):
    """Each item's first letter is its owner."""
    queue = FairQueue(**options)
    for item in items:
        queue.put(item[0], item)
    return queue


def test_owners_take_turns_and_each_keeps_its_order():
    assert queue_of("a1", "a2", "a3", "b1", "c1", "b2").pop_batch() == ["a1", "b1", "c1", "a2", "b2", "a3"]


def test_urgent_items_go_first_and_take_turns_too():
    queue = queue_of("a1", "b1")
    for item in ("b!", "b!!", "c!"):
        queue.put(item[0], item, urgent=True)
    assert [queue.pop() for _ in range(6)] == ["b!", "c!", "b!!", "a1", "b1", None]


def test_an_owner_that_is_passed_over_or_leaves_keeps_its_turn():
    queue = FairQueue()
    leaving = queue.put("a", "a1")
    for item in ("a2", "b1", "b2", "c1"):
        queue.put(item[0], item)
    queue.discard(leaving)
    queue.discard(leaving)
    assert queue.pop(lambda item: item == "b2") == "b2"
    assert queue.pop_batch() == ["a2", "c1", "b1"]


def test_a_batch_holds_what_fits_and_at_least_one_item():
    queue = FairQueue()
    for item, size in [("a1", 1), ("a2", 1), ("b1", 50)]:
        queue.put(item[0], item, size=size)
    assert [queue.pop_batch(10) for _ in range(4)] == [["a1"], ["b1"], ["a2"], []]


def test_one_owner_gets_half_and_leaves_room_for_others():
    queue = queue_of(*["a"] * 50, capacity=100)
    with pytest.raises(ShareExceeded):
        queue.put("a", "a")
    queue.put("b", "b")
    assert (len(queue), queue.shares.held_by("a")) == (51, 50)


def test_busy_owners_settle_at_equal_shares():
    shares, owners = Shares(1000), "abcd"
    for _ in range(1000):
        for owner in owners:
            if shares.held_by(owner):
                shares.release(owner)
            while shares.has_room(owner):
                shares.take(owner)
    assert all(195 <= shares.held_by(owner) <= 205 for owner in owners)


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_operations_stays_in_bounds_and_loses_nothing(seed):
    chance, queue, waiting = random.Random(seed), FairQueue(60), {}
    for number in range(2000):
        owner, size = chance.choice("aaabbc"), chance.randint(1, 9)
        if chance.random() < 0.6:
            if queue.shares.has_room(owner, size):
                waiting[number] = queue.put(owner, number, size=size, urgent=chance.random() < 0.2)
        elif waiting and chance.random() < 0.3:
            queue.discard(waiting.pop(chance.choice(list(waiting))))
        else:
            for served in queue.pop_batch(size):
                del waiting[served]
        assert set(queue) == set(waiting.values()) and len(queue) == len(waiting)
        assert queue.shares.total == sum(place.size for place in queue) <= 60


async def test_a_semaphore_serves_owners_in_turn_and_forgets_those_who_leave():
    semaphore, served, release = FairSemaphore(1), [], asyncio.Event()

    async def work(item):
        async with semaphore.slot(item[0]):
            served.append(item)
            await release.wait()

    tasks = {item: asyncio.create_task(work(item)) for item in ("a1", "a2", "a3", "b1", "b2")}
    await asyncio.sleep(0)
    tasks.pop("b1").cancel()
    await asyncio.sleep(0)
    assert (served, len(semaphore.waiting)) == (["a1"], 3)
    release.set()
    await asyncio.gather(*tasks.values())
    assert served == ["a1", "a2", "b2", "a3"]


async def test_a_task_canceled_as_its_turn_comes_passes_the_slot_on():
    semaphore = FairSemaphore(1)

    async def work():
        async with semaphore.slot("a"):
            return "done"

    async with semaphore.slot("a"):
        canceled, following = asyncio.create_task(work()), asyncio.create_task(work())
        await asyncio.sleep(0)
    canceled.cancel()
    assert await asyncio.wait_for(following, 5) == "done"
