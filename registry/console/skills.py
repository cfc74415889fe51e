"""Skills and who offers them, with those that one failure would take away first."""

from itertools import chain, islice
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict, replace

from registry.catalog.entry import Entry
from registry.catalog.filters import Filters, Text, select
from registry.console.finder import folded
from registry.console.fleet import NOT_LIVE, ROWS
from registry.console.pages import Page, page, render
from registry.console.visit import Visit
from registry.schemas import SkillSummary, skill_key

_MOST_NAMED = 3


class SkillsQuery(Filters, frozen=True, kw_only=True):
    q: Text | None = None
    live: Literal["none", "one", "several"] | None = None
    start: Annotated[int, Meta(ge=0, le=10**9)] | None = None


@page("/skills")
async def skills(request: Visit) -> Page:
    query = request.asked(SkillsQuery)
    filters, start = query.filters, query.start or 0
    keyed = request.operations.directory.listing.skills(select(request.user, filters))
    if query.q:
        as_key, typed = skill_key(query.q), folded(query.q)
        keyed = [(key, skill) for key, skill in keyed if as_key in key or typed in skill.name.casefold()]
    groups = {
        "none": [skill for _, skill in keyed if skill.live_agents == 0],
        "one": [skill for _, skill in keyed if skill.live_agents == 1],
        "several": [skill for _, skill in keyed if skill.live_agents > 1],
    }
    listed = groups[query.live] if query.live else list(chain(*groups.values()))
    return render(
        request,
        "skills.html",
        query=query,
        kept=asdict(query) | {"start": None},
        counts={name: len(group) for name, group in groups.items()},
        rows=[(skill, _offering(request, filters, skill)) for skill in listed[start : start + ROWS]],
        start=start,
        step=ROWS,
        total=len(listed),
    )


def _offering(visit: Visit, filters: Filters, skill: SkillSummary) -> list[Entry]:
    """A few of its agents, live ones first."""
    listing, selection = visit.operations.directory.listing, select(visit.user, replace(filters, skill=skill.id))
    live = islice(listing.all(selection, ["live"]), skill.live_agents)
    return list(islice(chain(live, listing.all(selection, NOT_LIVE)), min(skill.agents, _MOST_NAMED)))


ROUTES = [skills]
