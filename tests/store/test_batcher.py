import asyncio

from hypothesis import given
from hypothesis import strategies as st

from registry.protocol.errors import RateLimited
from registry.store.batcher import Batcher


def recording(batches):
    """A batcher whose items are a name and a size."""

    async def flush(items):
        batches.append([name for name, _ in items])
        await asyncio.sleep(0)
        return items

    return Batcher(flush, size=lambda item: item[1])


async def test_owners_take_turns_and_bad_news_goes_first():
    batcher = recording(batches := [])

    flood = [batcher.submit(("flood", 300), owner="a") for _ in range(50)]
    await asyncio.gather(
        *flood, batcher.submit(("small", 1), owner="b"), batcher.submit(("bad", 1), owner="a", urgent=True)
    )

    assert batches[:4] == [["bad"], ["flood"], ["small"], ["flood"]]


async def test_a_flood_of_bad_news_does_not_starve_the_rest():
    batcher = recording(batches := [])

    await asyncio.gather(*(batcher.submit(("bad", 1), urgent=True) for _ in range(1000)), batcher.submit(("plain", 1)))

    assert batches[1] == ["plain"]


async def test_a_full_backlog_refuses_only_its_owners_ordinary_writes():
    batcher = recording([])
    flood = [batcher.submit(("flood", 10_000), owner="a") for _ in range(7)]
    others = [batcher.submit(("other", 1), owner="b"), batcher.submit(("bad", 1), owner="a", urgent=True)]

    results = await asyncio.gather(*flood, *others, return_exceptions=True)

    assert [isinstance(result, RateLimited) for result in results] == [False] * 6 + [True, False, False]
    assert await batcher.submit(("later", 1), owner="a")


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans(), st.integers(1, 400)), max_size=20))
def test_every_item_is_flushed_once_and_in_its_owners_order(items):
    async def run():
        batcher = recording(batches)
        await asyncio.gather(*(batcher.submit((n, it[2]), owner=it[0], urgent=it[1]) for n, it in enumerate(items)))

    batches = []
    asyncio.run(run())

    flushed = [number for batch in batches for number in batch]
    assert sorted(flushed, key=lambda n: items[n][:2]) == sorted(range(len(items)), key=lambda n: items[n][:2])
    assert all(len(batch) == 1 or sum(items[n][2] for n in batch) <= 250 for batch in batches)
