"""The change log. Followers apply it, watchers are told of it, and admins read it as the audit trail."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Row, func, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.domain.records import RECORD_TYPES, AgentRecord, CardRecord, LogEntry, Position, Record
from registry.store import annex
from registry.store.cards import CARD_RECORDS, card_from_row, load_cards
from registry.store.database import Database
from registry.store.history import read_since
from registry.store.rows import agent_from_row, from_row
from registry.store.tables import RECORD_TABLES, agents, cards, changes, head

_CARD_BYTES_AT_ONCE = 16 * 2**20
_TYPE_NAMES = {record_type: name for name, record_type in RECORD_TYPES.items()}


class Head(Struct, frozen=True):
    position: Position
    crawled_at: float
    unreliable_at: float


class Snapshot(Struct, frozen=True):
    position: Position
    records: list[Record]
    recent: list[LogEntry]
    cards: dict[str, CardRecord]
    since: dict[str, datetime]


async def append(connection: AsyncConnection, entries: Sequence[LogEntry]) -> None:
    """Insert the entries. The caller must then move the head."""
    if entries:
        await connection.execute(changes.insert(), [_to_row(change) for change in entries])


async def move(connection: AsyncConnection, start: Position, end: Position, *, after: Position) -> Position:
    """Renumber the entries between two provisional positions, so that they follow `after`. Returns the new end."""
    first, shift = start.revision + 1, after.revision - start.revision
    await connection.execute(changes.update().where(changes.c.revision == first).values(previous_nonce=after.nonce))
    provisional = changes.c.revision.between(first, end.revision)
    await connection.execute(changes.update().where(provisional).values(revision=changes.c.revision + shift))
    return Position(end.revision + shift, end.nonce)


async def read_head(connection: AsyncConnection) -> Head:
    row = (await connection.execute(select(head))).one()
    return Head(Position(row.revision, row.nonce), row.crawled_at, row.unreliable_at)


async def read_changes(connection: AsyncConnection, after: int, limit: int) -> list[LogEntry]:
    query = select(changes).where(changes.c.revision > after).order_by(changes.c.revision).limit(limit)
    return [_from_row(row) for row in await connection.execute(query)]


async def read_snapshot(database: Database, backlog: int) -> Snapshot:
    """Read every record at one revision, with the last `backlog` changes that led there."""
    async with database.snapshot() as connection:
        position = (await read_head(connection)).position
        try:
            recent = await read_changes(connection, position.revision - backlog, backlog)
        except msgspec.DecodeError:
            recent = []  # only watchers need them, and a damaged entry must not keep a node from starting
        records: list[Record] = []
        for record_type, table in RECORD_TABLES.items():
            records += [from_row(record_type, row._mapping) for row in await connection.execute(select(table))]
        known: dict[str, CardRecord] = {}
        # Stream in parts, so that the rows are never all in memory and the event loop is not blocked.
        async for rows in (await connection.stream(select(agents))).partitions(1000):
            records += [agent_from_row(row._asdict()) for row in rows]
        recent = _completed(recent, records)
        current = CARD_RECORDS.where(cards.c.digest.in_(select(agents.c.card_digest)))
        async for card_rows in (await connection.stream(current)).partitions(1000):
            known |= {row.digest: card_from_row(row, database.settings) for row in card_rows}

        def replaced(entries: Sequence[LogEntry]) -> set[str]:
            return {digest for digest in card_digests(entries) if digest not in known}

        recent = (await within_bytes(database, connection, recent[::-1], replaced))[::-1]
        known |= await load_cards(database, connection, replaced(recent))
        return Snapshot(position, records, recent, known, await read_since(connection))


async def within_bytes(
    database: Database,
    connection: AsyncConnection,
    entries: list[LogEntry],
    digests_of: Callable[[Sequence[LogEntry]], set[str]],
) -> list[LogEntry]:
    """Return the first entries, stopping once their cards pass `_CARD_BYTES_AT_ONCE`."""
    if not (digests := digests_of(entries)):
        return entries
    query = select(cards.c.digest, func.length(cards.c.published)).where(database.among(cards.c.digest, digests))
    sizes, total = dict((await connection.execute(query)).all()), 0
    for count, entry in enumerate(entries, start=1):
        total += sum(sizes.pop(digest, 0) for digest in digests_of([entry]))
        if total > _CARD_BYTES_AT_ONCE:
            return entries[:count]
    return entries


class AuditScope(NamedTuple):
    """Which changes to read. None is no restriction."""

    actor: str | None = None  # a token's name, with or without its id
    subject: str | None = None
    text: str | None = None  # in the action, or in the record before or after it
    subjects_with_text: Collection[str] = ()  # subjects whose name has the text, though their record does not
    since: datetime | None = None
    until: datetime | None = None


async def read_audit(
    database: Database, scope: AuditScope, *, before: int | None, limit: int
) -> tuple[list[LogEntry], int]:
    """Return changes, newest first, and how many there are in all."""
    wanted = list(_in_scope(database, scope))
    query = select(changes).where(*wanted).order_by(changes.c.revision.desc()).limit(limit)
    # The log has no gaps, so its length is read from the two ends of an index.
    count = func.count() if wanted else func.max(changes.c.revision) - func.min(changes.c.revision) + 1
    async with database.read() as connection:
        rows = (await connection.execute(query if before is None else query.where(changes.c.revision < before))).all()
        has_all = before is None and len(rows) < limit  # which saves a search its second scan of the log
        total = len(rows) if has_all else await connection.scalar(select(count).select_from(changes).where(*wanted))
    return [_from_row(row) for row in rows], total or 0


def _in_scope(database: Database, scope: AuditScope) -> Iterator[ColumnElement[bool]]:
    log = changes.c
    if scope.actor:
        yield (log.actor == scope.actor) | log.actor.startswith(f"{scope.actor} (", autoescape=True)
    if scope.subject:
        yield log.subject == scope.subject
    if scope.text:
        has_text = (column.icontains(scope.text, autoescape=True) for column in (log.action, log.before, log.after))
        yield or_(database.among(log.subject, scope.subjects_with_text), *has_text)
    if scope.since:
        yield log.at >= scope.since
    if scope.until:
        yield log.at < scope.until


def card_digests(entries: Sequence[LogEntry]) -> set[str]:
    records = (record for change in entries for record in (change.before, change.after))
    return {record.card_digest for record in records if isinstance(record, AgentRecord) and record.card_digest}


def new_card_digests(entries: Sequence[LogEntry]) -> set[str]:
    """Return the digests of the cards that these changes bring in."""
    brought = set()
    for change in entries:
        new, old = (getattr(record, "card_digest", None) for record in (change.after, change.before))
        if new and new != old:
            brought.add(new)
    return brought


def _completed(entries: list[LogEntry], records: list[Record]) -> list[LogEntry]:
    """Return the entries with each agent's annex filled in as it was at the time, working back from `records`."""
    known = {record.id: record for record in records if isinstance(record, AgentRecord)}
    completed = []
    for entry in reversed(entries):
        before, after = entry.before, entry.after
        if isinstance(after, AgentRecord) and after.id in known:
            assert before is None or isinstance(before, AgentRecord)
            after, before = (
                annex.complete(after, before, known[after.id]),
                before and annex.complete(before, after, known[after.id]),
            )
        if isinstance(before, AgentRecord):
            known[before.id] = before
        completed.append(msgspec.structs.replace(entry, before=before, after=after))
    return completed[::-1]


def _to_row(change: LogEntry) -> dict[str, Any]:
    record = change.after or change.before
    assert record is not None
    return {
        **change.position._asdict(),
        "previous_nonce": change.previous.nonce,
        "at": change.at,
        "actor": change.actor,
        "action": change.action,
        "kind": _TYPE_NAMES[type(record)],
        "subject": change.subject,
        "before": change.before and msgspec.json.encode(change.before).decode(),
        "after": change.after and msgspec.json.encode(change.after).decode(),
    }


def _from_row(row: Row[Any]) -> LogEntry:
    record_type = RECORD_TYPES.get(row.kind)
    before, after = (
        msgspec.json.decode(text, type=record_type) if record_type and text else None
        for text in (row.before, row.after)
    )
    previous, position = Position(row.revision - 1, row.previous_nonce), Position(row.revision, row.nonce)
    return LogEntry(previous, position, row.at, row.actor, row.action, row.subject, before, after)
