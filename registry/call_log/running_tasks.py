"""Completes the log entries of calls that returned before their tasks ended, when any node learns of the end."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from registry.call_log.open_call import as_id, for_storing, log_outcome
from registry.domain.records import Clock
from registry.fairness import FairQueue, ShareExceeded
from registry.protocol.calls import Result
from registry.protocol.errors import RegistryUnavailable
from registry.store.calls import StoredCall, finish_calls, read_awaiting
from registry.store.database import Database

_MOST_WAITING, _BATCH = 50_000, 1000
_SECOND_TRY_SECONDS = 3  # by then, another node will have written a call whose task ended at once


class _News(NamedTuple):
    caller: str
    task_id: str
    result: Result
    at: float

    @property
    def is_end(self) -> bool:
        return self.result.outcome != "running"


class RunningTasks:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self._patience = database.settings.call_timeout
        self._waiting = FairQueue[_News](_MOST_WAITING)
        self._second_tries = deque[_News](maxlen=_MOST_WAITING)
        self.dropped = 0
        self.on_end: Callable[[StoredCall], None] = lambda call: None  # called once per call, on only one node

    def add(self, caller: str, task_id: str, result: Result) -> None:
        self._put(_News(caller, as_id(task_id) or "", for_storing(result), self._clock()))

    async def flush(self) -> None:
        long_ago = self._clock() - _SECOND_TRY_SECONDS
        while self._second_tries and self._second_tries[0].at <= long_ago:
            self._put(self._second_tries.popleft())
        for _ in range(0, len(self._waiting), _BATCH):
            batch = self._waiting.pop_batch(_BATCH)
            try:
                unmatched = await self._apply(batch)
            except RegistryUnavailable:
                for news in batch:
                    self._put(news)
                raise
            self._second_tries.extend(news for news in unmatched if news.is_end and news.at > long_ago)

    def _put(self, news: _News) -> None:
        try:
            self._waiting.put(news.caller, news)
        except ShareExceeded:  # the call's outcome later becomes `unknown`
            self.dropped += 1

    async def _apply(self, batch: list[_News]) -> list[_News]:
        """Update the calls that wait for these tasks, and return the news that matched no call."""
        # For each task, news that it has ended wins over news that it is running.
        latest = {(news.caller, news.task_id): news for news in sorted(batch, key=lambda news: news.is_end)}
        unmatched, updated = dict(latest), []
        for stored in await read_awaiting(self._database, [task_id for _, task_id in latest]):
            key = (stored.call.caller, stored.awaited_task_id or "")
            # News from before this call is about an earlier turn of the same task.
            if (news := latest.get(key)) and news.at >= stored.call.at.timestamp():
                unmatched.pop(key, None)
                if self._tells_more(news, stored):
                    updated.append(self._updated(stored, news))
        written = await finish_calls(self._database, updated) if updated else ()
        for stored in updated:
            if stored.call.id in written and stored.call.outcome != "running":
                log_outcome(stored.call)
                self.on_end(stored)
        return list(unmatched.values())

    def _tells_more(self, news: _News, stored: StoredCall) -> bool:
        """Return whether the news is worth a write. A task that is polled often need not be written each time."""
        return news.is_end or (stored.running_until or 0) < news.at + self._patience / 2

    def _updated(self, stored: StoredCall, news: _News) -> StoredCall:
        call = stored.call
        longer_by = max(news.at - call.at.timestamp() - call.seconds, 0)
        for part in (call, *call.attempts[-1:]):
            part.end_as(news.result)
            part.seconds = round(part.seconds + longer_by, 6)
        if not news.is_end:
            return stored._replace(running_until=news.at + self._patience)
        return StoredCall(call, stored.skill_key)
