"""Writes the call log in background batches, so that a call never waits for the database."""

import asyncio
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from time import monotonic
from typing import TYPE_CHECKING

from registry.call_log.open_call import OpenCall, storable
from registry.call_log.running_tasks import RunningTasks
from registry.domain.records import Clock
from registry.fairness import FairQueue, ShareExceeded
from registry.protocol.calls import LoggedCall, Result, new_id
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import skill_key
from registry.store import calls as stored
from registry.store.calls import StoredCall
from registry.store.database import Database
from registry.store.usage import DAY

if TYPE_CHECKING:
    from registry.call_log.spans import Tracing

log = logging.getLogger(__name__)

MOST_WAITING = 50_000  # rows, of about a kilobyte each
_BATCH = 1000
_FLUSH_SECONDS = 0.25
_TIDY_SECONDS = 60
_RENEW_SECONDS = 60  # an open call is rewritten this often, so other nodes can tell if this one has died


class CallLog:
    """While the database is down, calls wait in a bounded queue. Those that do not fit are counted in `lost`."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._settings, self._clock = database, database.settings, clock
        self._tracing = _tracing()
        self.running_tasks = RunningTasks(database, clock)
        self.lost = 0
        self._open: set[OpenCall] = set()
        self._waiting = FairQueue[StoredCall](MOST_WAITING)
        self._batch: dict[str, StoredCall] = {}  # by id; kept until it has been written
        self._flushing = asyncio.Lock()
        self._written_since_tidy = 0

    @property
    def backlog(self) -> int:
        return len(self._waiting) + len(self._batch)

    def begin(
        self,
        caller: str,
        namespace: str,
        skill: str,
        *,
        method: str | None = "SendMessage",
        request_id: str | None = None,
        trace_headers: Mapping[str, str] = {},
        sample: bool = False,
    ) -> OpenCall:
        """Open a call. `caller` is an owner's name, and `trace_headers` hold the caller's `traceparent`, if any."""
        now = round(self._clock(), 6)  # so that its time and its id agree
        call_id = new_id(now)
        logged = LoggedCall(
            id=call_id,
            at=datetime.fromtimestamp(now, UTC),
            caller=caller,
            namespace=storable(namespace),
            skill=storable(skill),
            method=method,
            source="sample" if sample else "gateway",
            request_id=request_id or call_id,
        )
        spans = self._tracing.begin(logged, trace_headers) if self._tracing else None
        call = OpenCall(logged, trace_headers, spans, self._end)
        self._open.add(call)
        return call

    def add(self, call: StoredCall) -> None:
        if not self._put(call):
            self.lost += 1

    def task_seen(self, caller: str, task_id: str, result: Result) -> None:
        """Report a task's state, by the id that its caller has. This ends the task's call, whichever node logged it."""
        self.running_tasks.add(caller, task_id, result)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_FLUSH_SECONDS)
            with suppress(RegistryUnavailable):
                await self.flush()

    async def run_tidying(self) -> None:
        """Prune the log every minute, or sooner if it has grown by a tenth of its limit."""
        while True:
            for _ in range(_TIDY_SECONDS):
                await asyncio.sleep(1)
                if self._written_since_tidy > self._settings.max_call_log_rows / 10:
                    break
            with suppress(RegistryUnavailable):
                await self.tidy()

    async def flush(self) -> None:
        async with self._flushing:
            self._put_open_calls()
            remaining = self.backlog  # calls that end meanwhile wait for the next flush, and so share a batch
            while remaining > 0 and self.backlog:
                remaining -= await self._write_batch()
            await self.running_tasks.flush()

    async def tidy(self) -> None:
        self._written_since_tidy, now, settings = 0, self._clock(), self._settings
        await stored.mark_unknown(self._database, now)
        oldest = now - settings.call_log_days * DAY
        await stored.prune_calls(self._database, before=oldest, most_rows=settings.max_call_log_rows)

    async def close(self) -> None:
        with suppress(RegistryUnavailable, TimeoutError):
            async with asyncio.timeout(2):
                await self.flush()
        if self.backlog:
            log.warning("stopped before the call log was written", extra={"lost_calls": self.backlog})
        if self._tracing:
            await self._tracing.close()

    def _end(self, call: OpenCall) -> None:
        self._open.discard(call)
        if (logged := call.logged).outcome == "running":
            self.add(StoredCall(logged, call.skill_key, self._clock() + self._settings.call_timeout, logged.task_id))
        else:
            self.add(StoredCall(logged, call.skill_key))

    def _put(self, stored_call: StoredCall) -> bool:
        call = stored_call.call
        if self._settings.max_call_log_rows:
            # An owner's failures have a share of their own, so that its successes cannot crowd them out.
            share = call.caller if call.outcome == "succeeded" else f"{call.caller}\0failures"
            try:
                self._waiting.put(share, stored_call, size=len(call.attempts) or 1)
            except ShareExceeded:
                return False
        return True

    def _put_open_calls(self) -> None:
        now, running_until = monotonic(), self._clock() + 3 * _RENEW_SECONDS
        for call in self._open:
            if now >= call.write_at:
                call.logged.seconds = round(now - call.began, 6)
                if self._put(StoredCall(call.logged, call.skill_key or skill_key(call.logged.skill), running_until)):
                    call.write_at = now + _RENEW_SECONDS

    async def _write_batch(self) -> int:
        self._batch = self._batch or {waiting.call.id: waiting for waiting in self._waiting.pop_batch(_BATCH)}
        try:
            await stored.write_calls(self._database, self._batch.values())
        except RegistryUnavailable:
            raise
        except Exception:  # a retry would fail again, and block every later batch
            log.exception("the database refused a batch of the call log")
            self.lost += len(self._batch)
        count, self._batch = len(self._batch), {}
        self._written_since_tidy += count
        return count


def _tracing() -> "Tracing | None":
    """Return a tracer if OpenTelemetry's standard variables ask for spans to be exported, or else None."""
    exporter = os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower()
    endpoint = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    if not (exporter or endpoint) or exporter == "none" or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    from registry.call_log.spans import Tracing

    return Tracing()
