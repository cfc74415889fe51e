"""Secrets that every node shares. They pass through no change log, and are in no export."""

from secrets import token_bytes

from sqlalchemy import select

from registry.store.database import Database
from registry.store.tables import secrets


async def shared_secret(database: Database, name: str) -> bytes:
    """The first node that asks for it makes it."""
    while True:
        async with database.read() as connection:
            if secret := await connection.scalar(select(secrets.c.secret).where(secrets.c.name == name)):
                return bytes(secret)
        async with database.write() as (connection, _):
            await connection.execute(database.dialect.insert_new(secrets), {"name": name, "secret": token_bytes(32)})
