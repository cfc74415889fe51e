"""Finds an agent's card, given the URL that was registered."""

import asyncio
from typing import Literal, get_args
from urllib.parse import unquote, urlsplit

from msgspec import Struct
from yarl import URL

from registry.cards import Parsed, candidates, parse_card
from registry.crawler.answers import retry_after, says_agent_is_gone
from registry.crawler.ard import is_catalog
from registry.domain.address_policy import Reach
from registry.domain.records import PublishedCard, digest
from registry.domain.urls import CARD_PATHS, base_path
from registry.outbound.client import HttpReply, OutboundClient, OutboundError
from registry.protocol.schemas import Problem
from registry.settings import Settings

# Why no card was found. Of several reasons, the first in this list is reported.
MissingKind = Literal[
    "catalog", "gone", "unreachable", "broken", "failing", "guarded", "elsewhere", "neighbour", "missing"
]


class KnownCard(Struct, frozen=True):
    """The card that the last search found."""

    source: str
    digest: str
    etag: str | None


class FoundCard(Struct, frozen=True):
    source: str
    reply: HttpReply
    digest: str
    etag: str | None
    published: PublishedCard | None  # None if it is the known card
    dialect: str | None = None


class MissingCard(Struct, frozen=True):
    kind: MissingKind
    problems: tuple[Problem, ...]
    retry_after: float = 0.0


async def find_card(
    outbound: OutboundClient, registered: URL, reach: Reach, known: KnownCard | None
) -> FoundCard | MissingCard:
    """Look where the card was last time, then everywhere else that it may be."""
    places = _places(registered)
    misses = []
    for source in sorted(places, key=lambda place: known is None or place != known.source):
        remembered = known if known and source == known.source else None
        result = await _look(outbound, source, reach, remembered)
        if isinstance(result, FoundCard):
            if places[source] != "origin" or not result.published or _is_under(result, base_path(registered)):
                return result
            whose = f"The card at {source} names no endpoint under {base_path(registered)}, so it is another agent's."
            misses.append(_miss("neighbour", f"{whose} Serve this agent's card under its own path."))
        elif result.kind == "unreachable" and not misses:
            return result  # the other places are on the same host
        elif remembered and result.kind in ("failing", "broken"):
            return result  # what is found elsewhere now would be an outdated card, or another agent's
        elif remembered or places[source] == "own" or (result.kind, places[source]) == ("catalog", "itself"):
            misses.append(result)
        elif (result.kind, places[source]) == ("broken", "itself"):
            advice = f"Serve the card at {next(iter(places))}, or register the card's own URL."
            misses.append(_miss("elsewhere", f"The reply of {source} is no agent card. {advice}"))
    return min(misses, key=lambda miss: get_args(MissingKind).index(miss.kind))


async def read_card(data: bytes, settings: Settings) -> Parsed:
    if len(data) < 32_000:
        return parse_card(data, settings)
    return await asyncio.to_thread(parse_card, data, settings)  # so that a large card does not block the event loop


def _places(url: URL) -> dict[str, Literal["own", "itself", "origin"]]:
    """Return the URLs where the card may be, in order. Only a failure at an `own` URL is the agent's fault."""
    path = base_path(url)
    if path.endswith(".json"):
        return {str(url): "own"}
    given = [str(url)] if url.raw_path.endswith(CARD_PATHS) else []
    own = given + [str(url.with_path(path + suffix, encoded=True, keep_query=True)) for suffix in CARD_PATHS]
    places: dict[str, Literal["own", "itself", "origin"]] = dict.fromkeys(own, "own")
    if not given:
        places[str(url)] = "itself"
        if path:
            places |= {str(url.with_path(suffix)): "origin" for suffix in CARD_PATHS}
    return places


async def _look(
    outbound: OutboundClient, source: str, reach: Reach, known: KnownCard | None
) -> FoundCard | MissingCard:
    try:
        headers = {"If-None-Match": known.etag} if known and known.etag else None
        reply = await outbound.fetch(URL(source, encoded=True), reach, headers=headers)
    except OutboundError as fault:
        return _miss("broken" if fault.kind == "too_large" else "unreachable", f"{source} {fault}.")
    if known and (reply.status == 304 or (reply.status == 200 and digest(reply.body) == known.digest)):
        return FoundCard(source, reply, known.digest, reply.etag or known.etag, None)
    if known and says_agent_is_gone(reply):
        return _miss("gone", f"The agent is gone from its server: {source} answered {reply.status}.")
    if reply.status in (401, 403):
        advice = _advice_on_guarded_card(outbound, reply.url)
        return _miss("guarded", f"The card at {source} is guarded ({reply.status}). {advice}")
    if reply.status in (408, 429) or reply.status >= 500:
        return _miss("failing", f"{source} answered {reply.status}. Check the agent's log.", retry_after(reply))
    if reply.status != 200:
        return _miss("missing", f"No card was found: {source} answered {reply.status}. Serve the agent's card there.")
    parsed = await read_card(reply.body, outbound.settings)
    if not parsed.card and is_catalog(reply.body, outbound.settings):
        return _miss("catalog", f"{source} is an ARD catalog, not a card. Register it to follow the agents in it.")
    if not parsed.card:
        return MissingCard("broken", parsed.problems)
    published = PublishedCard.of(reply.body, parsed)
    return FoundCard(source, reply, published.record.digest, reply.etag, published, parsed.dialect)


def _advice_on_guarded_card(outbound: OutboundClient, url: URL) -> str:
    if not outbound.credential:
        return (
            "Register it with a stored `credential`, make the card public, or send it with the registration as `card`."
        )
    if outbound.credential.covers(url):
        return "It refuses the stored credential. Replace the credential."
    return "No prefix of the stored credential covers it. Add one to the credential's `for`."


def _is_under(found: FoundCard, path: str) -> bool:
    interfaces = found.published.record.card.interfaces if found.published else ()
    endpoints = (endpoint for interface in interfaces for endpoint in candidates(interface, str(found.reply.url)))
    return any(f"{unquote(urlsplit(endpoint.url).path)}/".startswith(f"{unquote(path)}/") for endpoint in endpoints)


def _miss(kind: MissingKind, message: str, retry_after: float = 0.0) -> MissingCard:
    return MissingCard(kind, (Problem("error", f"card_{kind}", "", message),), retry_after)
