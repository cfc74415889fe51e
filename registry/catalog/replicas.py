"""The live agents that offer a skill, ready to draw from."""

from registry.catalog.catalog import Catalog
from registry.catalog.entry import Entry
from registry.catalog.filters import Selection
from registry.choice import WeightedPool
from registry.schemas import Match

_MOST_POOLS_PER_SKILL = 32


class Replicas:
    """A pool is built when first asked for, and dropped when an agent with that skill changes."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._pools: dict[str | None, dict[Selection, WeightedPool[Match]]] = {}
        catalog.subscribe(self._forget)

    def pool(self, selection: Selection) -> WeightedPool[Match]:
        """`selection` names the skill."""
        try:
            return self._pools[selection.skill_key][selection]
        except KeyError:
            matches = self._matches(selection)
            pool = WeightedPool(matches, [match.weight for match in matches])
            if selection.skill_key in self._catalog.offers:
                pools = self._pools.setdefault(selection.skill_key, {})
                if len(pools) >= _MOST_POOLS_PER_SKILL:
                    pools.clear()
                pools[selection] = pool
            return pool

    def offering(self, selection: Selection) -> list[Entry]:
        """The visible agents that offer the skill, whatever their status and the other filters."""
        agent_ids = self._catalog.offers.get(selection.skill_key or "", ())
        return list(filter(selection.sees, map(self._catalog.entries.__getitem__, agent_ids)))

    def _matches(self, selection: Selection) -> list[Match]:
        matches = []
        for agent_id, skill in self._catalog.offers.get(selection.skill_key or "", {}).items():
            entry = self._catalog.entries[agent_id]
            fits = (
                entry.status == "live" and selection.admits_apart_from_skills(entry) and selection.admits_skill(skill)
            )
            if fits and (endpoint := selection.endpoint(entry)):
                matches.append(entry.to_match(skill, endpoint))
        return matches

    def _forget(self, before: Entry | None, after: Entry | None) -> None:
        for entry in (before, after):
            if self._pools and entry:
                for key in entry.skills_by_key():
                    self._pools.pop(key, None)
