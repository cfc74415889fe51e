"""Tells an agent's own endpoint from that of a neighbour, which is another agent on the same host."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace
from yarl import URL

from registry.cards import Card, candidates
from registry.cards.model import GRPC
from registry.cards.urls import split_url
from registry.crawler.discovery import read_card
from registry.domain.address_policy import Reach
from registry.domain.records import AgentRecord
from registry.domain.urls import CARD_PATHS
from registry.outbound.client import OutboundClient, OutboundError
from registry.protocol.schemas import Endpoint
from registry.store.cards import load_cards
from registry.store.database import Database
from registry.store.schedule import EndpointUser, read_endpoint_users

Whose = Literal["own", "contested", "anothers"]

# Ends the sentence "The endpoint URL …". That problem also records the agent's claim to the endpoint, so that neither
# agent gets it.
CONTESTED = "is only a guess, and may be another agent's. Put the URL that callers use in the card"

_MOST_RIVALS = 16
_REUSE_FACTOR = 50  # the map of all endpoints is cached for this many times as long as it took to read


class RegisteredNeighbours:
    """Which agents use or contest each endpoint. This is read only while some agent's endpoint is a guess."""

    def __init__(self, database: Database) -> None:
        self._database, self._clock = database, database.clock
        self._users: dict[object, list[EndpointUser]] = {}
        self._fresh_until = 0.0
        self._reading = asyncio.Lock()

    async def rivals(self, agent: AgentRecord, guess: Endpoint) -> list[Card]:
        """Return the cards of the other agents that may be the ones answering at a guessed endpoint."""
        if guess.tenant:
            return []  # tenants share an endpoint
        async with self._reading:
            if (started := self._clock()) >= self._fresh_until:
                self._users = await self._read()
                self._fresh_until = started + _REUSE_FACTOR * (self._clock() - started)
        digests = [
            user.card_digest
            for user in self._users.get(_place(guess.url), ())
            if user.id != agent.id
            and user.card_digest != agent.sent_card_digest
            # Anyone can name any endpoint in a card, so another owner's card counts only if that host served it.
            and (user.owner == agent.owner or _host(user.card_url or "") == _host(guess.url))
        ]
        if not digests:
            return []
        async with self._database.read() as connection:
            return [it.card for it in (await load_cards(self._database, connection, digests[:_MOST_RIVALS])).values()]

    async def _read(self) -> dict[object, list[EndpointUser]]:
        users = defaultdict(list)
        async for user in read_endpoint_users(self._database):
            contested = (it.message.split()[2] for it in user.problems if it.message.endswith(f"{CONTESTED}."))
            for url in (*(it.url for it in user.endpoints if not it.tenant), *contested):
                users[_place(url)].append(user._replace(endpoints=(), problems=()))
        return users


async def whose_endpoint(
    outbound: OutboundClient, guess: Endpoint, card_url: str | None, reach: Reach, rivals: Sequence[Card]
) -> Whose:
    """Decide whose a guessed endpoint is. `card_url` is None if the card was sent with the registration."""
    own = await _card_at(outbound, URL(card_url, encoded=True), reach) if card_url else None
    if card_url and not own:
        return "anothers"  # the agent is gone, so whatever answers is a different one
    # gRPC serves no card, and tenants share an endpoint.
    if guess.binding != GRPC and not guess.tenant and (card := await _card_naming(outbound, guess, reach)):
        return "own" if _is_same(card, own) else "anothers"
    return "own" if all(_is_same(card, own) for card in rivals) else "contested"


async def _card_naming(outbound: OutboundClient, guess: Endpoint, reach: Reach) -> Card | None:
    """Return the card that is served beside an endpoint and names its path, or None."""
    try:
        url = URL(guess.url)
    except ValueError:
        return None  # its probe will fail too
    path = url.raw_path.rstrip("/")
    for place in dict.fromkeys(
        url.with_path(base + suffix, encoded=True) for base in (path, "") for suffix in CARD_PATHS
    ):
        if (card := await _card_at(outbound, place, reach)) and url.path.rstrip("/") in _paths(card, place):
            return card
    return None


async def _card_at(outbound: OutboundClient, url: URL, reach: Reach) -> Card | None:
    try:
        reply = await outbound.fetch(url, reach)
    except OutboundError:
        return None
    return (await read_card(reply.body, outbound.settings)).card if reply.status == 200 else None


def _paths(card: Card, served_from: URL) -> set[str]:
    endpoints = (endpoint for interface in card.interfaces for endpoint in candidates(interface, str(served_from)))
    return {unquote(urlsplit(endpoint.url).path).rstrip("/") for endpoint in endpoints}


def _is_same(card: Card, own: Card | None) -> bool:
    return own is not None and replace(card, interfaces=()) == replace(own, interfaces=())


def _place(url: str) -> object:
    """Return a key that is the same for every spelling of an endpoint's URL."""
    parts = split_url(url, grpc=True)
    return parts and (parts.host, parts.effective_port, parts.rest.rstrip("/"))


def _host(url: str) -> str | None:
    parts = split_url(url, grpc=True)
    return parts.host if parts else None
