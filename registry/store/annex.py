"""The annex: a JSON column for the fields of an agent that have no column of their own.

It protects those fields during a rolling upgrade. A node of an earlier release updates only the columns that it knows,
and its log entries omit the fields that it does not know. So a log entry changes an annex field only if it mentions
that field.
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
    """Return the agent's annex. It names the owner, so that `unpack` can tell if an earlier release changed that."""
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
    """Decode the fields of an annex that this release knows."""
    return {name: msgspec.convert(value, _TYPES[name]) for name, value in annex.items() if name in _TYPES}


def complete(logged: AgentRecord, other_side: AgentRecord | None, known: AgentRecord) -> AgentRecord:
    """Return one side of a log entry, taking the annex fields that neither side mentions from `known`."""
    known = handed_over(known, logged.owner)
    unmentioned = {
        name: value
        for name, default in DEFAULTS.items()
        if (value := getattr(known, name)) != default and getattr(logged, name) == default
        if other_side is None or getattr(other_side, name) == default
    }
    return replace(logged, **unmentioned) if unmentioned else logged
