"""Keeps the time of each token's last use. A busy token costs each process one write a minute."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

from registry.directory.follower import Follower
from registry.domain.records import TokenRecord
from registry.operations.access import Access
from registry.protocol.errors import RegistryUnavailable
from registry.store.database import Database
from registry.store.token_uses import read_uses, save_uses

_SECONDS_BETWEEN_WRITES = 60


class TokenUses:
    def __init__(self, database: Database, follower: Follower, access: Access) -> None:
        self._database, self._follower, self._access = database, follower, access
        self._tokens, self._unsaved = follower.directory.records(TokenRecord), access.used_at
        self._saved_lately: set[str] = set()

    async def read(self, token_ids: Collection[str]) -> dict[str, datetime]:
        """Return each token's last use.

        While the database is unavailable, only this process's unsaved uses are known.
        """
        saved: dict[str, float | None] = {}
        if not self._follower.database_is_away:
            with suppress(RegistryUnavailable):
                saved = await read_uses(self._database, token_ids)
        latest = {token_id: max(saved.get(token_id) or 0, self._unsaved.get(token_id, 0)) for token_id in token_ids}
        return {token_id: datetime.fromtimestamp(int(at), UTC) for token_id, at in latest.items() if at}

    async def run(self) -> None:
        while True:
            for _ in range(_SECONDS_BETWEEN_WRITES):
                await asyncio.sleep(1)
                await self._save()
            self._access.note_open_requests()
            self._saved_lately.clear()

    async def close(self) -> None:
        self._saved_lately.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await self._save()

    async def _save(self) -> None:
        for token_id in [token_id for token_id in self._unsaved if token_id not in self._tokens]:
            del self._unsaved[token_id]  # the token is not stored, as with a JWT
        due = {token_id: at for token_id, at in self._unsaved.items() if token_id not in self._saved_lately}
        if due and not self._follower.database_is_away:
            self._saved_lately.update(due)  # even if the write fails, so that a struggling database gets no retries
            with suppress(RegistryUnavailable):
                await save_uses(self._database, due)
                for token_id, at in due.items():
                    if self._unsaved.get(token_id) == at:
                        del self._unsaved[token_id]
