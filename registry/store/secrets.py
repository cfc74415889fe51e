"""Secrets that every node shares. They pass through no change log, and an export holds them only encrypted."""

from secrets import token_bytes

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.store.database import Database
from registry.store.encryption import Keyring
from registry.store.tables import secrets


async def shared_secret(database: Database, name: str) -> bytes:
    """Return the secret of this name, and generate it if no node has yet."""
    while True:
        async with database.read() as connection:
            if secret := await connection.scalar(select(secrets.c.secret).where(secrets.c.name == name)):
                return bytes(secret)
        async with database.write() as (connection, _):
            await connection.execute(database.dialect.insert_new(secrets), {"name": name, "secret": token_bytes(32)})


def encrypted_for_export(keyring: Keyring, name: str, secret: bytes) -> bytes:
    return keyring.encrypt(secret, f"shared secret {name}")


async def adopt_exported(
    connection: AsyncConnection, keyring: Keyring, name: str, encrypted: bytes, *, may_replace: bool
) -> bool:
    """Put an export's secret in place of this registry's own. Return whether the two are the same afterwards."""
    if not (secret := keyring.decrypt(encrypted, f"shared secret {name}")):
        return False
    if may_replace:
        await connection.execute(secrets.delete().where(secrets.c.name == name))
        await connection.execute(secrets.insert(), {"name": name, "secret": secret})
    return bool(secret == await connection.scalar(select(secrets.c.secret).where(secrets.c.name == name)))
