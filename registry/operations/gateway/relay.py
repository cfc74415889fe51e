"""One request to the gateway, from its first attempt to the caller's reply."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from registry.calling.a2a.model import A2aOperation, SendMessage, Task, TaskEvent, TaskStatus, is_streaming
from registry.calling.attempt import Attempt
from registry.calling.call import Call
from registry.directory.directory import Directory
from registry.directory.held_addresses import HeldAddresses
from registry.operations.gateway.barring import Barring
from registry.operations.gateway.failures import failure_of
from registry.operations.gateway.ids import IdTranslator
from registry.operations.gateway.keys import CALLER_HEADER, GatewayKeys
from registry.operations.gateway.placing import Placing
from registry.operations.gateway.replies import StreamedReply, WholeReply
from registry.operations.gateway.request import CallRequest
from registry.operations.gateway.short_ids import ShortIds
from registry.operations.usage import Usage
from registry.operations.verdicts import Verdicts
from registry.outbound.client import OutboundClient
from registry.protocol.balancer import FinishedCall
from registry.protocol.schemas import Match
from registry.store.database import Database

Emit = Callable[[TaskEvent], Awaitable[None]]


@dataclass(frozen=True)
class RelayParts:
    """What all of a process's relays share."""

    outbound: OutboundClient
    directory: Directory
    keys: GatewayKeys
    placing: Placing
    verdicts: Verdicts
    usage: Usage
    barring: Barring
    held_addresses: HeldAddresses
    database: Database


class Relay(Call):
    def __init__(self, parts: RelayParts, request: CallRequest, operation: A2aOperation, emit: Emit | None) -> None:
        super().__init__(parts.placing.balancer_of(request.caller.owner), idempotent=request.idempotent)
        self._parts, self._request, self._emit = parts, request, emit
        scope = (request.namespace, request.selection.skill_key or "")
        self._ids = IdTranslator(parts.keys.mac_key, request.caller.owner, scope, parts.directory)
        self._short_ids = ShortIds(parts.database, request.caller.owner)
        self._operation = self._ids.inward(operation)
        request.facts, request.activated_extensions = self._facts, self._activated_extensions

    async def reply(self) -> TaskEvent:
        """The reply or, of a stream, the last event. `emit` gets those before it."""
        logging = self._request.logging
        logging.begin()
        attempt = await self.run()
        if attempt.error:
            logging.decide(attempt, None)
            raise failure_of(
                self.attempts, attempt, names_replicas=self._request.caller.can_read(self._request.namespace)
            )
        assert isinstance(attempt.receiver, WholeReply)
        reply = self._ids.outward(attempt.receiver.close(), attempt.match)
        logging.decide(attempt, reply)
        return reply

    async def next_attempt(self) -> Attempt | None:
        placing, request = self._parts.placing, self._request
        if not self.attempts:
            match, self.siblings = await placing.first(request, self._ids)
            return self._attempt_at(match)
        other = placing.another(request, self._ids, {attempt.match.agent_id for attempt in self.attempts})
        return self._attempt_at(other) if other else None

    async def run_attempt(self, attempt: Attempt) -> None:
        await self._short_ids.require_own(self._ids.named, attempt)
        await attempt.run()
        await self._short_ids.note_new(attempt)

    def attempt_ended(self, attempt: Attempt, finished: FinishedCall) -> None:
        self._request.logging.end_attempt(attempt)
        self._parts.usage.witness(self._request.caller, finished)
        if finished.ejected and (entry := self._parts.directory.entries.get(attempt.match.agent_id)):
            self._parts.verdicts.suspect(entry.record)

    def _attempt_at(self, match: Match) -> Attempt:
        parts, request, operation = self._parts, self._request, self._ids.addressed_to(match, self._operation)
        parts.barring.require_allowed(match, operation)
        request.match = match

        async def emit(event: TaskEvent) -> None:
            if self._emit:
                await self._short_ids.note_new(self.attempts[-1])
                await self._emit(self._ids.outward(event, match))
            request.held.release()

        request.held.release()
        headers = {**request.headers, CALLER_HEADER: parts.keys.caller_jwt(request.caller.owner, match)}
        headers |= request.logging.begin_attempt(match)
        agent = parts.directory.entries[match.agent_id].record
        channel = parts.outbound.channel(
            match.endpoint, agent.endpoint_reach, request.held, headers, request.extensions
        )
        channel.router = parts.held_addresses.guard(agent, channel.router)
        reply = StreamedReply(operation, emit) if is_streaming(operation) else WholeReply(operation)
        return Attempt(match, channel, operation, reply, is_repeatable=self.idempotent and len(self.siblings) > 1)

    def _facts(self) -> dict[str, Any]:
        """Whether a message may have started work, and the task that an error is about."""
        started = self.started_attempts()
        facts: dict[str, Any] = {"mayHaveStarted": isinstance(self._operation, SendMessage) and bool(started)}
        for attempt in started or self.attempts:
            if task_id := attempt.fold.task_id or attempt.fold.continued_id:
                task = self._ids.outward(Task(task_id, attempt.fold.context_id, TaskStatus("working")), attempt.match)
                facts |= {"taskId": task.task_id} | ({"contextId": task.context_id} if task.context_id else {})
        return facts

    def _activated_extensions(self) -> str:
        return self.attempts[-1].channel.activated_extensions if self.attempts else ""
