"""Each agent's card versions and status changes, of which the newest are kept."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import case, func, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.cards import diff, summarize
from registry.domain.lifecycle import STATUS_OF, condition_of
from registry.domain.records import AgentRecord, CardRecord, LogEntry
from registry.protocol.schemas import HistoryEntry
from registry.settings import Settings
from registry.store.cards import drop_unused_cards
from registry.store.database import Database
from registry.store.tables import agents, history

# A change to an agent that still exists, with its record before and after.
AgentUpdate = tuple[LogEntry, AgentRecord, AgentRecord]

_TRANSIENT = ("card_unreachable", "card_failing")


class CardVersion(NamedTuple):
    at: datetime
    version: str
    digest: str


async def read_history(database: Database, agent_id: str) -> list[tuple[int, HistoryEntry]]:
    """Return an agent's history, oldest first, with the revision of each entry."""
    async with database.read() as connection:
        rows = await connection.execute(
            select(history).where(history.c.agent_id == agent_id).order_by(history.c.revision)
        )
    entries, last = [], None
    for row in rows:
        condition = row.condition or row.status
        summary = (
            summarize(row.changes) if row.changes else f"{'Stayed' if condition == last else 'Became'} {condition}"
        )
        last = condition if row.kind == "status" else last
        breaking = row.changes.breaking if row.changes else ()
        entry = HistoryEntry(
            row.at, row.kind, row.status, row.reason, summary, row.version, row.changes, condition, breaking
        )
        entries.append((row.revision, entry))
    return entries


async def read_card_versions(database: Database, agent_id: str) -> list[CardVersion]:
    """Return an agent's card versions, oldest first."""
    query = select(history.c.at, history.c.version, history.c.card_digest).order_by(history.c.revision)
    async with database.read() as connection:
        rows = await connection.execute(query.where(history.c.agent_id == agent_id, history.c.kind == "card"))
    return [CardVersion(*row) for row in rows]


async def read_since(connection: AsyncConnection) -> dict[str, datetime]:
    """Return the time at which each agent that is not live, or is degraded, came into its condition."""
    ids = select(agents.c.id).where((agents.c.status != "live") | agents.c.degraded.is_not(None))
    latest = select(history.c.agent_id, func.max(history.c.at).label("at")).where(history.c.kind == "status")
    rows = await connection.execute(latest.where(history.c.agent_id.in_(ids)).group_by(history.c.agent_id))
    return {row.agent_id: row.at for row in rows}


async def record_history(
    database: Database,
    connection: AsyncConnection,
    updates: Sequence[AgentUpdate],
    cards: Mapping[str, CardRecord],
    settings: Settings,
) -> None:
    if not (rows := [row for update in updates for row in _rows(*update, cards)]):
        return
    await connection.execute(history.insert(), rows)
    # Most updates are first verdicts, whose histories are too short to need trimming.
    if grown := {
        after.id for _, before, after in updates if before.card_digest or condition_of(before)[0] != "pending"
    }:
        await _trim(database, connection, grown, settings)


def _rows(
    change: LogEntry, before: AgentRecord, after: AgentRecord, cards: Mapping[str, CardRecord]
) -> Iterator[dict[str, Any]]:
    condition, reason = condition_of(after)
    row = {
        "agent_id": after.id,
        "revision": change.position.revision,
        "at": change.at,
        "status": STATUS_OF[condition],
        "condition": condition,
        "reason": reason,
    }
    if after.card_digest and after.card_digest != before.card_digest:
        card = cards[after.card_digest].card
        changes = diff(cards[before.card_digest].card if before.card_digest else None, card)
        yield row | {"kind": "card", "card_digest": after.card_digest, "version": card.version, "changes": changes}
    row |= {"kind": "status", "card_digest": None, "version": None, "changes": None}
    if condition != condition_of(before)[0]:
        yield row
    elif condition in ("live", "unproved") and (errors := _errors(after)).keys() != _errors(before).keys():
        # A live agent can gain or lose an error, such as a broken card that leaves the last good one in use.
        yield row | {"reason": " ".join(errors.values()) or "Its check no longer finds an error."}


def _errors(agent: AgentRecord) -> dict[str, str]:
    problems = agent.verdict.problems
    return {it.code: it.message for it in problems if it.severity == "error" and it.code not in _TRANSIENT}


async def _trim(database: Database, connection: AsyncConnection, agent_ids: set[str], settings: Settings) -> None:
    key = (history.c.agent_id, history.c.revision, history.c.kind)
    age = func.row_number().over(partition_by=(history.c.agent_id, history.c.kind), order_by=history.c.revision.desc())
    aged = select(*key, age.label("age")).where(database.among(history.c.agent_id, agent_ids)).subquery()
    kept = case((aged.c.kind == "card", settings.history_cards), else_=settings.history_statuses)
    excess = select(aged.c.agent_id, aged.c.revision, aged.c.kind).where(aged.c.age > kept)
    trimmed = await connection.scalars(
        history.delete().where(tuple_(*key).in_(excess)).returning(history.c.card_digest)
    )
    if digests := set(filter(None, trimmed)):
        await drop_unused_cards(database, connection, digests)
