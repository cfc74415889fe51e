"""All that differs between Postgres and SQLite."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

import asyncpg
from sqlalchemy import (
    ARRAY,
    URL,
    BindParameter,
    ColumnElement,
    Double,
    Executable,
    Insert,
    Select,
    Table,
    Text,
    any_,
    bindparam,
    cast,
    event,
    false,
    func,
    literal,
    literal_column,
    select,
    text,
    true,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine
from sqlalchemy.types import TypeEngine
from sqlalchemy.util import await_only

from registry.domain.records import Clock
from registry.protocol.errors import ConfigurationError
from registry.settings import Settings
from registry.store.postgres_url import APPLICATION_NAME, connect_arguments
from registry.store.tables import Packed, head

log = logging.getLogger(__name__)

ASYNCPG_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)

_CHANNEL, _NOTICES = "agent_registry", "agent_registry_notices"
_NOTIFY = text(f"SELECT pg_notify('{_NOTICES}', :notice)")
# Our statements look up a few rows by key. Left to itself, the planner goes by statistics from before a fleet
# registered, and scans whole tables.
_PLANS_TO_AVOID = ("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit")
# Ends the transactions of frozen processes. None of Postgres's timeouts covers a session that waits for its client in
# mid-statement. Such a session gets 4 seconds if it blocks another, and 20 if it has locked rows, which `SKIP LOCKED`
# passes over. A read-only snapshot only holds back vacuum, so it gets 600, enough for an export to a slow reader.
_EVICT_FROZEN = f"""
    WITH ours AS (
        SELECT * FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user AND application_name LIKE '{APPLICATION_NAME}%'
    ), blocking AS (SELECT unnest(pg_blocking_pids(pid)) FROM ours WHERE wait_event_type = 'Lock')
    SELECT pg_terminate_backend(pid), host(client_addr) AS address FROM ours
    WHERE xact_start IS NOT NULL AND wait_event_type = 'Client' AND now() - state_change > interval '1 second' *
        CASE WHEN pid IN (TABLE blocking) THEN 4 WHEN backend_xid IS NOT NULL THEN 20 ELSE 600 END
"""


class Dialect(Protocol):
    place: str  # the database's URL or path, without a password
    engine: AsyncEngine
    autocommit: AsyncEngine
    begin_write: Executable | None
    begin_snapshot: Executable
    begin_ordered_read: Executable
    begin_migration: Executable
    lock_head: Executable
    is_awaited: Executable  # asks whether another transaction is waiting for a row that this one has locked
    # Sets the revision and its nonce, and tells the other processes.
    move_head: Executable
    poll_seconds: float
    is_listening: bool  # whether other processes' notices reach this one now
    unix_time: ColumnElement[float]  # by the clock of the database's machine
    text_list: TypeEngine[Any]  # the type of `among`'s values
    # Held for a single statement that writes.
    statement_lock: AbstractAsyncContextManager[Any]

    def among(self, column: ColumnElement[str], values: BindParameter[Any]) -> ColumnElement[bool]: ...

    def insert_new(self, table: Table) -> Insert:
        """Return an insert that skips rows which already exist."""

    def upsert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        """Return an insert that supports `on_conflict_do_update`."""

    def select_rows(self, table: Table, rows: Sequence[tuple[Any, ...]]) -> Select[Any]:
        """Return a select of the rows, to insert them in one statement. Values are in the order of the columns."""

    def begin_exclusive(self, lock: str) -> Executable:
        """Return the first statement of a transaction that excludes those with the same lock name."""

    async def notify(self, connection: AsyncConnection, notice: str) -> None:
        """Send a notice to every process that listens, when the transaction commits."""

    async def listen(self, wake: Callable[[], None], on_notice: Callable[[str], None]) -> None:
        """Call `wake` when another process writes, and `on_notice` with each notice.

        Either may be missed, so listeners must also poll.
        """

    async def evict_frozen(self) -> None:
        """Keep ending the transactions of processes that froze or were cut off while they held locks."""


class Postgres:
    poll_seconds, is_listening = 0.5, False
    unix_time: ColumnElement[float] = cast(func.extract("epoch", func.clock_timestamp()), Double)
    text_list: TypeEngine[Any] = ARRAY(Text)

    def __init__(self, url: str) -> None:
        self._url = url
        self._node = secrets.token_hex(8)
        parts = urlsplit(url)
        self.place = f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path.rpartition('@')[2]}"
        self.engine = create_async_engine(
            "postgresql+asyncpg://", creator=self._connect_for_engine, hide_parameters=True
        )
        self.autocommit = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self.begin_write: Executable | None = None
        self.begin_snapshot: Executable = text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        # With no statistics yet, the planner would rather fetch and sort every row that fits than stop at the limit.
        self.begin_ordered_read: Executable = select(
            *(func.set_config(name, "off", True) for name in ("enable_sort", *_PLANS_TO_AVOID))
        )
        self.begin_migration: Executable = select(func.pg_advisory_xact_lock(func.hashtext(_CHANNEL)))
        # Set for each write too, since behind a pooler the session keeps no settings.
        plans = ", ".join(f"set_config('{name}', 'off', true)" for name in _PLANS_TO_AVOID)
        self.lock_head: Executable = select(head.c.revision, head.c.nonce, text(plans)).with_for_update()
        self.is_awaited: Executable = text(
            "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"
            " AND pg_backend_pid() = ANY(pg_blocking_pids(pid)))"
        )
        self.move_head: Executable = head.update().returning(func.pg_notify(_CHANNEL, self._node))
        self.statement_lock: AbstractAsyncContextManager[Any] = nullcontext()

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        return connect_arguments(self._url)

    async def _connect(self) -> tuple[Any, bool]:
        """Return a connection, and whether it is direct. Behind a pooler, no state may outlive a transaction."""
        connection = await asyncpg.connect(**self._arguments)
        with ExitStack() as unless_direct:
            unless_direct.callback(connection.terminate)
            # A pooler makes up the process id that it announces.
            if await connection.execute(f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid()}") == "SELECT 1":
                await connection.execute("; ".join(f"SET {name} = off" for name in _PLANS_TO_AVOID))
                unless_direct.pop_all()
                return connection, True
        return await asyncpg.connect(**self._arguments, statement_cache_size=0), False

    def _connect_for_engine(self) -> Any:
        connection, is_direct = await_only(self._connect())
        unnamed_statements = {"prepared_statement_cache_size": 0, "prepared_statement_name_func": lambda: ""}
        # SQLAlchemy takes these options before it connects, so it is handed the connection that is already open.
        return self.engine.dialect.loaded_dbapi.connect(
            async_creator_fn=lambda: asyncio.sleep(0, connection), **({} if is_direct else unnamed_statements)
        )

    def among(self, column: ColumnElement[str], values: BindParameter[Any]) -> ColumnElement[bool]:
        # One prepared statement serves lists of every length.
        return column == any_(values)

    def insert_new(self, table: Table) -> Insert:
        return postgresql.insert(table).on_conflict_do_nothing()

    def upsert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def select_rows(self, table: Table, rows: Sequence[tuple[Any, ...]]) -> Select[Any]:
        columns = zip(table.c, zip(*rows, strict=True), strict=True)
        return select(*(func.unnest(literal(values, ARRAY(column.type, dimensions=1))) for column, values in columns))

    def begin_exclusive(self, lock: str) -> Executable:
        return text(f"SELECT pg_advisory_xact_lock(hashtext('{_CHANNEL} {lock}'))")

    async def notify(self, connection: AsyncConnection, notice: str) -> None:
        await connection.execute(_NOTIFY, {"notice": notice})

    async def listen(self, wake: Callable[[], None], on_notice: Callable[[str], None]) -> None:
        def notified(connection: Any, pid: int, channel: str, node: str) -> None:
            if node != self._node:
                wake()

        async def attend(connection: Any, is_direct: bool) -> None:
            if is_direct:
                await connection.add_listener(_CHANNEL, notified)
                await connection.add_listener(_NOTICES, lambda *arguments: on_notice(arguments[-1]))
                self.is_listening = True
                try:
                    while True:
                        await asyncio.sleep(2)
                        await connection.execute("SELECT 1", timeout=4)
                finally:
                    self.is_listening = False

        await self._stay_connected(attend)

    async def evict_frozen(self) -> None:
        async def evict(connection: Any, is_direct: bool) -> None:
            while True:
                await asyncio.sleep(1)
                for row in await connection.fetch(_EVICT_FROZEN, timeout=4):
                    log.warning("ended the transaction of a stalled process", extra={"address": row["address"]})

        await self._stay_connected(evict)

    async def _stay_connected(self, work: Callable[[Any, bool], Awaitable[None]]) -> None:
        """Run `work` on a connection of its own, since the pool may be busy. Reconnect if the connection breaks."""
        while True:
            try:
                connection, is_direct = await self._connect()
                try:
                    return await work(connection, is_direct)
                finally:
                    connection.terminate()
            except (*ASYNCPG_ERRORS, OSError, ValueError) as error:
                log.debug("no connection for background work", extra={"cause": str(error)})
                await asyncio.sleep(1)


class SQLite:
    poll_seconds, is_listening = 0.25, False
    text_list: TypeEngine[Any] = Packed(list[str])

    def __init__(self, path: Path, write_lock: asyncio.Lock, wall: Clock) -> None:
        self.unix_time: ColumnElement[float] = bindparam("now", callable_=wall, type_=Double)
        self.place = str(path)
        # With no isolation level the driver begins no transaction by itself.
        options = {"isolation_level": None, "timeout": 4}
        url = URL.create("sqlite+aiosqlite", database=str(path))
        self.engine = create_async_engine(url, connect_args=options, hide_parameters=True)
        self.autocommit = self.engine
        event.listen(self.engine.sync_engine, "connect", self._configure)
        self.begin_write: Executable | None = text("BEGIN IMMEDIATE")
        self.begin_snapshot: Executable = text("BEGIN")
        self.begin_ordered_read: Executable = text("BEGIN")
        self.begin_migration: Executable = text("BEGIN IMMEDIATE")
        self.lock_head: Executable = select(head.c.revision, head.c.nonce)
        self.is_awaited: Executable = select(false())
        self.move_head: Executable = head.update()
        self.statement_lock: AbstractAsyncContextManager[Any] = write_lock  # SQLite has one writer

    @staticmethod
    def _configure(connection: Any, record: Any) -> None:
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            connection.cursor().execute(f"PRAGMA {pragma}")

    def among(self, column: ColumnElement[str], values: BindParameter[Any]) -> ColumnElement[bool]:
        # One parameter, since SQLite limits how many a statement may have.
        return column.in_(select(func.json_each(values).table_valued("value")))

    def insert_new(self, table: Table) -> Insert:
        return sqlite.insert(table).on_conflict_do_nothing()

    def upsert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def select_rows(self, table: Table, rows: Sequence[tuple[Any, ...]]) -> Select[Any]:
        # With `executemany`, the driver's thread would wait for the GIL after each row.
        row = func.json_each(literal(rows, Packed(list[Any]))).table_valued("value")
        values = (func.json_extract(row.c.value, literal_column(f"'$[{number}]'")) for number in range(len(table.c)))
        return select(*values).where(true())  # with no WHERE, SQLite would read an upsert's ON as a join's

    def begin_exclusive(self, lock: str) -> Executable:
        return self.begin_migration  # SQLite has only the one lock

    async def notify(self, connection: AsyncConnection, notice: str) -> None:
        pass

    async def listen(self, wake: Callable[[], None], on_notice: Callable[[str], None]) -> None:
        pass  # SQLite has no notifications, so followers only poll

    async def evict_frozen(self) -> None:
        pass  # a file lock cannot be taken from the process that holds it


def dialect_for(settings: Settings, write_lock: asyncio.Lock, wall: Clock) -> Dialect:
    if not settings.database_url:
        return SQLite(settings.data_dir / "registry.db", write_lock, wall)
    scheme, _, rest = settings.database_url.strip().partition("://")
    scheme = scheme.partition("+")[0]  # without the driver that a SQLAlchemy URL names
    if scheme in ("postgres", "postgresql"):
        return Postgres(f"postgresql://{rest}")
    if scheme == "sqlite" and rest[1:] not in ("", ":memory:"):
        return SQLite(Path(rest[1:]), write_lock, wall)
    raise ConfigurationError("--database-url must read postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE.")
