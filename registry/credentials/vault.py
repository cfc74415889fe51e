"""This process's decrypted credentials."""

import logging
from collections.abc import Collection

from registry.credentials.credential import OpenCredential
from registry.credentials.errors import CredentialError, WrongKey
from registry.domain.credentials import credential_id
from registry.domain.records import AgentRecord, CredentialRecord
from registry.outbound.client import OutboundClient
from registry.store.credentials import StoredCredential, load_credentials
from registry.store.database import Database
from registry.store.encryption import Keyring

log = logging.getLogger(__name__)

NOT_STORED = "Its owner has no credential of the name that it gives. Store one, or remove `credential` from the agent."


class Vault:
    """Caches each credential until it is replaced, so that requests share its OAuth token and its connections."""

    def __init__(self, database: Database, outbound: OutboundClient) -> None:
        self._database, self._outbound = database, outbound
        self.keyring = Keyring(database.settings)
        self._open: dict[str, OpenCredential] = {}
        self._unreadable: set[str] = set()

    async def read(self, agent: AgentRecord) -> OpenCredential | None:
        """Return the agent's credential as the database has it now, or None if the agent names none."""
        return await self._read(credential_id(agent.owner, agent.credential)) if agent.credential else None

    async def open(self, record: CredentialRecord) -> OpenCredential:
        """Return the credential for a record from the directory.

        This runs a query only if the credential has changed.
        """
        return self._current(record) or await self._read(record.id)

    async def preload(self, records: Collection[CredentialRecord]) -> set[str]:
        """Decrypt these ahead of their use, and return the ids of those that this node cannot decrypt."""
        if not (ids := [record.id for record in records if not self._current(record)]):
            return set()
        return {id for id, stored in (await self._load(ids)).items() if not self._decrypt(stored)}

    def forget(self, id: str) -> None:
        self._open.pop(id, None)
        self._unreadable.discard(id)

    def _current(self, record: CredentialRecord) -> OpenCredential | None:
        known = self._open.get(record.id)
        return known if known and known.record.digest == record.digest else None

    async def _read(self, id: str) -> OpenCredential:
        if not (stored := (await self._load([id])).get(id)):
            self.forget(id)
            raise CredentialError(NOT_STORED)
        if not (credential := self._decrypt(stored)):
            raise WrongKey
        return credential

    async def _load(self, ids: Collection[str]) -> dict[str, StoredCredential]:
        async with self._database.read() as connection:
            return await load_credentials(self._database, connection, ids)

    def _decrypt(self, stored: StoredCredential) -> OpenCredential | None:
        record = stored.record
        if known := self._current(record):
            return known
        if not (secrets := stored.decrypt(self.keyring)):
            if record.id not in self._unreadable:
                self._unreadable.add(record.id)
                log.error(str(WrongKey()), extra={"owner": record.owner, "credential": record.name})
            return None
        self._unreadable.discard(record.id)
        self._open[record.id] = OpenCredential(record, secrets, self._outbound, self._database.clock)
        return self._open[record.id]
