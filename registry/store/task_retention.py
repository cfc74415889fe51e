"""Bounds what the gateway remembers, in days and in rows. One owner's rows never push out another's."""

from typing import Any

from sqlalchemy import ColumnElement, Select, Table, func, select

from registry.calling.a2a.model import ACTIVE, INTERRUPTED
from registry.store.database import Database
from registry.store.tables import listed_tasks

_DELETED_AT_ONCE = 1000


async def expire(database: Database, table: Table, before: float) -> dict[str, int]:
    """Delete the rows last used before a time, and return how many rows each owner has left."""
    is_old = table.c.used_at < before
    await _delete(database, table, select(table.c.id).where(is_old), is_old)
    async with database.read(timeout=60) as connection:
        return dict((await connection.execute(select(table.c.owner, func.count()).group_by(table.c.owner))).all())


async def evict(database: Database, table: Table, owner: str, count: int) -> None:
    """Delete an owner's least recently used rows. Tasks that have not ended go last."""
    is_open = [table.c.state.in_((*ACTIVE, *INTERRUPTED))] if table is listed_tasks else []
    oldest = select(table.c.id).where(table.c.owner == owner).order_by(*is_open, table.c.used_at).limit(count)
    await _delete(database, table, oldest)


async def _delete(database: Database, table: Table, chosen: Select[Any], *still: ColumnElement[bool]) -> None:
    async with database.read(timeout=60) as connection:
        ids = list(await connection.scalars(chosen))
    for start in range(0, len(ids), _DELETED_AT_ONCE):
        among = database.among(table.c.id, ids[start : start + _DELETED_AT_ONCE])
        unlocked = select(table.c.id).where(among, *still).with_for_update(skip_locked=True)
        async with database.statement() as connection:
            await connection.execute(table.delete().where(table.c.id.in_(unlocked)))
