"""The page of one agent: its condition, and the reasons for it."""

from contextlib import suppress
from typing import Any, Literal

from litestar import Response
from litestar.params import FromPath

from registry.domain.approval import spelled_identity
from registry.domain.entry import Entry
from registry.operations.browsing import served_card
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import Agent, Skill
from registry.web.console import activity
from registry.web.console.agent_form import texts_of
from registry.web.console.availability import availability
from registry.web.console.edits import as_form
from registry.web.console.pages import HEADERS, Html, allows, page, render
from registry.web.console.periods import Period, PeriodQuery
from registry.web.console.request import ConsoleRequest

AGENT_PATH = "/agents/{agent_id:str}"


class AgentQuery(PeriodQuery, frozen=True, kw_only=True):
    open: Literal["drain", "remove", "settings"] | None = None


@page(AGENT_PATH)
async def show_agent(request: ConsoleRequest, agent_id: FromPath[str]) -> Html:
    return await agent_page(request, agent_id, request.asked(AgentQuery))


@page(f"{AGENT_PATH}/published")
async def show_published_card(request: ConsoleRequest, agent_id: FromPath[str]) -> Response[bytes]:
    data = await request.operations.browsing.published_card(request.user, agent_id)
    return Response(data, media_type="text/plain", headers=HEADERS)


async def agent_page(request: ConsoleRequest, agent_id: str, query: AgentQuery, status: int = 200, **more: Any) -> Html:
    me, operations, settings = request.user, request.operations, request.settings
    browsing = operations.browsing
    entry = await browsing.entry(me, agent_id)
    controls = allows(lambda: me.require_control(entry.record))
    now = operations.clock()
    period = query.period(now) or Period.latest("1h", now)
    history, gaps, dependents, seen, load = None, [], None, None, None
    if not operations.health.database_is_away:
        with suppress(RegistryUnavailable):  # the rest of the page needs no database
            gaps, everything = await operations.health.crawl_gaps(), settings.history_cards + settings.history_statuses
            history = (await browsing.history(me, agent_id, limit=everything)).items
            if controls and query.open in ("drain", "remove"):
                dependents = await operations.usage.dependents(me, agent_id)
            if request.signed_in and entry.record.kind != "catalog":
                seen = await activity.of_agent(request, agent_id, period)
                load = (await operations.gateway.capacity.load(me, [agent_id])).get(agent_id)
    agent = await browsing.in_full(me, entry)
    context = {
        "entry": entry,
        "agent": agent,
        "withheld": _withheld(entry, agent),
        "card": served_card(entry) if entry.card else None,
        "history": history,
        "availability": availability(history or (), gaps, now, query.period(now)),
        "period": period,
        "activity": seen,
        "load": load,
        "controls": controls,
        "opened": controls and query.open,
        "dependents": dependents,
        "warned_of": None,
        "form": as_form(texts_of(entry.record)) if controls and query.open == "settings" else {},
    }
    return render(request, "agent.html", status, **context | more)


def _withheld(entry: Entry, disclosed: Agent) -> list[tuple[Skill, str]]:
    """Return the withheld skills as the card describes them, so that an admin can see what there is to approve."""
    states = {it.skill: it.state for it in disclosed.withheld}
    skills = entry.stored_card.card.skills if entry.stored_card and states else ()
    return [(skill, states[id]) for skill in skills if (id := spelled_identity(skill)) in states]


ROUTES = [show_agent, show_published_card]
