"""The live agents that offer each skill, encoded in advance and ready for a weighted draw."""

from typing import NamedTuple

import msgspec

from registry.caching import Budget, size_of
from registry.directory.directory import Directory
from registry.domain.callers import may_call
from registry.domain.entry import Entry
from registry.domain.filters import Selection
from registry.domain.permissions import Caller
from registry.protocol.choice import WeightedPool
from registry.protocol.schemas import Match, Skill, skill_identity
from registry.settings import MIB

_MOST_BYTES, _MOST_POOLS_PER_SKILL = 256 * MIB, 32
_BYTES_OF_A_POOL, _BYTES_OF_A_MEMBER = 800, 270  # the overhead of their dictionaries


class Replicas:
    """Keeps a pool for each selection. A pool is made when it is first asked for, and then follows each change."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._pools: dict[Selection, _Pool] = {}
        self._pools_by_skill: dict[str, list[_Pool]] = {}
        self._budget = Budget(_MOST_BYTES, self._clear)
        directory.subscribe(self._follow)

    def draw(self, selection: Selection, limit: int) -> list[bytes]:
        """Return matches for the selection's skill, each as JSON, in weighted random order."""
        pool = self._pools.get(selection) or self._make(selection)
        return (pool.drawable or pool.weigh()).draw(limit)

    def matches(self, selection: Selection, caller: Caller | None = None) -> WeightedPool[Match]:
        """Return the decoded matches that the gateway may call for this caller. They are decoded on first use."""
        pool = self._pools.get(selection) or self._make(selection)
        if pool.decoded is None:
            matches = [msgspec.json.decode(it, type=Match) for it in (pool.drawable or pool.weigh()).items]
            matches = [match for match in matches if not self._directory.entries[match.agent_id].record.is_contested]
            pool.decoded = WeightedPool(matches, [match.draw_weight for match in matches])
            restricted = [self._directory.entries[match.agent_id].record for match in matches if match.restricted]
            pool.named_owners = {owner for agent in restricted for owner in (agent.owner, *agent.callers)}
            pool.by_owner = {}
        if not (caller and pool.named_owners) or caller.role == "admin":
            return pool.decoded
        owner = caller.owner if caller.owner in pool.named_owners else None  # owners that no agent names share one pool
        if owner not in pool.by_owner:
            entries = self._directory.entries
            matches = [match for match in pool.decoded.items if may_call(entries[match.agent_id].record, caller)]
            pool.by_owner[owner] = WeightedPool(matches, [match.draw_weight for match in matches])
        return pool.by_owner[owner]

    def offering(self, selection: Selection) -> list[tuple[Entry, Skill]]:
        """Return the visible agents with a skill that the selection may mean, ignoring status and other filters."""
        key, entries = selection.skill_key or "", self._directory.entries
        offers = [
            (entries[id], skill)
            for id, skill in self._directory.offers.get(key, {}).items()
            if selection.sees(entries[id])
        ]
        competing = [(entry, skill) for entry, skill in offers if selection.admits_owner(entry)] or offers
        meant = _identities_meant(key, {_Offer.of(entry, skill) for entry, skill in competing})
        return [(entry, skill) for entry, skill in offers if skill_identity(skill) in meant]

    def _make(self, selection: Selection) -> "_Pool":
        pool, key = _Pool(selection), selection.skill_key or ""
        offers = self._directory.offers.get(key, {})
        if offers:
            size = sum(pool.put(self._directory.entries[agent_id], skill) for agent_id, skill in offers.items())
            self._budget.spend(_BYTES_OF_A_POOL + size_of(selection) + size)
            siblings = self._pools_by_skill.setdefault(key, [])
            if len(siblings) >= _MOST_POOLS_PER_SKILL:
                del self._pools[siblings.pop(0).selection]
            siblings.append(pool)
            self._pools[selection] = pool
        return pool

    def _follow(self, before: Entry | None, after: Entry | None) -> None:
        if not (self._pools and (entry := after or before)):
            return
        offered = after.skills_by_key() if after else {}
        for key in offered.keys() | (before.skills_by_key() if before else ()):
            self._budget.spend(sum(pool.put(entry, offered.get(key)) for pool in self._pools_by_skill.get(key, ())))
            if key not in self._directory.offers:
                for pool in self._pools_by_skill.pop(key, ()):
                    del self._pools[pool.selection]

    def _clear(self) -> None:
        self._pools.clear()
        self._pools_by_skill.clear()


def replicas_of(directory: Directory, namespace: str, skill_key: str) -> list[Entry]:
    """Return the agents in a namespace whose skill has this `skill_identity`, whatever their status."""
    offers = ((directory.entries[id], skill) for id, skill in directory.offers.get(skill_key, {}).items())
    return [
        entry for entry, skill in offers if entry.record.namespace == namespace and skill_identity(skill) == skill_key
    ]


class _Offer(NamedTuple):
    identity: str
    owner: str
    is_routable: bool

    @classmethod
    def of(cls, entry: Entry, skill: Skill) -> "_Offer":
        return cls(skill_identity(skill), entry.record.owner, entry.is_routable)


def _identities_meant(key: str, offers: set[_Offer]) -> set[str]:
    """Return the identities of the skills that an id or name may mean. More than one makes it ambiguous.

    An exact id wins. Owners with no live agent among the offers are ignored, or one owner's stopped agent could hide
    another's live one.
    """
    live_owners = {offer.owner for offer in offers if offer.is_routable}
    identities = {offer.identity for offer in offers if offer.owner in live_owners or not live_owners}
    return {key} if key in identities else identities


class _Pool:
    __slots__ = ("_matches", "_offers", "by_owner", "decoded", "drawable", "named_owners", "selection")

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.drawable: WeightedPool[bytes] | None = None
        self.decoded: WeightedPool[Match] | None = None
        self.named_owners: set[str] = set()  # the owners that some restricted agent in `decoded` admits by name
        self.by_owner: dict[str | None, WeightedPool[Match]] = {}  # the part of `decoded` that each owner may call
        self._offers: dict[str, _Offer] = {}  # for each visible agent, live or not
        self._matches: dict[str, tuple[bytes, float]] = {}  # each with its weight

    def put(self, entry: Entry, skill: Skill | None) -> int:
        """Add, update or remove an agent, and return the bytes added. `skill` is None if it is no longer offered."""
        selection, agent_id = self.selection, entry.record.id
        self.drawable = self.decoded = None
        self._offers.pop(agent_id, None)
        self._matches.pop(agent_id, None)
        # With `owner=`, another owner's skill must not change what a name means.
        if not (skill and selection.sees(entry) and selection.admits_owner(entry)):
            return 0
        self._offers[agent_id] = _Offer.of(entry, skill)
        fits = entry.is_routable and selection.admits_apart_from_skills(entry) and selection.admits_skill(skill)
        if not (fits and (endpoint := selection.endpoint(entry))):
            return _BYTES_OF_A_MEMBER
        match = entry.to_match(skill, endpoint, fallback=selection.is_fallback(entry))
        self._matches[agent_id] = (encoded := msgspec.json.encode(match)), match.draw_weight
        return _BYTES_OF_A_MEMBER + len(encoded)

    def weigh(self) -> WeightedPool[bytes]:
        meant = _identities_meant(self.selection.skill_key or "", set(self._offers.values()))
        matches = [it for id, it in self._matches.items() if len(meant) == 1 and self._offers[id].identity in meant]
        self.drawable = WeightedPool([match for match, _ in matches], [weight for _, weight in matches])
        return self.drawable
