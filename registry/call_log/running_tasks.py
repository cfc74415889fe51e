"""Ends the calls that returned before their tasks did, when news of those tasks comes through any node."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from registry.call_log.open_call import as_id, as_reason, log_outcome
from registry.domain.records import Clock
from registry.fairness import FairQueue, ShareExceeded
from registry.protocol.calls import CallOutcome
from registry.store.calls import StoredCall, finish_calls, read_awaiting
from registry.store.database import Database

_MOST_WAITING, _BATCH = 50_000, 1000
_LATE_WRITE_SECONDS = 5  # how long the news of a task's end waits for another node to write the call


class _News(NamedTuple):
    caller: str
    task_id: str
    outcome: CallOutcome
    error: str | None
    reason: str | None
    at: float


class RunningTasks:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self._patience = database.settings.call_timeout
        self._waiting = FairQueue[_News](_MOST_WAITING)
        self.on_end: Callable[[StoredCall], None] = lambda call: None  # called once for a call, on one node

    def add(self, caller: str, task_id: str, outcome: CallOutcome, error: str | None, reason: str | None) -> None:
        self._put(_News(caller, as_id(task_id) or "", outcome, error, reason and as_reason(reason), self._clock()))

    async def flush(self) -> None:
        unused: list[_News] = []
        try:
            for _ in range(0, len(self._waiting), _BATCH):
                batch = self._waiting.pop_batch(_BATCH)
                try:
                    batch = await self._apply(batch)
                finally:
                    unused += batch
        finally:
            for news in unused:
                self._put(news)

    def _put(self, news: _News) -> None:
        with suppress(ShareExceeded):  # the call then becomes `unknown`
            self._waiting.put(news.caller, news)

    async def _apply(self, batch: list[_News]) -> list[_News]:
        """Return the news whose calls may have yet to be written."""
        # Of one task, news of its end wins over news that it runs.
        latest = {(news.caller, news.task_id): news for news in sorted(batch, key=lambda n: n.outcome != "running")}
        unmatched, updated = dict(latest), []
        for stored in await read_awaiting(self._database, [task_id for _, task_id in latest]):
            key = (stored.call.caller, stored.awaited_task_id or "")
            # Older news is of the task's turn before this message.
            if (news := latest.get(key)) and news.at >= stored.call.at.timestamp():
                unmatched.pop(key, None)
                if self._tells_more(news, stored):
                    updated.append(self._updated(stored, news))
        written = await finish_calls(self._database, updated) if updated else ()
        for stored in updated:
            if stored.call.id in written and stored.call.outcome != "running":
                log_outcome(stored.call)
                self.on_end(stored)
        oldest = self._clock() - _LATE_WRITE_SECONDS
        return [news for news in unmatched.values() if news.outcome != "running" and news.at > oldest]

    def _tells_more(self, news: _News, stored: StoredCall) -> bool:
        """A task that is polled often need not be written each time."""
        return news.outcome != "running" or (stored.running_until or 0) < news.at + self._patience / 2

    def _updated(self, stored: StoredCall, news: _News) -> StoredCall:
        call = stored.call
        longer_by = max(news.at - call.at.timestamp() - call.seconds, 0)
        for part in (call, *call.attempts[-1:]):
            part.outcome, part.error, part.reason = news.outcome, news.error, news.reason
            part.seconds = round(part.seconds + longer_by, 6)
        if news.outcome == "running":
            return stored._replace(running_until=news.at + self._patience)
        return StoredCall(call, stored.skill_key)
