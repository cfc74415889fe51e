"""Indexes for browsing the fleet. Agents that need attention come first, and a search matches any part of a name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from sortedcontainers import SortedList

from registry.directory.indexes import Group, Index
from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.protocol.schemas import Condition, Skill, Withheld, skill_identity, skill_key

Redundancy = Literal["none", "one", "several"]  # in alphabetical order, which is also the weakest first

_MOST_WORDS = 10
_FILTER = re.compile(r"[\w./-]+=.*")
_URGENCY: dict[Condition, int] = {
    **{"down": 0, "invalid": 0, "degraded": 0},
    **{"awaiting": 1, "pending": 2, "draining": 3, "blocked": 4, "unproved": 5, "live": 6, "stopped": 7},
}


class AgentRow(NamedTuple):
    """An agent's row in a list. Rows sort by their first three fields, which together are unique."""

    urgency: int
    newest_first: float
    order: str
    entry: Entry
    condition: Condition
    name: str = ""  # this field and those below are case-folded
    text: str = ""
    facts: str = ""  # every `key=value` that is true of the agent, each between newlines


class SkillRow(NamedTuple):
    redundancy: Redundancy
    identity: str
    namespace: str
    text: str


class AgentsByUrgency(Index):
    """Agents with the most urgent condition first, and within a condition the most recent first."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self._rows: defaultdict[Condition | None, SortedList] = defaultdict(SortedList)  # None has them all

    def find(self, typed: str, only: Condition | None) -> tuple[Sequence[AgentRow], Counter[Condition]]:
        """Return the rows in one condition, or in any, and how many rows are in each condition."""
        return self._rows[only], Counter({condition: len(rows) for condition, rows in self._rows.items() if condition})

    def _row(self, entry: Entry) -> AgentRow:
        since = since_of(entry)
        return AgentRow(_URGENCY[entry.condition], -since, entry.order, entry, entry.condition)

    def _add(self, entry: Entry) -> None:
        row = self._row(entry)
        self._rows[None].add(row)
        self._rows[entry.condition].add(row)

    def _remove(self, entry: Entry) -> None:
        row = self._row(entry)
        self._rows[None].remove(row)
        self._rows[entry.condition].remove(row)


class ReplicasByUrgency(AgentsByUrgency):
    """The agents that have the selection's skill as their skill's identity, and not only as its name."""

    def update(self, before: Entry | None, after: Entry | None) -> None:
        super().update(*(it if it and self._is_replica(it) else None for it in (before, after)))

    def _is_replica(self, entry: Entry) -> bool:
        return any(skill_identity(skill) == self._selection.skill_key for skill in entry.skills)


class AgentsByText(AgentsByUrgency):
    """Finds agents by any part of a name or URL, which search by whole words and meaning cannot do."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        # The last search is cached, because an open page repeats it every second.
        self._last: tuple[str, list[AgentRow], Counter[Condition]] | None = None
        self._whole_names: Counter[str] = Counter()

    def find(self, typed: str, only: Condition | None) -> tuple[Sequence[AgentRow], Counter[Condition]]:
        """Return the rows that have every typed word, closest name first, and the counts by condition.

        `key=value` is an exact filter. A word that is a whole name, such as `team-1`, does not find `team-10`.
        """
        if not (self._last and self._last[0] == typed):
            found, words = self._rows[None], words_of(typed)
            for word in sorted(words, key=str.isalpha):  # words with digits first, as they usually narrow the most
                if is_filter(word):
                    line = f"\n{word}\n"
                    found = [row for row in found if line in row.facts]
                elif word.isdecimal() and len(word) < 3:  # it would match most URLs and ids, so look only at names
                    found = [row for row in found if word in row.name]
                elif self._whole_names[word]:
                    is_whole = re.compile(f"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])").search
                    found = [row for row in found if word in row.text and is_whole(row.text)]
                else:
                    found = [row for row in found if word in row.text]
            phrase, counts = " ".join(words), Counter(map(attrgetter("condition"), found))
            distances = {name: distance(name, phrase) for name in set(map(attrgetter("name"), found))}
            self._last = typed, sorted(found, key=lambda row: distances[row.name]), counts
        _, rows, counts = self._last
        return [row for row in rows if row.condition == only] if only else rows, counts

    def update(self, before: Entry | None, after: Entry | None) -> None:
        self._last = None
        super().update(before, after)

    def _row(self, entry: Entry) -> AgentRow:
        name = " ".join(words_of(entry.card.name)) if entry.card else ""
        text, facts = " ".join(_searched(entry)), "\n".join(("", *map("=".join, _facts(entry)), ""))
        return super()._row(entry)._replace(name=name, text=folded(text), facts=folded(facts))

    def _add(self, entry: Entry) -> None:
        super()._add(entry)
        self._whole_names.update(_whole_names(entry))

    def _remove(self, entry: Entry) -> None:
        super()._remove(entry)
        for name in _whole_names(entry):
            self._whole_names[name] -= 1
            if not self._whole_names[name]:
                del self._whole_names[name]


class WithheldBySkill(Index):
    """The agents from which approval withholds a skill. No other index has those skills."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.groups: dict[tuple[str, str], dict[str, tuple[Entry, Withheld]]] = {}  # as in `SkillsByRedundancy`

    def _add(self, entry: Entry) -> None:
        for key, withheld in self._keyed(entry).items():
            self.groups.setdefault(key, {})[entry.record.id] = entry, withheld

    def _remove(self, entry: Entry) -> None:
        for key in self._keyed(entry):
            del self.groups[key][entry.record.id]
            if not self.groups[key]:
                del self.groups[key]

    def _keyed(self, entry: Entry) -> dict[tuple[str, str], Withheld]:
        return {(skill_key(withheld.skill), entry.record.namespace): withheld for withheld in entry.withheld}


class SkillsByRedundancy(Index):
    """Skills by how many live agents offer them. Each namespace counts apart, since a resolve looks in only one."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self.groups: dict[tuple[str, str], Group[Skill]] = {}  # by the skill's identity and the namespace
        self._rows: defaultdict[Redundancy | None, SortedList] = defaultdict(SortedList)  # None has them all
        self._row_of: dict[tuple[str, str], SkillRow] = {}

    def find(self, typed: str, only: Redundancy | None) -> tuple[Sequence[SkillRow], Counter[Redundancy]]:
        """Return the skills whose id or name contains the typed text, and how many have each redundancy."""
        if not typed:
            return self._rows[only], Counter({kind: len(rows) for kind, rows in self._rows.items() if kind})
        letters = skill_key(typed)
        found = [row for row in self._rows[None] if letters in row.text]
        counts = Counter(map(attrgetter("redundancy"), found))
        return [row for row in found if row.redundancy == only] if only else found, counts

    def counts(self, key: tuple[str, str]) -> tuple[int, int]:
        """Return the number of a skill's live agents, and the number of all its agents."""
        return self.groups[key].counts if key in self.groups else (0, 0)

    def _offers(self, entry: Entry) -> dict[tuple[str, str], Skill]:
        skills = filter(self._selection.admits_skill, entry.skills)
        return {(skill_identity(skill), entry.record.namespace): skill for skill in skills}

    def _add(self, entry: Entry) -> None:
        for key, skill in self._offers(entry).items():
            group = self.groups.setdefault(key, Group({}, {}))
            (group.live if entry.is_routable else group.others)[entry.record.id] = (entry, skill)
            self._place(key)

    def _remove(self, entry: Entry) -> None:
        for key in self._offers(entry):
            group = self.groups[key]
            del (group.live if entry.is_routable else group.others)[entry.record.id]
            if not (group.live or group.others):
                del self.groups[key]
            self._place(key)

    def _place(self, key: tuple[str, str]) -> None:
        if row := self._row_of.pop(key, None):
            self._rows[None].remove(row)
            self._rows[row.redundancy].remove(row)
        if group := self.groups.get(key):
            row = self._row_of[key] = skill_row(key, group.example, len(group.live))
            self._rows[None].add(row)
            self._rows[row.redundancy].add(row)


def skill_row(key: tuple[str, str], skill: Skill, live: int) -> SkillRow:
    return SkillRow("several" if live > 1 else "one" if live else "none", *key, f"{key[0]} {skill_key(skill.name)}")


def since_of(entry: Entry) -> float:
    """Return when the agent came into its condition, or 0 if it is live or only approval keeps it out."""
    return 0 if entry.condition in ("live", "unproved", "awaiting", "blocked") else entry.since.timestamp()


def distance(name: str, phrase: str) -> int:
    """Rank how well a case-folded name matches the typed phrase, from 0 (equal) to 3."""
    if phrase in name:
        return 0 if name == phrase else 1
    return 2 if all(map(name.__contains__, phrase.split())) else 3


def words_of(text: str) -> list[str]:
    return folded(text).split()[:_MOST_WORDS]


def is_filter(word: str) -> bool:
    return bool(_FILTER.fullmatch(word))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _facts(entry: Entry) -> Iterator[tuple[str, str]]:
    record = entry.record
    yield from (("owner", record.owner), ("namespace", record.namespace), ("status", entry.condition))
    yield "version", entry.card.version if entry.card else ""
    yield from record.labels.items()
    for skill in entry.skills:
        yield from (("skill", skill.id), *(("tag", tag) for tag in skill.tags))


def _whole_names(entry: Entry) -> set[str]:
    record = entry.record
    return set(
        map(folded, (record.owner, record.namespace, *record.labels.values(), entry.card.name if entry.card else ""))
    )


def _searched(entry: Entry) -> Iterator[str]:
    record = entry.record
    yield from (record.id, record.url, record.owner, record.namespace, entry.card.name if entry.card else "")
    yield record.source_id or ""  # so a catalog's id finds its agents
    yield from (endpoint.url for endpoint in record.verdict.endpoints)
    yield from (f"{key}={value}" for key, value in record.labels.items())
    yield from (part for skill in entry.skills for part in (skill.id, skill.name, *skill.tags))
