"""Heartbeats, and the end of leases."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from registry import descriptors
from registry.directory.directory import Directory
from registry.domain import lifecycle
from registry.domain.entry import Entry
from registry.domain.permissions import Caller
from registry.domain.records import AgentRecord, AgentState, Clock, LeaseRecord
from registry.operations.access import Access, OpenRequest
from registry.operations.browsing import Browsing
from registry.operations.verdicts import Verdicts
from registry.protocol.errors import NotFound, RateLimited, RegistryUnavailable, UnknownLease
from registry.protocol.schemas import Renewal
from registry.store.batcher import Batcher
from registry.store.database import Database, DatabaseUnavailable
from registry.store.leases import agents_with_expired_leases, renew_current
from registry.store.writer import Writer

log = logging.getLogger(__name__)

# A heartbeat is held open for at most this fraction of the term, so that the next one arrives in time.
_LONGEST_HOLD = 0.8
# A longer gap between two sweeps means that this process was frozen or starved, and could not receive heartbeats.
_LONGEST_GAP = 2.5
# A client that is waiting for its agent's verdict asks for holds of at most this many seconds.
_SHORT_HOLD = 2.0


class Leases:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        directory: Directory,
        browsing: Browsing,
        verdicts: Verdicts,
        access: Access,
        clock: Clock,
    ) -> None:
        self._database, self._writer, self._directory = database, writer, directory
        self._clock, self._wall_clock = database.clock, clock
        self._browsing, self._verdicts, self._access = browsing, verdicts, access
        self._renewals = Batcher(self._renew_all, linger=0.1)
        self._accepting_since = self._clock()
        self._swept_at: float | None = None
        self._holds: dict[str, list[OpenRequest]] = {}  # by agent
        self._quiet_until = 0.0
        directory.subscribe(self._end_holds_if_stale)

    async def renew(
        self,
        caller: Caller,
        lease_id: str,
        *,
        hold: float = 0,
        not_ready: str | None = None,
        dropped: Callable[[], Awaitable[None]] | None = None,
    ) -> Renewal:
        """Start a new term, then hold the request open for `hold` seconds.

        `dropped` returns when the connection closes. The agent may then have died, so it is checked at once.
        """
        began = asyncio.get_running_loop().time()
        agent = await self._agent(caller, lease_id)
        lease = await self._renewals.submit(lease_id, owner=agent.owner)
        if not lease or lease.not_ready != not_ready or lease.holder != caller.as_holder:
            lease = await self._restart(caller, agent, lease_id, not_ready, "set readiness" if lease else "revive")
        seconds = lease.seconds
        if agent.verdict.outcome in ("down", "invalid") and not not_ready:
            self._verdicts.suspect(agent)  # the heartbeat shows that it runs, so check it again
        if hold and dropped:
            remaining = min(hold, seconds * _LONGEST_HOLD) - (asyncio.get_running_loop().time() - began)
            await self._hold(caller, agent, remaining, dropped)
        if not (entry := self._directory.entries.get(agent.id)):
            raise _unknown()
        return Renewal(lease_id, seconds, agent.id, entry.status, entry.reason_for_owner)

    async def release(self, caller: Caller, lease_id: str) -> None:
        def decide(state: AgentState) -> AgentState:
            return lifecycle.release_lease(state, _lease(state, lease_id).id, self._clock())

        await self._edit(caller, await self._agent(caller, lease_id), "release", decide, urgent=True)

    async def sweep(self) -> None:
        """End the leases that have run out. Call this about twice a second."""
        if shortage := descriptors.shortage():  # without file descriptors, heartbeats are dropped unseen
            self._accepting_since = self._clock()
            self._warn(shortage)
        try:
            expired = await agents_with_expired_leases(self._database, self._clock(), self._accepting_since)
        except DatabaseUnavailable:
            self._accepting_since = self._clock()
            raise
        now = asyncio.get_running_loop().time()
        if self._swept_at is None or now - self._swept_at > _LONGEST_GAP:
            self._accepting_since = self._clock()
        self._swept_at = now

        def decide(state: AgentState) -> AgentState:
            after = lifecycle.lapse_leases(state, self._clock(), self._accepting_since)
            if after.agent.lease_end == state.agent.lease_end:
                return after
            reasons = (self._token_fault(lease, state.agent.owner) for lease in state.leases if not lease.lapsed)
            return replace(after, agent=replace(after.agent, lapse_reason=next(filter(None, reasons), None)))

        entries = filter(None, map(self._directory.entries.get, expired))
        lapsing = [self._writer.edit(entry.record, "registry", "lapse", decide, urgent=True) for entry in entries]
        await asyncio.gather(*lapsing, return_exceptions=True)  # the next sweep retries any that fail

    async def close(self) -> None:
        await self._renewals.close()

    async def _hold(
        self, caller: Caller, agent: AgentRecord, seconds: float, dropped: Callable[[], Awaitable[None]]
    ) -> None:
        try:
            connection = self._access.connection(caller)
        except RateLimited:
            self._warn(
                detail := f"The registry renews leases, but can hold no more of them open. {descriptors.advice()}"
            )
            if seconds > _SHORT_HOLD:  # after a plain reply, the holder would send its next heartbeat at once
                raise RegistryUnavailable(detail, retry_after=seconds / 2) from None
            return
        with connection:
            async with self._access.held_open(caller, seconds) as hold:
                self._holds.setdefault(agent.id, []).append(hold)
                try:
                    await dropped()
                    self._verdicts.suspect(agent)
                finally:
                    self._holds[agent.id].remove(hold)
                    if not self._holds[agent.id]:
                        del self._holds[agent.id]

    def _end_holds_if_stale(self, before: Entry | None, after: Entry | None) -> None:
        """End a stale agent's held heartbeats, so that it sends a new one and shows that it still runs."""
        if before and after and after.record.stale and not before.record.stale:
            for hold in self._holds.get(after.record.id, ()):
                hold.end()

    def _warn(self, message: str) -> None:
        if self._clock() >= self._quiet_until:
            self._quiet_until = self._clock() + 60
            log.warning(message)

    def _token_fault(self, lease: LeaseRecord, owner: str) -> str | None:
        """Return why the token that holds the lease can no longer renew it, or None if it can."""
        if not (holder := lease.holder):
            return None
        if holder.owner not in (None, owner):
            return (
                f"Its last lease lapsed: it was handed to {owner!r}, but its process has a token of {holder.owner!r}. "
                "Give the process a token of the new owner, or hand the agent back."
            )
        if holder.expires_at and holder.expires_at <= self._wall_clock():
            fault = "has expired"
        elif not self._access.is_current(holder.token_id):
            fault = "has been revoked"
        else:
            return None
        return f"Its last lease lapsed, and its token {holder.name!r} {fault}. Give its process a new token."

    async def _agent(self, caller: Caller, lease_id: str) -> AgentRecord:
        agent_id, _, name = lease_id.partition(".")
        if name.isprintable() and len(name) <= 100:
            with suppress(NotFound):
                agent = (await self._browsing.entry(caller, agent_id)).record
                caller.require_control(agent)
                return agent
        raise _unknown()

    async def _restart(
        self, caller: Caller, agent: AgentRecord, lease_id: str, not_ready: str | None, action: str
    ) -> LeaseRecord:
        """Renew through the writer, for a lease that has lapsed or whose readiness or token has changed."""

        def decide(state: AgentState) -> AgentState:
            seconds = _lease(state, lease_id).seconds
            return lifecycle.start_lease(state, lease_id, seconds, self._clock(), not_ready, caller.as_holder)

        return _lease(await self._edit(caller, agent, action, decide), lease_id)

    async def _edit(
        self,
        caller: Caller,
        agent: AgentRecord,
        action: str,
        decide: Callable[[AgentState], AgentState],
        *,
        urgent: bool = False,
    ) -> AgentState:
        try:
            state = await self._writer.edit(agent, caller.actor, action, decide, urgent=urgent)
        except NotFound:
            raise _unknown() from None
        assert state is not None
        return state

    async def _renew_all(self, lease_ids: list[str]) -> list[LeaseRecord | None]:
        try:
            renewed = await renew_current(self._database, lease_ids, self._clock())
        except DatabaseUnavailable:
            self._accepting_since = self._clock()
            raise
        return [renewed.get(lease_id) for lease_id in lease_ids]


def _lease(state: AgentState, lease_id: str) -> LeaseRecord:
    for lease in state.leases:
        if lease.id == lease_id:
            return lease
    raise _unknown()


def _unknown() -> UnknownLease:
    return UnknownLease("The lease was released, or its agent was removed. Register again.")
