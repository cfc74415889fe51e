"""Indexes: the agents that a selection admits, arranged for one kind of read, and updated with each change."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from sortedcontainers import SortedDict

from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.protocol.schemas import Condition, RecordKind, Skill, Status, skill_identity

T = TypeVar("T")


class Index(ABC):
    def __init__(self, selection: Selection) -> None:
        self._selection = selection

    def update(self, before: Entry | None, after: Entry | None) -> None:
        """A listener for `Directory.subscribe`."""
        if before and self._selection.admits(before):
            self._remove(before)
        if after and self._selection.admits(after):
            self._add(after)

    @abstractmethod
    def _add(self, entry: Entry) -> None: ...

    @abstractmethod
    def _remove(self, entry: Entry) -> None: ...


class Partition(NamedTuple):
    """The fields by which agents can be listed and counted without a scan."""

    namespace: str
    kind: RecordKind
    status: Status
    condition: Condition

    @classmethod
    def of(cls, entry: Entry) -> "Partition":
        return cls(entry.record.namespace, entry.record.kind, entry.status, entry.condition)


class AgentsByPartition(Index):
    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.partitions: defaultdict[Partition, SortedDict] = defaultdict(SortedDict)  # entries, by their order

    def _add(self, entry: Entry) -> None:
        self.partitions[Partition.of(entry)][entry.order] = entry

    def _remove(self, entry: Entry) -> None:
        partition = Partition.of(entry)
        del self.partitions[partition][entry.order]
        if not self.partitions[partition]:
            del self.partitions[partition]


class RoutableByAge(Index):
    """The agents that may be handed out, each under a key that is unique to it."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.entries = SortedDict()

    def _key(self, entry: Entry) -> str:
        return entry.order

    def _add(self, entry: Entry) -> None:
        if entry.is_routable:
            self.entries[self._key(entry)] = entry

    def _remove(self, entry: Entry) -> None:
        self.entries.pop(self._key(entry), None)


class RoutableByName(RoutableByAge):
    def _key(self, entry: Entry) -> str:
        return f"{entry.card.name.casefold()[:100] if entry.card else ''}\0{entry.order}"


class Group(NamedTuple, Generic[T]):
    """The agents that share a skill or a tag, by id. Each comes with its own version of that skill or tag."""

    live: dict[str, tuple[Entry, T]]
    others: dict[str, tuple[Entry, T]]

    @property
    def example(self) -> T:
        return next(self.live_first())[1]

    @property
    def counts(self) -> tuple[int, int]:
        """The number of live agents, and the number of all agents."""
        return len(self.live), len(self.live) + len(self.others)

    def live_first(self) -> Iterator[tuple[Entry, T]]:
        return chain(self.live.values(), self.others.values())


class GroupIndex(Index, Generic[T]):
    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.groups: SortedDict = SortedDict()  # key → Group

    @abstractmethod
    def _keyed(self, skills: Iterable[Skill]) -> dict[str, T]: ...

    def _changed(self, key: str) -> None:
        """Called when a group has gained or lost an agent."""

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


class AgentsBySkill(GroupIndex[Skill]):
    def _keyed(self, skills: Iterable[Skill]) -> dict[str, Skill]:
        return {skill_identity(skill): skill for skill in skills}


class AgentsByTag(GroupIndex[str]):
    def _keyed(self, skills: Iterable[Skill]) -> dict[str, str]:
        return {tag.casefold(): tag for skill in skills for tag in skill.tags}
