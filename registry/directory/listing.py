"""Lists and counts of agents, from indexes that are built when first asked for and kept while they are in use."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from heapq import merge
from itertools import islice
from operator import attrgetter
from typing import TypeVar, cast

from sortedcontainers import SortedDict

from registry.directory.directory import Directory
from registry.directory.feed import Feed
from registry.directory.indexes import AgentsByPartition, Index, Partition
from registry.domain.entry import Entry
from registry.domain.filters import EVERYTHING, Selection
from registry.protocol.schemas import Status

AnyIndex = TypeVar("AnyIndex", bound=Index)

_MOST_KEPT = 32
_FEW_REPLICAS = 50


def index_of(index_type: type[AnyIndex], selection: Selection, entries: Iterable[Entry | None]) -> AnyIndex:
    index = index_type(selection)
    for entry in entries:
        index.update(None, entry)
    return index


@dataclass(slots=True)
class _Kept:
    index: Index
    updates_left: int = 0  # it is dropped after this many more updates with no read, as rebuilding is then cheaper


class Listing:
    """Lists and counts agents. An empty `statuses` means any status."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._everything = AgentsByPartition(EVERYTHING)
        self._kept: dict[tuple[type[Index], Selection], _Kept] = {}  # least recently used first
        directory.subscribe(self._update)

    @property
    def feed(self) -> Feed:
        return self._directory.feed

    def entry(self, agent_id: str) -> Entry | None:
        return self._directory.entries.get(agent_id)

    def index(self, index_type: type[AnyIndex], selection: Selection) -> AnyIndex:
        """Return an index, which is shared and so must be read before the next `await`."""
        if selection.skill_key and len(self._directory.offers.get(selection.skill_key, ())) <= _FEW_REPLICAS:
            return self._build(index_type, selection)  # quick to build, and caching all of these would evict the rest
        kept = self._kept.pop((index_type, selection), None) or _Kept(self._build(index_type, selection))
        kept.updates_left = 1000 + len(self._directory.entries)
        self._kept[index_type, selection] = kept
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return cast(AnyIndex, kept.index)

    def page(
        self, selection: Selection, statuses: Collection[Status], after: str, limit: int
    ) -> tuple[list[Entry], int]:
        """Return up to `limit` agents whose order is past `after`, and how many there are in all."""
        partitions = self._partitions(selection, statuses).values()
        runs = (map(entries.__getitem__, entries.irange(after, inclusive=(False, True))) for entries in partitions)
        return list(islice(merge(*runs, key=attrgetter("order")), limit)), sum(map(len, partitions))

    def counts(self, selection: Selection) -> Counter[Partition]:
        return Counter({partition: len(entries) for partition, entries in self._partitions(selection).items()})

    def all(self, selection: Selection, statuses: Collection[Status] = ()) -> Iterator[Entry]:
        """Yield the matching agents, in no particular order."""
        return (entry for entries in self._partitions(selection, statuses).values() for entry in dict.values(entries))

    def _partitions(self, selection: Selection, statuses: Collection[Status] = ()) -> dict[Partition, SortedDict]:
        index = self.index(AgentsByPartition, selection) if selection.narrowed_by else self._everything
        visible = selection.namespaces
        return {
            partition: entries
            for partition, entries in index.partitions.items()
            if (visible is None or partition.namespace in visible) and (not statuses or partition.status in statuses)
        }

    def _build(self, index_type: type[AnyIndex], selection: Selection) -> AnyIndex:
        entries, key = self._directory.entries, selection.skill_key
        agent_ids = self._directory.offers.get(key, ()) if key else entries
        return index_of(index_type, selection, (entries[agent_id] for agent_id in agent_ids))

    def _update(self, before: Entry | None, after: Entry | None) -> None:
        self._everything.update(before, after)
        for key, kept in list(self._kept.items()):
            kept.index.update(before, after)
            kept.updates_left -= 1
            if not kept.updates_left:
                del self._kept[key]
