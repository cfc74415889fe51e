"""Decides which of the due checks start next: weighted round robin among lanes, round robin among owners. Pure."""

import random
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from itertools import cycle

from registry.domain.records import Lane

# While both have checks due, a quarter of the budget is kept for agents that are not in use.
_TURNS = (Lane.PRIORITY, Lane.PRIORITY, Lane.PRIORITY, Lane.ROUTINE)


class FairShare:
    def __init__(self) -> None:
        self.in_flight: Counter[str] = Counter()  # by owner
        self._turns = cycle(_TURNS)

    def pick(self, due: Mapping[Lane, Mapping[str, Sequence[str]]], *, limit: int, capacity: int) -> list[str]:
        """Up to `limit` of the ids, which are given by lane and owner. What one does not need goes to the others.

        An owner may have no more checks in flight than `capacity` has left, so hung agents can never take all of it.
        """
        lanes = {lane: _in_random_order(queues) for lane, queues in due.items()}
        held, free = self.in_flight.copy(), capacity - self.in_flight.total()
        picked: list[str] = []
        while len(picked) < limit and (waiting := [queues for queues in lanes.values() if queues]):
            queues = waiting[0] if len(waiting) == 1 else lanes[next(self._turns)]
            owner, ids = queues.popleft()
            if held[owner] < free - len(picked):
                held[owner] += 1
                picked.append(ids.popleft())
                if ids:
                    queues.append((owner, ids))
        return picked


def _in_random_order(queues: Mapping[str, Sequence[str]]) -> deque[tuple[str, deque[str]]]:
    """So that no owner is always the one for whom the limit leaves no room."""
    waiting = [(owner, deque(ids)) for owner, ids in queues.items() if ids]
    random.shuffle(waiting)
    return deque(waiting)
