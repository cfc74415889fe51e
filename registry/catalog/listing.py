"""Lists and counts of agents, skills and tags."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from heapq import merge
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from sortedcontainers import SortedDict

from registry.catalog.catalog import Catalog
from registry.catalog.entry import Entry
from registry.catalog.filters import Selection
from registry.schemas import Skill, SkillSummary, Status, TagSummary, skill_key

T = TypeVar("T")

_ORDER = attrgetter("order")
_MOST_REMEMBERED = 64


class Listing:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._remembered: dict[Hashable, Any] = {}
        catalog.subscribe(lambda before, after: self._remembered.clear())

    def page(
        self, selection: Selection, statuses: Collection[Status], after: str, limit: int
    ) -> tuple[list[Entry], int]:
        """Up to `limit` agents whose order is past `after`, and how many there are in all. No statuses means any."""
        if selection.narrows:
            entries = self._remember(("agents", selection, *statuses), lambda: self._filtered(selection, statuses))
            start = bisect_right(entries, after, key=_ORDER)
            return entries[start : start + limit], len(entries)
        shelves = [shelf for _, shelf in self._shelves(selection, statuses)]
        runs = (map(shelf.__getitem__, shelf.irange(after, inclusive=(False, True))) for shelf in shelves)
        return list(islice(merge(*runs, key=_ORDER), limit)), sum(map(len, shelves))

    def counts(self, selection: Selection) -> Counter[Status]:
        if selection.narrows:
            return self._remember(("counts", selection), lambda: Counter(it.status for it in self.all(selection)))
        counts: Counter[Status] = Counter()
        for status, shelf in self._shelves(selection):
            counts[status] += len(shelf)
        return counts

    def all(self, selection: Selection, statuses: Collection[Status] = ()) -> Iterator[Entry]:
        """In no particular order."""
        entries: Iterable[Entry]
        if selection.skill_key:
            offering = map(self._catalog.entries.__getitem__, self._catalog.offers.get(selection.skill_key, ()))
            entries = (entry for entry in offering if not statuses or entry.status in statuses)
        else:
            entries = (entry for _, shelf in self._shelves(selection, statuses) for entry in dict.values(shelf))
        return filter(selection.admits, entries)

    def skills(self, selection: Selection) -> list[tuple[str, SkillSummary]]:
        """Each skill under its key, in the order of the keys."""

        def summaries() -> list[tuple[str, SkillSummary]]:
            tally = self._tally(selection, lambda skill: [(skill_key(skill.id), skill)])
            return [(key, SkillSummary(it.id, it.name, it.description, *counts)) for key, it, counts in tally]

        return self._remember(("skills", selection), summaries)

    def tags(self, selection: Selection) -> list[tuple[str, TagSummary]]:
        def summaries() -> list[tuple[str, TagSummary]]:
            tally = self._tally(selection, lambda skill: [(tag.casefold(), tag) for tag in skill.tags])
            return [(key, TagSummary(tag, *counts)) for key, tag, counts in tally]

        return self._remember(("tags", selection), summaries)

    def _tally(
        self, selection: Selection, keyed: Callable[[Skill], list[tuple[str, T]]]
    ) -> list[tuple[str, T, tuple[int, int]]]:
        """For each key that the skills give: an example, and how many live agents and agents in all have it."""
        examples: dict[str, T] = {}
        agents: Counter[str] = Counter()
        live: Counter[str] = Counter()
        for entry in self.all(selection):
            skills = filter(selection.admits_skill, entry.skills) if selection.narrows else entry.skills
            own = dict(pair for skill in skills for pair in keyed(skill))
            examples.update(own)
            for key in own:
                agents[key] += 1
                live[key] += entry.status == "live"
        return [(key, examples[key], (live[key], agents[key])) for key in sorted(examples)]

    def _filtered(self, selection: Selection, statuses: Collection[Status]) -> list[Entry]:
        return sorted(self.all(selection, statuses), key=_ORDER)

    def _shelves(self, selection: Selection, statuses: Collection[Status] = ()) -> list[tuple[Status, SortedDict]]:
        return [
            (status, shelf)
            for (namespace, status), shelf in self._catalog.shelves.items()
            if (selection.namespaces is None or namespace in selection.namespaces)
            and (not statuses or status in statuses)
        ]

    def _remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A result that takes a pass over the fleet is kept until an agent changes."""
        if key not in self._remembered:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = compute()
        result: T = self._remembered[key]
        return result
