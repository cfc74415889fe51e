"""Caches that are bounded in bytes, for keys and values that a caller or an agent can make large."""

import gc
import sys
from collections.abc import Callable
from functools import cache, wraps
from types import FunctionType, ModuleType
from typing import ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")


class Budget:
    """Counts the bytes that go into a cache, and empties the cache when they pass the limit.

    Unlike an LRU cache, this does no work on a hit.
    """

    def __init__(self, most_bytes: int, clear: Callable[[], object]) -> None:
        self._most_bytes, self._clear = most_bytes, clear
        self._spent = 0

    def spend(self, size: int) -> None:
        """Count an item that is about to be added."""
        self._spent += size
        if self._spent > self._most_bytes:
            self._clear()
            self._spent = size

    def reset(self) -> None:
        """Start counting again, after something else has emptied the cache."""
        self._spent = 0


def cached(most_bytes: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Like `functools.cache`, but emptied when the arguments and results that it holds pass `most_bytes`."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @cache
        @wraps(function)
        def remembering(*args: P.args, **kwargs: P.kwargs) -> R:
            result = function(*args, **kwargs)
            budget.spend(size_of((args, kwargs, result)))
            return result

        budget = Budget(most_bytes, remembering.cache_clear)
        return cast(Callable[P, R], remembering)

    return decorate


def size_of(value: object) -> int:
    """Estimate the bytes of a value and of everything that it refers to, except classes, functions and modules."""
    sizes: dict[int, int] = {}
    level = [value]
    while level:
        new = {id(it): it for it in level if id(it) not in sizes and not isinstance(it, _CODE)}
        sizes.update(zip(new, map(sys.getsizeof, new.values()), strict=True))
        level = gc.get_referents(*new.values())
    return sum(sizes.values())


_CODE = (type, FunctionType, ModuleType)
