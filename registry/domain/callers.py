"""Who may call an agent through the gateway. Pure."""

from collections.abc import Collection

from registry.domain.permissions import Caller
from registry.domain.records import AgentRecord
from registry.protocol.schemas import EVERY_OWNER


def may_call(agent: AgentRecord, caller: Caller) -> bool:
    """Whether the agent's `callers` admits the caller, who also needs the right to call in its namespace."""
    return caller.role == "admin" or admits(agent.owner, agent.callers, caller.owner)


def is_restricted(agent: AgentRecord) -> bool:
    """Whether the agent must be called through the gateway. Any reader may learn this, but not the reason."""
    return bool(agent.credential) or EVERY_OWNER not in agent.callers


def admits(agent_owner: str, callers: Collection[str], caller_owner: str) -> bool:
    return EVERY_OWNER in callers or caller_owner == agent_owner or caller_owner in callers
