"""The collector's schedule. It is global, so the test has a process of its own."""

import subprocess
import sys

PROGRAM = """
import asyncio, gc, sys, weakref
from registry.server import garbage

class Cycle:
    def __init__(self):
        self.itself = self

async def main():
    garbage._WARM_UP_SECONDS, garbage._LOOK_SECONDS = 0, 0
    collecting = asyncio.create_task(garbage.collect_when_grown())
    await asyncio.sleep(0.01)
    cycle = Cycle()
    gc.collect(1)  # which makes it old
    old, cycle = weakref.ref(cycle), None
    for _ in range(200):  # much comes and goes, but the heap does not grow
        passing = [[] for _ in range(sys.getallocatedblocks() // 10)]
        gc.collect(1)
        await asyncio.sleep(0)
    print(bool(old()))
    lasting = [[] for _ in range(sys.getallocatedblocks())]
    await asyncio.sleep(0.01)
    print(bool(old()))

asyncio.run(main())
"""


def test_old_garbage_is_collected_when_the_heap_grows_and_not_when_it_only_changes():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split() == ["True", "False"]
