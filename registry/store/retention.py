"""Deletes what no reader needs any more, a little at a time, since every other write waits meanwhile."""

from sqlalchemy import func, select

from registry.store.cards import UNUSED_CARDS, drop_unused_cards
from registry.store.changelog import read_head
from registry.store.database import Database
from registry.store.tables import changes

_CHANGES_AT_ONCE, _CARDS_AT_ONCE = 5000, 100


async def prune(database: Database, log_retention: int) -> None:
    async with database.read(timeout=60) as connection:
        first_kept = (await read_head(connection)).position.revision - log_retention + 1
        first = await connection.scalar(select(func.coalesce(func.min(changes.c.revision), first_kept)))
        unused = list(await connection.scalars(UNUSED_CARDS))
    for start in range(first or 0, first_kept, _CHANGES_AT_ONCE):
        end = min(start + _CHANGES_AT_ONCE, first_kept)
        async with database.write() as (connection, _):
            await connection.execute(changes.delete().where(changes.c.revision.between(start, end - 1)))
    for start in range(0, len(unused), _CARDS_AT_ONCE):
        async with database.write() as (connection, _):
            await drop_unused_cards(database, connection, unused[start : start + _CARDS_AT_ONCE])
