"""Parses the cards that come with a request, without any network access."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, TypeVar

import msgspec

from registry.cards import parse_card, parse_pasted, to_report
from registry.domain.credentials import without_parameters_in
from registry.domain.permissions import Caller
from registry.domain.records import PublishedCard
from registry.fairness import OwnerSemaphore
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import Report
from registry.settings import Settings

T = TypeVar("T")

_SMALL_CARD = 32_000


class Cards:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._threads = OwnerSemaphore(1, 64, "cards")

    async def report(self, caller: Caller, data: bytes) -> Report:
        """Return a report of the card's problems. Any bytes get a report, however malformed."""
        return await self._in_turn(caller.owner, lambda: to_report(parse_pasted(data, self._settings)))

    async def read_sent(
        self, caller: Caller, card: dict[str, Any], secret_parameters: Collection[str]
    ) -> PublishedCard:
        """Parse the card that was sent with a registration, or raise InvalidRequest if it is unusable."""
        data = without_parameters_in(msgspec.json.encode(card), secret_parameters)
        parse = partial(parse_card, data, self._settings)
        parsed = parse() if len(data) < _SMALL_CARD else await self._in_turn(caller.owner, parse)
        if not parsed.card:
            errors = " ".join(problem.message for problem in parsed.problems if problem.severity == "error")
            raise InvalidRequest(f"`card` is not usable. {errors}", code="invalid_card")
        return PublishedCard.of(data, parsed)

    async def _in_turn(self, owner: str, read: Callable[[], T]) -> T:
        """Run `read` in a thread.

        Each owner gets one at a time, which leaves the rest to other owners and the crawler.
        """
        async with self._threads.slot(owner):
            return await asyncio.to_thread(read)
