"""Checks an agent in full, or only probes it when the crawler is over its budget or the agent's host is hung."""

import re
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
# Under TLS 1.3, a server that wants another client certificate hangs up after the handshake, often with no alert.
_ENDED_BY_TLS = re.compile(r"https://\S+ (closed the connection without|failed the TLS)|did not accept a gRPC")


class AgentChecker:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._clock = clock
        self._load_card, self._neighbours = partial(published_bytes, database), RegisteredNeighbours(database)
        self.holds = HoldChecker(database, clock)
        self.is_over_budget = False

    async def check(
        self, outbound: OutboundClient, claim: Claim, on_first_try: OnFirstTry, *, host_is_hung: bool
    ) -> Findings:
        now, timeout = self._clock(), claim.agent.timeout_seconds
        outbound = outbound.with_timeout(timeout) if timeout else outbound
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
        if (reason := findings.verdict.reason) and not reason.endswith(advice := _advice(reason, outbound)):
            return replace(findings, verdict=replace(findings.verdict, reason=reason + advice))
        return findings

    def _may_skip_card(self, claim: Claim, now: float, host_is_hung: bool) -> bool:
        if not claim.was_live or claim.was_requested or claim.agent.stale:
            return False
        is_unused = claim.check.wanted_until < now and not claim.agent.check_seconds
        must_economize = host_is_hung or (self.is_over_budget and is_unused)
        return must_economize and claim.check.cards_skipped < _MOST_CARDS_SKIPPED


def _advice(reason: str, outbound: OutboundClient) -> str:
    """Return advice on a possible cause of the failure, to append to its reason, or an empty string."""
    if TIMED_OUT in reason:
        return _IF_ONLY_SLOW
    if not _ENDED_BY_TLS.search(reason):
        return ""
    if outbound.credential and outbound.credential.has_certificate:
        return " It may refuse the stored credential's client certificate, or lie outside that credential's prefixes."
    return " If it requires a client certificate, store one as a credential, and name that in its registration."
