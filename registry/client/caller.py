"""The client's calls and follow-ups: which replica gets each one, and the reply or error that results."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.fold import Fold, ReplyContent
from registry.calling.a2a.model import (
    INTERRUPTED,
    UNSUCCESSFUL,
    A2aOperation,
    CancelTask,
    GetTask,
    Message,
    SendMessage,
    Task,
)
from registry.calling.attempt import Attempt, Receiver
from registry.calling.call import Call
from registry.calling.timing import backoff, timeout
from registry.client.background import Sink
from registry.client.cache import Match, ResolveKey
from registry.client.call_report import CallReport
from registry.client.credentials import Credentials
from registry.client.failures import call_failed, not_delivered, task_failed, timed_out
from registry.client.gateway import GatewayRoute, choose_route, is_through_gateway, through_gateway
from registry.client.link import log
from registry.client.pieces import Pieces
from registry.client.resolver import CachingResolver
from registry.client.routes import CallHeaders
from registry.client.state import ClientState
from registry.protocol.balancer import Balancer, FinishedCall
from registry.protocol.calls import ATTEMPT_TIMEOUT, IDEMPOTENCY_KEY, REQUEST_ID
from registry.protocol.errors import InvalidRequest, NotFound

if TYPE_CHECKING:  # importing it would load aiohttp
    from registry.client.gateway_channel import GatewayChannel

R = TypeVar("R")
NewAttempt = Callable[[Match], Awaitable[Attempt]]


class _ClientCall(Call):
    """A call whose timeout starts when the message is first sent, so waiting for an agent to appear does not count."""

    def __init__(self, resolver: CachingResolver, new_attempt: NewAttempt, seconds: float | None) -> None:
        super().__init__(resolver.balancer)
        self._resolver, self._new_attempt, self._seconds = resolver, new_attempt, seconds
        self._started_at: float | None = None
        self._report = CallReport(resolver.reporter)

    async def run(self) -> Attempt:
        try:
            attempt = await super().run()
        except BaseException as error:
            self._report.end(error)
            raise
        self._report.end(None)
        return attempt

    async def run_attempt(self, attempt: Attempt) -> None:
        self._started_at = self._started_at or monotonic()
        attempt.channel.headers = {**attempt.channel.headers, REQUEST_ID: self._report.request_id}
        try:
            async with timeout(None if self._seconds is None else self._started_at + self._seconds - monotonic()):
                await attempt.run()
        except asyncio.TimeoutError:
            # With no task id, the agent has sent nothing, and may be frozen.
            if not (attempt.fold.task_id or is_through_gateway(attempt.match)):
                self._resolver.failed(cast(Match, attempt.match))
            raise timed_out(attempt, self._seconds) from None

    def attempt_ended(self, attempt: Attempt, finished: FinishedCall) -> None:
        if not is_through_gateway(attempt.match):  # the gateway counts its calls and judges its replicas itself
            self._resolver.attempt_ended(finished)
            self._report.add(attempt, finished)
        if attempt.error:
            log.info("The attempt at %s failed: %s.", attempt.match.name, attempt.error.summary)

    async def _wait_out_refusal(self) -> bool:
        """Wait for as long as the gateway's 429 asks. Return False if there was none, or the timeout is too near."""
        attempt = self.attempts[-1]
        error = attempt.error
        if not (error and error.http_status == 429 and error.retry_after and is_through_gateway(attempt.match)):
            return False
        if self._seconds is not None and monotonic() + error.retry_after >= (self._started_at or 0) + self._seconds:
            return False
        await asyncio.sleep(error.retry_after)
        return True


class _FollowUp(_ClientCall):
    """A message that continues a task or conversation. It can go only to the agent that has it."""

    async def send_to(self, match: Match) -> Attempt:
        self._match = match
        if is_through_gateway(match):
            self.balancer = Balancer()  # the gateway's faults are no evidence against an agent
        return await self.run()

    async def next_attempt(self) -> Attempt | None:
        if self.attempts and not await self._wait_out_refusal():
            return None
        return await self._new_attempt(self._match)


class _NewCall(_ClientCall):
    """A first message, which may go to any replica that fits the query."""

    async def place(
        self, query: ResolveKey, wait: float, credentials: Credentials, *, idempotent: bool, key: str
    ) -> Attempt:
        """Make the call, waiting up to `wait` seconds for a replica to appear or to accept it."""
        self._query, self._waits_until, self._pauses = query, monotonic() + wait, backoff(0.1, 1.0)
        self._is_idempotent, self._credentials, self._key = idempotent, credentials, key
        self._gateway: GatewayRoute | None = None
        try:
            return await self.run()
        except NotFound as refusal:
            error = copy(refusal)  # concurrent calls share one exception object
            error.request_id = self._report.request_id
            self._report.found_no_agent(query, error)
            raise error from None

    async def next_attempt(self) -> Attempt | None:
        if self._gateway and not self._may_go_around(self._gateway):
            may_retry = await self._wait_out_refusal() or await self._pause()
            return await self._attempt_through(self._gateway) if may_retry else None
        resolver, self._gateway = self._resolver, None
        tried = {attempt.match.agent_id for attempt in self.attempts if not is_through_gateway(attempt.match)}
        if self.attempts and (other := await resolver.another(self._query, tried)):
            match, replicas = other
        elif not self.attempts or await self._pause():
            replicas = await resolver.replicas(self._query, self._waits_until - monotonic())
            trial = resolver.balancer.trials.take(replicas.pool, now=monotonic())
            match = trial or resolver.balancer.choose(replicas.pool, now=monotonic())
            if not self.attempts and (gateway := self._choose_gateway(match, replicas.pool.items)):
                return await self._attempt_through(gateway)
            match = resolver.hand_out(match, replicas)
        else:
            return None
        self.balancer, self.idempotent = resolver.balancer, self._is_idempotent
        self.siblings, attempt = replicas.pool.items, await self._new_attempt(match)
        attempt.is_repeatable = self.idempotent and len(self.siblings) > 1
        return attempt

    def _choose_gateway(self, drawn: Match, replicas: Sequence[Match]) -> GatewayRoute | None:
        if self._key:  # only the gateway remembers keys
            return GatewayRoute(through_gateway(drawn, self._query), replicas, self._key)
        route = choose_route(self._query, drawn, replicas, self._resolver.call_namespaces, self._credentials)
        return None if route and route.is_optional and self._resolver.is_unreachable else route

    def _may_go_around(self, gateway: GatewayRoute) -> bool:
        return gateway.is_optional and cast("GatewayChannel", self.attempts[-1].channel).is_unreachable

    async def _attempt_through(self, gateway: GatewayRoute) -> Attempt:
        """Return an attempt through the gateway, which does its own balancing and failover.

        It gets a throwaway balancer, since the gateway's faults are no evidence against an agent.
        """
        self._gateway, self.balancer, self.idempotent = gateway, Balancer(), False
        attempt = await self._new_attempt(gateway.match)
        channel = cast("GatewayChannel", attempt.channel)
        channel.replicas, channel.is_idempotent = gateway.replicas, self._is_idempotent
        if self._is_idempotent and len(gateway.replicas) > 1 and not attempt.receiver.streams:
            # Ask for the reply whole. Once the gateway has told us a task's id, it cannot go on to another replica.
            attempt.wants_task_id = False
            if attempt.time_limit:
                channel.headers = {**channel.headers, ATTEMPT_TIMEOUT: str(attempt.time_limit)}
                attempt.time_limit = None
        if self._key:
            channel.headers = {**channel.headers, IDEMPOTENCY_KEY: self._key}
        return attempt

    async def _pause(self) -> bool:
        """Wait before the same replicas are tried again. Return False if it is too late, or a task has failed."""
        errors = [attempt.error for attempt in self.attempts]
        pause = (errors[-1] and errors[-1].retry_after) or next(self._pauses)
        if monotonic() + pause >= self._waits_until or not all(errors):
            return False
        await asyncio.sleep(pause)
        self._started_at = None
        return True


@dataclass
class Conversation(Generic[R]):
    """Makes a call and its follow-ups. A method that is given `emit` also streams the reply to it."""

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
        idempotency_key: str,
        detach: bool,
    ) -> R:
        operation = SendMessage(message, bool(emit) and not self.blocking, return_immediately=detach)

        async def new_attempt(match: Match) -> Attempt:
            attempt = await self._attempt(match, operation, Fold(), emit)
            attempt.time_limit = attempt_timeout
            return attempt

        call = _NewCall(self.state().resolver, new_attempt, timeout)
        attempt = await call.place(query, wait, self.headers.credentials, idempotent=idempotent, key=idempotency_key)
        if not attempt.may_have_started:
            raise not_delivered(call.attempts)
        if detach and not attempt.error:
            await _drop_useless_handle(attempt)
        return await self._result(attempt, could_repeat=not (idempotent or idempotency_key))

    async def continue_with(
        self, match: Match, earlier: Fold, message: Message, timeout: float | None, emit: Sink[R] | None = None
    ) -> R:
        if not earlier.is_final:  # the task may have asked for input since
            earlier = await self._fetch(match, earlier.task())
        # A finished task accepts no more messages, so start a new task in its context.
        fold = Fold(earlier.task()) if earlier.state in INTERRUPTED else Fold()
        message = replace(message, task_id=fold.task_id, context_id=earlier.context_id)
        operation = SendMessage(message, bool(emit) and not self.blocking)
        call = _FollowUp(self.state().resolver, lambda match: self._attempt(match, operation, fold, emit), timeout)
        return await self._result(await call.send_to(match))

    async def follow(self, match: Match, earlier: Fold, seconds: float | None, emit: Sink[R] | None = None) -> R:
        if earlier.state in INTERRUPTED:  # another process may have answered its question
            earlier = await self._fetch(match, earlier.task())
        attempt = await self._attempt(match, GetTask(earlier.task_id), Fold.of(earlier.task()), emit)
        try:
            async with timeout(seconds):
                await attempt.follow()
        except asyncio.TimeoutError:
            raise timed_out(attempt, seconds) from None
        except A2aError as error:
            attempt.error = error
        return await self._result(attempt)

    async def get(self, match: Match, task: Task) -> R:
        return self._reply(match, await self._fetch(match, task))

    async def cancel(self, match: Match, earlier: Fold) -> R:
        if not (earlier.is_task and earlier.task_id):
            raise InvalidRequest("The agent has answered and keeps no task, so there is none to cancel.")
        return self._reply(match, await self._fetch(match, earlier.task(), CancelTask))

    async def _fetch(self, match: Match, task: Task, method: type[GetTask | CancelTask] = GetTask) -> Fold:
        """Get or cancel a task, and return it in whatever state it is then in."""
        attempt = await self._attempt(match, method(task.task_id), Fold.of(task))
        try:
            attempt.fold.add(await attempt.ask(method))
        except A2aError as error:
            raise call_failed(attempt, error) from error
        return attempt.fold

    async def _attempt(self, match: Match, operation: A2aOperation, fold: Fold, emit: Sink[R] | None = None) -> Attempt:
        def piece(content: ReplyContent) -> R:
            return self.make_reply(self, cast(Match, attempt.match), fold, content)

        receiver = Pieces(fold, lambda new: emit(piece(new))) if emit else Receiver(fold)
        channel = await self.state().routes.channel(match, self.headers, self.state().location)
        attempt = Attempt(match, channel, operation, receiver, wants_task_id=not self.blocking)
        if is_through_gateway(match):
            cast("GatewayChannel", channel).attempt = weakref.proxy(attempt)
        return attempt

    async def _result(self, attempt: Attempt, *, could_repeat: bool = False) -> R:
        if error := attempt.error:
            raise call_failed(attempt, error, could_repeat=could_repeat and error.outcome.is_failure)
        if isinstance(attempt.receiver, Pieces):
            await attempt.receiver.finish()
        attempt.detach()
        reply = self._reply(cast(Match, attempt.match), attempt.fold)
        if attempt.fold.state in UNSUCCESSFUL:
            raise task_failed(attempt, reply)
        return reply

    def _reply(self, match: Match, fold: Fold) -> R:
        return self.make_reply(self, match, fold, fold.whole())


async def _drop_useless_handle(attempt: Attempt) -> None:
    """Clear the task id if the agent has completed the task but does not keep it, so the caller gets no dead handle."""
    if attempt.fold.is_task and attempt.fold.state == "completed":
        try:
            await attempt.ask()
        except A2aError as error:
            attempt.fold.task_id = "" if error.means_no_task else attempt.fold.task_id
