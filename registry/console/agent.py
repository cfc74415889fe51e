"""One agent: how it stands and why, and what can be done about it."""

from contextlib import suppress
from typing import Literal

from litestar import Response
from litestar.params import FromPath

from registry.api.queries import NoQuery
from registry.console.availability import SPANS, availability
from registry.console.pages import HEADERS, Page, allows, page, redirect, render
from registry.console.visit import Visit
from registry.errors import RegistryUnavailable
from registry.operations.directory import served_card
from registry.schemas import AgentPatch

VERDICT_WAIT = 10  # seconds; after that the page shows the verdict when it comes

_AGENT = "/agents/{agent_id:str}"


class AgentQuery(NoQuery, frozen=True, kw_only=True):
    span: Literal["1h", "24h", "7d", "30d"] | None = None


class Action(NoQuery, frozen=True, kw_only=True):
    do: Literal["refresh", "drain", "resume", "remove"]


@page(_AGENT)
async def show_agent(request: Visit, agent_id: FromPath[str]) -> Page:
    span, me, operations = request.asked(AgentQuery).span, request.user, request.operations
    directory, settings = operations.directory, request.settings
    entry = await directory.entry(me, agent_id)
    history = None
    if not operations.follower.database_is_away:
        with suppress(RegistryUnavailable):  # the rest comes from memory
            everything = settings.history_cards + settings.history_statuses
            history = (await directory.history(me, agent_id, limit=everything)).items
    [agent] = await directory.with_check_times([entry])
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
async def act_on_agent(request: Visit, agent_id: FromPath[str]) -> Page:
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
async def show_published_card(request: Visit, agent_id: FromPath[str]) -> Response[bytes]:
    data = await request.operations.directory.published_card(request.user, agent_id)
    return Response(data, media_type="text/plain", headers=HEADERS)


ROUTES = [show_agent, act_on_agent, show_published_card]
