"""Counts and deletes what an owner's calls have left in the tables that are outside the change log."""

from typing import Any

from sqlalchemy import Column, ColumnElement, func, select

from registry.store.database import Database
from registry.store.tables import OWNERS_TABLES, call_log, evidence, tasks, usage_counts, usage_series

_DELETED_AT_ONCE = 500  # every other write waits meanwhile


async def count_calls_of(database: Database, owner: str) -> int:
    async with database.read(timeout=60) as connection:
        count = select(func.count()).where(call_log.c.caller == owner, call_log.c.attempt == 0)
        return await connection.scalar(count) or 0


async def has_usage(database: Database, owner: str) -> bool:
    async with database.read() as connection:
        return (
            await connection.scalar(select(usage_series.c.id).where(usage_series.c.caller == owner).limit(1))
            is not None
        )


async def delete_calls_of(database: Database, owner: str) -> None:
    """Delete all traces of the owner's calls, except tasks that hold a slot. Others' calls to its agents stay."""
    await _delete(database, call_log.c.id, call_log.c.caller == owner)
    await _delete(database, usage_series.c.id, usage_series.c.caller == owner, usage_counts.c.series_id)
    await _delete(database, evidence.c.witness, evidence.c.witness == owner)
    await _delete(database, tasks.c.id, (tasks.c.owner == owner) & tasks.c.slot.is_(None))
    for table in OWNERS_TABLES:
        await _delete(database, table.c.id, table.c.owner == owner)


async def _delete(database: Database, key: Column[Any], which: ColumnElement[bool], *referring: Column[Any]) -> None:
    """Delete the rows that match, and those of other tables whose `referring` column has their key."""
    while True:
        async with database.read(timeout=60) as connection:
            keys = set(await connection.scalars(select(key).where(which).limit(_DELETED_AT_ONCE)))
        if not keys:
            return
        async with database.write(timeout=60) as (connection, _):
            for column in (*referring, key):
                await connection.execute(column.table.delete().where(database.among(column, keys)))
