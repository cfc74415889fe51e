"""Keeps the directory equal to the database: a snapshot, then the change log."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import TypeVar

from registry.directory.directory import Directory
from registry.store import changelog
from registry.store.cards import load_cards
from registry.store.database import Database, DatabaseUnavailable
from registry.store.schedule import CRAWLER_TIMEOUT
from registry.store.writer import Commit
from registry.timeouts import wait_at_most

log = logging.getLogger(__name__)

T = TypeVar("T")

# Replies are marked stale after this long with no answer from the database, and while no crawler is running.
_DATABASE_TIMEOUT = 2.0
# They are stale for this long after a crawler's pulse says that its verdicts are unreliable.
_UNRELIABLE_FOR = 5.0
# They are also stale when the follower has not caught up for this long, whatever held it up.
_FRESH_FOR = 5.0
_PAGE = 1000


class Follower:
    def __init__(self, database: Database, directory: Directory) -> None:
        self._database, self.directory, self._clock = database, directory, database.clock
        self._lock = asyncio.Lock()
        self._woken = asyncio.Event()
        self._rounds = 0
        self.synced_at = 0.0
        self.database_is_away = False
        database.on_unwritable = lambda: self._set_fresh_until(0)

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while True:
            await wait_at_most(self._woken, self._database.dialect.poll_seconds)
            self._woken.clear()
            await self._try_sync()

    async def sync(self) -> None:
        """Apply everything that was committed before this call. Calls that arrive together share one round."""
        arrived = self._rounds
        async with self._lock:
            if self._rounds == arrived:
                self._rounds += 1
                try:
                    await self._catch_up()
                except DatabaseUnavailable as outage:
                    self._lost(outage.cause)
                    raise
                except Exception as error:
                    if not self.database_is_away:
                        log.exception("cannot follow the change log")
                    self._lost(cause := f"its change log cannot be followed: {error}")
                    raise DatabaseUnavailable(cause) from error
            elif self.database_is_away:
                raise DatabaseUnavailable("the last round failed")

    async def find(self, look_up: Callable[[], T | None]) -> T | None:
        """Call `look_up`, and on a miss catch up and call it again: another node may just have made the record.

        A node that cannot catch up does not know that the record is absent, so it raises `DatabaseUnavailable`.
        """
        if (found := look_up()) is not None:
            return found
        if not self.database_is_away:
            syncing = asyncio.create_task(self._try_sync())  # not canceled on a timeout, as others may share its round
            await asyncio.wait([syncing], timeout=_DATABASE_TIMEOUT)
            if syncing.done() and not self.database_is_away:
                return look_up()
        raise DatabaseUnavailable("this node cannot catch up")

    async def apply_commit(self, commit: Commit) -> None:
        """Apply a commit of this process. That needs no query, unless another process wrote in between."""
        if self.directory.feed.position == commit.start:
            for change in commit.changes:
                self.directory.apply(change, commit.cards)
        else:
            await self._try_sync()  # the write is committed even if this fails

    async def _try_sync(self) -> None:
        with suppress(DatabaseUnavailable):
            await self.sync()

    async def _catch_up(self) -> None:
        feed = self.directory.feed
        while True:
            start, asked_at = feed.position, monotonic()
            head = await self._read_head()
            if head.position == start:
                break
            async with self._database.read() as connection:
                changes = await changelog.read_changes(connection, start.revision, _PAGE) if start.nonce else []
                changes = await changelog.within_bytes(self._database, connection, changes, changelog.new_card_digests)
                cards = await load_cards(self._database, connection, changelog.new_card_digests(changes))
            if not changes or changes[0].previous != start:
                # We are new, or behind the retained log, or the database was restored from a backup.
                self.directory.load(await changelog.read_snapshot(self._database, feed.backlog))
                continue
            for change in changes:
                if change.previous == feed.position:  # otherwise `apply_commit` applied it meanwhile
                    self.directory.apply(change, cards)
            if feed.position.revision >= head.position.revision:
                break
        self.synced_at = now = self._clock()
        if self.database_is_away:
            self.database_is_away = False
            log.info("database is back")
        is_unchecked = now - head.crawled_at > CRAWLER_TIMEOUT or now - head.unreliable_at < _UNRELIABLE_FOR
        self._set_fresh_until(0 if is_unchecked or self._database.is_unwritable else asked_at + _FRESH_FOR)

    async def _read_head(self) -> changelog.Head:
        # A frozen database gives no error for a long while.
        overdue = asyncio.get_running_loop().call_later(_DATABASE_TIMEOUT, self._lost, "it does not answer")
        try:
            async with self._database.read() as connection:
                return await changelog.read_head(connection)
        finally:
            overdue.cancel()

    def _lost(self, cause: str) -> None:
        if not self.database_is_away:
            self.database_is_away = True
            log.warning("database is away; reads go on, marked stale", extra={"cause": cause})
        self._set_fresh_until(0)

    def _set_fresh_until(self, deadline: float) -> None:
        was_stale, self.directory.fresh_until = self.directory.stale, deadline
        if self.directory.stale != was_stale:
            self.directory.feed.wake()
