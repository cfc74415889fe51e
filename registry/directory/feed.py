"""The latest changes, shared by every watcher. A watcher holds only a position, so a slow one costs no memory."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

import msgspec

from registry.domain.entry import Entry
from registry.domain.records import Position
from registry.protocol.schemas import Event

EntryChange = tuple[Entry | None, Entry | None]  # before and after

_MOST_BYTES = 16 * 2**20  # limits the old records and cards that only the backlog keeps, measured as JSON


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """One revision. It changes one agent or none, but a decision on a skill may change many."""

    previous: Position
    position: Position
    changes: tuple[EntryChange, ...]
    # The events by change and type, made once for all watchers.
    events: dict[tuple[EntryChange, str], Event | None] = field(default_factory=dict)


class Feed:
    def __init__(self, backlog: int) -> None:
        self.backlog = backlog
        self.position = Position(-1, "")
        self.revision = ""  # the position as replies show it
        self.replayed_until = -1  # steps up to this revision were rebuilt from the log, so their `since` is wrong
        self._steps: dict[int, Step] = {}
        self._sizes: deque[int] = deque()  # oldest first
        self._bytes = 0
        self._waiters: set[asyncio.Future[None]] = set()

    def restart(self, position: Position) -> None:
        self._steps.clear()
        self._sizes.clear()
        self._bytes = 0
        self._move(position)

    def add(self, step: Step) -> None:
        self._steps[step.position.revision] = step
        self._sizes.append(sum(_outdated_bytes(*change) for change in step.changes))
        self._bytes += self._sizes[-1]
        while len(self._sizes) > self.backlog or (self._bytes > _MOST_BYTES and len(self._sizes) > 1):
            del self._steps[step.position.revision - len(self._sizes) + 1]
            self._bytes -= self._sizes.popleft()
        self._move(step.position)

    def after(self, position: Position) -> Step | None:
        """Return the step after a position, or None if the position is the latest, too old, or from another log."""
        step = self._steps.get(position.revision + 1)
        return step if step and step.previous == position else None

    def reaches(self, position: Position) -> bool:
        return position == self.position or self.after(position) is not None

    async def wait(self, timeout: float) -> None:
        """Return when there may be news, or after the timeout."""
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.add(waiter)
        try:
            await asyncio.wait([waiter], timeout=timeout)
        finally:
            self._waiters.discard(waiter)

    def wake(self) -> None:
        while self._waiters:
            self._waiters.pop().set_result(None)

    def _move(self, position: Position) -> None:
        self.position, self.revision = position, str(position)
        self.wake()


def _outdated_bytes(before: Entry | None, after: Entry | None) -> int:
    if not before:
        return 0
    keeps_its_card = after and after.stored_card is before.stored_card
    return len(msgspec.json.encode((before.record, None if keeps_its_card else before.stored_card)))
