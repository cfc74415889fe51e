"""Routes for endpoints that several owners have registered."""

from litestar.params import FromPath

from registry.protocol.contests import Contest
from registry.protocol.errors import Conflict, Forbidden, NotFound
from registry.protocol.schemas import Agent, Page
from registry.web.api.routing import route
from registry.web.queries import PageQuery
from registry.web.request import WebRequest


@route("GET", "/v1/contests", query=PageQuery, reply=Page[Contest])
async def list_contests(request: WebRequest) -> Page[Contest]:
    """List agents whose private endpoint another owner holds

    An admin sees them all, and anyone else sees their own. Agents that may not share the endpoint come first.
    """
    query = request.query(PageQuery)
    return request.operations.contests.page(request.user, limit=query.limit, cursor=query.cursor)


@route("PUT", "/v1/agents/{agent_id:str}/hold", reply=Agent, errors=(Forbidden, NotFound, Conflict), costs_a_write=True)
async def allow_hold(request: WebRequest, agent_id: FromPath[str]) -> Agent:
    """Allow a contested agent to share its endpoint

    Callers in its namespace can then reach that endpoint through the gateway.
    The allowance does not carry over if the agent moves to another endpoint.
    """
    return await request.operations.contests.allow(request.user, agent_id)


@route("DELETE", "/v1/agents/{agent_id:str}/hold", reply=Agent, errors=(Forbidden, NotFound), costs_a_write=True)
async def withdraw_hold(request: WebRequest, agent_id: FromPath[str]) -> Agent:
    """Withdraw an agent's hold on its endpoint

    If another owner holds that endpoint too, the agent becomes contested.
    """
    return await request.operations.contests.withdraw(request.user, agent_id)


ROUTES = [list_contests, allow_hold, withdraw_hold]
