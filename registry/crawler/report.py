"""Checks an agent that is registered nowhere, for its author."""

from datetime import UTC, datetime

from registry.cards import to_a2a
from registry.crawler.door import Door
from registry.crawler.inspection import inspect
from registry.health import all_problems
from registry.policy import Reach
from registry.records import AgentRecord, Check
from registry.schemas import Report
from registry.settings import Settings
from registry.store.schedule import Claim
from registry.urls import parse_agent_url


async def check_url(url: str, settings: Settings) -> Report:
    """What a registry would find. `valid` speaks of the card; a dead endpoint is an error among the problems."""
    url = str(parse_agent_url(url, settings.max_url_length))
    agent = AgentRecord("", "", url, "", "", datetime.now(UTC), reach=Reach.LOOPBACK)
    door = Door(settings)
    try:
        findings = await inspect(door, Claim(agent, Check("", "")), now=0.0)
    finally:
        await door.close()
    verdict = findings.verdict
    if not findings.card:
        return Report(False, None, None, list(verdict.problems))
    record = findings.card.record
    card = to_a2a(record.card, verdict.endpoints or record.card.interfaces)
    return Report(True, findings.dialect, card, list(all_problems(verdict, record.problems)), verdict.signature)
