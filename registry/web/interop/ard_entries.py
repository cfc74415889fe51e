"""Agents, and the registry itself, as entries of Agentic Resource Discovery."""

import re
from urllib.parse import urlsplit

from registry import __version__
from registry.calling.a2a.reading import JsonObject
from registry.domain.entry import Entry
from registry.operations.browsing import served_card
from registry.settings import Settings
from registry.web.interop.a2a import DESCRIPTION, EXAMPLES, NAME, SKILL

AGENT_TYPE, REGISTRY_TYPE = "application/a2a-agent-card+json", "application/ai-registry+json"

_DOMAIN = re.compile(r"([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z]{2,63}")


def publisher_of(settings: Settings) -> str:
    """Return the domain for our ARD identifiers, which must not vary by request. ARD's placeholder is the default."""
    host = urlsplit(settings.public_url or "").hostname or ""
    return host if _DOMAIN.fullmatch(host) else "agent.localhost"


def agent_entry(publisher: str, entry: Entry) -> JsonObject:
    assert entry.card is not None
    record, card, endpoint = entry.record, entry.card, entry.record.verdict.endpoints[0]
    queries = [example for skill in entry.skills for example in skill.examples]
    queries = list(dict.fromkeys(filter(None, queries + [skill.description for skill in entry.skills])))
    return {
        "identifier": f"urn:air:{publisher}:{record.id}",
        "displayName": card.name,
        "type": AGENT_TYPE,
        # Never link to our own copy of the card: a registry that follows this one has no token to fetch it with.
        **({"url": record.verdict.card_url} if record.verdict.card_url else {"data": served_card(entry)}),
        "description": card.description,
        "version": card.version,
        "tags": list(dict.fromkeys(tag for skill in entry.skills for tag in skill.tags)),
        "capabilities": [skill.id for skill in entry.skills],
        **({"representativeQueries": queries[:5]} if len(queries) >= 2 else {}),  # ARD asks for two to five
        "metadata": {
            "endpoint": endpoint.url,
            "binding": endpoint.binding,
            "namespace": record.namespace,
            "hops": record.hops,
        },
    }


def own_entries(publisher: str, base_url: str) -> list[JsonObject]:
    common = {"displayName": NAME, "description": DESCRIPTION, "version": __version__}
    return [
        {"identifier": f"urn:air:{publisher}:registry", "type": REGISTRY_TYPE, "url": f"{base_url}/ard", **common},
        {
            "identifier": f"urn:air:{publisher}:find-agent",
            "type": AGENT_TYPE,
            "url": f"{base_url}/.well-known/agent-card.json",
            "capabilities": [SKILL],
            "representativeQueries": EXAMPLES,
            **common,
        },
    ]
