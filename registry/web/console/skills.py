"""Skills and who offers them, with those that one failure would take away first."""

from itertools import islice
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from registry.domain.filters import Filters, Text
from registry.operations.fleet import Redundancy
from registry.web.console.fleet import ROWS
from registry.web.console.pages import Html, page, render
from registry.web.console.request import ConsoleRequest

_MOST_NAMED = 3


class SkillsQuery(Filters, frozen=True, kw_only=True):
    q: Text | None = None
    live: Redundancy | None = None
    start: Annotated[int, Meta(ge=0, le=10**9)] | None = None


@page("/skills")
async def skills(request: ConsoleRequest) -> Html:
    query = request.asked(SkillsQuery)
    start = query.start or 0
    counts, shown, total = request.operations.fleet.skills(
        request.user, query.filters, text=query.q or "", only=query.live, start=start, limit=ROWS
    )
    return render(
        request,
        "skills.html",
        query=query,
        kept=asdict(query) | {"start": None},
        counts=counts,
        rows=[(offers, list(islice(offers.live_first(), _MOST_NAMED))) for offers in shown],
        start=start,
        step=ROWS,
        total=total,
    )


ROUTES = [skills]
