"""One request to the gateway, from its first attempt to the caller's reply."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from registry.calling.a2a.model import A2aOperation, SendMessage, Task, TaskEvent, TaskStatus, is_streaming
from registry.calling.attempt import Attempt
from registry.calling.call import Call
from registry.directory.directory import Directory
from registry.operations.gateway.barring import Barring
from registry.operations.gateway.capacity import Capacity
from registry.operations.gateway.channels import Channels
from registry.operations.gateway.failures import failure_of
from registry.operations.gateway.ids import IdTranslator
from registry.operations.gateway.keys import GatewayKeys
from registry.operations.gateway.placing import Placing
from registry.operations.gateway.queueing import Queueing
from registry.operations.gateway.replies import StreamedReply, WholeReply
from registry.operations.gateway.request import AGENT_AUTHORIZATION, CallRequest
from registry.operations.gateway.short_ids import ShortIds
from registry.operations.usage import Usage
from registry.operations.verdicts import Verdicts
from registry.protocol.balancer import FinishedCall
from registry.protocol.errors import RateLimited, RegistryUnavailable
from registry.protocol.schemas import Match
from registry.store.database import Database

Emit = Callable[[TaskEvent], Awaitable[None]]


@dataclass(frozen=True)
class RelayParts:
    """What all of a process's relays share."""

    channels: Channels
    directory: Directory
    keys: GatewayKeys
    placing: Placing
    verdicts: Verdicts
    usage: Usage
    barring: Barring
    capacity: Capacity
    database: Database


class Relay(Call):
    def __init__(self, parts: RelayParts, request: CallRequest, operation: A2aOperation, emit: Emit | None) -> None:
        super().__init__(parts.placing.balancer_of(request.caller.owner), idempotent=request.idempotent)
        self._parts, self._request, self._emit = parts, request, emit
        scope = (request.namespace, request.selection.skill_key or "")
        self._ids = IdTranslator(parts.keys.mac_key, request.caller.owner, scope, parts.directory)
        self._short_ids = ShortIds(parts.database, request.caller.owner)
        self._operation = self._ids.inward(operation)
        task_id = operation.message.task_id if isinstance(operation, SendMessage) else ""
        self._queueing = Queueing(parts.capacity, request, task_id)
        request.facts, request.activated_extensions = self._facts, self._activated_extensions

    async def reply(self) -> TaskEvent:
        """The reply or, of a stream, the last event. `emit` gets those before it."""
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
        reply = self._ids.outward(attempt.receiver.close(), attempt.match)
        logging.decide(attempt, reply)
        return reply

    async def next_attempt(self) -> Attempt | None:
        placing, request = self._parts.placing, self._request
        tried = {attempt.match.agent_id for attempt in self.attempts if not attempt.found_full}
        while placed := await self._place(tried):
            if not isinstance(self._operation, SendMessage) or self._queueing.take_at_once(placed):
                return self._attempt_at(placed)
            try:
                if match := await self._queueing.take(placed, placing.choices(request, self._ids, placed, tried)):
                    return self._attempt_at(match)
            except (RateLimited, RegistryUnavailable):
                if not self.started_attempts():
                    raise
                break  # these errors say that nothing was started, so the caller gets the earlier attempt's
        return None

    async def run_attempt(self, attempt: Attempt) -> None:
        await self._short_ids.require_own(self._ids.named, attempt)
        is_message = isinstance(attempt.operation, SendMessage)
        await (self._queueing.run(attempt, self._shown_task) if is_message else attempt.run())
        await self._short_ids.note_new(attempt)

    def attempt_ended(self, attempt: Attempt, finished: FinishedCall) -> None:
        self._request.logging.end_attempt(attempt)
        self._parts.usage.witness(self._request.caller, finished)
        entry = self._parts.directory.entries.get(attempt.match.agent_id)
        is_denied = attempt.error and attempt.error.http_status == 401
        if entry and (finished.ejected or (is_denied and entry.record.credential)):
            self._parts.verdicts.suspect(entry.record)

    async def _place(self, tried: set[str]) -> Match | None:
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
                await self._emit(self._ids.outward(event, match))
            request.held.release()

        request.held.release()
        headers = {**request.headers, **request.logging.begin_attempt(match)}
        channel = parts.channels.to(match, self._ids, headers, request.held, request.extensions)
        reply = StreamedReply(operation, emit) if is_streaming(operation) else WholeReply(operation)
        return Attempt(match, channel, operation, reply, is_repeatable=self.idempotent and len(self.siblings) > 1)

    def _advice_on_denial(self, match: Match) -> str:
        if AGENT_AUTHORIZATION in self._request.headers:
            return f"it refuses the credential in `{AGENT_AUTHORIZATION}`"
        if (entry := self._parts.directory.entries.get(match.agent_id)) and entry.record.credential:
            return "it refuses the credential that its owner has stored"
        return f"send its credential as `{AGENT_AUTHORIZATION}`"

    def _facts(self) -> dict[str, Any]:
        """Whether a message may have started work, and the task that an error is about."""
        started = self.started_attempts()
        facts: dict[str, Any] = {"mayHaveStarted": isinstance(self._operation, SendMessage) and bool(started)}
        for attempt in started or self.attempts:
            if (task := self._shown_task(attempt)).task_id:
                facts |= {"taskId": task.task_id} | ({"contextId": task.context_id} if task.context_id else {})
        return facts

    def _shown_task(self, attempt: Attempt) -> TaskEvent:
        """The ids by which the caller knows the attempt's task."""
        fold = attempt.fold
        task = Task(fold.task_id or fold.continued_id, fold.context_id, TaskStatus("working"))
        return self._ids.outward(task, attempt.match)

    def _activated_extensions(self) -> str:
        return self.attempts[-1].channel.activated_extensions if self.attempts else ""
