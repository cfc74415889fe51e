"""Connections and transactions. An outage is quickly raised as `RegistryUnavailable`."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from typing import Any

from sqlalchemy import ColumnElement, Executable, Table, literal
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection

from registry import descriptors
from registry.domain.records import Clock, Position
from registry.fairness import OwnerSemaphore
from registry.protocol.errors import RegistryUnavailable
from registry.settings import Settings
from registry.store.clock import SteadyClock
from registry.store.dialects import ASYNCPG_ERRORS, dialect_for

log = logging.getLogger(__name__)

TIMEOUT = 8.0
_READS_AT_ONCE, _MOST_READS = 4, 1000  # for each owner. The pool has 15 connections
_DRIVER_ERRORS = (OSError, DBAPIError, PoolTimeout, sqlite3.Error, *ASYNCPG_ERRORS)
_FULL_DISK = "The registry's database cannot write: its disk is full or failing."
_LOCKED = "Another process or an import holds the one write lock of the registry's SQLite database."
# By SQLSTATE, or by the name of SQLite's error.
_WRITE_FAULTS = {
    "SQLITE_BUSY": _LOCKED,
    **dict.fromkeys(("53100", "58030", "SQLITE_FULL", "SQLITE_IOERR"), _FULL_DISK),
    **dict.fromkeys(("25006", "SQLITE_READONLY"), "The registry's database is read-only."),
}
# How long the database counts as unwritable after a failed write. A success does not end that early, because a small
# write may fit on a disk where a verdict does not. A lost verdict is retried within this time.
_WRITE_FAULT_LASTS = 10.0


class DatabaseUnavailable(RegistryUnavailable):
    def __init__(self, cause: str, detail: str = "The registry's database is away.") -> None:
        super().__init__(f"{detail} Try again shortly.", retry_after=1)
        self.cause = cause  # for the log: it can name hosts and users


class DatabaseUnwritable(DatabaseUnavailable):
    """The database answers reads but refuses writes, so its contents are going out of date."""


class Database:
    def __init__(self, settings: Settings, wall: Clock = time.time, monotonic: Clock = time.monotonic) -> None:
        self.settings = settings
        self.clock = SteadyClock(wall, monotonic)
        self._write_lock = asyncio.Lock()
        self._readers = OwnerSemaphore(_READS_AT_ONCE, _MOST_READS, "queries")
        self.dialect = dialect_for(settings, self._write_lock, wall)
        self.on_unwritable: Callable[[], None] = lambda: None
        self._unwritable_until = 0.0
        self._lockouts = 0

    @property
    def is_unwritable(self) -> bool:
        return self.clock() < self._unwritable_until

    def among(self, column: ColumnElement[str], values: Collection[str]) -> ColumnElement[bool]:
        return self.dialect.among(column, literal(list(values), self.dialect.text_list))

    def replace(self, table: Table) -> Executable:
        """Return an insert that replaces any row with the same primary key."""
        insert = self.dialect.upsert(table)
        others = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
        return insert.on_conflict_do_update(index_elements=table.primary_key, set_=others)

    @asynccontextmanager
    async def turn(self, owner: str) -> AsyncIterator[None]:
        """Limit an owner's concurrent reads, so that no owner takes the whole pool. Turns must not be nested."""
        async with translating_errors(), self._readers.slot(owner):
            yield

    @asynccontextmanager
    async def read(self, timeout: float | None = TIMEOUT) -> AsyncIterator[AsyncConnection]:
        """Yield a connection on which each statement sees the latest commit."""
        async with translating_errors(timeout), self.dialect.autocommit.connect() as connection:
            yield connection

    @asynccontextmanager
    async def ordered_read(self, timeout: float = TIMEOUT) -> AsyncIterator[AsyncConnection]:
        """Yield a connection tuned for reading the first rows of a large table, in the order of an index."""
        async with translating_errors(timeout), self.dialect.engine.connect() as connection:
            await connection.execute(self.dialect.begin_ordered_read)
            yield connection

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """Yield a connection on which all statements see the same moment."""
        async with translating_errors(timeout=600), self.dialect.engine.connect() as connection:
            await connection.execute(self.dialect.begin_snapshot)
            yield connection

    @asynccontextmanager
    async def statement(self) -> AsyncIterator[AsyncConnection]:
        """Yield a connection for a write of one statement, outside the change log. It must not wait for a row lock."""
        async with self._writing(TIMEOUT, self.dialect.statement_lock), self.dialect.autocommit.connect() as connection:
            yield connection

    @asynccontextmanager
    async def write(self, timeout: float | None = TIMEOUT) -> AsyncIterator[tuple[AsyncConnection, Position]]:
        """Begin a transaction that excludes every other `write`, on any node. Also yield the change log's position."""
        async with self._writing(timeout, self._write_lock), self.dialect.engine.begin() as connection:
            if self.dialect.begin_write is not None:
                await connection.execute(self.dialect.begin_write)
            yield connection, await self.lock_head(connection)

    @asynccontextmanager
    async def exclusive(self, lock: str, timeout: float) -> AsyncIterator[AsyncConnection]:
        """Begin a transaction that excludes those with the same lock name, on any node. It takes no revision."""
        async with self._writing(timeout, self.dialect.statement_lock), self.dialect.engine.begin() as connection:
            await connection.execute(self.dialect.begin_exclusive(lock))
            yield connection

    @asynccontextmanager
    async def long_write(self) -> AsyncIterator[AsyncConnection]:
        """Begin a transaction that calls `lock_head` only at its end. On Postgres, other writes go on until then."""
        async with self._writing(None, nullcontext()), self.dialect.engine.begin() as connection:
            if self.dialect.begin_write is not None:
                async with self._write_lock:
                    await connection.execute(self.dialect.begin_write)
            yield connection

    async def lock_head(self, connection: AsyncConnection) -> Position:
        row = (await connection.execute(self.dialect.lock_head)).one()
        return Position(row.revision, row.nonce)

    async def sync_clock(self) -> None:
        async with self.statement() as connection:
            await self.clock.sync(connection, self.dialect.unix_time)

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(1)
            with suppress(DatabaseUnavailable):
                await self.sync_clock()

    async def close(self) -> None:
        await self.dialect.engine.dispose()

    @asynccontextmanager
    async def _writing(self, timeout: float | None, lock: AbstractAsyncContextManager[Any]) -> AsyncIterator[None]:
        lockouts = self._lockouts
        try:
            async with translating_errors(timeout), lock:
                if self._lockouts != lockouts:  # the write ahead of this one has just timed out on the lock
                    raise DatabaseUnwritable("database is locked", _LOCKED)
                yield
        except DatabaseUnwritable as fault:
            # Count only a write that waited for the lock itself. If refused writes counted too, each would refuse the
            # next, without end.
            if self._lockouts == lockouts and fault.detail.startswith(_LOCKED):
                self._lockouts += 1
            if not self.is_unwritable:
                log.error(fault.detail, extra={"database": self.dialect.place, "cause": fault.cause})
            self._unwritable_until = self.clock() + _WRITE_FAULT_LASTS
            self.on_unwritable()
            raise


@asynccontextmanager
async def translating_errors(timeout: float | None = TIMEOUT) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(timeout):
            yield
    except _DRIVER_ERRORS as error:
        cause = getattr(error, "orig", None) or error
        if _is_data_error(cause):
            raise
        if shortage := descriptors.shortage():
            raise DatabaseUnavailable(shortage, shortage) from error
        if fault := _WRITE_FAULTS.get(_code(cause)):
            raise DatabaseUnwritable(str(cause), fault) from error
        raise DatabaseUnavailable(str(cause) or "it did not answer in time") from error


def _code(error: BaseException) -> str:
    """Return the SQLSTATE, or the name of SQLite's primary result code."""
    return getattr(error, "sqlstate", None) or "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _is_data_error(error: BaseException) -> bool:
    # SQLSTATE classes: bad data, a broken constraint, a limit such as an index key's size.
    return _code(error).startswith(("22", "23", "54", "SQLITE_CONSTRAINT", "SQLITE_TOOBIG"))
