"""Sends a message to an agent, follows its task to the end, and decides when another agent may take over."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Generic, TypeVar

from registry.client.background import Emit, backoff
from registry.client.cache import Match, Query
from registry.client.dialer import Dialer
from registry.client.faults import Fault
from registry.client.link import log
from registry.client.messages import FAILED, WORKING, Channel, Message, Part, Progress, Update, text_of
from registry.client.resolver import Resolver
from registry.protocol.errors import CallFailed, TaskFailed

R = TypeVar("R")

MOST_REPEATS = 2  # a message that crashes agents must not bring down every replica
MOST_FAILED_POLLS = 5


@dataclass
class Call(Generic[R]):
    """One message on its way. With `emit`, the reply is also streamed."""

    resolver: Resolver
    dialer: Dialer
    message: Message
    timeout: float | None
    make_reply: Callable[[Match, Progress, list[Part]], R]
    emit: Emit[R] | None = None

    def __post_init__(self) -> None:
        self._deadline: float | None = None
        self._emitted = False

    async def to_any(self, query: Query, *, wait: float, idempotent: bool, attempt_timeout: float | None) -> R:
        patience, pauses = monotonic() + wait, backoff(0.1, 1.0)
        match: Match | None = self.resolver.choose(await self.resolver.offer(query, wait))
        failures: dict[str, str] = {}
        repeats = 0
        while match:
            try:
                return await self._attempt(match, attempt_timeout or inf)
            except Fault as fault:
                failures[match.agent_id] = f"{_name(match)}: {fault}"
                if fault.started:
                    repeats += 1
                    if not (idempotent and fault.unwell) or self._emitted or repeats > MOST_REPEATS:
                        raise _failure(match, fault, could_repeat=fault.unwell and not idempotent) from fault
                log.info("The call to %s failed: %s.", _name(match), fault)
            match = await self.resolver.another(query, failures)
            if not match and monotonic() < patience:
                await asyncio.sleep(next(pauses))
                match = self.resolver.choose(await self.resolver.offer(query, patience - monotonic()))
                self._deadline = None
        raise CallFailed(f"No agent took the call. {'. '.join(failures.values())}.")

    async def to(self, match: Match) -> R:
        try:
            return await self._attempt(match)
        except Fault as fault:
            raise _failure(match, fault) from fault

    async def _attempt(self, match: Match, limit: float = inf) -> R:
        progress = Progress()
        try:
            async with aclosing(await self.dialer.open(match)) as channel:
                left = self._time_left()
                try:
                    await asyncio.wait_for(self._converse(match, channel, progress), min(left, limit))
                except asyncio.TimeoutError:
                    if limit < left:
                        raise Fault(f"it did not finish within {limit:g} s", started=True, unwell=True) from None
                    raise self._timed_out(match, progress) from None
        except Fault as fault:
            if fault.unwell:
                self.resolver.failed(match)
            raise
        self.resolver.succeeded(match)
        reply = self.make_reply(match, progress, progress.parts())
        if progress.state in FAILED:
            ending = "failed" if progress.state == "failed" else f"was {progress.state}"
            cause = text_of(progress.message or progress.parts()) or "It gave no reason."
            error = TaskFailed(f"The task at {_name(match)} {ending}: {cause}")
            error.reply = reply
            raise error
        return reply

    async def _converse(self, match: Match, channel: Channel, progress: Progress) -> None:
        stream = self.emit is not None and await self.resolver.may_stream(match)
        try:
            async with aclosing(channel.send(self.message, stream=stream)) as updates:
                async for update in updates:
                    await self._take(match, progress, update)
        except Fault as fault:
            if not progress.task_id:
                raise
            log.info("The stream from %s broke (%s), so its task is polled.", _name(match), fault)
        pauses, failed_polls = backoff(0.02, 1.0), 0
        while progress.state in WORKING:
            if not progress.task_id:
                raise Fault("it answered with neither a task nor a message", started=True, unwell=True)
            await asyncio.sleep(next(pauses))
            try:
                update = await channel.poll(progress.task_id)
            except Fault as fault:
                if (failed_polls := failed_polls + 1) == MOST_FAILED_POLLS:
                    raise Fault(f"task {progress.task_id} was lost: {fault}", started=True, unwell=True) from fault
            else:
                failed_polls = 0
                await self._take(match, progress, update)

    async def _take(self, match: Match, progress: Progress, update: Update) -> None:
        before = progress.state, progress.message
        new = progress.apply(update)
        if self.emit and progress.state not in FAILED and (new or before != (progress.state, progress.message)):
            self._emitted = self._emitted or bool(new)
            await self.emit(self.make_reply(match, progress, new))

    def _time_left(self) -> float:
        """The clock starts when the message is first sent, not while the SDK loads or an agent is awaited."""
        self._deadline = self._deadline or monotonic() + (inf if self.timeout is None else self.timeout)
        return self._deadline - monotonic()

    def _timed_out(self, match: Match, progress: Progress) -> CallFailed:
        if not progress.task_id:  # it never spoke, so it may be frozen
            self.resolver.failed(match)
        task = f"task {progress.task_id}" if progress.task_id else "task"
        return CallFailed(
            f"{_name(match)} did not finish within {self.timeout:g} s, and its {task} may still be running. "
            "Pass a longer `timeout`.",
            code="call_timeout",
        )


def _name(match: Match) -> str:
    return f"{match.name!r} ({match.url})"


def _failure(match: Match, fault: Fault, *, could_repeat: bool = False) -> CallFailed:
    advice = " It may have started work, so no other agent was tried. If repeating is safe, pass `idempotent=True`."
    return CallFailed(f"The call to {_name(match)} failed: {fault}.{advice if could_repeat else ''}")
