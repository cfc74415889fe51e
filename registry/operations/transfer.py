"""Export and import, which back a registry up or move it to another database."""

import asyncio
import tempfile
from collections import Counter
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import suppress
from typing import IO, Annotated

from msgspec import Meta, Struct
from sqlalchemy import Table

from registry.credentials.vault import Vault
from registry.directory.follower import Follower
from registry.domain.permissions import Caller
from registry.domain.records import Clock, CredentialRecord
from registry.operations.gateway.gateway import Gateway
from registry.protocol.errors import RegistryUnavailable, TooLarge
from registry.store import export_file, transfer
from registry.store.cards import reread_cards
from registry.store.database import Database
from registry.store.tables import (
    agents,
    conversations,
    credentials,
    idempotency_keys,
    listed_tasks,
    push_targets,
    tokens,
)

_NAMES = {
    listed_tasks: "tasks",
    conversations: "conversations",
    push_targets: "push configurations",
    idempotency_keys: "idempotency keys",
}


class Imported(Struct, frozen=True, omit_defaults=True):
    """How many records of each kind were added."""

    agents: int
    tokens: int
    credentials: int = 0
    unreadable: Annotated[int, Meta(description="The registry's credentials that this node cannot decrypt.")] = 0
    lost: Annotated[str, Meta(description="What was left out, because the gateway's secret did not come along.")] = ""


class Transfer:
    def __init__(self, database: Database, follower: Follower, vault: Vault, gateway: Gateway, clock: Clock) -> None:
        self._settings, self._database, self._follower, self._clock = database.settings, database, follower, clock
        self._vault, self._gateway = vault, gateway

    async def export(self, caller: Caller, write: Callable[[bytes], Awaitable[None]]) -> None:
        caller.require_admin()
        with suppress(RegistryUnavailable):  # a read-only database can still be exported
            await self._gateway.tasks.flush()
        await transfer.dump(self._database, write)

    async def import_(self, caller: Caller, content: AsyncIterable[bytes]) -> Imported:
        """Add an export file's contents, all or nothing. Existing data stays, and a file that conflicts is refused."""
        caller.require_admin()
        # On SQLite an import blocks all other writes, so it starts only once the whole file is received and validated.
        try:
            with tempfile.TemporaryFile(dir=self._settings.data_dir) as file:
                await self._receive(content, file)
                await asyncio.to_thread(export_file.validate, file)
                added, lost = await transfer.load(self._database, file, caller.actor, self._clock)
        except OSError as error:
            detail = f"The file cannot be kept in the registry's data folder: {error.strerror}. Nothing was imported."
            raise RegistryUnavailable(detail) from error
        unreadable: set[str] = set()
        with suppress(RegistryUnavailable):  # the import is committed, so an outage must not fail the reply
            await self._follower.sync()
            await reread_cards(self._database)
            await self._gateway.keys.load()
            unreadable = await self._vault.preload(self._follower.directory.records(CredentialRecord).values())
        return Imported(added[agents], added[tokens], added[credentials], len(unreadable), _in_words(lost))

    async def _receive(self, content: AsyncIterable[bytes], file: IO[bytes]) -> None:
        async for chunk in content:
            if file.tell() + len(chunk) > self._settings.max_import_bytes:
                raise TooLarge(f"The file is larger than the limit of {self._settings.max_import_bytes:,} bytes.")
            file.write(chunk)


def _in_words(lost: Counter[Table]) -> str:
    if not (counts := ", ".join(f"{name}: {lost[table]:,}" for table, name in _NAMES.items() if lost[table])):
        return ""
    return (
        f"The gateway's task and context ids no longer work, and these are lost ({counts}). To keep them, export "
        "and import with the same AGENT_REGISTRY_SECRET_KEY, into a registry that has no agents."
    )
