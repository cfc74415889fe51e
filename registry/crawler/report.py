"""Checks an agent that is registered nowhere, for its author."""

from datetime import UTC, datetime

from registry.cards import to_a2a
from registry.crawler.door import Door
from registry.crawler.inspection import inspect
from registry.health import all_problems
from registry.records import AgentRecord, Check
from registry.schemas import Report
from registry.settings import Settings
from registry.store.schedule import Claim
from registry.urls import parse_agent_url


async def check_url(url: str, settings: Settings) -> Report:
    """What a registry would find. `valid` speaks of the card; a dead endpoint is an error among the problems."""
    url = str(parse_agent_url(url, settings.max_url_length))
    agent = AgentRecord("", "", url, "", "", datetime.now(UTC), by_admin=True)
    door = Door(settings)
    try:
        findings = await inspect(door, Claim(agent, Check("", "")), now=0.0)
    finally:
        await door.close()
    verdict, found = findings.verdict, findings.found
    if not (found and found.published):
        return Report(False, None, None, list(verdict.problems))
    record = found.published.record
    card = to_a2a(record.card, verdict.endpoints or record.card.interfaces)
    return Report(True, found.dialect, card, list(all_problems(verdict, record.problems)), verdict.signature)
