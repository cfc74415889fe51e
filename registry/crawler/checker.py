"""Takes one claimed check from start to finish: its kind's verdict, and when to look again."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial

from msgspec.structs import replace

from registry.crawler.agents import AgentChecker
from registry.crawler.catalogs import CatalogChecker
from registry.crawler.inspection import Findings
from registry.domain import registration
from registry.domain.records import NEVER, SUSPECTED, AgentState, Clock, Verdict
from registry.outbound.client import OutboundClient
from registry.protocol.errors import RegistryError
from registry.protocol.schemas import RecordKind
from registry.store.cards import published_bytes
from registry.store.database import Database, DatabaseUnavailable
from registry.store.schedule import Claim
from registry.store.writer import Writer

log = logging.getLogger(__name__)

_FIRST_RETRY = 0.4


class Checker:
    def __init__(self, database: Database, writer: Writer, outbound: OutboundClient, clock: Clock) -> None:
        self._writer, self._clock, self._settings = writer, clock, outbound.settings
        self.agents = AgentChecker(outbound, clock, partial(published_bytes, database))
        self._by_kind: dict[RecordKind, Callable[[Claim], Awaitable[Findings]]] = {
            "agent": self.agents.check,
            "catalog": CatalogChecker(database, writer, outbound, clock).check,
        }

    async def check(self, claim: Claim, turn: AbstractAsyncContextManager[None]) -> None:
        """The URL is contacted only within `turn`."""
        async with turn:
            started, kind = self._clock(), claim.agent.kind
            findings = await self._check_as(kind, claim)
            if findings.other_kind:
                kind = findings.other_kind
                findings = await self._check_as(kind, claim)
        if findings.silent and claim.agent.verdict.outcome == "live":
            # A failed lookup is quick. Wait for the other agents' probes, which tell whether the fault is ours.
            outage = self.agents.outage
            await asyncio.sleep(outage.window - (self._clock() - started))
            if outage.holds(self._clock()):
                findings = Findings(claim.agent.verdict)
        await self._store(claim, kind, findings, started)

    async def _check_as(self, kind: RecordKind, claim: Claim) -> Findings:
        try:
            return await self._by_kind[kind](claim)
        except DatabaseUnavailable:
            return Findings(claim.agent.verdict)
        except Exception:
            log.exception("check failed", extra={"agent_id": claim.agent.id})
            return Findings(_failed(claim.agent.verdict))

    async def _store(self, claim: Claim, kind: RecordKind, findings: Findings, started: float) -> None:
        due_at = self._clock() + findings.retry_after if findings.retry_after else 0.0
        due_at = max(due_at, started + self._interval(claim, findings.verdict, started))
        awaited = claim.was_requested or findings.verdict != claim.agent.verdict
        decide = partial(_record, claim=claim, kind=kind, findings=findings, checked_at=self._clock(), due_at=due_at)
        try:
            await self._writer.edit(claim.agent, "crawler", "check", decide, card=findings.card, deferred=not awaited)
        except RegistryError:
            return  # the agent was removed; or the database is away, and the claim will expire
        except Exception:
            log.exception("verdict not stored", extra={"agent_id": claim.agent.id})
            if findings.card:
                await self._store(claim, claim.agent.kind, Findings(_failed(claim.agent.verdict)), started)

    def _interval(self, claim: Claim, verdict: Verdict, now: float) -> float:
        usual = claim.agent.check_seconds or self._settings.check_interval
        if verdict.outcome == "live":
            # Jitter, so that agents that register together do not stay due together.
            return usual * random.uniform(0.5, 1) if claim.was_requested else usual
        # It may be starting or restarting: look again soon, ahead of any queue, with exponential back-off.
        soon = _FIRST_RETRY if claim.was_requested else 2 * (now - (claim.check.checked_at or now)) + _FIRST_RETRY
        return soon - self.agents.lag if soon < usual else usual


def _record(
    state: AgentState, *, claim: Claim, kind: RecordKind, findings: Findings, checked_at: float, due_at: float
) -> AgentState:
    if state.check.claim != claim.check.claim:
        return state  # it expired, or something happened that this check may not have seen
    if state.check.requested > claim.check.requested:
        due_at = SUSPECTED
    elif state.agent.lease_end:
        due_at = NEVER
    check = replace(state.check, claim=None, due_at=due_at, completed=claim.check.requested, checked_at=checked_at)
    if findings.source:
        check = replace(check, card_source=findings.source, etag=findings.etag)
    state = replace(state, agent=replace(state.agent, kind=kind, verdict=findings.verdict), check=check)
    return registration.identify(state, findings.card.record.card) if findings.card else state


def _failed(last: Verdict) -> Verdict:
    return replace(last, outcome="down", endpoints=(), reason="The registry failed to check it. Its log says why.")
