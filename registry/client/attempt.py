"""One attempt at one agent: sends a message, and follows its task through broken streams and passing refusals."""

import asyncio
from collections import deque
from contextlib import aclosing, suppress
from math import inf
from time import monotonic

from registry.calling.a2a.errors import A2aError, ErrorCode, not_a2a
from registry.calling.a2a.fold import GROWING_SECONDS, Fold, ReplyContent
from registry.calling.a2a.http import refuses_streaming
from registry.calling.a2a.model import (
    ACTIVE,
    UNSUCCESSFUL,
    CancelTask,
    GetTask,
    Message,
    SendMessage,
    Task,
    TaskEvent,
    TaskStatus,
)
from registry.client.background import Sink, TimeLimit, backoff
from registry.client.cache import Match
from registry.client.channels import CallHeaders, Channels
from registry.client.link import log
from registry.protocol.failover import Outcome

SILENT_SECONDS = 15.0  # after which a poll checks on a stream, as a proxy may have dropped it silently
POLL_SECONDS = 30.0
# For how long polls may fail before the task counts as lost.
OUTAGE_SECONDS = 300.0  # the agent, or a proxy in front of it, is overloaded or has an internal error
RESTART_SECONDS = 30.0  # nothing is at the URL, or the credential is refused
REFUSAL_SECONDS = 5.0  # the agent does not know the task, or its reply cannot be read
REPEATABLE_SECONDS = 2.0  # another replica may repeat the work

_PROXY_TIMEOUTS = (504, 524)  # the second is Cloudflare's


class Attempt:
    """With `emit`, each piece of the reply is passed on as it comes. Every method raises `A2aError`."""

    def __init__(
        self,
        channels: Channels,
        match: Match,
        headers: CallHeaders,
        fold: Fold,
        emit: Sink[ReplyContent] | None = None,
        *,
        repeatable: bool = False,
    ) -> None:
        self.match, self.fold = match, fold
        self.delivered = False  # whether the caller has been given part of the answer
        self._channels, self._headers, self._emit, self._repeatable = channels, headers, emit, repeatable
        self._last_event_at: float | None = None
        self._emitted_status: tuple[str, str] | None = None
        self._emitting = asyncio.Lock()
        self._unsent: deque[ReplyContent] = deque()
        self._in_one_piece = False
        self._watchdog: asyncio.TimerHandle | asyncio.Task[None] | None = None

    async def send(self, message: Message, *, blocking: bool, detach: bool) -> None:
        """Return when the task ends or waits for the caller or, with `detach`, as soon as the agent has taken it."""
        match, broken = self.match, None
        if missing := [uri for uri in match.required_extensions if uri not in self._headers.extensions]:
            cause = f"it requires the extension {' and '.join(missing)}; if you follow it, name it in `extensions=`"
            raise A2aError(cause, ErrorCode.EXTENSION_SUPPORT_REQUIRED)
        # An early return gives the task's id. That helps only if the id is new, and if a poll will find the task.
        may_poll = match.probe == "task" and match.leases <= 1 and not (blocking or message.task_id)
        prefers_polls = may_poll and not self._emit and match.url in self._channels.buffered_urls
        may_stream = match.streaming and not (blocking or detach or prefers_polls)
        try:
            if not (may_stream and await self._stream(message)):
                self._in_one_piece = True
                await self._receive(SendMessage(message, return_immediately=detach or may_poll))
        except A2aError as error:
            if not (self.fold.task_id and error.outcome is Outcome.BROKEN):
                raise
            log.info("The connection to %s broke (%s), so its task is polled.", match.name, error)
            broken = error
        if not (self.fold.is_final or self.fold.task_id):
            raise not_a2a("its task has no `id`")
        if not detach:
            await self.follow(broken)
        elif self.fold.is_task and self.fold.state == "completed" and not await self._fetch_completed():
            self.fold.task_id = ""  # its handle would lead nowhere, so the caller must take the answer now

    async def follow(self, broken: A2aError | None = None) -> None:
        """Poll until the task ends or waits for the caller."""
        fold, pauses, failing_since = self.fold, backoff(0.005, 1.0), inf
        while not fold.is_final:
            await asyncio.sleep(next(pauses))
            try:
                event = await self.ask(GetTask)
            except A2aError as error:
                failing_since = min(failing_since, monotonic())
                if monotonic() - failing_since >= self._patience(error):
                    cause = f"{broken}, and then {error}" if broken else error
                    raise A2aError(f"its task was lost: {cause}", outcome=Outcome.BROKEN) from error
                continue
            failing_since = min(failing_since, monotonic()) if fold.is_stale(event) else inf
            if monotonic() - failing_since >= REFUSAL_SECONDS:
                if broken:
                    raise A2aError(f"{broken}, and it still waits for the answer", outcome=Outcome.BROKEN)
                fold.answered = None  # so the agent really asks the same question again
            fold.add(event, monotonic())
            fold.end()
            if not fold.is_final:
                await self._pass_on()
        await self._pass_on()

    async def ask(self, operation: type[GetTask | CancelTask]) -> TaskEvent:
        request = operation(self.fold.task_id, self.fold.context_id)
        with TimeLimit(POLL_SECONDS):
            async with aclosing(self._channels.send(self.match, request, self._headers)) as events:
                if self.fold.is_foreign(event := await anext(events)):
                    raise not_a2a("it answered about another task")
                return event
        raise A2aError(f"no reply came within {POLL_SECONDS:g} s", outcome=Outcome.BROKEN)

    async def _stream(self, message: Message) -> bool:
        """Return False if the agent turns out not to stream, which it says before it starts."""
        try:
            await self._receive(SendMessage(message, stream=True))
        except A2aError as error:
            if self._last_event_at:
                raise
            if refuses_streaming(self.match.endpoint, error):
                return False
            if error.http_status in _PROXY_TIMEOUTS:
                self._channels.buffered_urls.add(self.match.url)
            raise
        if self.fold.is_task and self.fold.state == "completed" and not self.fold.whole():
            await self._fetch_completed()  # some agents stream only the progress, and store the answer
        return True

    async def _fetch_completed(self) -> bool:
        """Add what the agent has stored of a completed task. Return False if it does not keep the task."""
        try:
            event = await self.ask(GetTask)
        except A2aError as error:
            return error.code == ErrorCode.INTERNAL_ERROR and error.http_status != 404
        if isinstance(event, Task) and event.status.state == "completed":
            self.fold.add(event)
        return True

    async def _receive(self, operation: SendMessage) -> None:
        fold = self.fold
        try:
            with TimeLimit() as limit:
                self._watchdog = asyncio.get_running_loop().call_later(GROWING_SECONDS, self._start_watchdog, limit)
                async with aclosing(self._channels.send(self.match, operation, self._headers)) as events:
                    async for event in events:
                        self._last_event_at, was_final = monotonic(), fold.is_final
                        fold.add(event, self._last_event_at)
                        if fold.is_final != was_final or (fold.is_final and isinstance(event, Message)):
                            limit.reset(fold.linger_seconds)
                        if not fold.is_final:
                            await self._pass_on()
                fold.end()
        except A2aError as error:
            if self._last_event_at and not error.outcome.started:
                error.outcome = Outcome.BROKEN
            if not fold.is_final:
                raise
            if fold.state == "completed" and not fold.whole():  # the answer may be in what could not be read
                fold.status = TaskStatus("working")
                raise
        finally:
            if self._watchdog:
                self._watchdog.cancel()

    def _start_watchdog(self, limit: TimeLimit) -> None:
        self._watchdog = asyncio.create_task(self._watch(limit))

    async def _watch(self, limit: TimeLimit) -> None:
        """Beside an open stream: pass on what was held back, and end the stream if its task has ended unseen."""
        fold, polled_at = self.fold, 0.0
        while not fold.is_final:
            if fold.holds_back:
                await self._pass_on()
            if self._last_event_at and monotonic() - max(self._last_event_at, polled_at) > SILENT_SECONDS:
                with suppress(A2aError):
                    event = await self.ask(GetTask)
                    if isinstance(event, Task) and event.status.state not in ACTIVE and not fold.is_stale(event):
                        limit.reset(0)
                polled_at = monotonic()
            await asyncio.sleep(GROWING_SECONDS / 4)

    async def _pass_on(self) -> None:
        if not self._emit or self.fold.state in UNSUCCESSFUL or (self._in_one_piece and not self.fold.is_final):
            return
        async with self._emitting:
            piece, status = self.fold.take(monotonic()), (self.fold.state, self.fold.status_text)
            if piece or status != self._emitted_status:
                self._emitted_status, self.delivered = status, self.delivered or bool(piece)
                self._unsent.append(piece)
            # Giving up a stream cancels this while it waits for a slow reader, so a piece stays until it is sent.
            while self._unsent:
                await self._emit(self._unsent[0])
                self._unsent.popleft()

    def _patience(self, error: A2aError) -> float:
        if self._repeatable and not self.delivered:
            return REPEATABLE_SECONDS
        if error.code != ErrorCode.INTERNAL_ERROR or error.outcome is Outcome.BAD_MESSAGE:
            return REFUSAL_SECONDS
        if error.http_status in (None, 401, 403, 404) and not error.outcome.started:
            return RESTART_SECONDS
        return OUTAGE_SECONDS
