"""The latest changes, shared by every watcher. A watcher holds only a position, so a slow one costs no memory."""

import asyncio
from dataclasses import dataclass

from registry.domain.entry import Entry
from registry.domain.records import Position

EntryChange = tuple[Entry | None, Entry | None]  # before and after


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """One revision. It changes one agent or none, but a decision on a skill may change many."""

    previous: Position
    position: Position
    changes: tuple[EntryChange, ...]


class Feed:
    def __init__(self, backlog: int) -> None:
        self.backlog = backlog
        self.position = Position(-1, "")
        self.revision = ""  # the position as replies show it
        self._steps: dict[int, Step] = {}
        self._waiters: set[asyncio.Future[None]] = set()

    def restart(self, position: Position) -> None:
        self._steps.clear()
        self._move(position)

    def add(self, step: Step) -> None:
        self._steps[step.position.revision] = step
        self._steps.pop(step.position.revision - self.backlog, None)
        self._move(step.position)

    def since(self, position: Position, limit: int) -> list[Step] | None:
        """The steps that follow a position, or None if it is too old or not of this log."""
        if position == self.position:
            return []
        first = self._steps.get(position.revision + 1)
        if not first or first.previous != position:
            return None
        last = min(self.position.revision, position.revision + limit)
        return [self._steps[revision] for revision in range(position.revision + 1, last + 1)]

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
