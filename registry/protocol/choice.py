"""Weighted random order, by which both the registry and the client spread calls over replicas."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from math import log
from random import random
from typing import Generic, TypeVar

T = TypeVar("T")

# Factors so small that a replica with either is, in practice, drawn after all those with ordinary weights.
_FALLBACK_SHARE, _LAST_RESORT_SHARE = 1e-25, 1e-50


def draw_weight(weight: int, *, fallback: bool) -> float:
    """Return a weight that orders replicas in tiers: those that match `prefer`, fallbacks, and those of weight 0."""
    return (weight or _LAST_RESORT_SHARE) * (_FALLBACK_SHARE if fallback else 1)


class WeightedPool(Generic[T]):
    """Items to draw from without replacement. Those of weight 0 come last."""

    __slots__ = ("_are_equal", "_sums", "_weights", "items", "last_resorts")

    def __init__(self, items: Sequence[T], weights: Sequence[float]) -> None:
        self.items = items
        self._weights = [weight or _LAST_RESORT_SHARE for weight in weights]
        self.last_resorts = [
            item for item, share in zip(items, self._weights, strict=True) if share <= _LAST_RESORT_SHARE
        ]
        self._sums = list(accumulate(self._weights))
        self._are_equal = len(set(weights)) <= 1

    def draw(self, limit: int) -> list[T]:
        items, sums = self.items, self._sums
        if len(items) > 4 * limit:
            # Rejection sampling: its cost does not grow with the pool.
            drawn: dict[int, None] = {}
            for _ in range(4 * limit):
                drawn[bisect(sums, random() * sums[-1], hi=len(sums) - 1)] = None
                if len(drawn) == limit:
                    return [items[index] for index in drawn]
            # A few heavy items took most draws. They keep their places, so that the odds stay exact.
            return [items[index] for index in dict.fromkeys([*drawn, *self._shuffled()])][:limit]
        if self._are_equal:
            return sorted(items, key=_by_chance)[:limit]
        return [items[index] for index in self._shuffled()[:limit]]

    def _shuffled(self) -> list[int]:
        # Efraimidis-Spirakis: sort by an exponential variate whose rate is the weight.
        arrivals = [-log(1.0 - random()) / weight for weight in self._weights]
        return sorted(range(len(arrivals)), key=arrivals.__getitem__)


def _by_chance(item: object) -> float:
    return random()
