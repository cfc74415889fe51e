"""Keeps the checks of one host within their cap, and shares its slots, so that hung agents hold up few others."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Literal

from registry.fairness import FairQueue, ShareExceeded
from registry.store.schedule import Claim

# `urgent` is a requested check of a live agent. `retry` is a background check of an agent that is down.
_Urgency = Literal["urgent", "normal", "retry"]

_LONGEST_QUEUE = 512  # of one owner's checks
_TIMEOUTS_OF_A_HUNG_HOST = 4


@dataclass(slots=True)
class _Host:
    running: Counter[_Urgency] = field(default_factory=Counter)
    waiting: dict[_Urgency, FairQueue[asyncio.Future[None]]] = field(default_factory=dict)  # empty queues are removed
    timed_out_at: deque[float] = field(default_factory=lambda: deque(maxlen=_TIMEOUTS_OF_A_HUNG_HOST))
    crowded_at: float = -inf  # when a check last had to wait


class Hosts:
    def __init__(self, cap: int, *, patience: float, on_room: Callable[[], None]) -> None:
        self._cap, self._patience, self._on_room = cap, patience, on_room
        self._hosts: dict[str, _Host] = {}
        self.dropped_checks = 0

    def full(self) -> list[tuple[str, str]]:
        """Return each pair of a host and an owner with enough checks waiting to fill the host's slots."""
        return [
            (name, owner)
            for name, host in self._hosts.items()
            if (queue := host.waiting.get("normal"))
            for owner in queue.shares
            if queue.shares.held_by(owner) >= self._cap
        ]

    def note_timeout(self, name: str) -> None:
        self._hosts[name].timed_out_at.append(asyncio.get_running_loop().time())

    def is_hung(self, name: str) -> bool:
        return self._is_hung(self._hosts[name])

    @asynccontextmanager
    async def slot(self, claim: Claim, on_delay: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """Wait for one of the host's slots. `on_delay` is called if that takes long. May raise `ShareExceeded`."""
        name, urgency = claim.check.host, _urgency(claim)
        host = self._hosts.get(name) or self._hosts.setdefault(name, _Host())
        queue = host.waiting.get(urgency) or host.waiting.setdefault(urgency, FairQueue(2 * _LONGEST_QUEUE))
        try:
            queue.put(claim.check.owner, turn := asyncio.get_running_loop().create_future())
        except ShareExceeded:
            self.dropped_checks += 1
            raise
        self._admit(host)
        try:
            if not turn.done() and not (await asyncio.wait([turn], timeout=self._patience))[0]:
                await on_delay()
            await turn
            yield
        finally:
            turn.cancel()  # if it is still waiting
            if not turn.cancelled():
                host.running[urgency] -= 1
                self._admit(host)
                if not host.running.total():
                    del self._hosts[name]

    def _is_hung(self, host: _Host) -> bool:
        """Whether several of its live agents have just timed out, and others have had to wait for their checks."""
        times, recently = host.timed_out_at, asyncio.get_running_loop().time() - self._patience
        return len(times) == times.maxlen and min(times[0], host.crowded_at) > recently

    def _admit(self, host: _Host) -> None:
        if "normal" in host.waiting and host.running.total() >= self._cap - 1:
            host.crowded_at = asyncio.get_running_loop().time()
        while urgency := self._next(host):
            queue = host.waiting[urgency]
            owner = next(iter(queue)).owner
            (turn,) = queue.pop_batch(1)
            if not queue:
                del host.waiting[urgency]
            if queue.shares.held_by(owner) == self._cap - 1 and host.running.total() >= self._cap - 1:
                self._on_room()
            if not turn.cancelled():
                host.running[urgency] += 1
                turn.set_result(None)

    def _next(self, host: _Host) -> _Urgency | None:
        running, waiting, cap = host.running.total(), host.waiting, self._cap
        # A killed agent must be noticed at once, even on a hung host.
        if "urgent" in waiting and host.running["urgent"] < cap:
            return "urgent"
        # A hung host's checks fetch no cards, so twice as many checks need no more connections.
        if running >= (2 * cap if self._is_hung(host) else cap):
            return None
        # Agents that are down may hang for ever, so they get few slots, but still some while other checks wait.
        most_retries = min(ceil(cap / 16), cap - 1) if "normal" in waiting else ceil(cap / 2)
        if "retry" in waiting and host.running["retry"] < most_retries:
            return "retry"
        return "normal" if "normal" in waiting else None


def _urgency(claim: Claim) -> _Urgency:
    if claim.was_requested:
        return "urgent" if claim.was_live else "normal"
    return "retry" if claim.agent.verdict.outcome in ("down", "invalid") else "normal"
