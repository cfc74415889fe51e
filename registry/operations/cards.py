"""Reading the cards that come with a request, off the event loop. It reaches no network."""

import asyncio
from typing import Any

import msgspec

from registry.cards import parse_card, parse_pasted, to_report
from registry.domain.records import PublishedCard
from registry.protocol.errors import InvalidRequest, RateLimited
from registry.protocol.schemas import Report
from registry.settings import Settings

_MOST_AT_ONCE = 64


class Cards:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)

    async def report(self, data: bytes) -> Report:
        """What is wrong with a card. Any bytes get a report."""
        if self._slots.locked():  # a queue would hold their bodies, and hold up the crawler's own reading
            raise RateLimited(f"{_MOST_AT_ONCE} cards are being checked, the limit. Try again shortly.", retry_after=1)
        async with self._slots:
            return await asyncio.to_thread(lambda: to_report(parse_pasted(data, self._settings)))

    async def read_sent(self, card: dict[str, Any]) -> PublishedCard:
        """The card of a registration."""
        data = msgspec.json.encode(card)
        parsed = await asyncio.to_thread(parse_card, data, self._settings)
        if not parsed.card:
            errors = " ".join(problem.message for problem in parsed.problems if problem.severity == "error")
            raise InvalidRequest(f"`card` is not usable. {errors}", code="invalid_card")
        return PublishedCard.of(data, parsed)
