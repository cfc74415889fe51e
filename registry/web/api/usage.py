"""Routes for usage: clients report it, and people read it."""

from datetime import datetime
from typing import Annotated

from litestar.params import FromPath
from msgspec import Meta

from registry.domain.filters import Namespaces
from registry.protocol.errors import Forbidden, NotFound
from registry.protocol.schemas import Name, Page
from registry.protocol.usage import Dependents, UsageReport, UsageRow
from registry.web.api.routing import route
from registry.web.queries import PageQuery
from registry.web.request import WebRequest

_EXAMPLE = {"tallies": [{"agent_id": "3fa9c1d27be04a56", "skill": "translate", "calls": 3, "failures": 1}]}


class UsageQuery(PageQuery, frozen=True, kw_only=True):
    skill: Annotated[Name | None, Meta(description="A skill's id or name, ignoring case and separators.")] = None
    agent_id: Name | None = None
    caller: Annotated[Name | None, Meta(description="The owner of the caller's token.")] = None
    namespace: Annotated[Namespaces, Meta(description="Repeats. Unset, all that the token can read.")] = ()
    since: Annotated[
        Annotated[datetime, Meta(tz=True)] | None,
        Meta(description="A time such as `2027-01-31T09:00:00Z`. Unset, all that is kept."),
    ] = None


@route("GET", "/v1/usage", query=UsageQuery, reply=Page[UsageRow], errors=(Forbidden,))
async def list_usage(request: WebRequest) -> Page[UsageRow]:
    """List who resolved and called what

    A row for each caller, skill and agent. Admins see all; others see their own calls, and calls to their own agents.
    `total` counts up to 1,000.
    """
    query = request.query(UsageQuery)
    return await request.operations.usage.page(
        request.user,
        skill=query.skill,
        agent_id=query.agent_id,
        by=query.caller,
        namespaces=query.namespace,
        since=query.since.timestamp() if query.since else 0.0,
        limit=query.limit,
        cursor=query.cursor,
    )


@route("POST", "/v1/usage", body=UsageReport, example=_EXAMPLE, statuses=(204,), costs_a_write=True)
async def report_usage(request: WebRequest) -> None:
    """Report how calls ended

    The Python client does this by itself. Counts for an agent or skill that the token cannot see are ignored.
    """
    request.operations.usage.report(request.user, await request.payload(UsageReport))


@route("GET", "/v1/agents/{agent_id:str}/dependents", reply=Dependents, errors=(NotFound,))
async def list_dependents(request: WebRequest, agent_id: FromPath[str]) -> Dependents:
    """Show who would be affected if an agent left"""
    return await request.operations.usage.dependents(request.user, agent_id)


ROUTES = [list_usage, report_usage, list_dependents]
