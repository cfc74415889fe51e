"""Follows each task that outlives its request, and frees its slot when it ends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextvars import Context
from typing import NamedTuple

from registry.capacity.slots import Slots
from registry.capacity.waiting import Slot
from registry.timeouts import wait_at_most

log = logging.getLogger(__name__)

LONGEST_TASK_SECONDS = 86_400.0

_LOOK_SECONDS = 5.0
# The pause between polls is a twentieth of the task's age, within these bounds.
_PAUSES_WHILE_CALLS_WAIT, _PAUSES_OTHERWISE = (0.005, 0.2), (1.0, 15.0)


class Sighting(NamedTuple):
    has_ended: bool  # also True if it asks for input, or is gone
    progress: Hashable = None  # changes whenever the task changes


Look = Callable[[], Awaitable[Sighting | None]]  # polls a task; returns None if the agent did not answer


class Watcher:
    """Polls tasks until they end.

    It gives up on one that has not changed for `patience` seconds, or has run for a day.
    """

    def __init__(self, slots: Slots, patience: float) -> None:
        self._slots, self._clock, self._patience = slots, slots.clock, patience
        self._following: set[asyncio.Task[None]] = set()
        self._is_closed = False

    def watch(self, slot: Slot, look: Look) -> None:
        if self._is_closed:
            return
        following = asyncio.create_task(self._follow(slot, look), context=Context())
        self._following.add(following)
        following.add_done_callback(self._following.discard)

    def pauses(self, slot: Slot) -> Iterator[float]:
        """Yield the pauses between polls of a task whose end somebody is waiting for."""
        assert slot.task is not None
        while True:
            yield _pause(self._clock() - slot.task.started_at, _PAUSES_WHILE_CALLS_WAIT)

    async def close(self) -> None:
        """Stop watching. The slots stay in use, for another node to take over."""
        self._is_closed = True
        for following in self._following:
            following.cancel()
        await asyncio.gather(*self._following, return_exceptions=True)

    async def _follow(self, slot: Slot, look: Look) -> None:
        assert slot.task is not None
        started_at, demand, pauses = slot.task.started_at, self._slots.demand(slot.agent_id), self.pauses(slot)
        last, changed_at = None, self._clock()
        while self._clock() < min(changed_at + self._patience, started_at + LONGEST_TASK_SECONDS):
            await asyncio.sleep(next(pauses))
            await wait_at_most(demand, _pause(self._clock() - started_at, _PAUSES_OTHERWISE))
            sighting = await _try(look)
            if sighting and sighting.has_ended:
                break
            if sighting and sighting != last:
                last, changed_at = sighting, self._clock()
        self._slots.free(slot)


async def _try(look: Look) -> Sighting | None:
    try:
        async with asyncio.timeout(_LOOK_SECONDS):
            return await look()
    except TimeoutError:
        return None
    except Exception:
        log.exception("cannot look at a task")  # keep going, so that its slot is eventually freed
        return None


def _pause(age: float, bounds: tuple[float, float]) -> float:
    return min(max(age / 20, bounds[0]), bounds[1])
