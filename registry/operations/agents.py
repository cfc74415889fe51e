"""Registering, changing and removing agents."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msgspec.structs import asdict, replace
from yarl import URL

from registry.directory.directory import Directory
from registry.domain import lifecycle
from registry.domain.address_policy import AddressPolicy, Reach, literal_address
from registry.domain.permissions import Caller
from registry.domain.records import (
    MOST_HOPS,
    AgentRecord,
    AgentState,
    Clock,
)
from registry.domain.urls import parse_agent_url
from registry.operations.browsing import Browsing
from registry.operations.cards import Cards
from registry.operations.verdicts import Verdicts
from registry.protocol.errors import AddressNotAllowed, Conflict, Forbidden
from registry.protocol.schemas import Agent, AgentPatch, AgentRegistration, Lease, RegisteredAgent
from registry.settings import Settings, flag
from registry.store.writer import Write, Writer

_SETTINGS = ("weight", "labels", "probe", "pin_origin")


class Agents:
    def __init__(
        self,
        settings: Settings,
        policy: AddressPolicy,
        writer: Writer,
        directory: Directory,
        browsing: Browsing,
        cards: Cards,
        verdicts: Verdicts,
        clock: Clock,
    ) -> None:
        self._settings, self._policy, self._writer, self._clock = settings, policy, writer, clock
        self._directory, self._browsing, self._cards, self._verdicts = directory, browsing, cards, verdicts
        self._agent_quota = Quota(directory.agents_of, settings, "max_agents_per_owner", "agents")
        self._lease_quota = Quota(directory.leases_of, settings, "max_leases_per_owner", "leases")

    async def register(
        self, caller: Caller, request: AgentRegistration, *, wait: float = 0, lease_name: str | None = None
    ) -> tuple[RegisteredAgent, bool]:
        """The agent, and whether it is new. A lease with a name is one that its holder can find again by that name."""
        namespace = request.namespace or caller.home
        caller.require_write(namespace)
        reach = Reach.of_registration(by_admin=caller.role == "admin")
        url = self._allowed_url(request.url, reach)
        card = await self._cards.read_sent(request.card) if request.card is not None else None
        now = self._clock()
        fresh = lifecycle.new_agent(namespace, url, caller.owner, now)
        lease_name = lease_name or (secrets.token_hex(12) if request.lease_seconds else "")
        changes = {name: value for name in _SETTINGS if (value := getattr(request, name)) is not None}
        changes |= {"reach": reach, "source_id": None, "hops": 0}
        if card:
            changes["sent_card_digest"] = card.record.digest

        def decide(state: AgentState | None) -> AgentState:
            if state and state.agent.owner != caller.owner and not lifecycle.is_abandoned(state.agent):
                raise Conflict(f"{url} is registered by {state.agent.owner!r}. An admin can hand it to you.")
            if not state or state.agent.owner != caller.owner:
                state = fresh
            state = replace(state, agent=replace(state.agent, **changes))
            if request.lease_seconds:
                state = lifecycle.start_lease(state, lease_id(state.agent.id, lease_name), request.lease_seconds, now)
                if state.agent.leases > (most := self._settings.max_leases_per_agent):
                    advice = "Release some, or ask an admin to raise --max-leases-per-agent."
                    raise Forbidden(f"{url} has {most:,} leases, the limit. {advice}", code="limit_reached")
            else:
                state = lifecycle.make_permanent(state)
            return lifecycle.recheck(state)

        with ExitStack() as reservations:
            known = self._directory.by_url_key.get(fresh.agent.url_key)
            if not known or known.record.owner != caller.owner:
                reservations.enter_context(self._agent_quota.reserve(caller.owner))
            if request.lease_seconds:
                reservations.enter_context(self._lease_quota.reserve(caller.owner))
            state = await self._writer.write(Write(fresh.agent.url_key, caller.actor, "register", decide, card))
        assert state is not None
        agent = await self._verdicts.wait_for(caller, state, wait)
        lease = Lease(lease_id(agent.id, lease_name), request.lease_seconds) if request.lease_seconds else None
        return RegisteredAgent(**asdict(agent), lease=lease), agent.id == fresh.agent.id

    async def update(self, caller: Caller, agent_id: str, patch: AgentPatch) -> Agent:
        entry = await self._browsing.entry(caller, agent_id)
        changes = {name: value for name, value in asdict(patch).items() if value is not None}
        if patch.owner:
            caller.require_admin()

        def decide(state: AgentState) -> AgentState:
            caller.require_control(state.agent)
            return replace(state, agent=replace(state.agent, **changes))

        state = await self._writer.edit(entry.record, caller.actor, "update", decide)
        assert state is not None
        return await self._verdicts.wait_for(caller, state, wait=0)

    async def remove(self, caller: Caller, agent_id: str) -> None:
        entry = await self._browsing.entry(caller, agent_id)
        await self._writer.edit(entry.record, caller.actor, "remove", lambda state: caller.require_control(state.agent))
        if entry.record.kind == "catalog":
            await self.remove_unlisted()

    async def remove_unlisted(self) -> None:
        """Remove the agents whose catalog has gone, or has become an agent."""
        entries = self._directory.entries

        def is_unlisted(agent: AgentRecord) -> bool:
            source = entries.get(agent.source_id or "")
            return agent.source_id is not None and (source is None or source.card is not None)

        def decide(state: AgentState) -> AgentState | None:
            return None if is_unlisted(state.agent) else state

        for _ in range(MOST_HOPS):  # a catalog may list catalogs
            if not (unlisted := [entry.record for entry in entries.values() if is_unlisted(entry.record)]):
                break
            removals = [self._writer.edit(agent, "registry", "remove", decide) for agent in unlisted]
            await asyncio.gather(*removals, return_exceptions=True)  # any that failed is found again

    async def refresh(self, caller: Caller, agent_id: str, *, wait: float = 0) -> Agent:
        entry = await self._browsing.entry(caller, agent_id)
        caller.require_control(entry.record)
        state = await self._writer.edit(entry.record, caller.actor, "refresh", lifecycle.recheck)
        assert state is not None
        return await self._verdicts.wait_for(caller, state, wait)

    async def suspect(self, caller: Caller, agent_id: str) -> None:
        """Anyone who can see an agent may say that a call to it failed. Only the probe decides."""
        self._verdicts.suspect((await self._browsing.entry(caller, agent_id)).record)

    def _allowed_url(self, text: str, reach: Reach) -> URL:
        url = parse_agent_url(text, self._settings.max_url_length)
        # A name is judged each time it is dialled. A literal address can be refused now.
        address = literal_address(url.raw_host or "")
        if address and (refusal := self._policy.refusal(address, reach)):
            raise AddressNotAllowed(f"{url.host} is {refusal}.")
        return url


class Quota:
    """A limit per owner, which also counts the registrations that are on their way to the database."""

    def __init__(self, used: Counter[str], settings: Settings, setting: str, what: str) -> None:
        self._used, self._setting, self._what = used, setting, what
        self._limit: int = getattr(settings, setting)
        self._reserved: Counter[str] = Counter()

    @contextmanager
    def reserve(self, owner: str) -> Iterator[None]:
        if self._used[owner] + self._reserved[owner] >= self._limit:
            advice = f"Remove some, or ask an admin to raise {flag(self._setting)}."
            raise Forbidden(f"{owner!r} has {self._limit:,} {self._what}, the limit. {advice}", code="limit_reached")
        self._reserved[owner] += 1
        try:
            yield
        finally:
            self._reserved[owner] -= 1


def lease_id(agent_id: str, name: str) -> str:
    """A lease's id starts with its agent's, so a heartbeat's permission check needs no query."""
    return f"{agent_id}.{name}"
