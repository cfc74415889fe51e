"""Decides which of the due checks start next: weighted round robin among lanes, round robin among owners. Pure."""

import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import cycle

from registry.domain.records import Lane
from registry.fairness import FairQueue, ShareExceeded, Shares

# While both lanes have checks due, the routine lane gets a quarter of the budget.
_TURNS = (Lane.PRIORITY, Lane.PRIORITY, Lane.PRIORITY, Lane.ROUTINE)


class FairShare:
    def __init__(self) -> None:
        self.in_flight = Shares()
        self._turns = cycle(_TURNS)

    def pick(self, due: Mapping[Lane, Mapping[str, Sequence[str]]], *, limit: int, capacity: int) -> list[str]:
        """Pick up to `limit` of the due ids, which are given by lane and owner. Unused turns go to the others.

        Owners share the `capacity` for checks in flight, so one owner's hung agents can never take all of it.
        """
        lanes, shares = {lane: _queued(by_owner) for lane, by_owner in due.items()}, deepcopy(self.in_flight)
        shares.capacity = capacity
        picked: list[str] = []
        while len(picked) < limit and (waiting := [queue for queue in lanes.values() if queue]):
            ((owner, id),) = (waiting[0] if len(waiting) == 1 else lanes[next(self._turns)]).pop_batch(1)
            with suppress(ShareExceeded):
                shares.take(owner)
                picked.append(id)
        return picked


def _queued(by_owner: Mapping[str, Sequence[str]]) -> FairQueue[tuple[str, str]]:
    """Queue the ids with their owners in random order, so that the limit does not always cut off the same owner."""
    queue: FairQueue[tuple[str, str]] = FairQueue()
    for owner in random.sample(list(by_owner), len(by_owner)):
        for id in by_owner[owner]:
            queue.put(owner, (owner, id))
    return queue
