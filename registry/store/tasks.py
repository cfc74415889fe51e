"""The statements on conversations, idempotency keys, listed tasks and push targets."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Insert, bindparam, func, select, text, tuple_

from registry.domain.slots import StoredTask
from registry.domain.tasks import KEY_SECONDS, Conversation, IdempotencyKey, ListedTask, PushTarget
from registry.store.database import TIMEOUT, Database
from registry.store.tables import conversations, idempotency_keys, listed_tasks, push_targets, tasks
from registry.store.write_behind import Columns, upsert_rows


async def _write(database: Database, upsert: Insert) -> None:
    async with database.statement() as connection:
        await connection.execute(upsert)


async def _written_ids(database: Database, upsert: Insert) -> set[str]:
    async with database.statement() as connection:
        return set(await connection.scalars(upsert.returning(upsert.table.c.id)))


class ConversationStore:
    def __init__(self, database: Database) -> None:
        self._database, ids = database, bindparam("ids", type_=database.dialect.text_list)
        self._read = select(conversations).where(database.dialect.among(conversations.c.id, ids))

    async def read(self, ids: Collection[str], timeout: float = TIMEOUT) -> dict[str, Conversation]:
        async with self._database.read(timeout) as connection:
            return {row.id: Conversation(*row) for row in await connection.execute(self._read, {"ids": list(ids)})}

    async def moves_since(self, time: float) -> dict[str, int]:
        """Return how often each conversation has moved, for those that have, and that were written since a time."""
        columns = conversations.c
        moved = select(columns.id, columns.moves).where(text("moves > 0"), columns.used_at > time)  # as in the index
        async with self._database.read() as connection:
            return dict((await connection.execute(moved)).all())

    async def save(self, rows: Sequence[Conversation]) -> set[str]:
        """Store the rows, and return the ids of those that were stored. Another node has placed or moved the rest."""
        stored = conversations.c

        def replaces(new: Columns) -> ColumnElement[bool]:
            return (new.moves > stored.moves) | ((new.moves == stored.moves) & (new.agent_id == stored.agent_id))

        return await _written_ids(self._database, upsert_rows(self._database, conversations, rows, replaces))


class KeyStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def claim(self, keys: Sequence[IdempotencyKey]) -> list[IdempotencyKey | None]:
        """Store each key that is new or has expired. Return the rows as they then stand, or None if one is gone."""
        database, stored = self._database, idempotency_keys.c
        firsts = {key.id: key for key in reversed(keys)}
        claiming = upsert_rows(
            database, idempotency_keys, [*firsts.values()], lambda new: stored.used_at < new.used_at - KEY_SECONDS
        )
        rows = {id: firsts[id] for id in await _written_ids(database, claiming)}
        if taken := firsts.keys() - rows.keys():
            async with database.read() as connection:
                found = await connection.execute(select(idempotency_keys).where(database.among(stored.id, taken)))
                rows |= {row.id: IdempotencyKey(*row) for row in found}
        return [rows.get(key.id) for key in keys]

    async def save(self, keys: list[IdempotencyKey]) -> None:
        """Store the keys, each only if the same call still holds it."""
        database, holder = self._database, idempotency_keys.c.holder
        while keys:
            distinct = {key.id: key for key in keys}
            saving = upsert_rows(database, idempotency_keys, [*distinct.values()], lambda new: new.holder == holder)
            await _write(database, saving)
            keys = [key for key in keys if distinct[key.id] is not key]


class TaskFilter(NamedTuple):
    owner: str
    scope: str
    context_key: str = ""
    states: Collection[str] = ()
    changed_since: float | None = None
    left_out: Collection[str] = ()  # agents' ids


class ListedTaskStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, rows: Sequence[ListedTask]) -> None:
        stored = listed_tasks.c

        def replaces(new: Columns) -> ColumnElement[bool]:
            # If the agent gives no time, only a new state counts as a change. Otherwise every poll would be one.
            has_new_time = (new.status_at != new.used_at) & (new.status_at != stored.status_at)
            return (new.used_at >= stored.used_at) & ((new.state != stored.state) | has_new_time)

        await _write(self._database, upsert_rows(self._database, listed_tasks, rows, replaces))

    async def count_by_agent(self, which: TaskFilter) -> dict[str, int]:
        counts = select(listed_tasks.c.agent_id, func.count()).where(*self._conditions(which))
        async with self._database.read() as connection:
            return dict((await connection.execute(counts.group_by(listed_tasks.c.agent_id))).all())

    async def page(self, which: TaskFilter, limit: int, after: tuple[float, str] | None = None) -> list[ListedTask]:
        """Return a page of tasks, the one with the latest status first."""
        order = listed_tasks.c.status_at, listed_tasks.c.id
        query = select(listed_tasks).where(*self._conditions(which))
        if after:
            query = query.where(tuple_(*order) < after)
        async with self._database.read() as connection:
            rows = await connection.execute(query.order_by(*(column.desc() for column in order)).limit(limit))
            return [ListedTask(*row) for row in rows]

    async def read(self, id: str) -> ListedTask | None:
        async with self._database.read() as connection:
            row = (await connection.execute(select(listed_tasks).where(listed_tasks.c.id == id))).first()
        return ListedTask(*row) if row else None

    def _conditions(self, which: TaskFilter) -> list[ColumnElement[bool]]:
        columns, among = listed_tasks.c, self._database.among
        conditions = [columns.owner == which.owner, columns.scope == which.scope]
        if which.context_key:
            conditions.append(columns.context_key == which.context_key)
        if which.states:
            conditions.append(among(columns.state, which.states))
        if which.changed_since is not None:
            conditions.append(columns.status_at >= which.changed_since)
        if which.left_out:
            conditions.append(~among(columns.agent_id, which.left_out))
        return conditions


class PushStore:
    def __init__(self, database: Database) -> None:
        self._database, columns = database, push_targets.c
        is_this = columns.id == bindparam("target")
        self._of_task = select(push_targets).where(columns.task_key == bindparam("key")).order_by(columns.used_at)
        is_due = (columns.pushed != bindparam("status")) & (columns.not_before <= bindparam("now"))
        self._claim = push_targets.update().where(is_this, is_due)
        self._record = push_targets.update().where(is_this)
        self._save, self._save_watch = database.replace(push_targets), database.dialect.insert_new(tasks)

    async def save_watch(self, watch: StoredTask) -> None:
        async with self._database.statement() as connection:
            await connection.execute(self._save_watch, asdict(watch))

    async def save(self, target: PushTarget) -> None:
        async with self._database.statement() as connection:
            await connection.execute(self._save, asdict(target))

    async def followed(self, task_keys: Collection[str]) -> set[str]:
        """Return those of these tasks that have a push target."""
        found = select(push_targets.c.task_key).where(self._database.among(push_targets.c.task_key, task_keys))
        async with self._database.read() as connection:
            return set(await connection.scalars(found))

    async def of_task(self, task_key: str) -> list[PushTarget]:
        async with self._database.read() as connection:
            return [PushTarget(*row) for row in await connection.execute(self._of_task, {"key": task_key})]

    async def delete(self, id: str) -> None:
        async with self._database.statement() as connection:
            await connection.execute(push_targets.delete().where(push_targets.c.id == id))

    async def claim(self, id: str, status: str, now: float, until: float) -> bool:
        """Claim the push of a status, so that two nodes that watch one task do not both push it."""
        async with self._database.statement() as connection:
            values = {"target": id, "status": status, "now": now, "not_before": until}
            return bool((await connection.execute(self._claim, values)).rowcount)

    async def record(self, id: str, pushed: str, not_before: float = 0.0) -> None:
        async with self._database.statement() as connection:
            await connection.execute(self._record, {"target": id, "pushed": pushed, "not_before": not_before})
