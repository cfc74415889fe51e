"""Keeps the directory equal to the database: a snapshot, then the change log."""

import asyncio
import logging
from contextlib import suppress

from registry.directory.directory import Directory
from registry.domain.records import Clock
from registry.store import changelog
from registry.store.cards import load_cards
from registry.store.database import Database, DatabaseUnavailable
from registry.store.writer import Commit

log = logging.getLogger(__name__)

_PATIENCE = 2.0  # after this long with no answer from the database, replies are stale
_CRAWLER_PATIENCE = 10.0
_DOUBT_ECHO = 5.0  # a crawler that doubts its verdicts says so with each pulse
_PAGE = 1000


class Follower:
    def __init__(self, database: Database, directory: Directory, clock: Clock) -> None:
        self._database, self._directory, self._clock = database, directory, clock
        self._lock = asyncio.Lock()
        self._woken = asyncio.Event()
        self._rounds = 0
        self.synced_at = 0.0
        self.database_is_away = False

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), self._database.dialect.poll_seconds)
            self._woken.clear()
            with suppress(DatabaseUnavailable):
                await self.sync()

    async def sync(self) -> None:
        """Show everything that was committed before this call. Callers who arrive together share one round."""
        arrived = self._rounds
        async with self._lock:
            if self._rounds == arrived:
                self._rounds += 1
                try:
                    await self._catch_up()
                except DatabaseUnavailable as outage:
                    self._lost(outage.cause)
                    raise
            elif self.database_is_away:
                raise DatabaseUnavailable("the last round failed")

    async def absorb(self, commit: Commit) -> None:
        """Take this process's own commit. Unless another process wrote in between, that needs no query."""
        if self._directory.feed.position == commit.start:
            for change in commit.changes:
                self._directory.apply(change, commit.cards)
        else:
            with suppress(DatabaseUnavailable):  # the write stands all the same
                await self.sync()

    async def _catch_up(self) -> None:
        feed = self._directory.feed
        while True:
            start = feed.position
            head = await self._read_head()
            if head.position == start:
                break
            async with self._database.read() as connection:
                changes = await changelog.read_changes(connection, start.revision, _PAGE) if start.nonce else []
                cards = await load_cards(self._database, connection, changelog.new_card_digests(changes))
            if not changes or changes[0].previous != start:
                # We are new, or behind the retained log, or the database was restored from a backup.
                self._directory.load(await changelog.read_snapshot(self._database, feed.backlog))
                continue
            for change in changes:
                if change.previous == feed.position:  # otherwise `absorb` applied it meanwhile
                    self._directory.apply(change, cards)
            if feed.position.revision >= head.position.revision:
                break
        self.synced_at = now = self._clock()
        if self.database_is_away:
            self.database_is_away = False
            log.info("database is back")
        self._set_stale(now - head.crawled_at > _CRAWLER_PATIENCE or now - head.doubted_at < _DOUBT_ECHO)

    async def _read_head(self) -> changelog.Head:
        # A frozen database gives no error for a long while.
        overdue = asyncio.get_running_loop().call_later(_PATIENCE, self._lost, "it does not answer")
        try:
            async with self._database.read() as connection:
                return await changelog.read_head(connection)
        finally:
            overdue.cancel()

    def _lost(self, cause: str) -> None:
        if not self.database_is_away:
            self.database_is_away = True
            log.warning("database is away; reads go on, marked stale", extra={"cause": cause})
        self._set_stale(True)

    def _set_stale(self, stale: bool) -> None:
        if stale != self._directory.stale:
            self._directory.stale = stale
            self._directory.feed.wake()
