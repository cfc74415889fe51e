"""Indexes for a person who types part of a name: agents by their text, and skills by how many replicas are live."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, get_args

from sortedcontainers import SortedList

from registry.directory.indexes import AgentsBySkill, Index
from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.protocol.schemas import Status, skill_key

Redundancy = Literal["none", "one", "several"]

_MOST_WORDS = 10


class AgentsByText(Index):
    """Finds agents by any part of a name or URL, which search by whole words and meaning cannot do."""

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


class SkillsByRedundancy(AgentsBySkill):
    """Skills, sorted, by how many live agents offer each."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self._lines: dict[Redundancy, SortedList] = {redundancy: SortedList() for redundancy in get_args(Redundancy)}
        self._places: dict[str, tuple[Redundancy, tuple[str, str]]] = {}

    def find(self, redundancy: Redundancy, typed: str) -> Sequence[tuple[str, str]]:
        """The key of each skill whose id or name has the typed letters, with the text in which they were found."""
        letters, lines = skill_key(typed), self._lines[redundancy]
        return [line for line in lines if letters in line[1]] if typed else lines

    def _changed(self, key: str) -> None:
        if place := self._places.pop(key, None):
            self._lines[place[0]].remove(place[1])
        if group := self.groups.get(key):
            redundancy: Redundancy = "several" if len(group.live) > 1 else "one" if group.live else "none"
            line = (key, f"{key} {skill_key(group.example.name)}")
            self._places[key] = (redundancy, line)
            self._lines[redundancy].add(line)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _searched(entry: Entry) -> Iterator[str]:
    record = entry.record
    yield from (record.id, record.url, record.owner, record.namespace, entry.card.name if entry.card else "")
    yield record.source_id or ""  # so a catalog's id finds its agents
    yield from (endpoint.url for endpoint in record.verdict.endpoints)
    yield from (f"{key}={value}" for key, value in record.labels.items())
    yield from (part for skill in entry.skills for part in (skill.id, skill.name, *skill.tags))
