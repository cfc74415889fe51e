"""Places a message on a replica, fails over to another where that is safe, and turns the result into a reply."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from time import monotonic
from typing import Generic, TypeVar

from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.fold import Fold, ReplyContent
from registry.calling.a2a.model import INTERRUPTED, UNSUCCESSFUL, CancelTask, GetTask, Message, Task
from registry.client.attempt import Attempt
from registry.client.background import Sink, TimeLimit, backoff
from registry.client.cache import Match, ResolveKey
from registry.client.channels import CallHeaders
from registry.client.handles import handle_of
from registry.client.link import log
from registry.client.state import ClientState
from registry.protocol.errors import CallFailed, InvalidRequest, TaskFailed
from registry.protocol.failover import Outcome, may_fail_over

R = TypeVar("R")


@dataclass
class Conversation(Generic[R]):
    """Makes a call, and then its follow-ups. With `emit`, a method also streams the reply."""

    state: Callable[[], ClientState]
    make_reply: Callable[["Conversation[R]", Match, Fold, ReplyContent], R]
    headers: CallHeaders
    blocking: bool = False

    async def place(
        self,
        query: ResolveKey,
        message: Message,
        emit: Sink[R] | None,
        timeout: float | None,
        attempt_timeout: float | None,
        wait: float,
        *,
        idempotent: bool,
        detach: bool,
    ) -> R:
        resolver, wait_until, pauses = self.state().resolver, monotonic() + wait, backoff(0.1, 1.0)
        replicas = await resolver.replicas(query, wait)
        match, budget, repeats = resolver.choose(replicas), _Budget(timeout), 0
        causes: dict[str, str] = {}
        last_failure: CallFailed | None = None  # of an agent that may have started work
        while True:
            siblings = replicas.pool.items
            attempt = self._attempt(match, Fold(), emit, repeatable=idempotent and len(siblings) > 1)
            try:
                await self._send(attempt, message, budget, siblings, attempt_timeout or inf, detach=detach)
            except A2aError as error:
                outcome, causes[match.agent_id] = error.outcome, f"{_name(match)}: {_cause(error)}"
                failure = _call_failed(attempt, error, could_repeat=outcome.is_failure and not idempotent)
            else:
                if attempt.fold.state not in UNSUCCESSFUL:
                    return self._reply(match, attempt.fold)
                outcome, failure = attempt.fold.outcome, self._task_failed(attempt)
                causes[match.agent_id] = failure.detail
            if not may_fail_over(outcome, idempotent=idempotent, repeats=repeats, delivered=attempt.delivered):
                raise failure
            log.info("%s", failure)
            if outcome.started:
                repeats, last_failure = repeats + 1, failure
            if other := await resolver.another(query, causes):
                match, replicas = other
            elif monotonic() < wait_until and not isinstance(last_failure, TaskFailed):
                await asyncio.sleep(next(pauses))
                replicas = await resolver.replicas(query, wait_until - monotonic())
                match, budget = resolver.choose(replicas), _Budget(timeout)
            else:
                raise last_failure or CallFailed(f"No agent took the call. {'. '.join(causes.values())}.")

    async def continue_with(
        self, match: Match, earlier: Fold, message: Message, timeout: float | None, emit: Sink[R] | None = None
    ) -> R:
        if not earlier.is_final:  # it may have asked since
            earlier = await self._fetch(match, earlier.task())
        # A finished task takes no more messages, but its context does.
        fold = Fold(earlier.task()) if earlier.state in INTERRUPTED else Fold()
        attempt = self._attempt(match, fold, emit)
        message = replace(message, task_id=fold.task_id, context_id=earlier.context_id)
        return await self._result(attempt, self._send(attempt, message, _Budget(timeout)))

    async def follow(self, match: Match, earlier: Fold, timeout: float | None, emit: Sink[R] | None = None) -> R:
        if earlier.state in INTERRUPTED:  # another process may have answered
            earlier = await self._fetch(match, earlier.task())
        attempt = self._attempt(match, _fold_of(earlier.task()), emit)
        return await self._result(attempt, self._within(_Budget(timeout), attempt, attempt.follow))

    async def get(self, match: Match, task: Task) -> R:
        return self._reply(match, await self._fetch(match, task))

    async def cancel(self, match: Match, earlier: Fold) -> R:
        if not (earlier.is_task and earlier.task_id):
            raise InvalidRequest("The agent has answered and keeps no task, so there is none to cancel.")
        return self._reply(match, await self._fetch(match, earlier.task(), CancelTask))

    async def _fetch(self, match: Match, task: Task, operation: type[GetTask | CancelTask] = GetTask) -> Fold:
        """The task as it stands after the operation, in whatever state."""
        attempt = self._attempt(match, _fold_of(task))
        await self.state().channels.prepare(match)
        try:
            attempt.fold.add(await attempt.ask(operation))
        except A2aError as error:
            raise _call_failed(attempt, error) from error
        return attempt.fold

    def _attempt(self, match: Match, fold: Fold, emit: Sink[R] | None = None, *, repeatable: bool = False) -> Attempt:
        pass_on = (lambda piece: emit(self.make_reply(self, match, fold, piece))) if emit else None
        return Attempt(self.state().channels, match, self.headers, fold, pass_on, repeatable=repeatable)

    async def _send(
        self,
        attempt: Attempt,
        message: Message,
        budget: "_Budget",
        siblings: Sequence[Match] = (),
        limit: float = inf,
        *,
        detach: bool = False,
    ) -> None:
        """Make the attempt, and record how it went."""
        resolver, fold, outcome = self.state().resolver, attempt.fold, None
        placement = resolver.balancer.begin(attempt.match, siblings, now=monotonic())
        try:
            work = partial(attempt.send, message, blocking=self.blocking, detach=detach)
            await self._within(budget, attempt, work, limit)
            outcome = fold.outcome if fold.is_final else None
        except A2aError as error:
            outcome = error.outcome
            raise
        except CallFailed:
            if not fold.task_id:  # the timeout passed with no word from the agent, which may be frozen
                resolver.failed(attempt.match)
            raise
        finally:
            resolver.record(resolver.balancer.finish(placement, outcome, now=monotonic()))

    async def _within(
        self, budget: "_Budget", attempt: Attempt, work: Callable[[], Awaitable[None]], limit: float = inf
    ) -> None:
        await self.state().channels.prepare(attempt.match)
        left = budget.left()
        with TimeLimit(min(left, limit)):
            return await work()
        if limit < left:
            raise A2aError(f"it did not finish within {limit:g} s", outcome=Outcome.BROKEN)
        name, task = _name(attempt.match), f"task {attempt.fold.task_id}".strip()
        detail = f"{name} did not finish within {budget.seconds:g} s, and its {task} may still be running."
        raise _about(attempt, CallFailed(f"{detail} Pass a longer `timeout`.", code="call_timeout"))

    async def _result(self, attempt: Attempt, work: Awaitable[None]) -> R:
        try:
            await work
        except A2aError as error:
            raise _call_failed(attempt, error) from error
        if attempt.fold.state in UNSUCCESSFUL:
            raise self._task_failed(attempt)
        return self._reply(attempt.match, attempt.fold)

    def _reply(self, match: Match, fold: Fold) -> R:
        return self.make_reply(self, match, fold, fold.whole())

    def _task_failed(self, attempt: Attempt) -> CallFailed:
        fold = attempt.fold
        ending = "failed" if fold.state == "failed" else f"was {fold.state}"
        cause = fold.status_text or fold.whole().text or "It gave no reason."
        error = TaskFailed(f"The task at {_name(attempt.match)} {ending}: {cause}")
        error.reply = self._reply(attempt.match, fold)
        return _about(attempt, error)


class _Budget:
    """A call's timeout. It starts when the message is first sent, not while an agent is awaited."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = inf if seconds is None else seconds
        self._deadline: float | None = None

    def left(self) -> float:
        self._deadline = self._deadline or monotonic() + self.seconds
        return self._deadline - monotonic()


def _fold_of(task: Task) -> Fold:
    fold = Fold()
    fold.add(task)
    return fold


def _name(match: Match) -> str:
    return f"{match.name!r} ({match.url})"


def _cause(error: A2aError) -> str:
    if error.http_status in (401, 403):
        return f"{error}; give the client a credential for it with `credentials=`"
    if error.code == ErrorCode.TASK_NOT_FOUND:
        return f"{error}; the agent may have restarted, or may not store its tasks"
    return str(error)


def _call_failed(attempt: Attempt, error: A2aError, *, could_repeat: bool = False) -> CallFailed:
    task = f" (task {attempt.fold.task_id})" if attempt.fold.task_id else ""
    advice = " It may have started work, so no other agent was tried. If repeating is safe, pass `idempotent=True`."
    detail = f"The call to {_name(attempt.match)}{task} failed: {_cause(error)}.{advice if could_repeat else ''}"
    failure = CallFailed(detail)
    failure.__cause__ = error
    return _about(attempt, failure)


def _about(attempt: Attempt, error: CallFailed) -> CallFailed:
    if task_id := attempt.fold.task_id:
        error.task_id, error.context_id = task_id, attempt.fold.context_id or None
        error.handle = handle_of(attempt.match, task_id, attempt.fold.context_id)
    return error
