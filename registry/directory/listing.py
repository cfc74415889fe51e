"""Lists and counts of agents."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from heapq import merge
from itertools import islice
from operator import attrgetter
from typing import TypeVar

from sortedcontainers import SortedDict

from registry.directory.directory import Directory
from registry.directory.views import ShelvesView, View
from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.protocol.schemas import Status

V = TypeVar("V", bound=View)

_MOST_VIEWS = 32


class Listing:
    """Wherever statuses are asked for, none means any."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._kept = lru_cache(_MOST_VIEWS)(lambda kind, selection: kind(selection))

    def view(self, kind: type[V], selection: Selection) -> V:
        """Callers who may see the same, and ask for the same, share one."""
        # One skill's view is quickly made, and there are so many that they would push out the others.
        view: V = kind(selection) if selection.skill_key else self._kept(kind, selection)
        view.catch_up(self._directory)
        return view

    def page(
        self, selection: Selection, statuses: Collection[Status], after: str, limit: int
    ) -> tuple[list[Entry], int]:
        """Up to `limit` agents whose order is past `after`, and how many there are in all."""
        shelves = [shelf for _, shelf in self._shelves(selection, statuses)]
        runs = (map(shelf.__getitem__, shelf.irange(after, inclusive=(False, True))) for shelf in shelves)
        return list(islice(merge(*runs, key=attrgetter("order")), limit)), sum(map(len, shelves))

    def counts(self, selection: Selection) -> Counter[Status]:
        counts: Counter[Status] = Counter()
        for status, shelf in self._shelves(selection):
            counts[status] += len(shelf)
        return counts

    def all(self, selection: Selection, statuses: Collection[Status] = ()) -> Iterator[Entry]:
        """In no particular order."""
        return (entry for _, shelf in self._shelves(selection, statuses) for entry in dict.values(shelf))

    def _shelves(self, selection: Selection, statuses: Collection[Status] = ()) -> list[tuple[Status, SortedDict]]:
        if selection.narrowed_by:
            shelves = list(self.view(ShelvesView, selection).shelves.items())
        else:
            visible = selection.namespaces
            every = self._directory.shelves.items()
            shelves = [
                (status, shelf) for (namespace, status), shelf in every if visible is None or namespace in visible
            ]
        return [(status, shelf) for status, shelf in shelves if not statuses or status in statuses]
