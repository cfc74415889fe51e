"""Keeps the checks of one host within their cap, so that a host that hangs holds up no other."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext


class Hosts:
    def __init__(self, cap: int, on_room: Callable[[], None]) -> None:
        self._cap, self._on_room = cap, on_room
        self._checks: Counter[str] = Counter()  # running, or waiting for their turn
        self._turns: dict[str, asyncio.Semaphore] = {}

    def busy(self) -> list[str]:
        """Claim no more for these."""
        return [host for host, count in self._checks.items() if count >= self._cap]

    @asynccontextmanager
    async def turn(self, host: str, *, queue: bool) -> AsyncIterator[None]:
        if host not in self._turns:
            self._turns[host] = asyncio.Semaphore(self._cap)
        self._checks[host] += 1
        try:
            async with self._turns[host] if queue else nullcontext():
                yield
        finally:
            self._checks[host] -= 1
            if self._checks[host] == self._cap - 1:
                self._on_room()
            if not self._checks[host]:
                del self._checks[host], self._turns[host]
