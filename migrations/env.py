"""Runs the migrations on the registry's own connection or, from Alembic's command line, on a new one."""

import asyncio
import os
from typing import Any, Literal

from alembic import context
from sqlalchemy import Connection, TypeDecorator

from registry.settings import Settings, variable
from registry.store.database import Database
from registry.store.tables import metadata


def render_item(kind: str, item: Any, autogen_context: Any) -> str | Literal[False]:
    # A migration names plain column types, so that it never changes with the code.
    return f"sa.{item.impl_instance!r}" if kind == "type" and isinstance(item, TypeDecorator) else False


def run(connection: Connection) -> None:
    # No batch mode: on SQLite it drops a table to change it, and the rows that refer to that table would go too.
    context.configure(connection=connection, target_metadata=metadata, render_item=render_item)
    with context.begin_transaction():
        context.run_migrations()


async def run_alone() -> None:
    settings = Settings(database_url=os.environ.get(variable("database_url")))
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = Database(settings)
    async with database.dialect.engine.begin() as connection:
        await connection.execute(database.dialect.begin_migration)
        await connection.run_sync(run)
    await database.close()


if connection := context.config.attributes.get("connection"):
    run(connection)
else:
    asyncio.run(run_alone())
