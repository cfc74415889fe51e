"""One attempt at one replica: it sends an operation, reads the stream, and polls until the reply is complete.

This module keeps the promises about a single agent. A message is sent again only on proof that it reached none of the
agent's code. Whatever a broken stream delivered is replaced by the stored task. Once the task's id is known, polling
continues through transient faults.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from math import inf
from time import monotonic
from typing import TYPE_CHECKING

from registry.calling.a2a.errors import A2aError, ErrorCode, not_a2a
from registry.calling.a2a.fold import LINGER_SECONDS, Fold
from registry.calling.a2a.http import refuses_streaming, retry_format
from registry.calling.a2a.model import (
    ACTIVE,
    INTERRUPTED,
    NO_MESSAGE,
    A2aOperation,
    ArtifactUpdate,
    CancelTask,
    GetTask,
    SendMessage,
    SubscribeToTask,
    Task,
    TaskEvent,
    is_streaming,
    may_be_reused,
    with_delivery,
)
from registry.calling.a2a.writing import WireFormat
from registry.calling.habits import Habit
from registry.calling.limits import HeldBytes, ReplyTooLarge
from registry.calling.patience import POLL_SECONDS, REFUSAL_SECONDS, patience_for
from registry.calling.timing import backoff, timeout
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Match

if TYPE_CHECKING:  # aiohttp loads on a client's first call, and never in an agent that only registers
    from registry.calling.channel import Channel, Response

SILENT_SECONDS = 15.0  # poll after a stream has been silent this long, as a proxy may have dropped it
PROMPT_SECONDS = 1.0  # a slower refusal may come from a wrapper that timed out after work began

_PROXY_TIMEOUTS = (504, 524)  # the second is Cloudflare's
# A server's dispatcher returns these before any of the agent's code runs.
# But that code can raise them too, so `_refuses_no_message` has to confirm it.
_DISPATCH_ERRORS: dict[int, Outcome] = {
    ErrorCode.METHOD_NOT_FOUND: Outcome.UNAVAILABLE,
    ErrorCode.VERSION_NOT_SUPPORTED: Outcome.UNAVAILABLE,
    ErrorCode.UNSUPPORTED_OPERATION: Outcome.DECLINED,
    ErrorCode.EXTENSION_SUPPORT_REQUIRED: Outcome.DECLINED,
}


class TaskLost(A2aError):
    pass


class Receiver:
    """Receives an attempt's events. This base class only folds them, and its subclasses also pass them to a caller."""

    streams = False
    tick_seconds = inf  # how soon to call `tick`, if no event comes first

    def __init__(self, fold: Fold | None = None) -> None:
        self.fold = fold or Fold()
        self.delivered = False  # whether the caller has been given part of the reply
        self.is_live = True  # False once the agent has been asked for its answer in one piece

    @property
    def has_artifacts(self) -> bool:
        return self.fold.has_artifacts

    async def add(self, event: TaskEvent, *, polled: bool = False) -> None:
        self.fold.add(event)

    async def tick(self) -> None:
        """Called when the stream has been quiet for `tick_seconds`."""

    def forget(self) -> None:
        """Drop what a broken stream delivered, because the next event is the stored task, which replaces it."""
        self.fold.forget()


@dataclass
class Attempt:
    """After `run`, either `error` is set, or the fold holds the reply."""

    match: Match
    channel: Channel
    operation: A2aOperation
    receiver: Receiver = field(default_factory=Receiver)
    wants_task_id: bool = False  # stream or poll even if the caller would wait, to learn the task's id early
    is_repeatable: bool = False  # whether another replica may repeat the work; if so, give up on a lost task soon
    time_limit: float | None = None

    def __post_init__(self) -> None:
        self.fold = self.receiver.fold
        self.error: A2aError | None = None
        self.outcome: Outcome | None = None  # None while the task runs, even if the caller has left
        self.found_full = False  # whether the agent refused only because it is at capacity
        self.listeners: list[Callable[[], None]] = []  # called after the receiver has taken each event
        self.relocate: Callable[[], Channel | None] | None = None  # returns another replica that knows the task
        self._is_running = False
        self._events = 0  # counts the events of the current response
        self._last_event: TaskEvent | None = None
        self._was_cut = False  # whether a stream ended before its task did
        self._has_resent = False  # whether the message was already sent again with a new token
        self._pauses = backoff(0.005, 1.0)
        self.poll_pauses: Iterator[float] = self._pauses  # between polls that succeed

    @property
    def may_have_started(self) -> bool:
        if self.outcome:
            return self.outcome.started
        return self._is_running or bool(self.channel.sent_at or self.fold.task_id)

    async def run(self) -> None:
        self._is_running = True
        try:
            await (asyncio.wait_for(self._run(), self.time_limit) if self.time_limit else self._run())
        except asyncio.TimeoutError:
            self.time_out(self.time_limit or 0)
        except A2aError as error:
            self.error = error
        finally:
            self._is_running = False
        self.outcome = self.error.outcome if self.error else self.fold.outcome if self.fold.is_final else None

    def time_out(self, seconds: float) -> None:
        self.error = A2aError(f"it did not finish within {seconds:g} s", outcome=Outcome.BROKEN)
        self.outcome = self.error.outcome

    def detach(self) -> None:
        """Drop the callbacks, once the reply has been taken.

        They refer back to this attempt. Such a cycle would keep the message and its reply in memory until the garbage
        collector next runs, which it does by the count of objects and not by their size.
        """
        self.listeners, self.relocate, self.receiver = [], None, Receiver(self.fold)

    async def ask(self, method: type[GetTask | CancelTask] = GetTask, *, aside: bool = False) -> TaskEvent:
        """Get or cancel the fold's task with one request, and return the task's state."""
        fold = self.fold
        event = await self._request(method(fold.task_id, fold.context_id), aside=aside)
        if not event or isinstance(event, ArtifactUpdate):
            raise not_a2a("it gave no task")
        is_elsewhere = may_be_reused(fold.task_id) and fold.context_id and event.context_id not in ("", fold.context_id)
        if is_elsewhere or fold.is_foreign(event):
            raise not_a2a("it answered about another task")
        return event

    async def follow(self, cut_by: A2aError | None = None) -> None:
        """Poll until the task ends or waits for the caller. `cut_by` is the error that ended its stream, if any."""
        fold, limit = self.fold, self.channel.transport.silent_seconds or inf
        stale_since, changed_at = inf, monotonic()
        while not fold.is_final:
            await asyncio.sleep(next(self.poll_pauses))
            event = await self._poll(cut_by)
            now = monotonic()
            stale_since = min(stale_since, now) if fold.is_stale(event) else inf
            if now - stale_since >= REFUSAL_SECONDS:
                if cut_by:
                    raise A2aError(f"{cut_by.summary}, and it still waits for the answer", outcome=Outcome.BROKEN)
                fold.answered = None  # the agent really is asking the same question again
            if self._was_cut and fold.is_ended_by(event):
                self._replace_stream_with(event, cut_by)
            changed_at = now if event != self._last_event else changed_at
            await self._take(event, polled=True)
            fold.end()
            # It was already silent for the whole time limit.
            if not fold.is_final and cut_by and cut_by.network == "silent":
                raise cut_by
            if not fold.is_final and now - changed_at > limit:
                raise A2aError(f"its task has not changed for {limit:g} s", outcome=Outcome.BROKEN)

    async def _run(self) -> None:
        operation, fold, cut_by = self.operation, self.fold, None
        if isinstance(operation, GetTask | CancelTask):
            try:
                return await self._read(operation)
            except A2aError as error:
                if not await self._renew_credential_after(error):
                    raise
            return await self._read(operation)
        try:
            await (self._send(operation) if isinstance(operation, SendMessage) else self._subscribe(operation))
        except A2aError as error:
            # Recover by polling only if there is a task: bare messages may be just the start of an answer.
            # If a stream that the caller did not ask for outgrows the size limit, the task itself may still fit.
            is_too_large = isinstance(error, ReplyTooLarge) and (
                is_streaming(operation) or not self.channel.is_relaying
            )
            is_transient = error.outcome is Outcome.BROKEN and not is_too_large
            if not (fold.is_task and fold.task_id and (is_transient or fold.is_final)):
                raise
            cut_by = error
        if not (fold.is_final or fold.task_id):
            raise not_a2a("its task has no `id`")
        if fold.state == "completed" and fold.is_task:
            await self._compare_with_stored(cut_by)
        elif not (isinstance(operation, SendMessage) and operation.return_immediately and not operation.stream):
            await self.follow(cut_by)
        return None

    async def _send(self, operation: SendMessage) -> None:
        match, channel = self.match, self.channel
        if missing := [uri for uri in match.required_extensions if uri not in channel.extensions]:
            cause = f"it requires the extension {' and '.join(missing)}"
            raise A2aError(cause, ErrorCode.EXTENSION_SUPPORT_REQUIRED, outcome=Outcome.DECLINED)
        wants_id = self.wants_task_id and not operation.return_immediately
        # Returning early reveals the task's id. That helps only if the task is new, and if a poll will find it.
        may_poll = wants_id and match.probe == "task" and match.leases <= 1 and not operation.message.task_id
        wants_stream = operation.stream or (wants_id and not (may_poll and channel.has(Habit.BUFFERS_STREAMS)))
        if wants_stream and match.streaming and not channel.has(Habit.REFUSES_STREAMS):
            try:
                return await self._deliver(with_delivery(operation, stream=True))
            except A2aError as error:
                if error.http_status in _PROXY_TIMEOUTS:
                    channel.note(Habit.BUFFERS_STREAMS)
                if error.outcome.started or not refuses_streaming(match.endpoint, error):
                    raise
                channel.note(Habit.REFUSES_STREAMS)
        self.receiver.is_live = False
        at_once = may_poll or (operation.return_immediately and not operation.stream)
        return await self._deliver(with_delivery(operation, at_once=at_once))

    async def _deliver(self, operation: SendMessage, form: WireFormat | None = None) -> None:
        """Send a message. If that fails, the error's outcome says "not started" only when that is certain."""
        channel = self.channel
        try:
            await self._read(operation, form)
        except A2aError as error:
            seconds = monotonic() - channel.sent_at if channel.sent_at else 0.0
            is_prompt = seconds <= PROMPT_SECONDS and not (self._events or error.names_task)
            if is_prompt and not self._has_resent and await self._renew_credential_after(error):
                self._has_resent = True
                return await self._deliver(operation, form)
            if not channel.sent_at:
                raise
            if is_prompt and not form and (form := retry_format(channel.endpoint, error)):
                return await self._deliver(operation, form)
            if not (is_prompt or error.outcome.started):
                error.outcome = Outcome.BROKEN
                error.add_cause(f"after {seconds:.1f} s")
            elif is_prompt and error.code in _DISPATCH_ERRORS and await self._refuses_no_message(operation, error):
                error.outcome = _DISPATCH_ERRORS[error.code]
            raise
        return None

    async def _renew_credential_after(self, error: A2aError) -> bool:
        renew = self.channel.renew_credential
        return bool(error.http_status == 401 and not error.outcome.started and renew and await renew())

    async def _refuses_no_message(self, operation: SendMessage, refusal: A2aError) -> bool:
        """Return whether a request with no message, which can start no work, gets the same refusal.

        If it does, the refusal came from the server's dispatcher, and the message never reached the agent's code.
        """
        try:
            await self._request(SendMessage(NO_MESSAGE, operation.stream), aside=True)
        except A2aError as error:
            return (error.code, error.message) == (refusal.code, refusal.message)
        return False

    async def _subscribe(self, operation: SubscribeToTask) -> None:
        try:
            if self.match.streaming:
                return await self._read(operation)
        except A2aError as error:
            # Agents use the same error for a task that has ended and for not offering streams.
            if self._events or not refuses_streaming(self.match.endpoint, error):
                raise
        return await self._read(GetTask(operation.task_id, operation.context_id))

    async def _read(self, operation: A2aOperation, form: WireFormat | None = None) -> None:
        fold, self._events = self.fold, 0
        async with aclosing(await self.channel.send(operation, form)) as response:
            if response.is_stream:
                await self._read_stream(response, operation)
            elif event := await response.next():
                await self._take(event)
        if not self._events:
            raise not_a2a("its stream ended with no event")
        self._was_cut &= not fold.is_final
        fold.end()

    async def _read_stream(self, response: Response, operation: A2aOperation) -> None:
        fold, ends_at = self.fold, inf
        may_repeat_question = is_streaming(operation) and isinstance(operation, SendMessage) and not fold.answered
        self._was_cut, fold.awaits_sign_in = True, self.receiver.streams
        try:
            while event := await self._next_event(response, ends_at):
                # When a message answers a question, the stream may begin with the task as it was before that answer.
                if may_repeat_question and not self._events:
                    fold.assume_answered(event)
                await self._take(event)
                linger = monotonic() + fold.linger_seconds
                ends_at = min(ends_at, linger) if fold.is_task and fold.is_final else linger
        finally:
            fold.awaits_sign_in = False
        if may_repeat_question and self._events == 1 and self._last_event and fold.is_stale(self._last_event):
            fold.answered = None  # nothing followed, so this is a new question
            await self._take(self._last_event)

    async def _next_event(self, response: Response, ends_at: float) -> TaskEvent | None:
        """Return the next event, or None if the stream has ended, or has lingered after its reply until `ends_at`."""
        fold, polls_at = self.fold, monotonic() + SILENT_SECONDS
        while (now := monotonic()) < ends_at:
            with suppress(asyncio.TimeoutError):
                async with timeout(min(ends_at - now, polls_at - now, self.receiver.tick_seconds)):
                    return await response.next()
            await self.receiver.tick()
            if monotonic() >= polls_at:
                if fold.is_task and not fold.is_final and await self._has_ended_unseen():
                    ends_at = min(ends_at, monotonic() + LINGER_SECONDS)  # its last events may still be in flight
                polls_at = monotonic() + SILENT_SECONDS
        if fold.is_final and (fold.is_task or self._events == 1):
            return None
        raise A2aError("its stream fell silent", outcome=Outcome.BROKEN)

    async def _has_ended_unseen(self) -> bool:
        with suppress(A2aError):
            event = await self.ask(aside=True)
            return isinstance(event, Task) and self.fold.is_ended_by(event)
        return False

    async def _request(self, operation: A2aOperation, *, aside: bool) -> TaskEvent | None:
        """Send a request that should be answered at once, and return its first event.

        With `aside`, the reply is only inspected, so it does not replace the held bytes of the last one.
        """
        channel = replace(self.channel, held=HeldBytes(self.channel.held.limit)) if aside else self.channel
        channel.held.release()  # this reply will replace the last
        try:
            async with timeout(POLL_SECONDS), aclosing(await channel.send(operation)) as response:
                return await response.next()
        except asyncio.TimeoutError:
            raise A2aError(f"no reply came within {POLL_SECONDS:g} s", outcome=Outcome.BROKEN) from None

    async def _take(self, event: TaskEvent, *, polled: bool = False) -> None:
        self._events += 1
        if not self.fold.is_foreign(event):
            self._last_event = event
            await self.receiver.add(event, polled=polled)
            for listener in self.listeners:
                listener()

    async def _poll(
        self, cut_by: A2aError | None, *, is_optional: bool = False, is_completed: bool = False
    ) -> TaskEvent:
        """Get the task, retrying through transient faults.

        With `is_completed`, the agent may already have dropped it.
        """
        failing_since = inf
        while True:
            try:
                return await self.ask()
            except A2aError as error:
                if is_completed and (error.means_no_task or self.match.probe != "task"):
                    raise
                await self._renew_credential_after(error)
                if self.relocate and not error.retry_after:
                    self.channel = self.relocate() or self.channel
                failing_since = min(failing_since, monotonic())
                has_fallback = is_optional or (self.is_repeatable and not self.receiver.delivered)
                left = failing_since + patience_for(error, self.fold, has_fallback=has_fallback) - monotonic()
                if left <= 0:
                    cause = f"{cut_by.summary}, and then {error.summary}" if cut_by else error.summary
                    raise TaskLost(f"its task was lost: {cause}", outcome=Outcome.BROKEN, quote=error.quote) from error
                await asyncio.sleep(min(max(error.retry_after or 0, next(self._pauses)), left))

    async def _compare_with_stored(self, cut_by: A2aError | None) -> None:
        """Fetch a completed task, since its stream may have left out the result or carried only a draft."""
        fold, last = self.fold, self._last_event
        if not fold.task_id or (isinstance(last, Task) and holds_result(last)):
            return
        may_be_whole = self.receiver.has_artifacts and not cut_by
        is_empty = not (self.receiver.has_artifacts or fold.has_messages)
        gives_up_at = monotonic() + REFUSAL_SECONDS
        try:
            stored = await self._poll(cut_by, is_optional=may_be_whole, is_completed=True)
            while is_empty and not fold.is_ended_by(stored) and monotonic() < gives_up_at:  # the agent's store lags
                await asyncio.sleep(next(self._pauses))
                stored = await self._poll(cut_by, is_completed=True)
        except TaskLost:
            if not may_be_whole:
                raise
        except A2aError:  # the agent keeps no task, so the stream is all that there is
            if cut_by and is_empty:
                raise cut_by from None
        else:
            if isinstance(stored, Task) and stored.status.state not in (*ACTIVE, *INTERRUPTED):
                if (cut_by or self._was_cut) and holds_result(stored):
                    self.receiver.forget()
                await self._take(stored, polled=True)

    def _replace_stream_with(self, stored: TaskEvent, cut_by: A2aError | None) -> None:
        if isinstance(stored, Task) and stored.status.state == "completed" and not Fold.of(stored).whole():
            cause = f"{cut_by.summary if cut_by else 'its stream ended early'}, and its stored task holds no answer"
            raise A2aError(cause, outcome=Outcome.BROKEN)
        self.receiver.forget()


def holds_result(task: Task) -> bool:
    return task.status.state == "completed" and bool(task.artifacts or task.status.message)
