"""The stream of changes to agents: resumable, with no gaps or repeats."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Literal

from registry.directory.feed import EntryChange, Step
from registry.directory.follower import Follower
from registry.domain.entry import Entry
from registry.domain.filters import Filters, Selection, select
from registry.domain.permissions import Caller
from registry.domain.records import Position
from registry.fairness import Shares
from registry.operations.access import Access
from registry.protocol.errors import RateLimited, RevisionGone
from registry.protocol.schemas import Event, KeepAlive, Status
from registry.settings import MIB, Settings

_QUIET_SECONDS = 5.0
_STEPS_AT_ONCE = 100
_MOST_UNSENT_BYTES, _GREED = 128 * MIB, 1 / 3  # one owner's streams get 32 MiB
_POSITION = re.compile(r"([0-9]{1,18})-([0-9a-f]+)")

_Kind = Literal["added", "updated", "removed"]
# A position in the feed, and the event or keep-alive to send with it.
Notice = tuple[str, Event | KeepAlive]


class Watching:
    def __init__(self, settings: Settings, follower: Follower, access: Access) -> None:
        self._directory, self._follower, self._access = follower.directory, follower, access
        self._limit = settings.max_streams_per_token
        self._streams, self._unsent = Shares(), Shares(_MOST_UNSENT_BYTES)
        self.cut_off = 0  # how many streams were ended because their readers fell behind

    @asynccontextmanager
    async def open(
        self, caller: Caller, filters: Filters, *, statuses: Collection[Status] = (), since: str | None = None
    ) -> AsyncIterator[AsyncIterator[Notice | None]]:
        """Open a stream of notices, which yields None whenever it has caught up.

        The stream ends if the watcher falls behind the backlog, and resuming then raises `RevisionGone`.
        Read it inside `Access.held_open`, which ends it when its token ends or the process stops.
        """
        selection = select(caller, filters)
        start = await self._start(since)
        if self._streams.held_by(caller.owner) >= self._limit:
            detail = f"This token's owner has {self._limit:,} streams open, the limit. Close some."
            raise RateLimited(detail, code="too_many_streams", retry_after=5)
        self._streams.take(caller.owner)
        try:
            with self._access.connection(caller):
                async with aclosing(self._follow(selection, statuses, start)) as notices:
                    yield notices
        finally:
            self._streams.release(caller.owner)

    @contextmanager
    def sending(self, caller: Caller, size: int) -> Iterator[bool]:
        """Count bytes that a watcher has yet to read. Yield False if its owner already has too many waiting."""
        if not self._unsent.has_room(caller.owner, size, greed=_GREED):
            self.cut_off += 1
            yield False
            return
        self._unsent.take(caller.owner, size)
        try:
            yield True
        finally:
            self._unsent.release(caller.owner, size)

    async def _start(self, since: str | None) -> Position:
        feed = self._directory.feed
        if since is None:
            return feed.position
        if parts := _POSITION.fullmatch(since):
            position = Position(int(parts[1]), parts[2])
            if await self._follower.find(lambda: feed.reaches(position) or None):
                return position
        raise RevisionGone("That revision is too old or unknown. Read the agents again, and watch from that reply's.")

    async def _follow(
        self, selection: Selection, statuses: Collection[Status], position: Position
    ) -> AsyncGenerator[Notice | None]:
        directory, clock = self._directory, asyncio.get_running_loop().time
        told_stale, told_at = None, clock()
        while directory.feed.reaches(position):
            if step := directory.feed.after(position):
                position = step.position
                events = [event for change in step.changes if (event := _event(step, change, selection, statuses))]
                for event in events:
                    # Only a step's last event carries the new position, so a watcher that is cut off in the middle of a
                    # step resumes at its start and misses nothing.
                    yield str(position if event is events[-1] else step.previous), event
                    told_at = clock()
                if position.revision % _STEPS_AT_ONCE == 0:
                    await asyncio.sleep(0)  # a long backlog must not hold up other requests
                continue
            if told_stale != directory.stale or clock() - told_at >= _QUIET_SECONDS:
                told_stale, told_at = directory.stale, clock()
                yield str(position), KeepAlive(str(position), told_stale)
            yield None
            if position == directory.feed.position and told_stale == directory.stale:
                await directory.feed.wait(told_at + _QUIET_SECONDS - clock())
        self.cut_off += 1


def _event(step: Step, change: EntryChange, selection: Selection, statuses: Collection[Status]) -> Event | None:
    was, now = (
        entry is not None and (not statuses or entry.status in statuses) and selection.admits(entry) for entry in change
    )
    if not (was or now):
        return None
    kind: _Kind = "updated" if was and now else "added" if now else "removed"
    if (change, kind) not in step.events:
        step.events[change, kind] = _describe(*change, kind)
    return step.events[change, kind]


def _describe(before: Entry | None, after: Entry | None, kind: _Kind) -> Event | None:
    """Return the event for a change, or None if nothing that a watcher can see has changed."""
    entry = after or before
    assert entry is not None
    agent = entry.to_agent()
    if kind == "updated" and before and before.stored_card is entry.stored_card and before.to_agent() == agent:
        return None
    return Event(kind, agent)
