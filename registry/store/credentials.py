"""Credentials. Their records go through the change log, and their encrypted secrets stay out of it."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import Row, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.domain.records import CredentialRecord, digest
from registry.protocol.credentials import Secrets
from registry.store.database import Database
from registry.store.encryption import Keyring
from registry.store.rows import from_row
from registry.store.tables import credentials


class StoredCredential(NamedTuple):
    record: CredentialRecord
    encrypted: bytes

    @classmethod
    def encrypt(cls, keyring: Keyring, record: CredentialRecord, secrets: Secrets) -> "StoredCredential":
        encrypted = keyring.encrypt(msgspec.json.encode(secrets), _context(record))
        return cls(replace(record, digest=digest(encrypted)), encrypted)

    def decrypt(self, keyring: Keyring) -> Secrets | None:
        data = keyring.decrypt(self.encrypted, _context(self.record))
        return None if data is None else msgspec.json.decode(data, type=Secrets)


async def load_credentials(
    database: Database, connection: AsyncConnection, ids: Collection[str]
) -> dict[str, StoredCredential]:
    rows = await connection.execute(select(credentials).where(database.among(credentials.c.id, ids)))
    return {row.id: _from_row(row) for row in rows}


async def count_credentials(connection: AsyncConnection, owner: str) -> int:
    return await connection.scalar(select(func.count()).where(credentials.c.owner == owner)) or 0


async def save_credential(connection: AsyncConnection, stored: StoredCredential) -> None:
    await connection.execute(credentials.delete().where(credentials.c.id == stored.record.id))
    await connection.execute(credentials.insert(), asdict(stored.record) | {"encrypted": stored.encrypted})


def _from_row(row: Row[tuple[object, ...]]) -> StoredCredential:
    return StoredCredential(from_row(CredentialRecord, row._mapping), bytes(row.encrypted))


def _context(record: CredentialRecord) -> str:
    """Return the data that encryption authenticates.

    If someone edits a row or an export to give a secret another owner or other prefixes, the secret no longer decrypts.
    """
    return msgspec.json.encode(["credential", record.id, record.owner, record.prefixes, record.reach]).decode()
