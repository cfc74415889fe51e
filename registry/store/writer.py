"""The one way to change a record.

A write is a pure function from the stored state to the next. The writer runs it under the lock, stores the
difference with its history and its entry in the change log, and answers after the commit.
"""

import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.domain import sampling
from registry.domain.records import (
    REGISTERED,
    AgentRecord,
    AgentState,
    CardRecord,
    Clock,
    LogEntry,
    Position,
    PublishedCard,
    Record,
)
from registry.protocol.errors import NotFound, RegistryError
from registry.settings import Settings
from registry.store import changelog
from registry.store.batcher import Batcher
from registry.store.cards import add_skills, clear_skills, load_cards, row_count, save_cards
from registry.store.database import Database
from registry.store.history import record_history
from registry.store.rows import from_row, load_states, save_states
from registry.store.tables import RECORD_TABLES

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Record)


class Write(Struct, frozen=True):
    url_key: str
    actor: str
    action: str
    # May raise a RegistryError to refuse, and may run more than once.
    decide: Callable[[AgentState | None], AgentState | None]
    card: PublishedCard | None = None  # a card that the next state may refer to
    owner: str = ""  # the owner in whose queue it waits. Empty is the actor's
    urgent: bool = False  # bad news, which goes ahead of all other writes


class _RecordWrite(Struct, frozen=True):
    record_type: type[Record]
    id: str
    actor: str
    action: str
    decide: Callable[[Any], Record | None]


@dataclass(slots=True)
class Commit:
    start: Position
    at: datetime
    changes: list[LogEntry] = field(default_factory=list)
    cards: dict[str, CardRecord] = field(default_factory=dict)  # every card that a change brings in
    requests_check: bool = False

    @property
    def end(self) -> Position:
        return self.changes[-1].position if self.changes else self.start

    def add(self, actor: str, action: str, before: Record | None, after: Record | None) -> None:
        if before == after or not (record := after or before):
            return
        previous = self.end
        position = Position(previous.revision + 1, secrets.token_hex(4))
        self.changes.append(LogEntry(previous, position, self.at, actor, action, record.id, before, after))


class Writer:
    def __init__(self, database: Database, settings: Settings, clock: Clock) -> None:
        self._database, self._settings, self._wall_clock = database, settings, clock
        self.clock = database.clock  # for the deadlines that a write sets
        # Awaited before a write returns, so that the writer's next read shows the commit.
        self.listeners: list[Callable[[Commit], Awaitable[None]]] = []
        self._immediate: Batcher[Write | _RecordWrite, Any] = Batcher(self._write_all, size=_size)
        self._deferred: Batcher[Write | _RecordWrite, Any] = Batcher(self._write_all, linger=0.5, size=_size)

    def write(self, write: Write, *, deferred: bool = False) -> Awaitable[AgentState | None]:
        """Queue a write. Pass `deferred` if nobody is waiting for it, so that it can wait for a fuller batch."""
        batcher = self._deferred if deferred else self._immediate
        return batcher.submit(write, owner=write.owner or write.actor, urgent=write.urgent)

    def edit(
        self,
        agent: AgentRecord,
        actor: str,
        action: str,
        decide: Callable[[AgentState], AgentState | None],
        *,
        card: PublishedCard | None = None,
        deferred: bool = False,
        urgent: bool = False,
    ) -> Awaitable[AgentState | None]:
        """Change an existing agent. Raise `NotFound` if it has been removed since it was read."""

        def if_still_there(state: AgentState | None) -> AgentState | None:
            if state is None or state.agent.id != agent.id:
                raise NotFound(f"The agent {agent.id} has been removed.", code="unknown_agent")
            return decide(state)

        return self.write(
            Write(agent.url_key, actor, action, if_still_there, card, agent.owner, urgent), deferred=deferred
        )

    def write_record(
        self,
        record_type: type[R],
        id: str,
        actor: str,
        action: str,
        decide: Callable[[R | None], R | None],
        *,
        urgent: bool = False,
    ) -> Awaitable[R | None]:
        """Make, change or delete a record of `RECORD_TABLES`."""
        return self._immediate.submit(_RecordWrite(record_type, id, actor, action, decide), owner=actor, urgent=urgent)

    async def close(self) -> None:
        await self._immediate.close()
        await self._deferred.close()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[tuple[AsyncConnection, Commit]]:
        """Begin a write that touches other tables too. Each record that it changes must be added to the commit."""
        async with self._database.write() as (connection, position):
            commit = Commit(position, datetime.fromtimestamp(self._wall_clock(), UTC))
            yield connection, commit
            await changelog.append(connection, commit.changes)
            if commit.changes or commit.requests_check:
                await connection.execute(self._database.dialect.move_head, commit.end._asdict())
        for listener in self.listeners:
            try:
                await listener(commit)
            except Exception:  # the writes are committed, so they must neither fail nor run again
                log.exception("a listener failed after a commit")

    async def _write_all(self, writes: list[Write | _RecordWrite]) -> list[AgentState | Record | Exception | None]:
        results: list[AgentState | Record | Exception | None] = []
        async with self.transaction() as (connection, commit):
            url_keys = {write.url_key for write in writes if isinstance(write, Write)}
            stored = await load_states(self._database, connection, url_keys) if url_keys else {}
            states: dict[str, AgentState | None] = dict(stored)
            published: dict[str, PublishedCard] = {}
            for write in writes:
                try:
                    if isinstance(write, _RecordWrite):
                        results.append(await _write_record(connection, commit, write))
                        continue
                    before = states.get(write.url_key)
                    after = write.decide(before)
                    after = states[write.url_key] = after and sampling.follow(before, after, write.card, self.clock())
                except RegistryError as refusal:
                    results.append(refusal)
                    continue
                results.append(after)
                _log_step(commit, write, before, after)
                if write.card and after != before:
                    published[write.card.record.digest] = write.card
            final = [state for state in states.values() if state]
            await save_states(self._database, connection, stored.values(), final)
            await save_cards(self._database, connection, published.values())
            commit.cards = {digest: card.record for digest, card in published.items()}
            await self._record_updates(connection, commit, {state.agent.id for state in final})
        return results

    async def _record_updates(self, connection: AsyncConnection, commit: Commit, remaining: set[str]) -> None:
        """Keep the history and the rows of skills in step with the agents."""
        updates = [
            (change, change.before, change.after)
            for change in commit.changes
            if isinstance(change.before, AgentRecord)
            and isinstance(change.after, AgentRecord)
            and change.after.id in remaining
        ]
        new_cards = [update for update in updates if update[1].card_digest != update[2].card_digest]
        needed = changelog.card_digests([change for change, _, _ in new_cards]) - commit.cards.keys()
        commit.cards |= await load_cards(self._database, connection, needed)
        await clear_skills(self._database, connection, {old.id for _, old, _ in new_cards if old.card_digest})
        latest = {new.id: commit.cards[new.card_digest].card for _, _, new in new_cards if new.card_digest}
        await add_skills(connection, latest)
        await record_history(self._database, connection, updates, commit.cards, self._settings)


async def _write_record(connection: AsyncConnection, commit: Commit, write: _RecordWrite) -> Record | None:
    table = RECORD_TABLES[write.record_type]
    its_row = table.c.id == write.id
    row = (await connection.execute(select(table).where(its_row))).first()
    before = from_row(write.record_type, row._mapping) if row else None
    if (after := write.decide(before)) is None:
        await connection.execute(table.delete().where(its_row))
    elif after != before:
        await connection.execute(table.update().where(its_row) if before else table.insert(), asdict(after))
    commit.add(write.actor, write.action, before, after)
    return after


def _size(write: Write | _RecordWrite) -> int:
    """Estimate a write's cost in time or memory, in units of one plain registration."""
    if isinstance(write, _RecordWrite):
        return 10  # it needs statements of its own
    return 1 + (max(row_count(write.card.record.card) // 20, len(write.card.data) // 2048) if write.card else 0)


def _log_step(commit: Commit, write: Write, before: AgentState | None, after: AgentState | None) -> None:
    old, new = (state.agent if state else None for state in (before, after))
    if old and new and old.id != new.id:  # a new agent has taken the URL
        commit.add(write.actor, "replace", old, None)
        old = None
    commit.add(write.actor, write.action, old, new)
    commit.requests_check |= after is not None and after.check.due_at <= REGISTERED
