"""Reading the cards that come with a request. It reaches no network."""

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
        """What is wrong with a card. Any bytes get a report."""
        return await self._in_turn(caller.owner, lambda: to_report(parse_pasted(data, self._settings)))

    async def read_sent(
        self, caller: Caller, card: dict[str, Any], secret_parameters: Collection[str]
    ) -> PublishedCard:
        """The card of a registration."""
        data = without_parameters_in(msgspec.json.encode(card), secret_parameters)
        parse = partial(parse_card, data, self._settings)
        parsed = parse() if len(data) < _SMALL_CARD else await self._in_turn(caller.owner, parse)
        if not parsed.card:
            errors = " ".join(problem.message for problem in parsed.problems if problem.severity == "error")
            raise InvalidRequest(f"`card` is not usable. {errors}", code="invalid_card")
        return PublishedCard.of(data, parsed)

    async def _in_turn(self, owner: str, read: Callable[[], T]) -> T:
        """An owner gets one thread at a time, so that the rest are left to other owners and to the crawler."""
        async with self._threads.slot(owner):
            return await asyncio.to_thread(read)
