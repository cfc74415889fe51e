"""Group commit: concurrent requests share one round trip to the database."""

import asyncio
import math
from collections import Counter, OrderedDict, deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from contextvars import Context
from typing import Generic, TypeVar

from registry.protocol.errors import RateLimited, RegistryUnavailable

Item = TypeVar("Item")
Output = TypeVar("Output")

_LARGEST_BATCH = 250
_LARGEST_BACKLOG = 60_000  # of one owner
_LONGEST_WAIT = 0.003


class _FairQueue(Generic[Item]):
    """A queue for each owner, served round robin."""

    def __init__(self) -> None:
        self._queues: OrderedDict[str, deque[tuple[Item, int]]] = OrderedDict()
        self.backlog: Counter[str] = Counter()
        self.count = 0

    def put(self, item: Item, size: int, owner: str) -> None:
        self._queues.setdefault(owner, deque()).append((item, size))
        self.backlog[owner] += size
        self.count += 1

    def take(self, room: float) -> list[Item]:
        """As many as fit, and at least one. The owner whose item does not fit is the first next time."""
        taken: list[Item] = []
        while self._queues:
            owner, queue = next(iter(self._queues.items()))
            if taken and queue[0][1] > room:
                break
            item, size = queue.popleft()
            taken.append(item)
            room -= size
            self.backlog[owner] -= size
            self._queues.move_to_end(owner)
            if not queue:
                del self._queues[owner], self.backlog[owner]
        self.count -= len(taken)
        return taken


class Batcher(Generic[Item, Output]):
    """`flush` gives a result or an exception for each item. One bad item never fails its neighbours.

    An item counts as `size` ordinary ones, so that no batch takes long. Owners take turns, and each has a bounded
    backlog. An urgent item waits for no more than the batch that is under way, and is never refused.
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
        self._urgent: _FairQueue[tuple[Item, asyncio.Future[Output]]] = _FairQueue()
        self._ordinary: _FairQueue[tuple[Item, asyncio.Future[Output]]] = _FairQueue()
        self._expected = 0  # the size of the last batch
        self._filled = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def submit(self, item: Item, *, owner: str = "", urgent: bool = False) -> asyncio.Future[Output]:
        future: asyncio.Future[Output] = asyncio.get_running_loop().create_future()
        if not urgent and self._ordinary.backlog[owner] >= _LARGEST_BACKLOG:
            detail = "Too many of this owner's writes are waiting for the database. Slow down."
            future.set_exception(RateLimited(detail, retry_after=1))
            return future
        (self._urgent if urgent else self._ordinary).put((item, future), self._size(item), owner)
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
        return self._urgent.count + self._ordinary.count

    async def _drain(self) -> None:
        queue = self._ordinary
        while self._waiting:
            if self._waiting < _LARGEST_BATCH:
                await asyncio.sleep(self._linger)
            # The clients of the last batch will send more at once, and a short wait costs less than a second commit.
            if self._waiting < self._expected:
                self._filled.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_WAIT):
                        await self._filled.wait()
            # While both have items they alternate, so that a flood of bad news cannot starve the rest.
            other = self._urgent if queue is self._ordinary else self._ordinary
            queue = other if other.count else queue
            batch = queue.take(_LARGEST_BATCH)
            try:
                await self._settle(batch)
                self._expected = 0 if self._linger else min(len(batch) + self._waiting, _LARGEST_BATCH)
            except RegistryUnavailable as outage:
                # Fail fast: the rest of the queue would meet the same outage.
                for _, future in batch + self._urgent.take(math.inf) + self._ordinary.take(math.inf):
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
