"""One request to the gateway, from its first attempt to the caller's reply."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import Any, cast

from registry.calling.a2a.model import (
    A2aOperation,
    CancelTask,
    GetTask,
    SendMessage,
    Task,
    TaskEvent,
    TaskStatus,
    is_streaming,
)
from registry.calling.attempt import Attempt
from registry.calling.call import Call
from registry.calling.channel import Channel
from registry.directory.directory import Directory
from registry.operations.gateway.barring import Barring
from registry.operations.gateway.capacity import Capacity
from registry.operations.gateway.channels import Channels
from registry.operations.gateway.conversations import Conversations
from registry.operations.gateway.failures import failure_of
from registry.operations.gateway.ids import IdTranslator
from registry.operations.gateway.keys import GatewayKeys
from registry.operations.gateway.placing import Placing
from registry.operations.gateway.promptness import Promptness
from registry.operations.gateway.queueing import Queueing
from registry.operations.gateway.replies import ReportedReply, StreamedReply, WholeReply
from registry.operations.gateway.request import AGENT_AUTHORIZATION, CallRequest
from registry.operations.gateway.short_ids import ShortIds
from registry.operations.gateway.turn import Turn
from registry.operations.usage import Usage
from registry.operations.verdicts import Verdicts
from registry.protocol.balancer import FinishedCall
from registry.protocol.errors import RateLimited, RegistryUnavailable
from registry.protocol.schemas import Match
from registry.store.database import Database

Emit = Callable[[TaskEvent], Awaitable[None]]


@dataclass(frozen=True)
class RelayParts:
    """The objects that all relays in a process share."""

    channels: Channels
    directory: Directory
    keys: GatewayKeys
    placing: Placing
    verdicts: Verdicts
    usage: Usage
    barring: Barring
    capacity: Capacity
    database: Database
    conversations: Conversations
    promptness: Promptness = field(default_factory=Promptness)


class Relay(Call):
    def __init__(self, parts: RelayParts, request: CallRequest, operation: A2aOperation, emit: Emit | None) -> None:
        super().__init__(parts.placing.balancer_of(request.caller.owner), idempotent=request.idempotent)
        self._parts, self._request, self._emit = parts, request, emit
        self._ids = IdTranslator(parts.keys.mac_key, request.caller.owner, request.scope, parts.directory)
        self._short_ids = ShortIds(parts.database, request.caller.owner)
        self._operation = self._ids.inward(operation)
        task_id = operation.message.task_id if isinstance(operation, SendMessage) else ""
        self._queueing = Queueing(parts.capacity, request, task_id)
        context = "" if self._ids.replica else self._ids.derived_context
        self._turn = Turn(parts.conversations, request, context) if context else None
        # Each is called with the replica's id and the task, when the task gets an id and whenever its state changes.
        self.listeners: list[Callable[[str, Task], None]] = []
        self._last_seen = ("", "")
        request.facts = self.facts

    async def reply(self) -> TaskEvent:
        """Return the reply. For a stream, return the last event, after passing the others to `emit`."""
        logging = self._request.logging
        logging.begin()
        try:
            attempt = await self.run()
        finally:
            self._queueing.give_back()
        if attempt.error:
            logging.decide(attempt, None)
            told = [other for other in self.attempts if other is attempt or not other.found_full]
            names_replicas = self._request.caller.can_read(self._request.namespace)
            raise failure_of(told, attempt, self._advice_on_denial, names_replicas=names_replicas)
        assert isinstance(attempt.receiver, WholeReply)
        is_cancel = isinstance(self._operation, CancelTask)
        if is_cancel and not self._parts.barring.may_read(self._request.caller, attempt.match):
            reply: TaskEvent = self._shown_task(attempt)
        else:
            reply = self._outward(attempt.receiver.close(), attempt.match)
        logging.decide(attempt, reply)
        self._request.facts = self._request.facts().copy  # they are final, so the request need not keep this relay
        attempt.detach()
        return reply

    async def next_attempt(self) -> Attempt | None:
        placing, request = self._parts.placing, self._request
        tried = {attempt.match.agent_id for attempt in self.attempts if not attempt.found_full}
        while placed := await self._place(tried):
            if not isinstance(self._operation, SendMessage) or self._queueing.take_at_once(placed):
                return self._attempt_at(placed)
            try:
                is_bound = bool(self._turn and self._turn.match)
                choices = placing.choices(request, self._ids, placed, tried, is_bound=is_bound)
                if match := await self._queueing.take(placed, choices):
                    return self._attempt_at(match)
            except (RateLimited, RegistryUnavailable):
                if not self.started_attempts():
                    raise
                break  # these errors claim that nothing started, so report the earlier attempt's
        return None

    async def run_attempt(self, attempt: Attempt) -> None:
        await self._short_ids.require_own(self._ids.named, attempt)
        if not isinstance(attempt.operation, SendMessage):
            await attempt.run()
            return
        began = monotonic()
        try:
            if (seconds := self._request.attempt_timeout) and not attempt.receiver.streams:
                await self._run_within(seconds, attempt)
            else:
                await self._queueing.run(attempt, self._shown_task)
        finally:
            self._parts.promptness.note(attempt.match, monotonic() - began, has_answered=attempt.fold.is_final)
            if self._turn:
                self._turn.accepted(attempt)
        await self._short_ids.note_new(attempt)
        self._tell_listeners(attempt)

    def attempt_ended(self, attempt: Attempt, finished: FinishedCall) -> None:
        self._request.logging.end_attempt(attempt)
        self._parts.usage.witness(self._request.caller, finished)
        entry = self._parts.directory.entries.get(attempt.match.agent_id)
        is_denied = attempt.error and attempt.error.http_status == 401
        if entry and (finished.ejected or (is_denied and entry.record.credential)):
            self._parts.verdicts.suspect(entry.record)

    async def _run_within(self, seconds: float, attempt: Attempt) -> None:
        """Leave a slow attempt as a caller that hangs up does, so that its slot stays taken until its task ends."""
        try:
            async with asyncio.timeout(seconds):
                await self._queueing.run(attempt, self._shown_task)
        except TimeoutError:
            attempt.time_out(seconds)

    async def _place(self, tried: set[str]) -> Match | None:
        if self._turn and await self._turn.stays(self.attempts, tried):
            self.siblings = ()  # the caller chose this replica, so its outcome is no evidence against it
            return self._turn.match
        if tried:
            return self._parts.placing.another(self._request, self._ids, tried)
        match, self.siblings = await self._parts.placing.first(self._request, self._ids)
        return match

    def _attempt_at(self, match: Match) -> Attempt:
        parts, request, operation = self._parts, self._request, self._ids.addressed_to(match, self._operation)
        parts.barring.require_allowed(request.caller, match, operation)
        request.match = match

        async def emit(event: TaskEvent) -> None:
            if self._emit:
                await self._short_ids.note_new(self.attempts[-1])
                self._tell_listeners(self.attempts[-1])
                await self._emit(self._outward(event, match))
            if is_streaming(operation):
                request.held.release()

        request.held.release()
        headers = {**request.headers, **request.logging.begin_attempt(match)}
        channel = request.channel = parts.channels.to(match, self._ids, headers, request.held, request.extensions)
        whole = ReportedReply(operation, emit) if request.wants_progress else WholeReply(operation)
        reply = StreamedReply(operation, emit) if self._emit and is_streaming(operation) else whole
        attempt = Attempt(match, channel, operation, reply, is_repeatable=self.idempotent and len(self.siblings) > 1)
        must_be_found = bool(request.idempotency_key or request.push_config) or self._shares(match)
        needs_id = not self._ids.names_task and (must_be_found or not parts.promptness.is_prompt(match))
        attempt.wants_task_id = needs_id or request.wants_progress
        attempt.listeners.append(partial(self._tell_listeners, attempt))
        if self._shares(match):
            attempt.relocate = partial(self._another_channel, attempt, headers, {match.agent_id})
        return attempt

    def _shares(self, match: Match) -> bool:
        return self._parts.directory.entries[match.agent_id].record.shares_tasks

    def _another_channel(self, attempt: Attempt, headers: dict[str, str], tried: set[str]) -> Channel | None:
        """Return a channel to the next replica that shares the task's store, in rotation."""
        parts, request = self._parts, self._request
        ids = IdTranslator(parts.keys.mac_key, request.caller.owner, request.scope, parts.directory)
        ids.inward(GetTask(self._shown_task(attempt).task_id))
        if not (match := parts.placing.sharer(request, ids, tried)):
            tried.clear()
            return None
        tried.add(match.agent_id)
        return parts.channels.to(match, ids, headers, request.held, request.extensions)

    def _tell_listeners(self, attempt: Attempt) -> None:
        if attempt is not self.attempts[-1]:  # it timed out, and runs on only for the sake of its slot
            return
        fold = attempt.fold
        if fold.is_task and fold.task_id and (seen := (fold.task_id, fold.state)) != self._last_seen:
            self._last_seen, task = seen, self._shown_task(attempt)
            if self._turn:
                self._turn.accepted(attempt)
            for listener in self.listeners:
                listener(attempt.match.agent_id, task)

    def _outward(self, event: TaskEvent, match: Match) -> TaskEvent:
        event = self._ids.outward(event, match)
        return self._turn.with_notice(event) if self._turn else event

    def _advice_on_denial(self, match: Match) -> str:
        if AGENT_AUTHORIZATION in self._request.headers:
            return f"it refuses the credential in `{AGENT_AUTHORIZATION}`"
        if (entry := self._parts.directory.entries.get(match.agent_id)) and entry.record.credential:
            return "it refuses the credential that its owner has stored"
        return f"send its credential as `{AGENT_AUTHORIZATION}`"

    def facts(self) -> dict[str, Any]:
        """Return what an error must tell the caller: whether work may have started, and the task's ids."""
        started = self.started_attempts()
        facts: dict[str, Any] = {"mayHaveStarted": isinstance(self._operation, SendMessage) and bool(started)}
        for attempt in started or self.attempts:
            if (task := self._shown_task(attempt)).task_id:
                facts |= {"taskId": task.task_id} | ({"contextId": task.context_id} if task.context_id else {})
        return facts | ({"contextMoved": self._turn.moved} if self._turn and self._turn.moved else {})

    def _shown_task(self, attempt: Attempt) -> Task:
        """Return the attempt's task as the caller knows it: its wrapped ids and its state, with no content."""
        fold = attempt.fold
        status = TaskStatus(fold.state, None, fold.status.timestamp)
        return cast(
            Task, self._ids.outward(Task(fold.task_id or fold.continued_id, fold.context_id, status), attempt.match)
        )
