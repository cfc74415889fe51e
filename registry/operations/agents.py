"""Registering, changing and removing agents."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from msgspec.structs import asdict, replace
from yarl import URL

from registry.directory.directory import Directory
from registry.domain import call_settings, lifecycle, registration, sampling
from registry.domain.address_policy import AddressPolicy, Reach, literal_address
from registry.domain.credentials import without_parameters
from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.domain.records import (
    MOST_HOPS,
    AgentRecord,
    AgentState,
    Clock,
    KeptDrain,
)
from registry.domain.urls import parse_agent_url
from registry.operations.browsing import Browsing
from registry.operations.cards import Cards
from registry.operations.credentials import Credentials
from registry.operations.verdicts import Verdicts
from registry.protocol.errors import AddressNotAllowed, Forbidden, InvalidRequest, RateLimited
from registry.protocol.schemas import Agent, AgentPatch, AgentRegistration, Lease, RegisteredAgent
from registry.settings import Settings, flag
from registry.store.writer import Write, Writer


class Agents:
    def __init__(
        self,
        settings: Settings,
        policy: AddressPolicy,
        writer: Writer,
        directory: Directory,
        browsing: Browsing,
        cards: Cards,
        credentials: Credentials,
        verdicts: Verdicts,
        clock: Clock,
    ) -> None:
        self._settings, self._policy, self._writer, self._clock = settings, policy, writer, clock
        self._directory, self._browsing, self._cards, self._verdicts = directory, browsing, cards, verdicts
        self._credentials = credentials
        self._drains = directory.records(KeptDrain)
        self._agent_quota = Quota(directory.agents_of, settings, "max_agents_per_owner", "agents")
        self._lease_quota = Quota(directory.leases_of, settings, "max_leases_per_owner", "leases")

    async def register(
        self,
        caller: Caller,
        request: AgentRegistration,
        *,
        wait: float = 0,
        lease_name: str | None = None,
        dry_run: bool = False,
    ) -> tuple[RegisteredAgent, bool]:
        """Register an agent. Return it, and whether it is new.

        With `lease_name`, the lease's holder can find the lease again by that name.
        """
        namespace = request.namespace or caller.home
        caller.require_write(namespace)
        self._require_within_limits(request)
        reach, now = Reach.of_registration(by_admin=caller.role == "admin"), self._clock()
        secret_parameters = await self._secret_parameters(caller.owner, request.credential)
        url = without_parameters(self._allowed_url(request.url, reach), secret_parameters)
        fresh = lifecycle.new_agent(namespace, url, caller.owner, now)
        card = await self._cards.read_sent(caller, request.card, secret_parameters) if request.card else None
        lease_name = lease_name or (secrets.token_hex(12) if request.lease_seconds else "")
        key = fresh.agent.url_key
        known, fresh = self._directory.by_url_key.get(key), registration.with_kept_drain(fresh, self._drains.get(key))

        def decide(stored: AgentState | None) -> AgentState:
            state = registration.claim_url(stored, fresh, request.managed_by)
            state = registration.register(state, request, caller, card, known.card if known else None)
            state = sampling.on_registration(state, self._writer.clock())
            if not request.lease_seconds:
                return lifecycle.recheck(lifecycle.make_permanent(state, request.not_ready))
            lease = lease_id(state.agent.id, lease_name)
            start, holder = self._writer.clock(), caller.as_holder
            state = lifecycle.start_lease(state, lease, request.lease_seconds, start, request.not_ready, holder)
            if state.agent.leases > (most := self._settings.max_leases_per_agent):
                advice = "Release some, or ask an admin to raise --max-leases-per-agent."
                raise Forbidden(f"{state.agent.url} has {most:,} leases, the limit. {advice}", code="limit_reached")
            return lifecycle.recheck(state)

        with ExitStack() as reservations:
            if not known or known.record.owner != caller.owner:
                reservations.enter_context(self._agent_quota.reserve(caller.owner))
            if request.lease_seconds:
                reservations.enter_context(self._lease_quota.reserve(caller.owner))
            if dry_run:
                tried = decide(replace(fresh, agent=known.record) if known else None).agent
                shown = asdict(Entry.of(tried, None).to_agent()) | call_settings.shown(tried, call_settings.PRIVATE)
                return RegisteredAgent(**shown), tried.id == fresh.agent.id
            state = await self._writer.write(Write(key, caller.actor, "register", decide, card, caller.owner))
        assert state is not None
        agent = await self._reply(caller, state, wait)
        lease = Lease(lease_id(agent.id, lease_name), request.lease_seconds) if request.lease_seconds else None
        return RegisteredAgent(**asdict(agent), lease=lease), agent.id == fresh.agent.id

    async def update(self, caller: Caller, agent_id: str, patch: AgentPatch) -> Agent:
        agent = (await self._browsing.entry(caller, agent_id)).record
        self._require_within_limits(patch)
        if patch.credential:
            await self._require_usable_credential(caller, agent, patch)
        with ExitStack() as reservations:
            if patch.owner and patch.owner != agent.owner:
                caller.require_admin()
                reservations.enter_context(self._agent_quota.reserve(patch.owner))
                reservations.enter_context(self._lease_quota.reserve(patch.owner, agent.leases))
            state = await self._writer.edit(
                agent, caller.actor, "update", lambda it: registration.edit(it, patch, caller)
            )
        assert state is not None
        if caller.role == "admin" and (patch.draining is not None or patch.owner):
            await self._keep_drain(agent, registration.drain_to_keep(state.agent))
        return await self._reply(caller, state, wait=0)

    async def remove(self, caller: Caller, agent_id: str) -> None:
        agent = (await self._browsing.entry(caller, agent_id)).record
        caller.require_control(agent)

        def decide(state: AgentState) -> None:
            caller.require_control(state.agent)

        await self._writer.edit(agent, caller.actor, "remove", decide, urgent=True)
        if caller.role == "admin":
            await self.forget_drain(agent)
        if agent.kind == "catalog":
            await self.remove_unlisted()

    async def forget_drain(self, agent: AgentRecord) -> None:
        """Forget an admin's drain of an agent that was removed or stopped long ago, since its URL may be reused."""
        if registration.is_kept_out(agent):
            await self._keep_drain(agent, None)

    async def remove_unlisted(self) -> None:
        """Remove the agents that came from a catalog which has since been removed, or now serves an agent card."""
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
            await asyncio.gather(*removals, return_exceptions=True)  # a later run retries any that fail

    async def refresh(self, caller: Caller, agent_id: str, *, wait: float = 0) -> Agent:
        entry = await self._browsing.entry(caller, agent_id)
        caller.require_control(entry.record)

        def decide(state: AgentState) -> AgentState:
            return lifecycle.recheck(sampling.send_now(state, self._writer.clock()))

        state = await self._writer.edit(entry.record, caller.actor, "refresh", decide)
        assert state is not None
        return await self._reply(caller, state, wait)

    async def suspect(self, caller: Caller, agent_id: str) -> None:
        """Report that a call to the agent failed. Anyone who can see it may, since only a probe changes its status."""
        self._verdicts.report(caller, (await self._browsing.entry(caller, agent_id)).record)

    async def _reply(self, caller: Caller, state: AgentState, wait: float) -> Agent:
        agent = await self._verdicts.wait_for(caller, state, wait)
        if wait and (entry := self._browsing.peek(caller, agent.id)):
            with suppress(RateLimited):  # the write is committed, so the reply goes out with less detail
                return await self._browsing.in_full(caller, entry)
        return self._browsing.disclose(caller, agent)

    async def _keep_drain(self, agent: AgentRecord, drain: KeptDrain | None) -> None:
        if drain != self._drains.get(agent.url_key):
            action = "keep drain" if drain else "forget drain"
            await self._writer.write_record(KeptDrain, agent.url_key, "registry", action, lambda _: drain)

    async def _secret_parameters(self, owner: str, credential: str | None) -> tuple[str, ...]:
        """Return the names of a credential's query parameters, or raise InvalidRequest if it does not exist."""
        return (await self._credentials.find(owner, credential)).query_names if credential else ()

    async def _require_usable_credential(self, caller: Caller, agent: AgentRecord, patch: AgentPatch) -> None:
        caller.require_control(agent)  # first, or the refusal would tell others which credentials an owner has
        owner = patch.owner if patch.owner and caller.role == "admin" else agent.owner
        if URL(agent.url, encoded=True).query.keys() & set(await self._secret_parameters(owner, patch.credential)):
            raise InvalidRequest(
                "The agent's URL has a query parameter of that credential, and every reader sees the URL. "
                "Remove the agent, and register it again with the credential."
            )

    def _require_within_limits(self, request: AgentRegistration | AgentPatch) -> None:
        call_settings.require_valid(request)
        settings, advice = self._settings, "or ask an admin to change"
        least, most = settings.min_check_seconds, settings.max_check_seconds
        if request.check_seconds and not least <= request.check_seconds <= most:
            flags = "--min-check-seconds or --max-check-seconds"
            raise InvalidRequest(f"Give a `check_seconds` from {least:,} to {most:,}, {advice} {flags}.")
        if (request.timeout_seconds or 0) > (most := settings.max_timeout_seconds):
            raise InvalidRequest(f"Give a `timeout_seconds` of at most {most:,}, {advice} --max-timeout-seconds.")

    def _allowed_url(self, text: str, reach: Reach) -> URL:
        url = parse_agent_url(text, self._settings.max_url_length)
        # A host name is checked at each connection, once it is resolved. An IP address can be refused now.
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
    def reserve(self, owner: str, count: int = 1) -> Iterator[None]:
        if count and self._used[owner] + self._reserved[owner] + count > self._limit:
            advice = f"Remove some, or ask an admin to raise {flag(self._setting)}."
            raise Forbidden(f"{owner!r} has {self._limit:,} {self._what}, the limit. {advice}", code="limit_reached")
        self._reserved[owner] += count
        try:
            yield
        finally:
            self._reserved[owner] -= count


def lease_id(agent_id: str, name: str) -> str:
    """A lease's id starts with its agent's, so a heartbeat's permission check needs no query."""
    return f"{agent_id}.{name}"
