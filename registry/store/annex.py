"""Keeps the fields of an agent that a node of an earlier release does not know, while that node runs beside this one.

Such a node updates only the columns that it knows, but logs what it takes for the whole record. So every field of
`AgentRecord` with no column of its own is stored in the JSON column `annex`, and a log entry counts for such a field
only if it mentions it.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import fields, replace

from registry.domain.records import AgentRecord, handed_over
from registry.store.tables import agents

_FIELDS = [field for field in fields(AgentRecord) if field.name not in (*agents.c.keys(), "verdict", "later_fields")]
DEFAULTS: dict[str, Any] = {
    field.name: field.default_factory() if callable(field.default_factory) else field.default for field in _FIELDS
}
_TYPES = {field.name: field.type for field in _FIELDS}


def pack(agent: AgentRecord) -> dict[str, Any] | None:
    """The annex names the owner for whom it was written, since an earlier release may hand the agent to another."""
    annex = {name: value for name, default in DEFAULTS.items() if (value := getattr(agent, name)) != default}
    return {"owner": agent.owner, **annex, **dict(agent.later_fields)} if annex or agent.later_fields else None


def unpack(agent: AgentRecord, annex: Mapping[str, Any] | None) -> AgentRecord:
    """Add its annex to an agent that was read from the other columns."""
    if not annex:
        return agent
    later = tuple((name, value) for name, value in annex.items() if name not in _TYPES and name != "owner")
    packed = replace(agent, owner=annex.get("owner", agent.owner), later_fields=later, **read(annex))
    return handed_over(packed, agent.owner)


def read(annex: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that this release knows, with their types."""
    return {name: msgspec.convert(value, _TYPES[name]) for name, value in annex.items() if name in _TYPES}


def complete(logged: AgentRecord, other_side: AgentRecord | None, known: AgentRecord) -> AgentRecord:
    """One side of a log entry, with the fields that neither side mentions taken from the agent as it is known."""
    known = handed_over(known, logged.owner)
    unmentioned = {
        name: value
        for name, default in DEFAULTS.items()
        if (value := getattr(known, name)) != default and getattr(logged, name) == default
        if other_side is None or getattr(other_side, name) == default
    }
    return replace(logged, **unmentioned) if unmentioned else logged
