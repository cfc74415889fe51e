"""Checks an agent: in full, or by its probe alone where that saves a budget or a host that is running short."""

from functools import partial

from msgspec.structs import replace

from registry.crawler.endpoints import OnFirstTry
from registry.crawler.holding import HoldChecker
from registry.crawler.inspection import Findings, confirm, inspect
from registry.crawler.neighbours import RegisteredNeighbours
from registry.domain.records import Clock
from registry.outbound.client import TIMED_OUT, OutboundClient
from registry.store.cards import published_bytes
from registry.store.database import Database
from registry.store.schedule import Claim

_MOST_CARDS_SKIPPED = 2
_IF_ONLY_SLOW = " If it is only slow, register it with a longer `timeout_seconds`."


class AgentChecker:
    def __init__(self, database: Database, outbound: OutboundClient, clock: Clock) -> None:
        self._outbound, self._clock = outbound, clock
        self._load_card, self._neighbours = partial(published_bytes, database), RegisteredNeighbours(database)
        self.holds = HoldChecker(database, clock)
        self.is_over_budget = False

    async def check(self, claim: Claim, on_first_try: OnFirstTry, *, host_is_hung: bool) -> Findings:
        now, timeout = self._clock(), claim.agent.timeout_seconds
        outbound = self._outbound.with_timeout(timeout) if timeout else self._outbound
        rivals_at = partial(self._neighbours.rivals, claim.agent)
        in_full = partial(inspect, outbound, claim, now, load_card=self._load_card, rivals_at=rivals_at)
        if self._may_skip_card(claim, now, host_is_hung):
            findings = await confirm(outbound, claim, on_first_try, rivals_at) or await in_full()
        else:
            findings = await in_full(on_first_try)
        findings = replace(findings, holding=await self.holds.check(outbound, claim, findings))
        interval = claim.agent.check_seconds or outbound.settings.check_interval
        if findings.retry_after > interval and findings.verdict.outcome == "live":
            findings = replace(findings, stale=True)  # its next check will be late
        if (reason := findings.verdict.reason) and TIMED_OUT in reason and not reason.endswith(_IF_ONLY_SLOW):
            return replace(findings, verdict=replace(findings.verdict, reason=reason + _IF_ONLY_SLOW))
        return findings

    def _may_skip_card(self, claim: Claim, now: float, host_is_hung: bool) -> bool:
        if not claim.was_live or claim.was_requested or claim.agent.stale:
            return False
        is_unused = claim.check.wanted_until < now and not claim.agent.check_seconds
        is_short = host_is_hung or (self.is_over_budget and is_unused)
        return is_short and claim.check.cards_skipped < _MOST_CARDS_SKIPPED
