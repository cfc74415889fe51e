"""Deletes what no reader needs any more."""

from registry.store.cards import drop_unused_cards
from registry.store.database import Database
from registry.store.tables import changes


async def prune(database: Database, log_retention: int) -> None:
    async with database.write(timeout=60) as (connection, position):
        await connection.execute(changes.delete().where(changes.c.revision <= position.revision - log_retention))
        await drop_unused_cards(database, connection)
