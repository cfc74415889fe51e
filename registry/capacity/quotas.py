"""Limits each owner to a skill's `calls_per_minute`, across all nodes."""

import math
from collections.abc import MutableMapping
from typing import NamedTuple

import msgspec

from registry.domain.quota import WINDOW_SECONDS, Window, seconds_until_room, with_call
from registry.domain.records import digest
from registry.protocol.errors import RateLimited
from registry.store.batcher import Batcher
from registry.store.database import Database, DatabaseUnavailable
from registry.store.quotas import delete_windows, locked_windows

_ALONE_SECONDS = 5.0  # how long to count locally after a database failure, so that calls do not each wait for it


class _Call(NamedTuple):
    quota_id: str
    limit: int


class Quotas:
    """While the database is down, each node keeps counting locally, from the last windows that it saw."""

    def __init__(self, database: Database) -> None:
        self._database, self._clock = database, database.clock
        self._batcher: Batcher[_Call, float] = Batcher(self._count_batch)
        self._windows: dict[str, Window] = {}
        self._alone_until = self._tidied_at = 0.0

    async def spend(self, owner: str, namespace: str, skill: str, limit: int) -> None:
        """Count a message, or raise `RateLimited`. A refused one does not count."""
        call = _Call(digest(msgspec.json.encode([owner, namespace, skill])), limit)
        # Other nodes can only add to a window, so if our copy is full, the call can be refused without a query.
        wait = seconds_until_room(self._windows.get(call.quota_id, {}), limit, self._clock())
        if wait := wait or await self._batcher.submit(call, owner=owner):
            retry_after = math.ceil(wait)
            detail = (
                f"The owner {owner!r} may send this skill {limit:,} messages a minute, and has done so. "
                f"The call was not started. Try again in {retry_after} s."
            )
            raise RateLimited(detail, code="quota_exceeded", retry_after=retry_after)

    async def close(self) -> None:
        await self._batcher.close()

    async def _count_batch(self, calls: list[_Call]) -> list[float]:
        if self._clock() >= self._alone_until:
            try:
                await self._tidy()
                async with locked_windows(self._database, {call.quota_id for call in calls}) as windows:
                    waits = [self._count(call, windows) for call in calls]
            except DatabaseUnavailable:
                self._alone_until = self._clock() + _ALONE_SECONDS
            else:
                self._windows |= windows
                return waits
        return [self._count(call, self._windows) for call in calls]

    def _count(self, call: _Call, windows: MutableMapping[str, Window]) -> float:
        now, window = self._clock(), windows.get(call.quota_id, {})
        if not (wait := seconds_until_room(window, call.limit, now)):
            windows[call.quota_id] = with_call(window, now)
        return wait

    async def _tidy(self) -> None:
        if (now := self._clock()) >= self._tidied_at + WINDOW_SECONDS:
            self._tidied_at = now
            self._windows = {id: window for id, window in self._windows.items() if max(window) > now}
            await delete_windows(self._database, expired_by=now)
