"""Checks an agent: in full, or by its probe alone while the crawler is over its budget."""

from functools import partial

from msgspec.structs import replace

from registry.crawler.inspection import Findings, LoadCard, confirm, inspect
from registry.crawler.outage import OutageDetector
from registry.domain.records import Clock
from registry.outbound.client import TIMED_OUT, OutboundClient
from registry.store.schedule import Claim

_CARD_SECONDS_OVER_BUDGET = 600
_IF_ONLY_SLOW = " If it is only slow, register it with a longer `timeout_seconds`."


class AgentChecker:
    def __init__(self, outbound: OutboundClient, clock: Clock, load_card: LoadCard) -> None:
        self._outbound, self._clock, self._load_card = outbound, clock, load_card
        self.outage = OutageDetector(window=1.5 * outbound.settings.probe_timeout)
        self.lag = 0.0  # how overdue the background checks are that get their turn now
        self.is_over_budget = False

    async def check(self, claim: Claim) -> Findings:
        findings = await self._inspect(claim)
        if (reason := findings.verdict.reason) and TIMED_OUT in reason and not reason.endswith(_IF_ONLY_SLOW):
            return replace(findings, verdict=replace(findings.verdict, reason=reason + _IF_ONLY_SLOW))
        return findings

    async def _inspect(self, claim: Claim) -> Findings:
        now, is_live, timeout = self._clock(), claim.agent.verdict.outcome == "live", claim.agent.timeout_seconds
        outbound = self._outbound.with_timeout(timeout) if timeout else self._outbound

        def note(silent: bool) -> None:
            # Only background checks are a fair sample of the fleet.
            if is_live and not claim.was_requested:
                self.outage.note(claim.agent.id, silent=silent, now=self._clock())

        in_full = partial(inspect, outbound, claim, now, load_card=self._load_card)
        is_behind = self.is_over_budget and self.lag > 1
        if is_live and is_behind and not claim.needs_full_check(now, _CARD_SECONDS_OVER_BUDGET):
            return await confirm(outbound, claim, note) or await in_full()
        return await in_full(note)
