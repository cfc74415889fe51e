"""Tells an agent's own endpoint from that of a neighbour, which is another agent on the same host."""

from urllib.parse import unquote, urlsplit

from msgspec.structs import replace
from yarl import URL

from registry.cards import Card, candidates
from registry.cards.model import GRPC
from registry.crawler.discovery import read_card
from registry.domain.address_policy import Reach
from registry.domain.urls import CARD_PATHS
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.schemas import Endpoint


async def may_be_a_neighbours(outbound: OutboundClient, guess: Endpoint, card_url: str | None, reach: Reach) -> bool:
    """Whether a guessed endpoint must be left alone. `card_url` is None for a card that was sent, not fetched."""
    own = await _card_at(outbound, URL(card_url, encoded=True), reach) if card_url else None
    if card_url and not own:
        return True  # the agent is gone, so whoever answers is another
    if guess.binding == GRPC or guess.tenant:
        return False  # gRPC serves no card, and tenants share an endpoint
    try:
        url = URL(guess.url)
    except ValueError:
        return True
    path = url.raw_path.rstrip("/")
    for place in dict.fromkeys(
        url.with_path(base + suffix, encoded=True) for base in (path, "") for suffix in CARD_PATHS
    ):
        if (card := await _card_at(outbound, place, reach)) and url.path.rstrip("/") in _paths(card, place):
            return not own or replace(card, interfaces=()) != replace(own, interfaces=())
    return False


async def _card_at(outbound: OutboundClient, url: URL, reach: Reach) -> Card | None:
    try:
        reply = await outbound.fetch(url, reach)
    except OutboundError:
        return None
    return (await read_card(reply.body, outbound.settings)).card if reply.status == 200 else None


def _paths(card: Card, served_from: URL) -> set[str]:
    endpoints = (endpoint for interface in card.interfaces for endpoint in candidates(interface, str(served_from)))
    return {unquote(urlsplit(endpoint.url).path).rstrip("/") for endpoint in endpoints}
