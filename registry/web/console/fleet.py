"""The fleet: what there is, with what is broken first."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from heapq import nsmallest
from itertools import islice
from typing import Literal

from litestar import Response
from msgspec.structs import asdict

from registry.directory.views import SkillsView, TagsView
from registry.domain.entry import Entry
from registry.domain.filters import Filters, Selection, Text, select
from registry.domain.lifecycle import all_problems
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import Status
from registry.web.console.pages import HEADERS, Html, page, render
from registry.web.console.request import ConsoleRequest
from registry.web.console.views import AgentsView, folded
from registry.web.queries import NoQuery

ROWS = 50
NOT_LIVE: tuple[Status, ...] = ("down", "invalid", "pending", "draining")
WORST_FIRST: tuple[Status, ...] = (*NOT_LIVE, "live")
_MOST_SUGGESTED = 20

# Up to so many agents of a status, whose order is past the one given.
Shelf = Callable[[Status, str, int], list[Entry]]


class FleetQuery(Filters, frozen=True, kw_only=True):
    q: Text | None = None
    status: Status | None = None
    after: tuple[str, ...] = ()  # the status and the order of the last row before this page


class SuggestionQuery(NoQuery, frozen=True, kw_only=True):
    of: Literal["skill", "tag"]
    q: Text | None = None


@page("/")
async def fleet(request: ConsoleRequest) -> Html:
    query = request.asked(FleetQuery)
    counts, shelf = _source(request, select(request.user, query.filters), query.q)
    rows = _rows(shelf, query)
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
    query, listing = request.asked(SuggestionQuery), request.operations.browsing.listing
    everything, typed = select(request.user, Filters()), folded(query.q or "")
    if query.of == "skill":
        names = (group.example.id for group in listing.view(SkillsView, everything).groups.values())
    else:
        names = (group.example for group in listing.view(TagsView, everything).groups.values())
    return Response(list(islice((name for name in names if typed in folded(name)), _MOST_SUGGESTED)), headers=HEADERS)


def _source(request: ConsoleRequest, selection: Selection, typed: str | None) -> tuple[Counter[Status], Shelf]:
    listing = request.operations.browsing.listing
    if not typed:
        return listing.counts(selection), lambda status, after, most: listing.page(selection, [status], after, most)[0]
    agents = listing.view(AgentsView, selection)
    found = {status: agents.find(status, typed) for status in WORST_FIRST}

    def shelf(status: Status, after: str, most: int) -> list[Entry]:
        return [agents.by_order[order] for order in nsmallest(most, filter(after.__lt__, found[status]))]

    return Counter({status: len(orders) for status, orders in found.items()}), shelf


def _rows(shelf: Shelf, query: FleetQuery) -> list[Entry]:
    """A page's agents and, if there is one, the next."""
    first, after = query.after if len(query.after) == 2 and query.after[0] in WORST_FIRST else (WORST_FIRST[0], "")
    rows: list[Entry] = []
    for status in WORST_FIRST[WORST_FIRST.index(first) :]:
        if query.status in (None, status) and len(rows) <= ROWS:
            rows += shelf(status, after if status == first else "", ROWS + 1 - len(rows))
    return rows


async def _by_meaning(request: ConsoleRequest, query: FleetQuery) -> list[Entry]:
    operations = request.operations
    with suppress(RegistryUnavailable):
        hits = await operations.search.search(request.user, query.q or "", query.filters, status="any")
        entries = filter(None, (operations.directory.entries.get(hit.agent_id) for hit in hits.items))
        return [entry for entry in entries if query.status in (None, entry.status)]
    return []


ROUTES = [fleet, suggestions]
