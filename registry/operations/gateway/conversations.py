"""Session affinity: keeps a context whose id the caller made up on the replica that has its history."""

import asyncio
import weakref
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from registry.directory.directory import Directory
from registry.domain.entry import Entry
from registry.domain.registration import is_kept_out
from registry.domain.tasks import Conversation
from registry.protocol.errors import RateLimited, RegistryUnavailable
from registry.store.batcher import Batcher
from registry.store.database import Database
from registry.store.tasks import ConversationStore
from registry.store.write_behind import WriteBehind

_MOST_CACHED = 100_000
_READ_SECONDS, _OUTAGE_SECONDS = 2.0, 2.0
_POLL_SECONDS, _LATE_WRITE_SECONDS = 1.0, 10.0
_TOUCH_SECONDS = 3600.0  # `used_at` is rewritten only this often, so that most turns need no write


class _Cached(NamedTuple):
    conversation: Conversation
    replica: Callable[[], Entry | None]  # a weak reference to the replica's entry when this was cached


class Conversations:
    """Stores and caches the replica of each conversation.

    Another node usually moves a conversation because its replica is in trouble. So a cached placement is trusted while
    its replica stays healthy and unchanged, and is otherwise read again. Other moves are found by polling.
    """

    def __init__(self, database: Database, directory: Directory) -> None:
        self._store, self.directory, self.clock = ConversationStore(database), directory, database.clock
        self._idle_seconds = database.settings.task_days * 86_400
        self._cache: OrderedDict[str, _Cached] = OrderedDict()
        self._reads: Batcher[str, Conversation | None] = Batcher(self._read)
        self._away_until = 0.0
        self.writes = WriteBehind(self._write, linger=0.02)

    async def find(self, id: str, owner: str) -> Conversation | None:
        """Return the conversation's placement, or None if it is new.

        While the database is down, only the cache is used.
        """
        cached, now = self._cache.get(id), self.clock()
        known = cached.conversation if cached and now < cached.conversation.used_at + self._idle_seconds else None
        if cached and known and self._is_trusted(cached):
            self._cache.move_to_end(id)
            return known
        if now < self._away_until:
            return known
        try:
            stored = await self._reads.submit(id, owner=owner)
        except (RegistryUnavailable, RateLimited):
            return known
        # This node's own write may not have reached the database yet.
        found = max(filter(None, (stored, known)), key=lambda row: (row.moves, row.used_at), default=None)
        if found:
            self._remember(found)
        return found

    def save(self, before: Conversation | None, after: Conversation) -> None:
        is_same = before and before == replace(after, used_at=before.used_at)
        if not (before and is_same and after.used_at < before.used_at + _TOUCH_SECONDS):
            self._remember(after)
            self.writes.put(after)

    async def keep_current(self) -> None:
        """Drop the placements that other nodes have moved from a healthy replica, as for a URL's filters."""
        polled_at = self.clock()
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(RegistryUnavailable):
                now = self.clock()
                moved = await self._store.moves_since(polled_at - _LATE_WRITE_SECONDS) if self._cache else {}
                for id in moved.keys() & self._cache.keys():
                    if moved[id] > self._cache[id].conversation.moves:
                        del self._cache[id]
                polled_at = now

    def _is_trusted(self, cached: _Cached) -> bool:
        entry = self.directory.entries.get(cached.conversation.agent_id)
        if not entry or entry is not cached.replica():
            return False
        record = entry.record
        is_well = entry.condition == "live" or (entry.condition == "draining" and not is_kept_out(record))
        return is_well and not (record.degraded or record.is_contested)

    def _remember(self, conversation: Conversation) -> None:
        entry = self.directory.entries.get(conversation.agent_id)
        self._cache[conversation.id] = _Cached(conversation, weakref.ref(entry) if entry else lambda: None)
        self._cache.move_to_end(conversation.id)
        if len(self._cache) > _MOST_CACHED:
            self._cache.popitem(last=False)

    async def _read(self, ids: list[str]) -> list[Conversation | None]:
        try:
            found = await self._store.read(ids, _READ_SECONDS)
        except RegistryUnavailable:
            self._away_until = self.clock() + _OUTAGE_SECONDS
            raise
        return [found.get(id) for id in ids]

    async def _write(self, rows: list[Conversation]) -> None:
        for id in {row.id for row in rows} - await self._store.save(rows):
            self._cache.pop(id, None)  # another node's placement won
