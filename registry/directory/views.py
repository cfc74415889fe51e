"""Filtered and grouped views of the directory, kept from one request to the next.

In a large fleet something has always changed. So a view catches up from the feed: it costs the changes since it was
last asked for, never another pass over the fleet, and nothing while nobody looks.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from sortedcontainers import SortedDict

from registry.directory.directory import Directory
from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.domain.records import Position
from registry.protocol.schemas import Skill, Status, skill_key

T = TypeVar("T")


class View(ABC):
    """The agents that a selection admits."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._held: dict[str, Entry] = {}
        self._position = Position(-2, "")  # in no feed, so the first catching up reads everything

    def catch_up(self, directory: Directory) -> None:
        changed: Iterable[str]
        if (steps := directory.feed.since(self._position, directory.feed.backlog)) is not None:
            changed = {entry.record.id for step in steps if (entry := step.after or step.before)}
        else:
            key = self._selection.skill_key
            changed = dict.fromkeys([*self._held, *(directory.offers.get(key, ()) if key else directory.entries)])
        self._position = directory.feed.position
        for id in changed:
            if before := self._held.pop(id, None):
                self._remove(before)
            if (after := directory.entries.get(id)) and self._selection.admits(after):
                self._held[id] = after
                self._add(after)

    @abstractmethod
    def _add(self, entry: Entry) -> None: ...

    @abstractmethod
    def _remove(self, entry: Entry) -> None: ...


class ShelvesView(View):
    """Agents by status, and then by their order."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.shelves: defaultdict[Status, SortedDict] = defaultdict(SortedDict)

    def _add(self, entry: Entry) -> None:
        self.shelves[entry.status][entry.order] = entry

    def _remove(self, entry: Entry) -> None:
        del self.shelves[entry.status][entry.order]


class Group(NamedTuple, Generic[T]):
    """The agents that share a skill or a tag, by their ids, each with its own form of it."""

    live: dict[str, tuple[Entry, T]]
    others: dict[str, tuple[Entry, T]]

    @property
    def example(self) -> T:
        return next(self.live_first())[1]

    @property
    def counts(self) -> tuple[int, int]:
        """Of the live agents, and of all."""
        return len(self.live), len(self.live) + len(self.others)

    def live_first(self) -> Iterator[tuple[Entry, T]]:
        return chain(self.live.values(), self.others.values())


class GroupsView(View, Generic[T]):
    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.groups: SortedDict = SortedDict()  # key → Group

    @abstractmethod
    def _keyed(self, skills: Iterable[Skill]) -> dict[str, T]: ...

    def _changed(self, key: str) -> None:
        """A group has gained or lost an agent."""

    def _add(self, entry: Entry) -> None:
        for key, item in self._keyed(filter(self._selection.admits_skill, entry.skills)).items():
            group = self.groups.get(key) or self.groups.setdefault(key, Group({}, {}))
            (group.live if entry.status == "live" else group.others)[entry.record.id] = (entry, item)
            self._changed(key)

    def _remove(self, entry: Entry) -> None:
        for key in self._keyed(filter(self._selection.admits_skill, entry.skills)):
            group = self.groups[key]
            del (group.live if entry.status == "live" else group.others)[entry.record.id]
            if not (group.live or group.others):
                del self.groups[key]
            self._changed(key)


class SkillsView(GroupsView[Skill]):
    def _keyed(self, skills: Iterable[Skill]) -> dict[str, Skill]:
        return {skill_key(skill.id): skill for skill in skills}


class TagsView(GroupsView[str]):
    def _keyed(self, skills: Iterable[Skill]) -> dict[str, str]:
        return {tag.casefold(): tag for skill in skills for tag in skill.tags}
