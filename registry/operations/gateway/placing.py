"""Chooses the replica for a call, and finds the replica for its follow-ups."""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from time import monotonic
from typing import NamedTuple

from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.directory.directory import Directory
from registry.domain.callers import may_call
from registry.domain.entry import Entry
from registry.domain.holding import CONTESTED
from registry.operations.gateway.barring import blocked_skill, not_a_caller, takes_new_tasks
from registry.operations.gateway.ids import IdTranslator, ReplicaRef, endpoint_digest
from registry.operations.gateway.request import CallRequest
from registry.operations.gateway.task_stores import sharers
from registry.operations.resolving import Resolving
from registry.protocol.balancer import Balancer
from registry.protocol.choice import WeightedPool
from registry.protocol.errors import Forbidden, NoLiveAgent, NotFound, UnknownSkill
from registry.protocol.schemas import Match

_MOST_ATTEMPTS = 10
_MOST_OWNERS = 10_000


class Place(NamedTuple):
    """A chosen replica, and the pool that it was drawn from, if any, with which to compare its outcome."""

    match: Match
    siblings: Sequence[Match] = ()


class Choices(NamedTuple):
    """The replicas that could take a waiting call."""

    key: Hashable  # one owner's calls with equal keys have the same choices
    current: Callable[[], list[Match]]  # best first


class Placing:
    def __init__(self, directory: Directory, resolving: Resolving) -> None:
        self._directory, self._resolving = directory, resolving
        # Each owner has its own balancer, so that one caller's messages cannot steer another's calls.
        self.balancer_of = lru_cache(_MOST_OWNERS)(lambda owner: Balancer())

    async def first(self, request: CallRequest, ids: IdTranslator) -> Place:
        if ids.replica:
            return Place(self.sharer(request, ids) or self._pinned(request, ids.replica))
        # Prefer the replica that can read a referenced task.
        for reference in () if ids.derived_context else ids.references:
            with suppress(A2aError):
                match = self._pinned(request, reference.replica)
                entry, key = self._directory.entries[match.agent_id], request.selection.skill_key or ""
                if takes_new_tasks(entry, key) and may_call(entry.record, request.caller):
                    return Place(match)
        pool, balancer = self._pool(request), self.balancer_of(request.caller.owner)
        if not pool.items:
            raise await self.refusal(request)
        if trial := balancer.trials.take(pool, now=monotonic()):
            return Place(trial, pool.items)
        if context := ids.derived_context:
            return Place(balancer.order_for(context, pool.items, now=monotonic())[0], pool.items)
        return Place(balancer.choose(pool, now=monotonic()), pool.items)

    def another(self, request: CallRequest, ids: IdTranslator, tried: Collection[str]) -> Match | None:
        if len(tried) >= _MOST_ATTEMPTS:
            return None
        if ids.replica:
            return self.sharer(request, ids, tried)
        pool, balancer = self._pool(request), self.balancer_of(request.caller.owner)
        if context := ids.derived_context:
            order = balancer.order_for(context, pool.items, now=monotonic())
        else:
            order = balancer.order(pool, now=monotonic())
        return next((match for match in order if match.agent_id not in tried), None)

    def sharer(self, request: CallRequest, ids: IdTranslator, tried: Collection[str] = ()) -> Match | None:
        """Return a replica of the shared task store that holds the caller's ids, or None if they are not in one.

        The replica that issued the ids comes first, since only it can stop a task that it is running.
        But a new task goes elsewhere as soon as that replica drains.
        """
        if not (ids.replica and ids.replica.store):
            return None
        first_id, store = ids.replica.agent_id, ids.replica.store
        entries = sharers(self._directory, request.scope, store, first_id)
        entries.sort(key=lambda entry: entry.record.id != first_id or not (ids.names_task or _is_fit(entry)))
        for entry in entries:
            agent = entry.record
            is_open = not agent.is_contested if ids.names_task else takes_new_tasks(entry, request.scope[1])
            if agent.id not in tried and is_open and may_call(agent, request.caller) and agent.verdict.endpoints:
                endpoint = request.selection.endpoint(entry) or agent.verdict.endpoints[0]
                for match in self._only(request, ReplicaRef(agent.id, endpoint_digest(endpoint))):
                    return match
        return None

    def choices(
        self, request: CallRequest, ids: IdTranslator, placed: Match, tried: Collection[str], *, is_bound: bool
    ) -> Choices:
        """Return the replicas that may take a call instead of `placed`, while the call waits for a slot."""
        if is_bound or ids.replica or any(task.replica.is_of(placed) for task in ids.references):
            replica = ReplicaRef(placed.agent_id, endpoint_digest(placed.endpoint))
            return Choices((request.selection, replica), partial(self._only, request, replica))
        first_id = placed.agent_id if placed.on_trial or ids.derived_context else ""
        key = request.selection, first_id, frozenset(tried)
        return Choices(key, partial(self._healthiest, request, first_id, tried))

    async def refusal(self, request: CallRequest) -> NotFound | Forbidden:
        """Explain why no replica can take the call. A caller that may not read learns only whether the skill exists."""
        offers = [entry for entry, _ in self._resolving.replicas.offering(request.selection)]
        records = [entry.record for entry in offers if request.selection.admits(entry)]
        is_shut_out = bool(records) and not any(may_call(record, request.caller) for record in records)
        if is_shut_out or self._resolving.replicas.matches(request.selection).items:
            agents = "Each agent with this skill" if is_shut_out else "Each live agent with this skill"
            return not_a_caller(request.caller, agents, "Ask the agent's owner to add it.")
        if self._resolving.replicas.draw(request.selection, 1):  # a resolve would find some
            return NoLiveAgent(f"No agent with this skill can be called. {CONTESTED}", code="contested")
        namespace, filters = request.namespace, replace(request.selection.filters, namespace=(request.namespace,))
        error = await self._resolving.refusal(replace(request.caller, reads=frozenset([namespace])), filters)
        may_read = request.caller.can_read(namespace)
        if may_read and error.code != UnknownSkill.code:
            return error
        who = "No live agent" if isinstance(error, NoLiveAgent) else "No agent"
        nearest = f" The nearest is {error.suggestions[0]!r}." if may_read and error.suggestions else ""
        return type(error)(f"{who} offers {filters.skill!r} in the namespace {namespace!r}.{nearest}")

    def _pool(self, request: CallRequest) -> WeightedPool[Match]:
        return self._resolving.replicas.matches(request.selection, request.caller)

    def _only(self, request: CallRequest, replica: ReplicaRef) -> list[Match]:
        with suppress(A2aError):
            return [self._pinned(request, replica)]
        return []

    def _healthiest(self, request: CallRequest, first_id: str, tried: Collection[str]) -> list[Match]:
        """Return the healthiest untried replicas, after `first_id`.

        A degraded replica fails fast, so it would always have a free slot.
        It gets only a trial call that was placed on it.
        """
        pool, balancer = self._pool(request), self.balancer_of(request.caller.owner)
        untried = [match for match in balancer.order(pool, now=monotonic()) if match.agent_id not in tried]
        first = [match for match in untried if match.agent_id == first_id]
        return first + [match for match in balancer.healthiest(untried, now=monotonic()) if match not in first]

    def _pinned(self, request: CallRequest, replica: ReplicaRef) -> Match:
        """Return the replica for a follow-up. It may be draining or degraded, but must still offer the skill."""
        entry, selection = self._directory.entries.get(replica.agent_id), request.selection
        skill = self._directory.offers.get(selection.skill_key or "", {}).get(replica.agent_id)
        skill = skill or (blocked_skill(entry, selection.skill_key or "") if entry else None)
        if not (entry and skill and selection.sees(entry)):
            why = "is no longer registered with this skill"
        elif selection.filters.owner not in (None, entry.record.owner):
            why = "does not belong to the owner that the URL names"
        elif entry.record.lease_end or entry.record.verdict.outcome != "live":
            why = "has stopped or is down"  # another agent may have taken its URL
        else:
            for endpoint in entry.record.verdict.endpoints:
                if endpoint_digest(endpoint) == replica.endpoint_digest:
                    return entry.to_match(skill, endpoint)
            why = "has moved to another endpoint"
        # The replica may still be working despite what the registry believes, so do not invite a new message.
        detail = f"The replica that has this task or context is gone: it {why}. Its work may have been done, or go on."
        raise A2aError(detail, ErrorCode.TASK_NOT_FOUND)


def _is_fit(entry: Entry) -> bool:
    return entry.is_routable and not entry.record.degraded
