"""Finds the replicas that keep their tasks in one store, so that any of them can take a follow-up."""

from functools import lru_cache

from registry.directory.directory import Directory
from registry.domain.entry import Entry
from registry.domain.holding import holder_of
from registry.domain.records import AgentRecord
from registry.domain.tasks import row_id

Scope = tuple[str, str]  # a namespace and a skill's key


def store_of(agent: AgentRecord) -> str:
    """Return a name for the agent's task store, or an empty string if it does not share its tasks."""
    return _name(holder_of(agent)) if agent.shares_tasks else ""


def sharers(directory: Directory, scope: Scope, store: str, spread_by: str) -> list[Entry]:
    """Return the skill's replicas that use a store, fittest first. Ties are in the same order on every node."""
    namespace, skill = scope
    entries = (directory.entries[agent_id] for agent_id in directory.offers.get(skill, ()) if store)
    found = [entry for entry in entries if entry.record.namespace == namespace and store_of(entry.record) == store]
    return sorted(
        found, key=lambda entry: (not entry.is_routable, not entry.weight, row_id(entry.record.id, spread_by))
    )


@lru_cache(maxsize=4096)
def _name(holder: str) -> str:
    return row_id(holder)[:24]
