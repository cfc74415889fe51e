"""Rows that are written in background batches, outside the change log, and that wait while the database is away."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Generic, TypeVar

from msgspec.structs import astuple
from sqlalchemy import ColumnElement, Insert, Table
from sqlalchemy.sql.base import ReadOnlyColumnCollection

from registry.domain.tasks import Row
from registry.fairness import Shares
from registry.protocol.errors import RegistryUnavailable
from registry.store.database import Database

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Row)
Columns = ReadOnlyColumnCollection[str, ColumnElement[object]]

_MOST_WAITING, _BATCH = 100_000, 1000
_RETRY_SECONDS = 0.5


class WriteBehind(Generic[R]):
    """Buffers rows for `write`.

    A row replaces a waiting one with the same key, and is dropped if its owner's share of the buffer is full.
    """

    def __init__(self, write: Callable[[list[R]], Awaitable[None]], *, linger: float) -> None:
        self._write, self._linger = write, linger
        self._waiting: dict[str, R] = {}
        self._shares = Shares(_MOST_WAITING)
        self._has_rows, self._flushing = asyncio.Event(), asyncio.Lock()

    def put(self, row: R, key: str = "") -> None:
        """Queue a row under the key, which defaults to the row's id."""
        if (key := key or row.id) not in self._waiting:
            if not self._shares.has_room(row.owner):
                return
            self._shares.take(row.owner)
        self._waiting[key] = row
        self._has_rows.set()

    async def run(self) -> None:
        while True:
            await self._has_rows.wait()
            await asyncio.sleep(self._linger)
            try:
                await self.flush()
            except RegistryUnavailable:
                await asyncio.sleep(_RETRY_SECONDS)

    async def flush(self) -> None:
        """Write all that was put before this call."""
        async with self._flushing:
            for _ in range(0, len(self._waiting), _BATCH):
                await self._write_batch(dict(islice(self._waiting.items(), _BATCH)))
            if not self._waiting:
                self._has_rows.clear()

    async def close(self) -> None:
        with suppress(RegistryUnavailable, TimeoutError):
            async with asyncio.timeout(2):
                await self.flush()

    async def _write_batch(self, batch: dict[str, R]) -> None:
        for key in batch:
            self._shares.release(self._waiting.pop(key).owner)
        try:
            await self._write(list(batch.values()))
        except (RegistryUnavailable, asyncio.CancelledError):
            for key in batch.keys() - self._waiting.keys():
                self.put(batch[key], key)
            raise
        except Exception:  # trying again would fail again, and hold up every later batch
            log.exception("the database refused a batch of rows")


def upsert_rows(
    database: Database, table: Table, rows: Sequence[Row], replaces: Callable[[Columns], ColumnElement[bool]]
) -> Insert:
    """Return one statement that inserts rows with distinct ids.

    `replaces` takes a new row's columns, and returns the condition on which it replaces a stored row.
    """
    in_order = sorted(map(astuple, rows))  # so that two nodes' batches cannot deadlock
    insert = database.dialect.upsert(table).from_select(list(table.c), database.dialect.select_rows(table, in_order))
    new = insert.excluded
    others = {column.name: new[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=["id"], set_=others, where=replaces(new))
