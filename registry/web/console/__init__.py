"""The console and the API's reference: the operations as HTML."""

from litestar.types import ControllerRouterHandler

from registry.web.console import (
    agent,
    agent_actions,
    approvals,
    audit,
    calling,
    calls,
    card_history,
    check,
    credentials,
    fleet,
    reference,
    register,
    sign_in,
    site,
    skills,
    tokens,
    try_query,
    webhooks,
)

_AGENTS = (fleet, agent, agent_actions, card_history, skills, calls, try_query, calling, check, register)
_ADMINISTRATION = (approvals, webhooks, credentials, tokens, audit)

ROUTES: list[ControllerRouterHandler] = [
    route for module in (*_AGENTS, *_ADMINISTRATION, reference, sign_in, site) for route in module.ROUTES
]
