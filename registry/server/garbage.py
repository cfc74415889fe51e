"""When Python's garbage collector runs. A full collection stops the process, for most of a second in a large fleet."""

import asyncio
import gc
import sys

_WARM_UP_SECONDS = 60.0  # in which the search index and the pools of replicas are built
_LOOK_SECONDS = 2.0
_GROWTH = 1.5
_NEVER = 2**30


async def collect_when_grown() -> None:
    """Collect young objects as usual, but make a full collection only when the heap has grown by half.

    Python's own rule counts the objects that have become old, and not those that were freed meanwhile. So a directory
    that changes steadily would be scanned again and again, though it holds no garbage.
    """
    gc.freeze()  # the libraries and the loaded directory live on, so collections need not scan them
    gc.set_threshold(10_000, 2, _NEVER)  # by default it would run every few requests, and find nothing
    gc.enable()
    await asyncio.sleep(_WARM_UP_SECONDS)
    gc.freeze()
    while True:
        limit = sys.getallocatedblocks() * _GROWTH
        while sys.getallocatedblocks() <= limit:
            await asyncio.sleep(_LOOK_SECONDS)
        gc.collect()
