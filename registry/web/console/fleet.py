"""The fleet's page, which lists the agents with broken ones first."""

from contextlib import suppress
from typing import Literal

from litestar import Response

from registry.domain.entry import Entry
from registry.domain.filters import Text
from registry.domain.lifecycle import all_problems
from registry.operations.fleet import is_filter
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import Condition
from registry.web.console import snippets
from registry.web.console.pages import HEADERS, Html, allows, page, render
from registry.web.console.paging import PagedQuery
from registry.web.console.request import ConsoleRequest
from registry.web.queries import NoQuery

_MOST_SUGGESTED = 20


class FleetQuery(PagedQuery, frozen=True, kw_only=True):
    status: Condition | None = None


class SuggestionQuery(NoQuery, frozen=True, kw_only=True):
    of: Literal["skill", "tag"]
    q: Text | None = None


@page("/")
async def fleet(request: ConsoleRequest) -> Html:
    query, me, fleet = request.asked(FleetQuery), request.user, request.operations.fleet
    rows = fleet.agents(me, query.filters, query.q or "", query.status, query.window(request.operations.clock()))
    is_a_miss = query.q and not rows.counts.total() and not any(map(is_filter, query.q.split()))
    return render(
        request,
        "fleet.html",
        query=query,
        rows=rows,
        namespaces=fleet.namespaces(me),
        near=await _by_meaning(request, query) if is_a_miss else [],
        problems_of=all_problems,
        may_register=allows(lambda: me.require_write(me.home)) or bool(me.writes),
        snippets=snippets,
    )


@page("/suggestions")
async def suggestions(request: ConsoleRequest) -> Response[list[str]]:
    """Return completions for a skill or tag field. A large fleet has too many to embed in every page."""
    query = request.asked(SuggestionQuery)
    names = request.operations.fleet.completions(request.user, query.of, query.q or "", _MOST_SUGGESTED)
    return Response(names, headers=HEADERS)


async def _by_meaning(request: ConsoleRequest, query: FleetQuery) -> list[Entry]:
    operations = request.operations
    with suppress(RegistryUnavailable):
        hits = await operations.search.search(request.user, query.q or "", query.filters, status="any")
        entries = filter(None, (operations.browsing.peek(request.user, hit.agent_id) for hit in hits.items))
        return [entry for entry in entries if query.status in (None, entry.condition)]
    return []


ROUTES = [fleet, suggestions]
