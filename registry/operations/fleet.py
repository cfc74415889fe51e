"""The fleet as a person looks through it: what is broken first, and found by any part of a name."""

from collections import Counter
from heapq import nsmallest
from itertools import chain, islice
from typing import Literal, NamedTuple, get_args

from registry.directory.indexes import AgentsBySkill, AgentsByTag, Group
from registry.directory.listing import Listing
from registry.directory.lookups import AgentsByText, SkillsByRedundancy, folded
from registry.directory.lookups import Redundancy as Redundancy
from registry.domain.entry import Entry
from registry.domain.filters import Filters, select
from registry.domain.permissions import Caller
from registry.protocol.schemas import Skill, Status

NOT_LIVE: tuple[Status, ...] = ("down", "invalid", "pending", "draining")
WORST_FIRST: tuple[Status, ...] = (*NOT_LIVE, "live")


class AgentRows(NamedTuple):
    counts: Counter[Status]
    rows: list[Entry]


class SkillRows(NamedTuple):
    counts: dict[Redundancy, int]
    rows: list[Group[Skill]]
    total: int


class Fleet:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing

    def agents(
        self, caller: Caller, filters: Filters, *, text: str, only: Status | None, after: tuple[Status, str], limit: int
    ) -> AgentRows:
        """The agents whose text has every typed word, from the one past the status and order in `after`."""
        selection, found = select(caller, filters), AgentRows(Counter(), [])
        for status in WORST_FIRST:
            is_wanted = only in (None, status) and WORST_FIRST.index(status) >= WORST_FIRST.index(after[0])
            start, room = after[1] if status == after[0] else "", limit - len(found.rows) if is_wanted else 0
            if text:
                index = self._listing.index(AgentsByText, selection)
                orders = index.find(status, text)
                rows = [index.by_order[order] for order in nsmallest(room, filter(start.__lt__, orders))]
                found.counts[status] = len(orders)
            else:
                rows, found.counts[status] = self._listing.page(selection, [status], start, room)
            found.rows.extend(rows)
        return found

    def skills(
        self, caller: Caller, filters: Filters, *, text: str, only: Redundancy | None, start: int, limit: int
    ) -> SkillRows:
        """The skills whose id or name has the typed letters, with those that one failure would take away first."""
        index = self._listing.index(SkillsByRedundancy, select(caller, filters))
        found = {redundancy: index.find(redundancy, text) for redundancy in get_args(Redundancy)}
        listed = [lines for redundancy, lines in found.items() if only in (None, redundancy)]
        rows = [index.groups[key] for key, _ in islice(chain(*listed), start, start + limit)]
        return SkillRows({redundancy: len(lines) for redundancy, lines in found.items()}, rows, sum(map(len, listed)))

    def completions(self, caller: Caller, of: Literal["skill", "tag"], text: str, limit: int) -> list[str]:
        selection, typed = select(caller, Filters()), folded(text)
        if of == "skill":
            names = (group.example.id for group in self._listing.index(AgentsBySkill, selection).groups.values())
        else:
            names = (group.example for group in self._listing.index(AgentsByTag, selection).groups.values())
        return list(islice((name for name in names if typed in folded(name)), limit))
