import asyncio

from registry.outbound.pacing import Pacer, reading_seconds


async def test_large_messages_take_turns_with_other_work_and_small_ones_never_wait():
    pacer, order = Pacer(), []

    async def read(name, json):
        await pacer.wait(reading_seconds(json))
        order.append(name)
        asyncio.get_running_loop().call_soon(order.append, f"after {name}")

    large = b"{}," * 100_000
    tasks = [asyncio.create_task(read(*it)) for it in (("first", large), ("gone", large), ("second", large))]
    tasks.append(asyncio.create_task(read("small", b"{}")))
    await asyncio.sleep(0)
    tasks.pop(1).cancel()
    await asyncio.gather(*tasks)

    assert order[:5] == ["first", "small", "after first", "after small", "second"]
