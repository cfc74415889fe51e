"""Group commit: concurrent requests share one round trip to the database."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from typing import Generic, TypeVar

from registry.fairness import FairQueue, ShareExceeded
from registry.protocol.errors import RateLimited, RegistryUnavailable
from registry.timeouts import wait_at_most

Item = TypeVar("Item")
Output = TypeVar("Output")

_LARGEST_BATCH = 250
_LARGEST_BACKLOG = 120_000  # one owner gets half
_LONGEST_WAIT = 0.003


class Batcher(Generic[Item, Output]):
    """Collects items into batches for `flush`, which returns a result or an exception for each item.

    One bad item never fails the others. An item counts as `size` ordinary ones, so that no batch takes long. Owners
    take turns, and each has a bounded backlog. An urgent item waits for no more than the batch that is under way, and
    is never refused.
    """

    def __init__(
        self,
        flush: Callable[[list[Item]], Awaitable[Sequence[Output | Exception]]],
        *,
        linger: float = 0.0,
        size: Callable[[Item], int] = lambda item: 1,
    ) -> None:
        self._flush = flush
        self._linger, self._size = linger, size
        self._urgent: FairQueue[tuple[Item, asyncio.Future[Output]]] = FairQueue()
        self._ordinary: FairQueue[tuple[Item, asyncio.Future[Output]]] = FairQueue(_LARGEST_BACKLOG)
        self._expected = 0  # the size of the last batch
        self._filled = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def submit(self, item: Item, *, owner: str = "", urgent: bool = False) -> asyncio.Future[Output]:
        future: asyncio.Future[Output] = asyncio.get_running_loop().create_future()
        try:
            (self._urgent if urgent else self._ordinary).put(owner, (item, future), size=self._size(item))
        except ShareExceeded:
            detail = "Too many of this owner's writes are waiting for the database. Slow down."
            future.set_exception(RateLimited(detail, retry_after=1))
            return future
        if self._waiting >= self._expected:
            self._filled.set()
        if self._task is None or self._task.done():
            # The batch belongs to no one request, so it must not inherit a request's id.
            self._task = asyncio.create_task(self._drain(), context=Context())
        return future

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    @property
    def _waiting(self) -> int:
        return len(self._urgent) + len(self._ordinary)

    async def _drain(self) -> None:
        queue = self._ordinary
        while self._waiting:
            if self._waiting < _LARGEST_BATCH:
                await asyncio.sleep(self._linger)
            # The clients of the last batch will send more at once, and a short wait costs less than a second commit.
            if self._waiting < self._expected:
                self._filled.clear()
                await wait_at_most(self._filled, _LONGEST_WAIT)
            # The two queues alternate while both have items, so that a flood of urgent ones cannot starve the rest.
            other = self._urgent if queue is self._ordinary else self._ordinary
            queue = other or queue
            batch = queue.pop_batch(_LARGEST_BATCH)
            try:
                await self._settle(batch)
                self._expected = 0 if self._linger else min(len(batch) + self._waiting, _LARGEST_BATCH)
            except RegistryUnavailable as outage:
                # Fail fast: the rest of the queue would meet the same outage.
                for _, future in batch + self._urgent.pop_batch() + self._ordinary.pop_batch():
                    _finish(future, outage)

    async def _settle(self, batch: list[tuple[Item, asyncio.Future[Output]]]) -> None:
        try:
            results = await self._flush([item for item, _ in batch])
        except RegistryUnavailable:
            raise
        except Exception as error:
            if len(batch) > 1:
                await self._settle(batch[: len(batch) // 2])
                await self._settle(batch[len(batch) // 2 :])
                return
            results = [error]
        for (_, future), result in zip(batch, results, strict=True):
            _finish(future, result)


def _finish(future: asyncio.Future[Output], result: Output | Exception) -> None:
    if future.done():
        return
    if isinstance(result, Exception):
        future.set_exception(result)
    else:
        future.set_result(result)
