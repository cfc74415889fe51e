"""Routes for agents and their leases."""

from typing import Any

from litestar import Response
from litestar.params import FromPath

from registry.protocol.errors import AddressNotAllowed, Conflict, Forbidden, NotFound, UnknownLease
from registry.protocol.schemas import (
    Agent,
    AgentPage,
    AgentPatch,
    AgentRegistration,
    HistoryEntry,
    Page,
    RegisteredAgent,
    Renewal,
)
from registry.web.api.routing import route
from registry.web.queries import AgentsQuery, CardQuery, HoldQuery, PageQuery, RegisterQuery, WaitQuery
from registry.web.request import WebRequest

_AGENT = "/v1/agents/{agent_id:str}"
_LEASE = "/v1/leases/{lease_id:str}"


@route(
    "POST",
    "/v1/agents",
    query=RegisterQuery,
    body=AgentRegistration,
    example={"url": "http://127.0.0.1:9001", "labels": {"env": "prod"}},
    reply=RegisteredAgent,
    statuses=(201, 200),
    errors=(Forbidden, Conflict, AddressNotAllowed),
    costs_a_write=True,
)
async def register_agent(request: WebRequest) -> Response[RegisteredAgent]:
    """Register an agent

    The reply is 200 for a URL that you have registered before. With `lease_seconds`, each call makes a new lease.
    """
    query, registration = request.query(RegisterQuery), await request.payload(AgentRegistration)
    agents = request.operations.agents
    agent, is_new = await agents.register(request.user, registration, wait=query.wait, dry_run=query.dry_run)
    return Response(agent, status_code=201 if is_new else 200)


@route("GET", "/v1/agents", query=AgentsQuery, reply=AgentPage)
async def list_agents(request: WebRequest) -> AgentPage:
    """List agents

    Oldest first, in every status. To follow changes from here on, pass `revision` to `/v1/watch`.
    """
    query = request.query(AgentsQuery)
    browsing = request.operations.browsing
    return await browsing.agents(
        request.user, query.filters, statuses=query.status, limit=query.limit, cursor=query.cursor
    )


@route("GET", _AGENT, reply=Agent, errors=(NotFound,))
async def get_agent(request: WebRequest, agent_id: FromPath[str]) -> Agent:
    """Show an agent"""
    return await request.operations.browsing.get(request.user, agent_id)


@route(
    "PATCH",
    _AGENT,
    body=AgentPatch,
    example={"draining": True},
    reply=Agent,
    errors=(Forbidden, NotFound),
    costs_a_write=True,
)
async def update_agent(request: WebRequest, agent_id: FromPath[str]) -> Agent:
    """Change an agent

    A field that is left out stays as it is. `labels` replaces all of the agent's labels.
    """
    return await request.operations.agents.update(request.user, agent_id, await request.payload(AgentPatch))


@route("DELETE", _AGENT, statuses=(204,), errors=(Forbidden, NotFound), costs_a_write=True)
async def remove_agent(request: WebRequest, agent_id: FromPath[str]) -> None:
    """Remove an agent

    Its history and leases are removed too.
    A process that still holds a lease will register again, so drain such an agent instead.
    """
    await request.operations.agents.remove(request.user, agent_id)


@route("GET", f"{_AGENT}/card", query=CardQuery, reply=dict[str, Any], errors=(NotFound,))
async def get_card(request: WebRequest, agent_id: FromPath[str]) -> Response[Any]:
    """Get an agent's card

    The card is converted to A2A 1.0, with repaired URLs and only the interfaces that answered.
    """
    browsing = request.operations.browsing
    if request.query(CardQuery).form == "published":
        return Response(await browsing.published_card(request.user, agent_id))
    return Response(await browsing.card(request.user, agent_id))


@route("GET", f"{_AGENT}/history", query=PageQuery, reply=Page[HistoryEntry], errors=(NotFound,))
async def get_history(request: WebRequest, agent_id: FromPath[str]) -> Page[HistoryEntry]:
    """List an agent's card versions and status changes

    Newest first.
    """
    query = request.query(PageQuery)
    return await request.operations.browsing.history(request.user, agent_id, limit=query.limit, cursor=query.cursor)


@route("POST", f"{_AGENT}/refresh", query=WaitQuery, reply=Agent, errors=(Forbidden, NotFound), costs_a_write=True)
async def refresh_agent(request: WebRequest, agent_id: FromPath[str]) -> Agent:
    """Fetch the card and probe the agent now"""
    return await request.operations.agents.refresh(request.user, agent_id, wait=request.query(WaitQuery).wait)


@route("POST", f"{_AGENT}/suspect", statuses=(202,), errors=(NotFound,), costs_a_write=True)
async def suspect_agent(request: WebRequest, agent_id: FromPath[str]) -> Response[bytes]:
    """Report that a call to an agent failed

    The agent is probed at once. A report alone never takes it down.
    """
    await request.operations.agents.suspect(request.user, agent_id)
    return Response(b"")


@route("PUT", _LEASE, query=HoldQuery, reply=Renewal, errors=(Forbidden, UnknownLease))
async def renew_lease(request: WebRequest, lease_id: FromPath[str]) -> Renewal:
    """Renew a lease

    With `hold`, the request then stays open, and if its connection drops, the agent is probed at once.
    An agent is not handed out while all of its leases are renewed with `not_ready`.
    """
    query = request.query(HoldQuery)
    return await request.operations.leases.renew(
        request.user, lease_id, hold=query.hold, not_ready=query.not_ready, dropped=request.dropped
    )


@route("DELETE", _LEASE, statuses=(204,), errors=(Forbidden, UnknownLease), costs_a_write=True)
async def release_lease(request: WebRequest, lease_id: FromPath[str]) -> None:
    """Release a lease

    If it was the agent's last lease, the agent is down at once.
    """
    await request.operations.leases.release(request.user, lease_id)


ROUTES = [
    register_agent,
    list_agents,
    get_agent,
    update_agent,
    remove_agent,
    get_card,
    get_history,
    refresh_agent,
    suspect_agent,
    renew_lease,
    release_lease,
]
