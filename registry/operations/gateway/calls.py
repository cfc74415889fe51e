"""Who may call a skill, which replica gets the call, and when another may."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from time import monotonic
from typing import Any

from msgspec.structs import replace

from registry import descriptors
from registry.caching import cached
from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import A2aOperation, SendMessage, Task, TaskEvent, TaskStatus
from registry.directory.directory import Directory
from registry.domain.filters import Filters, Selection
from registry.domain.permissions import Caller
from registry.operations.access import Access, OpenRequest
from registry.operations.gateway.card import skill_card
from registry.operations.gateway.ids import IdTranslator, ReplicaRef, endpoint_digest
from registry.operations.gateway.keys import GatewayKeys
from registry.operations.gateway.relay import Emit, Relay
from registry.operations.resolving import Resolving
from registry.operations.usage import Usage
from registry.operations.verdicts import Verdicts
from registry.outbound.calls import AgentConnection, Extensions
from registry.outbound.client import OutboundClient
from registry.outbound.pacing import Pacer, reading_seconds
from registry.protocol.balancer import Balancer
from registry.protocol.errors import (
    CallFailed,
    Forbidden,
    NoLiveAgent,
    NotFound,
    RateLimited,
    RegistryUnavailable,
    TooLarge,
    Unauthorized,
    UnknownSkill,
)
from registry.protocol.failover import Outcome, may_fail_over
from registry.protocol.schemas import Match
from registry.settings import MIB

CALLER_HEADER = "Agent-Registry-Caller"

_MOST_ATTEMPTS = 10
_MOST_OWNERS = 10_000
_MOST_CONTEXTS = 100_000
_MOST_FULL_MESSAGES = 16  # of the largest size, in one token's open calls


@dataclass(slots=True)
class Call:
    """A caller's request to a skill. Get one from `Gateway.admit`."""

    caller: Caller
    namespace: str
    selection: Selection
    balancer: Balancer
    pacer: Pacer
    idempotent: bool = False
    headers: dict[str, str] = field(default_factory=dict)  # for the agent
    extensions: Extensions = field(default_factory=Extensions)
    held_bytes: int = 0  # of its request, and of its reply until that is passed on

    async def wait_to_read(self, body: bytes) -> None:
        await self.pacer.wait(reading_seconds(body))

    def pass_credential(self, credential: str) -> None:
        if not self.selection.filters.owner:
            raise Forbidden(
                "Any publisher in the namespace can offer this skill, and would get `Agent-Authorization`. "
                "Add `?owner=` to the URL, with the owner that may receive it."
            )
        self.headers["Authorization"] = credential


class Gateway:
    def __init__(
        self,
        outbound: OutboundClient,
        directory: Directory,
        keys: GatewayKeys,
        access: Access,
        resolving: Resolving,
        verdicts: Verdicts,
        usage: Usage,
    ) -> None:
        self.keys, self._settings = keys, outbound.settings
        self._outbound, self._directory, self._access = outbound, directory, access
        self._resolving, self._verdicts, self._usage = resolving, verdicts, usage
        # Each owner has its own, so that no caller's messages steer or hold up another's calls.
        self._owners_parts = lru_cache(_MOST_OWNERS)(lambda owner: (Balancer(), Pacer()))
        self._open_calls: Counter[str] = Counter()  # by token
        self._held_bytes: Counter[str] = Counter()
        # A call takes two connections, so a third of them is left for resolves and heartbeats.
        self._open_in_all, self._most_open = 0, descriptors.for_requests() // 3
        self._seen_contexts: set[str] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._open_calls)

    def admit(self, caller: Caller, namespace: str, filters: Filters) -> Call:
        """`filters` names the skill."""
        if not self._settings.gateway:
            raise NotFound("This node runs with --no-gateway. Call through another.", code="no_gateway")
        caller.require_call(namespace)
        return Call(caller, namespace, _selection(filters, namespace), *self._owners_parts(caller.owner))

    async def card(self, call: Call, url: str) -> dict[str, Any]:
        """It is served while no replica is live too, so that a client can start before its agents do."""
        offers = [it for it in self._resolving.replicas.offering(call.selection) if call.selection.admits(it[0])]
        if not offers:
            raise await self._refusal(call)
        entry, skill = min(offers, key=lambda it: (not it[0].is_routable, -it[0].weight, it[0].order))
        assert entry.card is not None
        return skill_card(entry.card, skill, url)

    @asynccontextmanager
    async def held_open(self, call: Call) -> AsyncIterator[OpenRequest]:
        """Make a call inside it. It outlives its token's expiry, but not a revocation, nor a shutdown's grace."""
        caller, open_calls, limit = call.caller, self._open_calls, self._settings.max_calls_per_token
        if open_calls[caller.origin_id] >= limit:
            detail = f"This token has {limit:,} calls open, the limit. Wait for some to end."
            raise RateLimited(detail, code="too_many_calls", retry_after=1)
        if self._open_in_all >= self._most_open:
            raise RegistryUnavailable(f"The gateway is full. {descriptors.advice()}", retry_after=1)
        self._open_in_all += 1
        open_calls[caller.origin_id] += 1
        try:
            lasting = replace(caller, expires_at=None) if caller.expires_at else caller
            async with self._access.held_open(lasting, grace=self._settings.call_grace) as request:
                yield request
        finally:
            self._open_in_all -= 1
            open_calls[caller.origin_id] -= 1
            self._held_bytes[caller.origin_id] -= call.held_bytes
            if not open_calls[caller.origin_id]:
                del open_calls[caller.origin_id], self._held_bytes[caller.origin_id]
        if request.was_cut_short:
            if not self._access.is_closing:
                raise Unauthorized("The token, or its issuer's key, was revoked during the call.")
            raise RegistryUnavailable("The gateway is stopping, and the call was cut off. Its task may still run.")

    def take_bytes(self, call: Call, count: int) -> None:
        """Count a piece of an open call's request, which stays in memory until the call ends."""
        if call.held_bytes + count > (largest := self._settings.max_message_bytes):
            raise TooLarge(f"The request is larger than the limit of {largest:,} bytes. Send a large file by its URL.")
        if refusal := self._count_bytes(call, count):
            raise RateLimited(refusal, code="too_many_calls", retry_after=1)

    async def relay(self, call: Call, operation: A2aOperation, emit: Emit | None = None) -> TaskEvent:
        """The reply or, of a stream, the last event. `emit` gets those before it."""
        ids = IdTranslator(self.keys.mac_key, call.caller.owner, call.namespace, call.selection.skill_key or "")
        operation = ids.inward(operation)
        match, siblings = (self._pinned(call, ids.replica), ()) if ids.replica else await self._place(call, ids)
        causes: dict[str, str] = {}  # by the id of each agent that was tried
        repeats = 0

        async def emit_outward(event: TaskEvent) -> None:
            if emit:
                await emit(ids.outward(event, match))

        while True:
            relay = Relay(self._connection(call, match), operation, emit_outward)
            result = await self._attempt(call, relay, match, siblings)
            outcome = result.outcome if isinstance(result, A2aError) else relay.reply.fold.outcome
            if outcome is Outcome.SUCCESS:
                break
            causes[match.agent_id] = _cause(result, match if call.caller.can_read(call.namespace) else None)
            goes_on = may_fail_over(outcome, idempotent=call.idempotent, repeats=repeats, delivered=relay.delivered)
            if ids.replica or not (goes_on and (other := self._another(call, ids, causes))):
                break
            match, repeats = other, repeats + outcome.started
            ids.next_replica()
        if not isinstance(result, A2aError):
            return ids.outward(result, match)
        if outcome in (Outcome.BAD_MESSAGE, Outcome.DECLINED) and result.code != ErrorCode.INTERNAL_ERROR:
            raise result  # the agent's own refusal, which the caller may act on
        if not (outcome.started or repeats):
            raise CallFailed(f"No agent took the call. {'. '.join(causes.values())}.", code="not_delivered")
        fold = relay.reply.fold
        task = ids.outward(Task(fold.task_id, fold.context_id, TaskStatus("working")), match)
        data = {"taskId": task.task_id, "contextId": task.context_id} if task.task_id else None
        raise A2aError(f"The call failed. {'. '.join(causes.values())}.", result.code, data=data)

    async def _attempt(self, call: Call, relay: Relay, match: Match, siblings: Sequence[Match]) -> TaskEvent | A2aError:
        counts = isinstance(relay.operation, SendMessage)
        placement, outcome = call.balancer.begin(match, siblings, now=monotonic()) if counts else None, None
        try:
            reply = await relay.run(agent_streams=match.streaming)
            outcome = relay.reply.fold.outcome if relay.reply.fold.is_final else None
        except A2aError as error:
            outcome = error.outcome
            return error
        finally:
            if placement:
                finished = call.balancer.finish(placement, outcome, now=monotonic())
                self._usage.count_call(call.caller, finished)
                if finished.ejected and (entry := self._directory.entries.get(match.agent_id)):
                    self._verdicts.suspect(entry.record)
        return reply

    async def _place(self, call: Call, ids: IdTranslator) -> tuple[Match, Sequence[Match]]:
        """The replica for a new call, and those beside which the call is evidence about it."""
        pool = self._resolving.replicas.matches(call.selection)
        if not pool.items:
            raise await self._refusal(call)
        if not (context := ids.derived_context):
            return call.balancer.choose(pool, now=monotonic()), pool.items
        # A context's first message is placed by chance, and the later ones by the caller's choice.
        siblings = () if context in self._seen_contexts else pool.items
        if len(self._seen_contexts) >= _MOST_CONTEXTS:
            self._seen_contexts.clear()
        self._seen_contexts.add(context)
        return call.balancer.order_for(context, pool.items, now=monotonic())[0], siblings

    def _another(self, call: Call, ids: IdTranslator, tried: Collection[str]) -> Match | None:
        if len(tried) >= _MOST_ATTEMPTS:
            return None
        pool, now = self._resolving.replicas.matches(call.selection), monotonic()
        if context := ids.derived_context:
            order = call.balancer.order_for(context, pool.items, now=now)
        else:
            order = call.balancer.order(pool, now=now)
        return next((match for match in order if match.agent_id not in tried), None)

    def _pinned(self, call: Call, replica: ReplicaRef) -> Match:
        """The replica of a follow-up. It may be draining or degraded, but must still offer the skill to this caller."""
        entry, selection = self._directory.entries.get(replica.agent_id), call.selection
        skill = self._directory.offers.get(selection.skill_key or "", {}).get(replica.agent_id)
        if not (entry and skill and selection.sees(entry)):
            why = "is no longer registered with this skill"
        elif selection.filters.owner not in (None, entry.record.owner):
            why = "does not belong to the owner that the URL names"
        elif entry.record.lease_end or entry.record.verdict.outcome != "live":
            why = "has stopped or is down"  # and another agent may have taken its address
        else:
            for endpoint in entry.record.verdict.endpoints:
                if endpoint_digest(endpoint) == replica.endpoint_digest:
                    return entry.to_match(skill, endpoint)
            why = "has moved to another endpoint"
        detail = f"The replica that has this task or context is gone: it {why}. Send a new message, with no ids."
        raise A2aError(detail, ErrorCode.TASK_NOT_FOUND)

    def _connection(self, call: Call, match: Match) -> AgentConnection:
        headers = {**call.headers, CALLER_HEADER: self.keys.caller_jwt(call.caller.owner, match)}
        reach = self._directory.entries[match.agent_id].record.endpoint_reach
        count = partial(self._count_reply_bytes, call)
        return AgentConnection(self._outbound, call.pacer, match.endpoint, reach, headers, call.extensions, count)

    def _count_reply_bytes(self, call: Call, count: int) -> None:
        if refusal := self._count_bytes(call, count):
            raise CallFailed(f"The agent's reply was dropped. {refusal}", code="too_many_calls")

    def _count_bytes(self, call: Call, count: int) -> str | None:
        """Why the call may not hold them, if it may not. A small one always may, so large ones cannot shut it out."""
        token_id, largest = call.caller.origin_id, self._settings.max_message_bytes
        call.held_bytes += count
        self._held_bytes[token_id] += count
        has_room = self._held_bytes[token_id] - call.held_bytes <= (_MOST_FULL_MESSAGES - 1) * largest
        if count > 0 and not has_room and call.held_bytes > largest // 256:
            limit = _MOST_FULL_MESSAGES * largest
            return f"This token's open calls hold nearly {limit:,} bytes, the limit. Wait for some to end."
        return None

    async def _refusal(self, call: Call) -> NotFound:
        """Of a namespace that it cannot read, a caller learns only whether the skill is there."""
        namespace, filters = call.namespace, replace(call.selection.filters, namespace=(call.namespace,))
        error = await self._resolving.refusal(replace(call.caller, reads=frozenset([namespace])), filters)
        may_read = call.caller.can_read(namespace)
        if may_read and error.code != UnknownSkill.code:
            return error
        who = "No live agent" if isinstance(error, NoLiveAgent) else "No agent"
        nearest = f" The nearest is {error.suggestions[0]!r}." if may_read and error.suggestions else ""
        return type(error)(f"{who} offers {filters.skill!r} in the namespace {namespace!r}.{nearest}")


@cached(4 * MIB)
def _selection(filters: Filters, namespace: str) -> Selection:
    return Selection(filters, frozenset([namespace]))


def _cause(result: TaskEvent | A2aError, known: Match | None) -> str:
    """`known` is the replica, if the caller may learn its name and its host."""
    who = f"{known.name!r} ({known.agent_id})" if known else "A replica"
    if not isinstance(result, A2aError):
        return f"{who}: its task failed"
    if not known and result.outcome is Outcome.UNAVAILABLE and not result.http_status:
        return f"{who}: it could not be reached"
    advice = "; send its credential as `Agent-Authorization`" if result.http_status in (401, 403) else ""
    # What is not A2A is never quoted: the endpoint may be some other service, which the caller cannot reach itself.
    return f"{who}: {result.summary}{advice}"
