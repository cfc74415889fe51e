"""What an open page shows of the catalog, kept from one request to the next.

A page asks again every second, and in a large fleet something has always changed. So a view catches up from the
feed: it costs the changes since it was last asked for, never a pass over the fleet, and nothing while nobody looks.
"""

import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple, TypeVar, get_args

from sortedcontainers import SortedList

from registry.catalog.entry import Entry
from registry.catalog.filters import Selection
from registry.console.visit import Visit
from registry.operations import Operations
from registry.records import Position
from registry.schemas import Skill, Status, skill_key

Cover = Literal["none", "one", "several"]
V = TypeVar("V", bound="View")

_MOST_VIEWS = 16
_MOST_WORDS = 10


class View(ABC):
    """The agents that a selection admits."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._held: dict[str, Entry] = {}
        self._position = Position(-2, "")  # in no feed, so the first catching up reads everything

    def catch_up(self, operations: Operations) -> None:
        catalog = operations.catalog
        steps = catalog.feed.since(self._position, catalog.feed.backlog)
        if steps is None:
            changed = [*self._held, *(it.record.id for it in operations.directory.listing.all(self._selection))]
        else:
            changed = [entry.record.id for step in steps if (entry := step.after or step.before)]
        self._position = catalog.feed.position
        for id in dict.fromkeys(changed):
            if before := self._held.pop(id, None):
                self._remove(before)
            if (after := catalog.entries.get(id)) and self._selection.admits(after):
                self._held[id] = after
                self._add(after)

    @abstractmethod
    def _add(self, entry: Entry) -> None: ...

    @abstractmethod
    def _remove(self, entry: Entry) -> None: ...


class AgentsView(View):
    """Finds agents by any part of a name or address, which search by whole words and meaning cannot do."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.by_order: dict[str, Entry] = {}
        self._texts: defaultdict[Status, dict[str, str]] = defaultdict(dict)

    def find(self, status: Status, typed: str) -> Collection[str]:
        """The orders of the agents that have every typed word."""
        found = self._texts[status]
        for word in folded(typed).split()[:_MOST_WORDS]:
            found = {order: text for order, text in found.items() if word in text}
        return found

    def _add(self, entry: Entry) -> None:
        self.by_order[entry.order] = entry
        self._texts[entry.status][entry.order] = folded(" ".join(_searched(entry)))

    def _remove(self, entry: Entry) -> None:
        del self.by_order[entry.order], self._texts[entry.status][entry.order]


class Offers(NamedTuple):
    """Who offers one skill, by their ids."""

    live: dict[str, tuple[Entry, Skill]]
    others: dict[str, tuple[Entry, Skill]]

    def live_first(self) -> Iterator[tuple[Entry, Skill]]:
        return chain(self.live.values(), self.others.values())


class SkillsView(View):
    """Skills, sorted, by how many live agents cover each."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.offers: dict[str, Offers] = {}
        self._shelves: dict[Cover, SortedList] = {cover: SortedList() for cover in get_args(Cover)}
        self._places: dict[str, tuple[Cover, tuple[str, str]]] = {}

    def find(self, cover: Cover, typed: str) -> Sequence[tuple[str, str]]:
        """The key of each skill whose id or name has the typed letters, with the text in which they were found."""
        letters, shelf = skill_key(typed), self._shelves[cover]
        return [line for line in shelf if letters in line[1]] if typed else shelf

    def _add(self, entry: Entry) -> None:
        for key, skill in self._skills(entry).items():
            offers = self.offers.setdefault(key, Offers({}, {}))
            (offers.live if entry.status == "live" else offers.others)[entry.record.id] = (entry, skill)
            self._shelve(key)

    def _remove(self, entry: Entry) -> None:
        for key in self._skills(entry):
            offers = self.offers[key]
            del (offers.live if entry.status == "live" else offers.others)[entry.record.id]
            self._shelve(key)

    def _skills(self, entry: Entry) -> dict[str, Skill]:
        return {skill_key(skill.id): skill for skill in entry.skills if self._selection.admits_skill(skill)}

    def _shelve(self, key: str) -> None:
        if place := self._places.pop(key, None):
            self._shelves[place[0]].remove(place[1])
        offers = self.offers[key]
        if first := next(offers.live_first(), None):
            cover: Cover = "several" if len(offers.live) > 1 else "one" if offers.live else "none"
            line = (key, f"{key} {skill_key(first[1].name)}")
            self._places[key] = (cover, line)
            self._shelves[cover].add(line)
        else:
            del self.offers[key]


def view(visit: Visit, kind: type[V], selection: Selection) -> V:
    """Callers who may see the same, and ask for the same, share one."""
    state = visit.app.state
    if "views" not in state:
        state["views"] = lru_cache(_MOST_VIEWS)(lambda kind, selection: kind(selection))
    kept: V = state["views"](kind, selection)
    kept.catch_up(visit.operations)
    return kept


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _searched(entry: Entry) -> Iterator[str]:
    record = entry.record
    yield from (record.id, record.url, record.owner, record.namespace, entry.card.name if entry.card else "")
    yield record.source_id or ""  # so a catalog's id finds its agents
    yield from (endpoint.url for endpoint in record.verdict.endpoints)
    yield from (f"{key}={value}" for key, value in record.labels.items())
    yield from (part for skill in entry.skills for part in (skill.id, skill.name, *skill.tags))
