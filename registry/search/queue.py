"""A bounded queue of questions that is fair between owners."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from registry.protocol.errors import RateLimited

# A question costs its characters and a fixed part. So an owner may have about 60 short ones waiting, or 7 of 8,000.
_FIXED_COST, _BUDGET = 1000, 64_000
_MOST_OWNERS = 256


@dataclass
class _Share:
    running: asyncio.Semaphore
    cost: int = 0


class FairQueue:
    """Lets each owner run a few questions at once. Before a pool with more threads, that makes owners take turns."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._shares: dict[str, _Share] = {}

    @asynccontextmanager
    async def turn(self, owner: str, question: str) -> AsyncIterator[None]:
        share, cost = self._shares.get(owner), _FIXED_COST + len(question)
        if share and share.cost + cost > _BUDGET:
            raise RateLimited("Too many of your questions are waiting. Send fewer at once.", retry_after=1)
        if not share and len(self._shares) >= _MOST_OWNERS:
            raise RateLimited("Too many questions are waiting. Try again in a moment.", retry_after=1)
        share = self._shares.setdefault(owner, _Share(asyncio.Semaphore(self._at_once)))
        share.cost += cost
        try:
            async with share.running:
                yield
        finally:
            share.cost -= cost
            if not share.cost:
                del self._shares[owner]
