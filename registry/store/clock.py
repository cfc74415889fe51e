"""The clock for deadlines: lease terms, the crawler's schedule and its pulse."""

from datetime import UTC, datetime

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.domain.records import Clock
from registry.store.tables import clock


class SteadyClock:
    """A clock that all of a registry's processes agree on, and that does not jump when a wall clock is set.

    It starts out as Unix time, and runs on each process's monotonic clock. The latest reading is kept in the database,
    and a process that is behind it catches up. For dates, such as a token's expiry, use the wall clock.
    """

    def __init__(self, wall: Clock, monotonic: Clock) -> None:
        self._wall, self._monotonic = wall, monotonic
        self._offset = wall() - monotonic()
        self._has_joined = False

    def __call__(self) -> float:
        return self._monotonic() + self._offset

    def date(self, reading: float) -> datetime:
        """Convert a reading of this clock to a date by the wall clock."""
        return datetime.fromtimestamp(reading + round(self._wall() - self()), UTC)

    async def sync(self, connection: AsyncConnection, database_time: ColumnElement[float]) -> None:
        """Catch up with the other processes, and store this one's reading unless it is behind."""
        reading, age = (await connection.execute(select(clock.c.reading, database_time - clock.c.stored_at))).one()
        if self._has_joined:
            self._offset = max(self._offset, reading - self._monotonic())
        else:
            # Only a wall clock can tell how long no process ran. The database's is the same for every node.
            self._offset, self._has_joined = reading + max(age, 0) - self._monotonic(), True
        behind = select(clock.c.id).where(clock.c.reading <= self()).with_for_update(skip_locked=True)
        await connection.execute(
            clock.update().where(clock.c.id.in_(behind)).values(reading=self(), stored_at=database_time)
        )
