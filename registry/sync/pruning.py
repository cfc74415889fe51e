"""Which agents cannot be removed without leaving a skill with no live agent. Pure."""

from collections.abc import Collection, Sequence

from registry.protocol.schemas import Agent, skill_identity


def skills_at_stake(leaving: Collection[str], agents: Sequence[Agent]) -> dict[str, set[str]]:
    """For each id in `leaving` that has any, return the skills that are live now, and would not be once all have left.

    `agents` holds every agent and catalog of their namespaces. A catalog takes the agents that it lists with it.
    """
    sources = {agent.id: agent.source_id for agent in agents}

    def removed_with(agent_id: str | None) -> str | None:
        for _ in agents:  # a bound, in case catalogs list each other
            if agent_id is None or agent_id in leaving:
                return agent_id
            agent_id = sources.get(agent_id)
        return None

    offers = [
        (removed_with(agent.id), (agent.namespace, skill_identity(skill)), skill.id)
        for agent in agents
        if agent.status == "live"
        for skill in agent.skills
    ]
    staying = {key for removal, key, _ in offers if not removal}
    at_stake: dict[str, set[str]] = {}
    for removal, key, skill_id in offers:
        if removal and key not in staying:
            at_stake.setdefault(removal, set()).add(skill_id)
    return at_stake
