"""Routes for usage: clients report it, and people read it."""

from typing import Annotated

from litestar.params import FromPath
from msgspec import Meta

from registry.domain.filters import Namespaces
from registry.protocol.credentials import CallersChange
from registry.protocol.errors import Forbidden, NotFound
from registry.protocol.schemas import Name, Owner, Page
from registry.protocol.usage import CallerUsage, Dependents, UsageReport, UsageRow, VersionUsage
from registry.web.api.routing import route
from registry.web.queries import NoQuery, PageQuery, Time
from registry.web.request import WebRequest

_EXAMPLE = {"tallies": [{"agent_id": "3fa9c1d27be04a56", "skill": "translate", "calls": 3, "failures": 1}]}

_Skill = Annotated[Name, Meta(description="A skill's id or name, ignoring case and separators.")]
_Caller = Annotated[Owner | None, Meta(description="The owner of the caller's token.")]
_Namespaces = Annotated[Namespaces, Meta(description="Repeats. Unset, all that the token can read.")]
_Since = Annotated[Time | None, Meta(description="A time such as `2027-01-31T09:00:00Z`. Unset, all that is kept.")]


class UsageQuery(PageQuery, frozen=True, kw_only=True):
    skill: _Skill | None = None
    agent_id: Name | None = None
    caller: _Caller = None
    namespace: _Namespaces = ()
    since: _Since = None


class VersionsQuery(NoQuery, frozen=True, kw_only=True):
    skill: _Skill
    caller: _Caller = None
    namespace: _Namespaces = ()
    since: _Since = None


@route("GET", "/v1/usage", query=UsageQuery, reply=Page[UsageRow], errors=(Forbidden,))
async def list_usage(request: WebRequest) -> Page[UsageRow]:
    """List who resolved and called what

    A row for each caller, skill, agent and version of that agent. Admins see all; others see their own calls, and calls
    to their own agents. `total` counts up to 1,000.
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


@route("GET", "/v1/usage/versions", query=VersionsQuery, reply=Page[VersionUsage], errors=(Forbidden,))
async def compare_versions(request: WebRequest) -> Page[VersionUsage]:
    """Compare the versions of a skill's replicas

    A row for each namespace and version, all on one page.
    """
    query = request.query(VersionsQuery)
    since = query.since.timestamp() if query.since else 0.0
    rows = await request.operations.usage.versions(
        request.user, query.skill, by=query.caller, namespaces=query.namespace, since=since
    )
    return Page(rows, len(rows), None)


@route("POST", "/v1/usage", body=UsageReport, example=_EXAMPLE, statuses=(204,), costs_a_write=True)
async def report_usage(request: WebRequest) -> None:
    """Report how calls ended

    The Python client does this by itself. Counts for an agent or skill that the token cannot see are ignored.
    """
    report = await request.payload(UsageReport)
    request.operations.usage.report(request.user, report)
    request.operations.calls.report(request.user, report.failed_calls)


@route("GET", "/v1/agents/{agent_id:str}/dependents", reply=Dependents, errors=(NotFound,))
async def list_dependents(request: WebRequest, agent_id: FromPath[str]) -> Dependents:
    """Show who would be affected if an agent left"""
    return await request.operations.usage.dependents(request.user, agent_id)


@route(
    "POST",
    "/v1/agents/{agent_id:str}/shut-out",
    body=CallersChange,
    example={"callers": ["sales"]},
    reply=Page[CallerUsage],
    errors=(Forbidden, NotFound),
)
async def list_shut_out(request: WebRequest, agent_id: FromPath[str]) -> Page[CallerUsage]:
    """Show whom a change to `callers` would shut out

    The reply lists those who called the agent in the last week and no longer could. Nothing is changed.
    """
    shut_out = await request.operations.callers.shut_out_by(
        request.user, agent_id, await request.payload(CallersChange)
    )
    return Page(shut_out, len(shut_out), None)


ROUTES = [list_usage, compare_versions, report_usage, list_dependents, list_shut_out]
