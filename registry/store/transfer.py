"""Exports a database's contents to a file, and imports such a file into a database."""

import random
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from datetime import UTC, datetime
from itertools import groupby, islice
from typing import IO, Any, NamedTuple

import msgspec
from sqlalchemy import Select, Table, func, select, union
from sqlalchemy.exc import IntegrityError, StatementError
from sqlalchemy.ext.asyncio import AsyncConnection
from yarl import URL

from registry.domain.records import NEVER, AgentRecord, AgentState, CheckState, Lane, Position, Record
from registry.domain.urls import host_and_port
from registry.protocol.errors import Conflict
from registry.store import changelog, export_file
from registry.store.cards import add_skills, load_cards
from registry.store.database import Database
from registry.store.encryption import Keyring
from registry.store.export_file import FileRow
from registry.store.export_format import LINES, VERSION, End, Header, Line, SecretLine
from registry.store.rows import agent_from_row, save_states
from registry.store.secrets import adopt_exported, encrypted_for_export
from registry.store.tables import (
    OWNERS_TABLES,
    RECORD_TABLES,
    agents,
    approval_requirements,
    cards,
    endpoint_holds,
    history,
    leases,
    secrets,
    tasks,
    tokens,
)
from registry.store.writer import Commit

_BATCH = 250  # small, so that the event loop is never blocked for long
_OVERTAKEN = "An agent, card or token of the file was written here meanwhile. Nothing was imported. Try again."
_RECORD_TYPES = {table: record_type for record_type, table in RECORD_TABLES.items()}
_GATEWAYS_TABLES = (*OWNERS_TABLES, tasks)
_encode_lines = msgspec.json.Encoder().encode_lines


class Loaded(NamedTuple):
    """How many rows were imported or skipped, by table."""

    added: Counter[Table]
    lost: Counter[Table]  # the gateway's rows, if its secret could not be imported


async def dump(database: Database, write: Callable[[bytes], Awaitable[None]]) -> None:
    """Write everything as it stood at one moment."""
    count, keyring = 0, Keyring(database.settings)
    async with database.snapshot() as connection:
        await write(_encode_lines([Header("agent-registry-export", VERSION)]))
        for line in LINES:
            if line is SecretLine and not keyring.has_key:
                continue
            async for rows in (await connection.stream(_exported(line))).partitions(_BATCH):
                count += len(rows)
                await write(_encode_lines([_to_line(line, row._asdict(), keyring) for row in rows]))
    await write(_encode_lines([End(count)]))


async def load(database: Database, file: IO[bytes], actor: str, clock: Callable[[], float]) -> Loaded:
    """Add the rows of a file that `export_file.validate` has passed, all or none, and count them."""
    added, lost = Counter[Table](), Counter[Table]()
    keyring, has_same_secret = Keyring(database.settings), False
    digests: list[str] = []
    # The log's entries get their revisions only at the end, so that other writes need not wait for the rest.
    start = end = Position(-random.randrange(2**40, 2**62), "")
    async with database.long_write() as connection:
        is_new = not await connection.scalar(select(agents.c.id).limit(1))
        for table, numbered in _batches(file):
            if table is secrets:
                # Only a new registry takes the file's secret. Any other has signed ids and JWTs that are still in use.
                for row in numbered.values():
                    is_same = await adopt_exported(connection, keyring, row["name"], row["secret"], may_replace=is_new)
                    has_same_secret |= is_same and row["name"] == "gateway"
                continue
            if table in _GATEWAYS_TABLES and not has_same_secret:
                lost[table] += len(numbered)
                continue
            if table is approval_requirements:  # a node that starts with --require-approval has stored its own
                taken = set(await connection.scalars(select(table.c.id)))
                if not (numbered := {number: row for number, row in numbered.items() if row["id"] not in taken}):
                    continue
            elif table is agents or table in _RECORD_TYPES:
                await _refuse_clashes(database, connection, table, numbered)
            elif table is cards:
                digests += (row["digest"] for row in numbered.values())
            try:
                records = await _add(database, connection, table, list(numbered.values()), database.clock())
            except StatementError as error:
                if _is_data_error(error):
                    cause = f"The database cannot store a value in this row or the next {len(numbered) - 1}"
                    raise export_file.refusal(min(numbered), cause) from error
                if isinstance(error, IntegrityError):
                    raise Conflict(_OVERTAKEN) from error
                raise
            end = await _log(connection, end, actor, records, clock())
            added[table] += len(numbered)
            # The write that waits for us blocks all the others.
            if await connection.scalar(database.dialect.is_awaited):
                raise Conflict(_OVERTAKEN)
        position = await database.lock_head(connection)
        if await connection.scalar(select(func.count()).where(database.among(cards.c.digest, digests))) != len(digests):
            raise Conflict(_OVERTAKEN)
        if end != start:
            position = await changelog.move(connection, start, end, after=position)
        await connection.execute(database.dialect.move_head, position._asdict())
    return Loaded(added, lost)


def _to_line(line: type[Line], row: FileRow, keyring: Keyring) -> Line:
    if line is SecretLine:
        row["secret"] = encrypted_for_export(keyring, row["name"], row["secret"])
    return line(**row)


def _exported(line: type[Line]) -> Select[Any]:
    table = LINES[line]
    age = 1 - func.dense_rank().over(partition_by=history.c.agent_id, order_by=history.c.revision.desc())
    columns = [
        age.label(column.name) if column is history.c.revision else column
        for column in map(table.c.__getitem__, line.__struct_fields__)
    ]
    query = select(*columns).order_by(*(column.asc() for column in table.primary_key))
    if table is cards:  # leave out cards that nothing refers to
        naming = (column for other in LINES.values() for column in other.c if export_file.names_a_card(column))
        return query.where(cards.c.digest.in_(union(*map(select, naming))))
    if table is tasks:
        return query.where(tasks.c.slot.is_(None))
    # A generated admin token belongs to its data folder, and a session to its browser.
    return query.where(tokens.c.kind == "api") if table is tokens else query


def _batches(file: IO[bytes]) -> Iterator[tuple[Table, dict[int, FileRow]]]:
    """Yield the file's rows in batches, each of one table and keyed by line number."""
    for table, lines in groupby(export_file.read(file), key=lambda line: line[1]):
        while batch := {number: row for number, _, row in islice(lines, _BATCH)}:
            yield table, batch


async def _refuse_clashes(
    database: Database, connection: AsyncConnection, table: Table, numbered: dict[int, FileRow]
) -> None:
    for (column,) in export_file.unique_keys(table):
        numbers = {row[column.name]: number for number, row in numbered.items()}
        if taken := (await connection.execute(select(column, table.c.id).where(database.among(column, numbers)))).all():
            number, other = min((numbers[value], id) for value, id in taken)
            row = numbered[number]
            what = f"agent at {row['url']}" if table is agents else f"{table.name[:-1]} {row.get('name', row['id'])!r}"
            raise Conflict(
                f"Line {number}: The {what} is already in this registry, with the id {other}. Nothing was imported, "
                "as an import only adds. Remove it here first, or import into a new database."
            )


async def _add(
    database: Database, connection: AsyncConnection, table: Table, rows: list[FileRow], now: float
) -> list[Record]:
    """Store the rows and those derived from them, and return the records that belong in the change log."""
    if table is agents:
        return [*await _add_agents(database, connection, rows)]
    records: list[Record] = []
    if table in _RECORD_TYPES:
        fields = set(_RECORD_TYPES[table].__struct_fields__)  # a credential's row also holds its encrypted secrets
        records += (_RECORD_TYPES[table](**{name: row[name] for name in fields & row.keys()}) for row in rows)
        rows = [row | msgspec.structs.asdict(record) for row, record in zip(rows, records, strict=True)]
    if table is leases:
        rows = [row | {"expires_at": now + row["seconds"]} for row in rows]
    if table is tasks:
        rows = [row | {"node": ""} for row in rows]  # no such node exists, so a live one takes them over
    may_exist = table in (cards, endpoint_holds, *_GATEWAYS_TABLES)  # these rows outlast their agents
    await connection.execute(database.dialect.insert_new(table) if may_exist else table.insert(), rows)
    return records


async def _add_agents(database: Database, connection: AsyncConnection, rows: list[FileRow]) -> list[AgentRecord]:
    records = [agent_from_row(row) for row in rows]
    await save_states(database, connection, (), [AgentState(agent, _first_check(agent)) for agent in records])
    known = await load_cards(database, connection, {agent.card_digest for agent in records if agent.card_digest})
    if any(agent.card_digest not in known for agent in records if agent.card_digest):
        raise Conflict(_OVERTAKEN)  # a card that was here already has been pruned
    await add_skills(connection, {agent.id: known[agent.card_digest].card for agent in records if agent.card_digest})
    return records


def _first_check(agent: AgentRecord) -> CheckState:
    check = CheckState(agent.id, host_and_port(URL(agent.url)), owner=agent.owner)
    if agent.lease_end:
        return msgspec.structs.replace(check, lane=Lane.ROUTINE, due_at=NEVER)
    return msgspec.structs.replace(check, requested=1)


async def _log(connection: AsyncConnection, start: Position, actor: str, records: list[Record], now: float) -> Position:
    commit = Commit(start, datetime.fromtimestamp(now, UTC))
    for record in records:
        commit.add(actor, "import", None, record)
    await changelog.append(connection, commit.changes)
    return commit.end


def _is_data_error(error: StatementError) -> bool:
    # SQLSTATE classes for bad data and for limits; or a value that could not even be sent, such as the year 0.
    state = getattr(error.orig, "sqlstate", None) or ""
    return state.startswith(("22", "54")) or isinstance(error.orig, OverflowError | ValueError)
