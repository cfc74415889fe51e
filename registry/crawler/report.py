"""Checks an agent that is not registered, and reports to its author."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from time import monotonic

from msgspec.structs import replace

from registry.cards import Card, to_a2a
from registry.crawler.inspection import inspect
from registry.crawler.sample_call import attempt_of, match_of, run_sample
from registry.domain.address_policy import Reach
from registry.domain.lifecycle import all_problems
from registry.domain.records import AgentRecord, CheckState
from registry.domain.sampling import FAILURES_TO_GO_DOWN, FIRST_RETRY
from registry.domain.urls import parse_agent_url
from registry.outbound.client import OutboundClient
from registry.protocol.samples import Sample, SampleReport, SampleResult
from registry.protocol.schemas import Report
from registry.settings import Settings
from registry.store.schedule import Claim

_MOST_TRIES = 5  # of a sample, while the agent is busy


async def check_url(
    url: str,
    settings: Settings,
    samples: Sequence[Sample] = (),
    headers: Mapping[str, str] = {},
    *,
    pin_origin: bool = False,
) -> Report:
    """Report what a registry would find. `valid` is only about the card: a dead endpoint is listed as a problem."""
    url = str(parse_agent_url(url, settings.max_url_length))
    agent = AgentRecord("", "", url, "", "", datetime.now(UTC), reach=Reach.LOOPBACK, pin_origin=pin_origin)
    outbound = OutboundClient(settings)
    try:
        findings = await inspect(outbound, Claim(agent, CheckState("", "")), now=0.0)
        verdict, tried = findings.verdict, []
        if findings.card and verdict.endpoints:
            agent, found = replace(agent, verdict=verdict), findings.card.record.card
            tried = [await _try_sample(outbound, agent, found, sample, headers) for sample in samples]
    finally:
        await outbound.close()
    if not findings.card:
        return Report(False, None, None, list(verdict.problems))
    record = findings.card.record
    card = to_a2a(record.card, verdict.endpoints or record.card.interfaces)
    problems = list(all_problems(verdict, record.problems))
    return Report(True, findings.dialect, card, problems, verdict.signature, tuple(tried))


async def _try_sample(
    outbound: OutboundClient, agent: AgentRecord, card: Card, sample: Sample, headers: Mapping[str, str]
) -> SampleReport:
    """Run a sample as a registry would: repeat it once if it fails, and retry while the agent is busy."""
    failures = 0
    for tries_left in reversed(range(_MOST_TRIES)):
        began, attempt = monotonic(), attempt_of(outbound, agent, match_of(agent, card), sample, headers)
        finding = await run_sample(attempt, sample, outbound.settings.call_timeout)
        seconds = round(monotonic() - began, 3)
        failures += finding.outcome in ("failed", "not_sent")
        if finding.outcome == "passed" or failures == FAILURES_TO_GO_DOWN or not tries_left:
            break
        if finding.outcome == "busy":
            await asyncio.sleep(min(finding.retry_after or FIRST_RETRY, 60))
    return SampleReport.of(
        sample, SampleResult(finding.outcome, datetime.now(UTC), seconds, finding.reason, finding.reply)
    )
