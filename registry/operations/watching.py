"""The stream of changes to agents: resumable, with no gaps or repeats."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from contextlib import aclosing, asynccontextmanager
from functools import lru_cache
from typing import Literal

from registry.directory.follower import Follower
from registry.domain.entry import Entry
from registry.domain.filters import Filters, Selection, select
from registry.domain.permissions import Caller
from registry.domain.records import Position
from registry.protocol.errors import RateLimited, RegistryUnavailable, RevisionGone
from registry.protocol.schemas import Event, KeepAlive, Status
from registry.settings import Settings

_QUIET_SECONDS = 5.0
_BATCH = 100
_POSITION = re.compile(r"([0-9]{1,18})-([0-9a-f]+)")

# A position, and what the watcher is told there.
Notice = tuple[str, Event | KeepAlive]


class Watching:
    def __init__(self, settings: Settings, follower: Follower) -> None:
        self._directory, self._follower = follower.directory, follower
        self._limit = settings.max_streams_per_token
        self._streams: Counter[str] = Counter()

    @asynccontextmanager
    async def open(
        self, caller: Caller, filters: Filters, *, statuses: Collection[Status] = (), since: str | None = None
    ) -> AsyncIterator[AsyncIterator[list[Notice]]]:
        """Batches of notices. They end if the watcher falls out of the backlog; resuming then is `RevisionGone`.

        Read them within `Access.held_open`, which ends the stream with its token or the process.
        """
        selection = select(caller, filters)
        start = await self._start(since)
        if self._streams[caller.token_id] >= self._limit:
            detail = f"This token has {self._limit:,} streams open, the limit. Close some."
            raise RateLimited(detail, code="too_many_streams", retry_after=5)
        self._streams[caller.token_id] += 1
        try:
            async with aclosing(self._follow(selection, statuses, start)) as notices:
                yield notices
        finally:
            self._streams[caller.token_id] -= 1
            if not self._streams[caller.token_id]:
                del self._streams[caller.token_id]

    async def _start(self, since: str | None) -> Position:
        feed = self._directory.feed
        if since is None:
            return feed.position
        if parts := _POSITION.fullmatch(since):
            position = Position(int(parts[1]), parts[2])
            if await self._follower.find(lambda: feed.since(position, limit=1)) is not None:
                return position
            if position.revision > feed.position.revision and self._follower.database_is_away:
                raise RegistryUnavailable("This node has not seen that revision yet. Try again.", retry_after=1)
        raise RevisionGone("That revision is too old or unknown. Read the agents again, and watch from that reply's.")

    async def _follow(
        self, selection: Selection, statuses: Collection[Status], position: Position
    ) -> AsyncGenerator[list[Notice]]:
        directory, clock = self._directory, asyncio.get_running_loop().time
        told_stale, told_at = None, clock()
        while (steps := directory.feed.since(position, _BATCH)) is not None:
            notices: list[Notice] = []
            for step in steps:
                position = step.position
                if events := [it for change in step.changes if (it := _event(*change, selection, statuses))]:
                    # Only a step's last event moves the watcher on, so one that is cut off in between misses none.
                    notices += [*((str(step.previous), event) for event in events[:-1]), (str(position), events[-1])]
            caught_up = position == directory.feed.position
            if caught_up and (told_stale != directory.stale or clock() - told_at >= _QUIET_SECONDS):
                told_stale = directory.stale
                notices.append((str(position), KeepAlive(str(position), told_stale)))
            if notices:
                told_at = clock()
                yield notices
            if caught_up and not notices:
                await directory.feed.wait(told_at + _QUIET_SECONDS - clock())
            elif not caught_up:
                await asyncio.sleep(0)  # a long backlog must not hold up other requests


def _event(
    before: Entry | None, after: Entry | None, selection: Selection, statuses: Collection[Status]
) -> Event | None:
    def shown(entry: Entry | None) -> bool:
        return entry is not None and (not statuses or entry.status in statuses) and selection.admits(entry)

    was, now = shown(before), shown(after)
    return _describe(before, after, "updated" if was and now else "added" if now else "removed") if was or now else None


@lru_cache(maxsize=4 * _BATCH)
def _describe(before: Entry | None, after: Entry | None, kind: Literal["added", "updated", "removed"]) -> Event | None:
    """Every watcher gets the same object, made once. A change that shows nothing is no event."""
    entry = after or before
    assert entry is not None
    agent = entry.to_agent()
    if kind == "updated" and before and before.stored_card is entry.stored_card and before.to_agent() == agent:
        return None
    return Event(kind, agent)
