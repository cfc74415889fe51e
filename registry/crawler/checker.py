"""Takes one claimed check from start to finish: the verdict, whether to believe it, and when to look again."""

import asyncio
import logging
import random
from contextlib import AbstractAsyncContextManager
from functools import partial

from msgspec.structs import replace

from registry.crawler.ard import CATALOG_PATHS
from registry.crawler.catalogs import CatalogReader
from registry.crawler.inspection import Findings, confirm, inspect
from registry.crawler.outage import OutageDetector
from registry.domain.records import NEVER, SUSPECTED, AgentState, Clock, Verdict
from registry.outbound.client import OutboundClient
from registry.protocol.errors import RegistryError
from registry.store.database import Database, DatabaseUnavailable
from registry.store.schedule import Claim
from registry.store.writer import Writer

log = logging.getLogger(__name__)

_FIRST_RETRY = 0.4
_CARD_SECONDS_OVER_BUDGET = 600


class Checker:
    def __init__(self, database: Database, writer: Writer, outbound: OutboundClient, clock: Clock) -> None:
        self._writer, self._outbound, self._clock, self._settings = writer, outbound, clock, outbound.settings
        self._catalogs = CatalogReader(database, writer, outbound, clock)
        self.outage = OutageDetector(window=1.5 * self._settings.probe_timeout)
        self.lag = 0.0  # how overdue the background checks are that get their turn now
        self.is_over_budget = False

    async def check(self, claim: Claim, turn: AbstractAsyncContextManager[None]) -> None:
        """The agent is contacted only within `turn`."""
        async with turn:
            started = self._clock()
            findings = await self._inspect(claim, started)
        if findings.silent and claim.agent.verdict.outcome == "live":
            # A failed lookup is quick. Let the others' probes come in before it is believed.
            await asyncio.sleep(self.outage.window - (self._clock() - started))
            if self.outage.holds(self._clock()):
                findings = Findings(claim.agent.verdict)
        await self._store(claim, findings, started)

    async def _inspect(self, claim: Claim, now: float) -> Findings:
        agent = claim.agent

        def note(silent: bool) -> None:
            # Only background checks are a fair sample of the fleet.
            if agent.verdict.outcome == "live" and not claim.was_asked_for:
                self.outage.note(agent.id, silent=silent, now=self._clock())

        try:
            if not (agent.verdict.is_catalog or agent.url.endswith(CATALOG_PATHS)):
                sparing = self.is_over_budget and self.lag > 1 and agent.verdict.outcome == "live"
                if sparing and not claim.is_due_afresh(now, _CARD_SECONDS_OVER_BUDGET):
                    return await confirm(self._outbound, claim, note) or await inspect(self._outbound, claim, now)
                findings = await inspect(self._outbound, claim, now, note)
                if not findings.verdict.is_catalog:
                    return findings
            return await self._catalogs.follow(claim)
        except DatabaseUnavailable:
            return Findings(agent.verdict)
        except Exception:
            log.exception("check failed", extra={"agent_id": agent.id})
            return Findings(_failed(agent.verdict))

    async def _store(self, claim: Claim, findings: Findings, started: float) -> None:
        due_at = self._clock() + findings.retry_after if findings.retry_after else 0.0
        due_at = max(due_at, started + self._interval(claim, findings.verdict, started))
        awaited = claim.was_asked_for or findings.verdict != claim.agent.verdict
        decide = partial(_record, claim=claim, findings=findings, checked_at=self._clock(), due_at=due_at)
        try:
            await self._writer.edit(claim.agent, "crawler", "check", decide, card=findings.card, unhurried=not awaited)
        except RegistryError:
            return  # the agent was removed; or the database is away, and the claim will expire
        except Exception:
            log.exception("verdict not stored", extra={"agent_id": claim.agent.id})
            if findings.card:
                await self._store(claim, Findings(_failed(claim.agent.verdict)), started)

    def _interval(self, claim: Claim, verdict: Verdict, now: float) -> float:
        usual = self._settings.check_interval
        if verdict.outcome == "live":
            # Agents that register together should not stay due together.
            return usual * random.uniform(0.5, 1) if claim.was_asked_for else usual
        # It may be starting or restarting: look again soon, ahead of any queue, then half as often each time.
        soon = _FIRST_RETRY if claim.was_asked_for else 2 * (now - (claim.check.checked_at or now)) + _FIRST_RETRY
        return soon - self.lag if soon < usual else usual


def _record(state: AgentState, *, claim: Claim, findings: Findings, checked_at: float, due_at: float) -> AgentState:
    if state.check.claim != claim.check.claim:
        return state  # it expired, or something happened that this check may not have seen
    if state.check.asked > claim.check.asked:
        due_at = SUSPECTED
    elif state.agent.lease_end:
        due_at = NEVER
    check = replace(state.check, claim=None, due_at=due_at, answered=claim.check.asked, checked_at=checked_at)
    if findings.source:
        check = replace(check, card_source=findings.source, etag=findings.etag)
    return replace(state, agent=replace(state.agent, verdict=findings.verdict), check=check)


def _failed(last: Verdict) -> Verdict:
    return replace(last, outcome="down", endpoints=(), reason="The registry failed to check it. Its log says why.")
