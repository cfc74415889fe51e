"""Reading the cards that come with a request. It reaches no network."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, TypeVar

import msgspec

from registry.cards import parse_card, parse_pasted, to_report
from registry.domain.credentials import without_parameters_in
from registry.domain.permissions import Caller
from registry.domain.records import PublishedCard
from registry.protocol.errors import InvalidRequest, RateLimited
from registry.protocol.schemas import Report
from registry.settings import Settings

T = TypeVar("T")

_MOST_WAITING = 64  # of one owner
_SMALL_CARD = 32_000


class Cards:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._waiting: Counter[str] = Counter()  # by owner, as is the next
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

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
        if self._waiting[owner] >= _MOST_WAITING:
            detail = f"{_MOST_WAITING} of your cards are waiting to be read, the limit. Try again shortly."
            raise RateLimited(detail, retry_after=1)
        self._waiting[owner] += 1
        try:
            async with self._turns[owner]:
                return await asyncio.to_thread(read)
        finally:
            self._waiting[owner] -= 1
            if not self._waiting[owner]:
                del self._waiting[owner], self._turns[owner]
