"""Routes for the call log."""

from typing import Annotated, Literal

from litestar.params import FromPath
from msgspec import Meta

from registry.domain.filters import Namespaces
from registry.protocol.calls import CallOutcome, CallPage, CallSource, LoggedCall, RequestId, TraceId
from registry.protocol.errors import Forbidden, NotFound
from registry.protocol.schemas import Name, Owner
from registry.web.api.routing import route
from registry.web.queries import PageQuery, Time
from registry.web.request import WebRequest


class CallsQuery(PageQuery, frozen=True, kw_only=True):
    skill: Annotated[Name | None, Meta(description="A skill's id or name, ignoring case and separators.")] = None
    namespace: Annotated[Namespaces, Meta(description="Repeats. Unset, all where the token reads or calls.")] = ()
    caller: Annotated[Owner | None, Meta(description="The owner of the caller's token. It finds no samples.")] = None
    agent_id: Annotated[Name | None, Meta(description="An agent that was tried.")] = None
    version: Annotated[Name | None, Meta(description="The exact version of an agent that was tried.")] = None
    attempt: Annotated[
        Literal["decisive", "failed"] | None,
        Meta(description="The attempt at `agent_id` or `version` gave the call its outcome, or was a failure."),
    ] = None
    outcome: Annotated[tuple[CallOutcome, ...], Meta(description="Repeats; any may hold.")] = ()
    source: Annotated[tuple[CallSource, ...], Meta(description="Repeats; any may hold.")] = ()
    request_id: Annotated[RequestId | None, Meta(description="The `X-Request-ID` of the call's reply.")] = None
    trace_id: Annotated[TraceId | None, Meta(description="The second field of the call's `traceparent`.")] = None
    since: Annotated[Time | None, Meta(description="Calls that began then or later: `2027-01-31T09:00:00Z`.")] = None
    until: Annotated[Time | None, Meta(description="Calls that began before then.")] = None


@route("GET", "/v1/calls", query=CallsQuery, reply=CallPage, errors=(Forbidden,))
async def list_calls(request: WebRequest) -> CallPage:
    """List calls, newest first

    Admins see every call. Others see their own, and the attempts at their own agents.
    """
    return await page_of_calls(request, request.query(CallsQuery))


async def page_of_calls(request: WebRequest, query: CallsQuery) -> CallPage:
    return await request.operations.calls.page(
        request.user,
        skill=query.skill,
        namespaces=query.namespace,
        by=query.caller,
        agent_id=query.agent_id,
        version=query.version,
        attempt=query.attempt,
        outcomes=query.outcome,
        sources=query.source,
        request_id=query.request_id,
        trace_id=query.trace_id,
        since=query.since.timestamp() if query.since else None,
        until=query.until.timestamp() if query.until else None,
        limit=query.limit,
        cursor=query.cursor,
    )


@route("GET", "/v1/calls/{call_id:str}", reply=LoggedCall, errors=(Forbidden, NotFound))
async def get_call(request: WebRequest, call_id: FromPath[str]) -> LoggedCall:
    """Show one call, with its attempts"""
    return await request.operations.calls.get(request.user, call_id)


ROUTES = [list_calls, get_call]
