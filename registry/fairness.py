"""Limits and queues that share a process's resources fairly among owners."""

import asyncio
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from registry.protocol.errors import RateLimited

Item = TypeVar("Item")


class ShareExceeded(Exception):
    """The owner already holds its share. Whoever catches this refuses or drops the work, and counts that."""


class Shares:
    """Counts how much of `capacity` each owner holds, in any unit.

    An owner may take more only while it holds less than is free. So one owner alone gets half, `n` busy owners settle
    at a share of 1/(n+1) each, and there is room left for a newcomer. Network switches share their buffers by this
    rule, which they call "dynamic thresholds". With a `greed` of 4, an owner may hold four times what is free, and so
    gets 4/5 when alone.
    """

    def __init__(self, capacity: float = math.inf) -> None:
        self.capacity = capacity
        self.total = 0
        self._held: Counter[str] = Counter()

    def __iter__(self) -> Iterator[str]:
        """Iterate over the owners that hold anything."""
        return iter(self._held)

    def held_by(self, owner: str) -> int:
        return self._held[owner]

    def has_room(self, owner: str, size: int = 1, *, greed: float = 1) -> bool:
        free = self.capacity - self.total
        return self._held[owner] < greed * free and size <= free

    def take(self, owner: str, size: int = 1, *, greed: float = 1) -> None:
        if not self.has_room(owner, size, greed=greed):
            raise ShareExceeded
        self._held[owner] += size
        self.total += size

    def release(self, owner: str, size: int = 1) -> None:
        self._held[owner] -= size
        self.total -= size
        if not self._held[owner]:
            del self._held[owner]


@dataclass(eq=False, slots=True)
class Place(Generic[Item]):
    """An item's place in a queue. Pass it to `discard` to take the item out early."""

    item: Item
    owner: str
    size: int
    urgent: bool


class FairQueue(Generic[Item]):
    """A bounded queue that serves owners round robin, and each owner's items in order. Urgent items go before the rest.

    `capacity` bounds the sum of the items' sizes, and is divided as `Shares` says.
    """

    def __init__(self, capacity: float = math.inf) -> None:
        self.shares = Shares(capacity)
        # By urgency, and then by owner. The inner dictionaries are ordered sets, so that leaving takes constant time.
        self._lanes: dict[bool, OrderedDict[str, OrderedDict[Place[Item], None]]] = {
            True: OrderedDict(),
            False: OrderedDict(),
        }
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Place[Item]]:
        """Yield the urgent places and then the rest, grouped by owner, starting with the owner whose turn it is."""
        for lane in self._lanes.values():
            for places in lane.values():
                yield from places

    def put(self, owner: str, item: Item, *, size: int = 1, urgent: bool = False) -> Place[Item]:
        """Add an item. Raise `ShareExceeded` if its owner has no room."""
        self.shares.take(owner, size)
        place, lane = Place(item, owner, size, urgent), self._lanes[urgent]
        if owner not in lane:
            lane[owner] = OrderedDict()
        lane[owner][place] = None
        self._length += 1
        return place

    def pop(self, where: Callable[[Item], bool] = lambda item: True) -> Item | None:
        """Serve the next item that meets the condition, if any. An owner that is passed over keeps its turn."""
        place = next((place for place in self if where(place.item)), None)
        return None if place is None else self._serve(place)

    def pop_batch(self, room: float = math.inf) -> list[Item]:
        """Serve the items that fit in `room`, and always at least one. The first that does not fit stays in front."""
        batch: list[Item] = []
        while lane := self._lanes[True] or self._lanes[False]:
            place = next(iter(next(iter(lane.values()))))
            if batch and place.size > room:
                break
            batch.append(self._serve(place))
            room -= place.size
        return batch

    def discard(self, place: Place[Item]) -> None:
        """Take an item out without using its owner's turn. Nothing happens if it has already left."""
        lane = self._lanes[place.urgent]
        if place in (places := lane.get(place.owner) or ()):
            del lane[place.owner][place]
            if not places:
                del lane[place.owner]
            self.shares.release(place.owner, place.size)
            self._length -= 1

    def _serve(self, place: Place[Item]) -> Item:
        self._lanes[place.urgent].move_to_end(place.owner)
        self.discard(place)
        return place.item


class FairSemaphore:
    """Lets `slots` tasks run at once. The others wait in a `FairQueue` of that `capacity`."""

    def __init__(self, slots: int, capacity: float = math.inf) -> None:
        self._free = slots
        self.waiting: FairQueue[asyncio.Future[None]] = FairQueue(capacity)

    @asynccontextmanager
    async def slot(self, owner: str, *, size: int = 1, urgent: bool = False) -> AsyncIterator[None]:
        """Wait for a slot and hold it. Raise `ShareExceeded` if the owner has no room in the queue."""
        turn = asyncio.get_running_loop().create_future()
        place = self.waiting.put(owner, turn, size=size, urgent=urgent)
        self._admit()
        try:
            await turn
            yield
        finally:
            self.waiting.discard(place)
            if turn.done() and not turn.cancelled():
                self._free += 1
                self._admit()

    def _admit(self) -> None:
        while self._free and (turn := self.waiting.pop()):
            if not turn.cancelled():
                self._free -= 1
                turn.set_result(None)


class OwnerSemaphore:
    """Lets each owner run `slots` tasks at once, so that one owner cannot fill a first-come, first-served pool.

    An owner may have `most` tasks in all, running or waiting. `what` names them in the refusal.
    """

    def __init__(self, slots: int, most: float = math.inf, what: str = "requests") -> None:
        self._most, self._what, self._tasks = most, what, Shares()
        self._semaphores: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(slots))

    @asynccontextmanager
    async def slot(self, owner: str) -> AsyncIterator[None]:
        if self._tasks.held_by(owner) >= self._most:
            detail = f"{self._most:,} of this owner's {self._what} are waiting, the limit. Try again shortly."
            raise RateLimited(detail, retry_after=1)
        self._tasks.take(owner)
        try:
            async with self._semaphores[owner]:
                yield
        finally:
            self._tasks.release(owner)
            if not self._tasks.held_by(owner):
                del self._semaphores[owner]
