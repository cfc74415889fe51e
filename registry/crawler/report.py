"""Checks an agent that is registered nowhere, for its author."""

from datetime import UTC, datetime

from registry.cards import to_a2a
from registry.crawler.inspection import inspect
from registry.domain.address_policy import Reach
from registry.domain.lifecycle import all_problems
from registry.domain.records import AgentRecord, CheckState
from registry.domain.urls import parse_agent_url
from registry.outbound.client import OutboundClient
from registry.protocol.schemas import Report
from registry.settings import Settings
from registry.store.schedule import Claim


async def check_url(url: str, settings: Settings) -> Report:
    """What a registry would find. `valid` speaks of the card; a dead endpoint is an error among the problems."""
    url = str(parse_agent_url(url, settings.max_url_length))
    agent = AgentRecord("", "", url, "", "", datetime.now(UTC), reach=Reach.LOOPBACK)
    outbound = OutboundClient(settings)
    try:
        findings = await inspect(outbound, Claim(agent, CheckState("", "")), now=0.0)
    finally:
        await outbound.close()
    verdict = findings.verdict
    if not findings.card:
        return Report(False, None, None, list(verdict.problems))
    record = findings.card.record
    card = to_a2a(record.card, verdict.endpoints or record.card.interfaces)
    return Report(True, findings.dialect, card, list(all_problems(verdict, record.problems)), verdict.signature)
