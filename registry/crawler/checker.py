"""Runs one claimed check: gets the verdict, decides whether a timeout was the agent's fault, and schedules the next."""

import asyncio
import logging
import random
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf

from msgspec.structs import replace

from registry.crawler.agents import AgentChecker
from registry.crawler.catalogs import CatalogChecker
from registry.crawler.credentials import check_with_credential
from registry.crawler.hosts import Hosts
from registry.crawler.inspection import Findings
from registry.crawler.outage import OutageDetector
from registry.credentials.vault import Vault
from registry.domain import lifecycle, registration
from registry.domain.records import AgentState, Clock, Verdict
from registry.fairness import ShareExceeded
from registry.outbound.client import OutboundClient
from registry.outbound.shortage import OutOfDescriptors, require_spare_descriptors
from registry.outbound.tcp import accepts_connections
from registry.protocol.errors import RegistryError, RegistryUnavailable
from registry.protocol.schemas import RecordKind
from registry.store.database import Database
from registry.store.schedule import Claim
from registry.store.writer import Writer

log = logging.getLogger(__name__)

_FIRST_RETRY = 0.4
_SECONDS_BETWEEN_WARNINGS = 60.0


@dataclass(slots=True)
class _Check:
    """A check under way, and what it has found."""

    claim: Claim
    kind: RecordKind
    claimed_at: float
    started: float
    findings: Findings | None = None  # None if the registry could not make the check
    marked_stale: bool = False
    listening: asyncio.Task[bool] | None = None  # whether a leased agent that fell silent accepts connections
    may_be_busy: bool = False


class Checker:
    def __init__(
        self, database: Database, writer: Writer, outbound: OutboundClient, vault: Vault, hosts: Hosts, clock: Clock
    ):
        self._writer, self._outbound, self._hosts, self._clock = writer, outbound, hosts, clock
        self._settings = outbound.settings
        self._with_credential = partial(check_with_credential, vault, outbound, database.clock)
        self.agents = AgentChecker(database, clock)
        self._catalogs = CatalogChecker(database, writer, clock)
        self._outage = OutageDetector()
        self._warned_at = -inf

    async def check(self, claim: Claim, claimed_at: float) -> None:
        check = _Check(claim, claim.agent.kind, claimed_at, self._clock())
        try:
            with suppress(ShareExceeded):  # too many of its owner's checks wait for the host, so skip this one
                async with self._hosts.slot(claim, on_delay=partial(self._mark_stale, check)):
                    started = self._clock()
                    check.findings = await self._inspect(check)
                    if check.findings and check.findings.other_kind:
                        check.kind = check.findings.other_kind
                        check.findings = await self._inspect(check)
                if check.findings and check.findings.silent and claim.was_live:
                    await self._explain_silence(check, started)
        finally:
            if check.listening:
                check.listening.cancel()
        await self._store(check)

    async def _inspect(self, check: _Check) -> Findings | None:
        claim, findings = check.claim, None
        try:
            found = await self._with_credential(claim, partial(self._inspect_with, check))
            if found and found.verdict != claim.agent.verdict:
                require_spare_descriptors()
            findings = found
        except* OutOfDescriptors:
            if self._clock() - self._warned_at > _SECONDS_BETWEEN_WARNINGS:
                self._warned_at = self._clock()
                log.error("agents cannot be checked, and are marked stale", extra={"cause": OutOfDescriptors().detail})
        except* RegistryUnavailable:
            pass  # the database is away, which is logged elsewhere
        except* Exception:
            log.exception("check failed", extra={"agent_id": claim.agent.id})
            findings = Findings(_failed(claim.agent.verdict))
        return findings

    async def _inspect_with(self, check: _Check, outbound: OutboundClient) -> Findings | None:
        claim = check.claim
        if check.kind == "catalog":
            return await self._catalogs.check(outbound, claim)
        on_first_try = partial(self._on_first_try, check, self._clock())
        return await self.agents.check(
            outbound, claim, on_first_try, host_is_hung=self._hosts.is_hung(claim.check.host)
        )

    def _on_first_try(self, check: _Check, started: float, silent: bool) -> bool:
        """Note how the first probe went. Return True to skip the second, because the whole host is timing out."""
        claim, host = check.claim, check.claim.check.host
        if not claim.was_live:
            return False
        self._outage.note(claim.agent.id, host, silent=silent, started=started, now=self._clock())
        if not silent:
            return False
        self._hosts.note_timeout(host)
        if claim.agent.leases:
            check.listening = asyncio.create_task(self._ask_whether_busy(check))
            return False
        return self._hosts.is_hung(host)

    async def _ask_whether_busy(self, check: _Check) -> bool:
        # Marking it stale ends its long-polled heartbeat. A busy process sends another at once, and a frozen one does
        # not.
        await self._mark_stale(check)
        agent = check.claim.agent
        return await accepts_connections(self._outbound, agent.verdict.endpoints[0].url, agent.endpoint_reach)

    async def _explain_silence(self, check: _Check, started: float) -> None:
        check.may_be_busy = bool(check.listening and await check.listening)
        if self._outage.worked_at < started:
            # A DNS failure comes back at once. Wait for other agents' probes, which show whether the fault is ours.
            await asyncio.sleep(1.5 * self._settings.probe_timeout - (self._clock() - started))
        if self._outage.excuses(started):
            check.findings = None

    async def _mark_stale(self, check: _Check) -> None:
        claim = check.claim

        def decide(state: AgentState) -> AgentState:
            is_unchecked = state.check.checked_at == claim.check.checked_at
            return replace(state, agent=lifecycle.mark_stale(state.agent)) if is_unchecked else state

        if claim.was_live:
            check.marked_stale = True
            with suppress(RegistryError):
                await self._writer.edit(claim.agent, "crawler", "check", decide)

    async def _store(self, check: _Check) -> None:
        agent, findings = check.claim.agent, check.findings
        is_news = (
            not findings or check.marked_stale or (findings.verdict, findings.stale) != (agent.verdict, agent.stale)
        )
        is_news |= bool(findings and findings.holding and findings.holding != agent.holding)
        goes_down = findings is not None and check.claim.was_live and findings.verdict.outcome != "live"
        try:
            await self._writer.edit(
                agent,
                "crawler",
                "check",
                partial(self._record, check, self._clock()),
                card=findings.card if findings else None,
                deferred=not (is_news or check.claim.was_requested),
                urgent=goes_down and not (findings and findings.card),
            )
        except RegistryError:
            return  # the agent was removed; or the database is away, and the claim will expire
        except Exception:
            log.exception("verdict not stored", extra={"agent_id": agent.id})
            if findings and findings.card:
                check.kind, check.findings = agent.kind, Findings(_failed(agent.verdict))
                await self._store(check)

    def _record(self, check: _Check, now: float, state: AgentState) -> AgentState:
        claim, findings = check.claim, check.findings
        holds_claim = state.check.claim == claim.check.claim
        if not holds_claim or lifecycle.needs_new_check(claim.agent, state.agent):
            # The result is outdated. Bad news still counts, or a stream of requests could keep a dead agent live.
            is_bad_news = not findings or findings.verdict.outcome != "live"
            is_latest = state.check.checked_at == claim.check.checked_at
            if is_bad_news and is_latest and state.agent.verdict.outcome == "live":
                state = self._judge(check, now, state)
            return lifecycle.recheck(replace(state, check=replace(state.check, claim=None))) if holds_claim else state

        state = self._judge(check, now, state)
        if findings:
            skipped = claim.check.cards_skipped + 1 if findings.skipped_card else 0
            state = replace(state, check=replace(state.check, checked_at=now, cards_skipped=skipped))
            if findings.source:
                state = replace(state, check=replace(state.check, card_source=findings.source, etag=findings.etag))
        if findings and findings.card:
            state = registration.identify(state, findings.card.record.card)
            if not state.check.claim:
                return state  # its settings were reset, which has requested another check
        interval, is_retry = self._interval(check, state.agent.verdict)
        due_at = max(check.claimed_at + interval, now + findings.retry_after if findings else 0.0)
        return lifecycle.finish_check(state, claim.check.requested, due_at, is_retry=is_retry)

    def _judge(self, check: _Check, now: float, state: AgentState) -> AgentState:
        if check.may_be_busy and (busy := lifecycle.excuse_as_busy(state, silent_since=check.started, now=now)):
            return busy
        if not check.findings:
            return replace(state, agent=lifecycle.mark_stale(state.agent))
        state = lifecycle.take_verdict(state, check.findings.verdict, now)
        holding = check.findings.holding or state.agent.holding
        return replace(state, agent=replace(state.agent, kind=check.kind, stale=check.findings.stale, holding=holding))

    def _interval(self, check: _Check, verdict: Verdict) -> tuple[float, bool]:
        """Return the seconds from this check's claim to the next check, and whether that is an early retry."""
        claim, default = check.claim, self._settings.check_interval
        usual = claim.agent.check_seconds or default
        if not check.findings:
            return min(usual, default) * random.uniform(0.5, 1), False
        if verdict.outcome == "live":
            # Jitter, so that agents that register together do not stay due together.
            has_jitter = claim.was_requested and not claim.agent.check_seconds
            return usual * random.uniform(0.5, 1) if has_jitter else usual, False
        # It may be starting or restarting: look again soon, with exponential back-off.
        waited = 0.0 if claim.was_requested else check.started - (claim.check.checked_at or check.started)
        return min(soon := 2 * waited + _FIRST_RETRY, usual), soon < usual


def _failed(last: Verdict) -> Verdict:
    return replace(last, outcome="down", endpoints=(), reason="The registry failed to check it. Its log says why.")
