"""Reads an Agentic Resource Discovery catalog: which A2A agents, and which further catalogs, it lists. Pure."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from yarl import URL

from registry.cards import candidates, media_type, nesting_exceeds, parse_card
from registry.domain.records import PublishedCard
from registry.domain.urls import parse_agent_url
from registry.protocol.errors import InvalidRequest
from registry.settings import Settings

_AGENT, _CATALOG = "application/a2a-agent-card+json", "application/ai-catalog+json"


@dataclass(frozen=True, slots=True)
class Listed:
    url: URL
    hops: int
    card: PublishedCard | None = None  # if the catalog holds it inline


def read_catalog(data: bytes, base: URL, settings: Settings) -> list[Listed | None] | None:
    """Return a catalog's entries, or None if the bytes are not a catalog. An entry with no usable URL is None."""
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
    if not (isinstance(document, dict) and isinstance(entries := document.get("entries"), list)):
        return None
    # Feeds and logs have `entries` too, but theirs have no media types.
    if "specVersion" in document or not entries or any("/" in _media_type(entry) for entry in entries):
        return document
    return None


def _media_type(entry: Any) -> str:
    match entry:
        case {"type": str(written)} | {"mediaType": str(written)}:  # the second is from ARD's drafts
            return media_type(written)
    return ""


def _entries(catalog: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for entry in catalog["entries"]:
        match entry:
            case {"data": {"entries": list()} as bundle} if _media_type(entry) == _CATALOG:
                yield from _entries(dict(bundle))
            case _ if _media_type(entry) in (_AGENT, _CATALOG):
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
    """List an agent whose card is inline under its endpoint's URL. The card counts as sent with its registration."""
    parsed = parse_card(data, settings)
    if not parsed.card:
        return None
    for interface in parsed.card.interfaces:
        if interface.url and (endpoints := candidates(interface, str(base.origin()))):
            endpoint = endpoints[0]
            url = endpoint.url if "://" in endpoint.url else f"http://{endpoint.url}"  # gRPC has no scheme
            return Listed(parse_agent_url(url, settings.max_url_length), hops, PublishedCard.of(data, parsed))
    return None
