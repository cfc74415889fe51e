"""One agent: how it stands and why, and what can be done about it."""

from contextlib import suppress
from typing import Literal

from litestar import Response
from litestar.params import FromPath

from registry.operations.browsing import served_card
from registry.protocol.errors import RegistryUnavailable
from registry.protocol.schemas import AgentPatch
from registry.web.console.availability import SPANS, availability
from registry.web.console.pages import HEADERS, Html, allows, page, redirect, render
from registry.web.console.request import ConsoleRequest
from registry.web.queries import NoQuery

VERDICT_WAIT = 10  # seconds; after that the page shows the verdict when it comes

_AGENT = "/agents/{agent_id:str}"


class AgentQuery(NoQuery, frozen=True, kw_only=True):
    span: Literal["1h", "24h", "7d", "30d"] | None = None


class Action(NoQuery, frozen=True, kw_only=True):
    do: Literal["refresh", "drain", "resume", "remove"]


@page(_AGENT)
async def show_agent(request: ConsoleRequest, agent_id: FromPath[str]) -> Html:
    span, me, operations = request.asked(AgentQuery).span, request.user, request.operations
    browsing, settings = operations.browsing, request.settings
    entry = await browsing.entry(me, agent_id)
    history = None
    if not operations.health.database_is_away:
        with suppress(RegistryUnavailable):  # the rest comes from memory
            everything = settings.history_cards + settings.history_statuses
            history = (await browsing.history(me, agent_id, limit=everything)).items
    [agent] = await browsing.with_check_times([entry])
    return render(
        request,
        "agent.html",
        agent=agent,
        card=served_card(entry) if entry.card else None,
        history=history,
        availability=availability(history or (), operations.clock(), span),
        spans=SPANS,
        permanent=entry.record.permanent,
        controls=allows(lambda: me.require_control(entry.record)),
    )


@page(_AGENT, "POST", writes=True)
async def act_on_agent(request: ConsoleRequest, agent_id: FromPath[str]) -> Html:
    action, agents = request.sent(Action).do, request.operations.agents
    if action == "remove":
        await agents.remove(request.user, agent_id)
        return redirect(request, "/?done=removed")
    if action == "refresh":
        await agents.refresh(request.user, agent_id, wait=VERDICT_WAIT)
        return redirect(request, f"/agents/{agent_id}?done=refreshed")
    await agents.update(request.user, agent_id, AgentPatch(draining=action == "drain"))
    return redirect(request, f"/agents/{agent_id}?done={'drained' if action == 'drain' else 'resumed'}")


@page(f"{_AGENT}/published")
async def show_published_card(request: ConsoleRequest, agent_id: FromPath[str]) -> Response[bytes]:
    data = await request.operations.browsing.published_card(request.user, agent_id)
    return Response(data, media_type="text/plain", headers=HEADERS)


ROUTES = [show_agent, act_on_agent, show_published_card]
