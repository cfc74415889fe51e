"""Skills and who offers them, with those that one failure would take away first."""

from itertools import chain, islice
from typing import Annotated, get_args

from msgspec import Meta
from msgspec.structs import asdict

from registry.domain.filters import Filters, Text, select
from registry.web.console.fleet import ROWS
from registry.web.console.pages import Html, page, render
from registry.web.console.request import ConsoleRequest
from registry.web.console.views import Cover, CoverView

_MOST_NAMED = 3


class SkillsQuery(Filters, frozen=True, kw_only=True):
    q: Text | None = None
    live: Cover | None = None
    start: Annotated[int, Meta(ge=0, le=10**9)] | None = None


@page("/skills")
async def skills(request: ConsoleRequest) -> Html:
    query = request.asked(SkillsQuery)
    covered = request.operations.browsing.listing.view(CoverView, select(request.user, query.filters))
    start = query.start or 0
    groups = {cover: covered.find(cover, query.q or "") for cover in get_args(Cover)}
    listed = [group for cover, group in groups.items() if query.live in (None, cover)]
    shown = [covered.groups[key] for key, _ in islice(chain(*listed), start, start + ROWS)]
    return render(
        request,
        "skills.html",
        query=query,
        kept=asdict(query) | {"start": None},
        counts={cover: len(group) for cover, group in groups.items()},
        rows=[(offers, list(islice(offers.live_first(), _MOST_NAMED))) for offers in shown],
        start=start,
        step=ROWS,
        total=sum(map(len, listed)),
    )


ROUTES = [skills]
