"""The console's lists of agents and skills, which put broken ones first and can be searched by any part of a name.

That order changes with every failure, so later pages keep the order that the list had at the first page's revision.
The old order is rebuilt from the feed of changes, and each row still shows its current state.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import merge
from itertools import islice
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct

from registry.directory.indexes import AgentsByTag, Group
from registry.directory.listing import Listing, index_of
from registry.directory.lookups import (
    AgentsByText,
    AgentsByUrgency,
    ReplicasByUrgency,
    SkillsByRedundancy,
    WithheldBySkill,
    distance,
    folded,
    skill_row,
    words_of,
)
from registry.directory.lookups import Redundancy as Redundancy
from registry.directory.lookups import is_filter as is_filter
from registry.directory.lookups import since_of as since_of
from registry.domain.approval import spelled_identity
from registry.domain.entry import Entry
from registry.domain.filters import Filters, Selection, select
from registry.domain.permissions import Caller
from registry.domain.records import Position
from registry.protocol.schemas import Condition, Skill, Withheld, skill_key

T = TypeVar("T")
Offers = Group[Skill]


class Window(NamedTuple):
    """The rows to return from a list. With no revision, or one that is too old, the current order is used."""

    start: int
    limit: int
    revision: str | None = None


class Rows(Struct, Generic[T], frozen=True):
    items: list[T]  # leaves out rows that have gone since the revision
    total: int
    counts: Counter[Any]  # the current rows, counted by each value that the list can be filtered on
    revision: str  # the revision whose order the items are in
    has_changed: bool  # whether the current list may differ from this one
    window: Window


class _Changes(NamedTuple):
    """The agents that have changed since a revision, by id. None means that the agent did not exist at that time."""

    revision: str
    then: dict[str, Entry | None]
    now: dict[str, Entry | None]


class Fleet:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing

    def agents(
        self, caller: Caller, filters: Filters, text: str, only: Condition | None, window: Window
    ) -> Rows[Entry]:
        """List the agents whose text contains every word of `text`."""
        index_type = AgentsByText if words_of(text) else AgentsByUrgency
        return self._agents(index_type, select(caller, filters), text, only, window)

    def replicas(self, caller: Caller, namespace: str, skill: str, window: Window) -> Rows[Entry]:
        """List the agents that offer the skill with this id in a namespace."""
        selection = select(caller, Filters(skill=skill, namespace=(namespace,)))
        return self._agents(ReplicasByUrgency, selection, "", None, window)

    def _agents(
        self, index_type: type[AgentsByUrgency], selection: Selection, text: str, only: Condition | None, window: Window
    ) -> Rows[Entry]:
        phrase, changes = " ".join(words_of(text)), self._changes(window.revision)
        current, counts = self._listing.index(index_type, selection).find(text, only)
        then, now = (
            index_of(index_type, selection, changed.values()).find(text, only)[0]
            for changed in (changes.then, changes.now)
        )
        rows = as_it_was(window, current, now, then, key=lambda row: (distance(row.name, phrase), *row[:3]))
        entries = (changes.now.get(row.entry.record.id, row.entry) for row in rows)
        has_changed = [row[:3] for row in then] != [row[:3] for row in now]
        total = len(current) - len(now) + len(then)
        return Rows(list(filter(None, entries)), total, counts, changes.revision, has_changed, window)

    def skills(
        self, caller: Caller, filters: Filters, text: str, only: Redundancy | None, window: Window
    ) -> Rows[Offers]:
        """List the skills whose id or name contains `text`. Those with the fewest live replicas come first."""
        selection, changes = select(caller, filters), self._changes(window.revision)
        index = self._listing.index(SkillsByRedundancy, selection)
        current, counts = index.find(text, only)
        before, after = (
            index_of(SkillsByRedundancy, selection, entries.values()) for entries in (changes.then, changes.now)
        )
        changed, letters = before.groups | after.groups, skill_key(text)
        then, now = [], []
        for key, group in changed.items():
            skill = index.groups.get(key, group).example
            # Rebuild the old counts: subtract the changed agents as they are now, and add them as they were.
            live, agents = (
                a - b + c for a, b, c in zip(*(source.counts(key) for source in (index, after, before)), strict=True)
            )
            if agents:
                then.append(skill_row(key, skill, live))
            if key in index.groups:
                now.append(skill_row(key, skill, index.counts(key)[0]))
        then, now = (
            sorted(row for row in listed if letters in row.text and only in (None, row.redundancy))
            for listed in (then, now)
        )
        rows = as_it_was(window, current, now, then, key=lambda row: row[:3])
        groups = filter(None, (index.groups.get((row.identity, row.namespace)) for row in rows))
        return Rows(list(groups), len(current) - len(now) + len(then), counts, changes.revision, then != now, window)

    def offers(self, caller: Caller, namespace: str, skill: str) -> Offers | None:
        """Return the agents that offer the skill with this id in a namespace, or None if there are none."""
        return self._listing.index(SkillsByRedundancy, select(caller, Filters())).groups.get(
            (skill_key(skill), namespace)
        )

    def withheld(self, caller: Caller, namespace: str, skill: str) -> Iterator[tuple[Entry, Withheld]]:
        """Return the agents whose offer of the skill is withheld by approval. Only their owners and admins see them."""
        groups = self._listing.index(WithheldBySkill, select(caller, Filters())).groups
        agents = groups.get((skill_key(skill), namespace), {}).values()
        return (pair for pair in agents if caller.role == "admin" or pair[0].record.owner == caller.owner)

    def namespaces(self, caller: Caller) -> list[str]:
        """Return the namespaces in which the caller can see an agent."""
        return sorted({partition.namespace for partition in self._listing.counts(select(caller, Filters()))})

    def completions(self, caller: Caller, of: Literal["skill", "tag"], text: str, limit: int) -> list[str]:
        selection, typed = select(caller, Filters()), folded(text)
        if of == "tag":
            tags = self._listing.index(AgentsByTag, selection).groups
            return [tags[key].example for key in islice((key for key in tags if typed in key), limit)]
        index = self._listing.index(SkillsByRedundancy, selection)
        rows = islice(index.find(text, None)[0], limit)
        return sorted({spelled_identity(index.groups[row.identity, row.namespace].example) for row in rows})

    def _changes(self, revision: str | None) -> _Changes:
        feed, (number, _, nonce) = self._listing.feed, (revision or "").partition("-")
        position = Position(int(number), nonce) if number.isdecimal() else feed.position
        if not feed.reaches(position) or position.revision < feed.replayed_until:
            position = feed.position
        changes = _Changes(str(position), {}, {})
        while step := feed.after(position):
            position = step.position
            for before, after in step.changes:
                if entry := after or before:
                    changes.then.setdefault(entry.record.id, before)
                    changes.now[entry.record.id] = self._listing.entry(entry.record.id)
        return changes


def as_it_was(
    window: Window, current: Sequence[T], now: Sequence[T], then: Sequence[T], key: Callable[[T], Any]
) -> Iterable[T]:
    """Return a window on the list as it was: `current`, with the rows `now` taken out and the rows `then` put back.

    All three are sorted by `key`. Only the rows near the window are read.
    """
    first = max(0, min(window.start - len(then), len(current) - 1))
    near, changed = current[first : window.start + window.limit + len(now)], set(map(key, now))
    taken_out, put_back = (bisect_left(side, key(near[0]), key=key) if first else 0 for side in (now, then))
    rows = merge((row for row in near if key(row) not in changed), then[put_back:], key=key)
    start = window.start - (first - taken_out + put_back)
    return islice(rows, start, start + window.limit)
