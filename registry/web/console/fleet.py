"""The fleet: what there is, with what is broken first."""

from contextlib import suppress
from typing import Literal, cast

from litestar import Response
from msgspec.structs import asdict

from registry.domain.entry import Entry
from registry.domain.filters import Filters, Text
from registry.domain.lifecycle import all_problems
from registry.operations.fleet import WORST_FIRST
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import Status
from registry.web.console.pages import HEADERS, Html, page, render
from registry.web.console.request import ConsoleRequest
from registry.web.queries import NoQuery

ROWS = 50
_MOST_SUGGESTED = 20


class FleetQuery(Filters, frozen=True, kw_only=True):
    q: Text | None = None
    status: Status | None = None
    after: tuple[str, ...] = ()  # the status and the order of the last row before this page

    @property
    def start(self) -> tuple[Status, str]:
        is_valid = len(self.after) == 2 and self.after[0] in WORST_FIRST
        return (cast(Status, self.after[0]), self.after[1]) if is_valid else (WORST_FIRST[0], "")


class SuggestionQuery(NoQuery, frozen=True, kw_only=True):
    of: Literal["skill", "tag"]
    q: Text | None = None


@page("/")
async def fleet(request: ConsoleRequest) -> Html:
    query = request.asked(FleetQuery)
    counts, rows = request.operations.fleet.agents(
        request.user, query.filters, text=query.q or "", only=query.status, after=query.start, limit=ROWS + 1
    )
    return render(
        request,
        "fleet.html",
        query=query,
        kept=asdict(query) | {"after": ()},
        counts=counts,
        problems_of=all_problems,
        empty=not request.operations.browsing.counts(request.user).total(),
        rows=rows[:ROWS],
        after=(rows[ROWS - 1].status, rows[ROWS - 1].order) if len(rows) > ROWS else None,
        near=await _by_meaning(request, query) if query.q and not counts.total() else [],
    )


@page("/suggestions")
async def suggestions(request: ConsoleRequest) -> Response[list[str]]:
    """Completions for a skill or tag field. A fleet has too many for every page to carry them."""
    query = request.asked(SuggestionQuery)
    names = request.operations.fleet.completions(request.user, query.of, query.q or "", _MOST_SUGGESTED)
    return Response(names, headers=HEADERS)


async def _by_meaning(request: ConsoleRequest, query: FleetQuery) -> list[Entry]:
    operations = request.operations
    with suppress(RegistryUnavailable):
        hits = await operations.search.search(request.user, query.q or "", query.filters, status="any")
        entries = filter(None, (operations.browsing.peek(request.user, hit.agent_id) for hit in hits.items))
        return [entry for entry in entries if query.status in (None, entry.status)]
    return []


ROUTES = [fleet, suggestions]
