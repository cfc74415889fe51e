"""Reads an Agentic Resource Discovery catalog: which A2A agents, and which further catalogs, it lists. Pure."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from yarl import URL

from registry.cards import candidates, nesting_exceeds, parse_card
from registry.domain.records import CardRecord, PublishedCard, digest
from registry.domain.urls import parse_agent_url
from registry.protocol.errors import InvalidRequest
from registry.settings import Settings

CATALOG_PATHS = ("/.well-known/ard.json", "/.well-known/ai-catalog.json")

_AGENT, _CATALOG = "application/a2a-agent-card+json", "application/ai-catalog+json"


@dataclass(frozen=True, slots=True)
class Listed:
    url: URL
    hops: int
    card: PublishedCard | None = None  # if the catalog holds it inline


def read_catalog(data: bytes, base: URL, settings: Settings) -> list[Listed | None] | None:
    """None if the bytes are no catalog. In the list, None is an A2A entry that names no usable address."""
    if (document := _catalog(data, settings)) is None:
        return None
    return [_listed(entry, base, settings) for entry in _entries(document)]


def is_catalog(data: bytes, settings: Settings) -> bool:
    return _catalog(data, settings) is not None


def _catalog(data: bytes, settings: Settings) -> dict[str, Any] | None:
    try:
        document = None if nesting_exceeds(data, settings.max_nesting) else json.loads(data)
    except (ValueError, RecursionError):
        return None
    is_one = isinstance(document, dict) and "specVersion" in document and isinstance(document.get("entries"), list)
    return document if is_one else None


def _entries(catalog: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for entry in catalog["entries"]:
        match entry:
            case {"type": str(kind), "data": {"entries": list()} as bundle} if kind == _CATALOG:
                yield from _entries(dict(bundle))
            case {"type": str(kind)} if kind.partition(";")[0].strip().lower() in (_AGENT, _CATALOG):
                yield entry


def _listed(entry: dict[str, Any], base: URL, settings: Settings) -> Listed | None:
    match entry:
        case {"metadata": {"hops": int(given)}} if given > 0:
            hops = given + 1
        case _:
            hops = 1
    with suppress(InvalidRequest, ValueError):
        match entry:
            case {"url": str(url)}:
                return Listed(parse_agent_url(str(base.join(URL(url.strip()))), settings.max_url_length), hops)
            case {"data": dict(card)}:
                return _inline(json.dumps(card).encode(), base, hops, settings)
    return None


def _inline(data: bytes, base: URL, hops: int, settings: Settings) -> Listed | None:
    """An agent whose card is inline is known by its endpoint, and the card counts as sent with its registration."""
    parsed = parse_card(data, settings)
    for interface in parsed.card.interfaces if parsed.card else ():
        for endpoint in candidates(interface, str(base)) if interface.url else ():
            assert parsed.card
            url = endpoint.url if "://" in endpoint.url else f"http://{endpoint.url}"  # gRPC has no scheme
            card = PublishedCard(CardRecord(digest(data), parsed.card, parsed.problems), data)
            return Listed(parse_agent_url(url, settings.max_url_length), hops, card)
    return None
