"""Checks an agent: in full, or by its probe alone while the crawler is over its budget."""

from registry.crawler.inspection import Findings, confirm, inspect
from registry.crawler.outage import OutageDetector
from registry.domain.records import Clock
from registry.outbound.client import OutboundClient
from registry.store.schedule import Claim

_CARD_SECONDS_OVER_BUDGET = 600


class AgentChecker:
    def __init__(self, outbound: OutboundClient, clock: Clock) -> None:
        self._outbound, self._clock = outbound, clock
        self.outage = OutageDetector(window=1.5 * outbound.settings.probe_timeout)
        self.lag = 0.0  # how overdue the background checks are that get their turn now
        self.is_over_budget = False

    async def check(self, claim: Claim) -> Findings:
        now, is_live = self._clock(), claim.agent.verdict.outcome == "live"

        def note(silent: bool) -> None:
            # Only background checks are a fair sample of the fleet.
            if is_live and not claim.was_requested:
                self.outage.note(claim.agent.id, silent=silent, now=self._clock())

        is_behind = self.is_over_budget and self.lag > 1
        if is_live and is_behind and not claim.needs_full_check(now, _CARD_SECONDS_OVER_BUDGET):
            return await confirm(self._outbound, claim, note) or await inspect(self._outbound, claim, now)
        return await inspect(self._outbound, claim, now, note)
