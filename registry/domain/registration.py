"""How a registration or an edit changes an agent, also when a different agent takes over its URL. Pure."""

from typing import Any

from msgspec.structs import asdict, replace
from yarl import URL

from registry.cards import Card
from registry.domain import call_settings, lifecycle
from registry.domain.address_policy import Reach, literal_address
from registry.domain.permissions import Caller
from registry.domain.records import AgentRecord, AgentState, Inheritance, KeptDrain, PublishedCard, handed_over
from registry.protocol.errors import Conflict, Forbidden
from registry.protocol.schemas import AgentPatch, AgentRegistration

# All that a registration can give, besides its call settings.
SETTINGS = ("weight", "labels", "managed_by", *lifecycle.CHECK_SETTINGS)


def claim_url(stored: AgentState | None, fresh: AgentState, managed_by: str | None) -> AgentState:
    """Return the state that a registration applies to: the stored agent, or `fresh` if the URL is free."""
    if stored is None:
        return fresh
    agent = stored.agent
    if agent.owner == fresh.agent.owner and managed_by in (None, agent.managed_by):
        return stored
    if lifecycle.is_abandoned(agent):
        if agent.owner != fresh.agent.owner:
            return fresh
        return replace(fresh, agent=replace(fresh.agent, callers=agent.callers, has_own_callers=agent.has_own_callers))
    if agent.owner != fresh.agent.owner:
        raise Conflict(f"{fresh.agent.url} is registered by {agent.owner!r}. An admin can hand it to you.")
    how = f"by {agent.managed_by!r}" if agent.managed_by else "by hand or with a lease"
    raise Conflict(f"{fresh.agent.url} is already registered {how}. To take it over, remove {agent.id}.")


def register(
    state: AgentState, request: AgentRegistration, caller: Caller, sent: PublishedCard | None, last_card: Card | None
) -> AgentState:
    """Apply a registration's settings. The caller then starts the agent's lease, or makes the agent permanent."""
    agent = state.agent
    if agent.lease_end:  # the previous agent has gone, and this may be a different one
        kept = (*SETTINGS, *(() if is_kept_out(agent) else ("draining",)))
        inherited = Inheritance(last_card.name, kept, call_settings.RESET_ON_RENAME) if last_card else None
        sent_before = agent.sent_card_digest if agent.permanent else None
        agent = replace(agent, inherited=inherited, sent_card_digest=sent_before)
        state = replace(state, leases=())  # or a late heartbeat of the previous agent would keep the new one alive
    agent = _set(agent, {name: getattr(request, name) for name in (*SETTINGS, *call_settings.NAMES)})
    agent = call_settings.declare(agent, request, caller)
    agent = replace(agent, reach=Reach.of_registration(by_admin=caller.role == "admin"), source_id=None, hops=0)
    agent = replace(agent, handed_from="")
    if request.card is not None:
        agent = replace(agent, sent_card_digest=sent.record.digest if sent else None)
    state = replace(state, agent=agent)
    return identify(state, sent.record.card) if sent else state


def identify(state: AgentState, card: Card) -> AgentState:
    """Keep the settings that an agent inherited if its card has the previous agent's name, and otherwise reset them."""
    agent = state.agent
    if not (inherited := agent.inherited):
        return state
    agent = replace(agent, inherited=None)
    if card.name == inherited.card_name:
        return replace(state, agent=agent)
    defaults = AgentRecord(agent.id, agent.namespace, agent.url, agent.url_key, agent.owner, agent.registered_at)
    names = (*inherited.settings, *inherited.call_settings)
    reset = replace(agent, **{name: getattr(defaults, name) for name in names})
    state = replace(state, agent=reset if reset.draining else replace(reset, drained_by=None))
    return lifecycle.start_over(state) if lifecycle.needs_new_check(agent, reset) else state


def edit(state: AgentState, patch: AgentPatch, caller: Caller) -> AgentState:
    before = state.agent
    caller.require_control(before)
    is_admin = caller.role == "admin"
    if patch.draining is False and before.drained_by and not is_admin:
        raise Forbidden(f"An admin has drained the agent {before.id}, so only an admin can undo that.")
    agent = _set(handed_over(before, patch.owner or before.owner), asdict(patch))
    agent = call_settings.declare(agent, patch, caller)
    if patch.draining is not None and is_admin:
        agent = replace(agent, drained_by=caller.owner if patch.draining else None)
    if agent.owner != before.owner:
        caller.require_admin()
        agent = _with_reach_of_new_owner(agent, before.owner)
    state = replace(state, agent=agent)
    return lifecycle.recheck(state) if lifecycle.needs_new_check(before, agent) and not agent.lease_end else state


def handover_warnings(agent: AgentRecord, owner: str) -> list[str]:
    """Return warnings about what the agent would lose if it were handed to this owner."""
    sites = (URL(agent.url).raw_authority, *(agent.holding.sites if agent.holding else ()))
    addresses = (literal_address(URL(f"//{site}").raw_host or "") for site in sites)
    is_on_loopback = any(address and address.is_loopback for address in addresses)
    way_back = f"Handing it back to {agent.owner!r} undoes that."
    warnings = {
        f"Its process holds a lease. Unless that process has a token of {owner!r} or an admin's, its heartbeats "
        f"will be refused, and the agent will go down. {way_back}": agent.leases,
        "It is on a loopback address, which the registry reaches because an admin registered it. Under another owner "
        f"it will go down, unless --allow-network covers that address. {way_back}": (
            is_on_loopback and agent.reach > Reach.ALLOWED
        ),
        "Its credential and its samples do not pass to the new owner.": agent.credential or agent.samples,
    }
    return [warning for warning, applies in warnings.items() if applies]


def is_kept_out(agent: AgentRecord) -> bool:
    """Whether an admin other than its owner has drained the agent. Its owner cannot undo that."""
    return agent.drained_by not in (None, agent.owner)


def drain_to_keep(agent: AgentRecord) -> KeptDrain | None:
    return KeptDrain(agent.url_key, agent.owner, agent.drained_by or "") if is_kept_out(agent) else None


def with_kept_drain(fresh: AgentState, drain: KeptDrain | None) -> AgentState:
    """Drain a new agent if an admin had drained the same owner's previous agent at this URL."""
    if not drain or drain.owner != fresh.agent.owner:
        return fresh
    return replace(fresh, agent=replace(fresh.agent, draining=True, drained_by=drain.drained_by))


def _with_reach_of_new_owner(agent: AgentRecord, last_owner: str) -> AgentRecord:
    """Take an admin's reach from an agent that changes owner, or restore it if the agent is handed back.

    The new owner controls the card, and could otherwise point the registry at loopback addresses.
    """
    if agent.owner == agent.handed_from:
        return replace(agent, reach=Reach.LOOPBACK, handed_from="")
    return replace(agent, reach=Reach.ALLOWED, handed_from=last_owner) if agent.reach > Reach.ALLOWED else agent


def _set(agent: AgentRecord, values: dict[str, Any]) -> AgentRecord:
    given = {name: value for name, value in values.items() if value is not None}
    if inherited := agent.inherited:
        given["inherited"] = Inheritance(
            inherited.card_name,
            tuple(name for name in inherited.settings if name not in given),
            tuple(name for name in inherited.call_settings if name not in given),
        )
    return replace(agent, **given)
