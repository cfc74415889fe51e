"""One agent: how it stands and why, and what can be done about it."""

from contextlib import suppress
from typing import Any, Literal

from litestar import Response
from litestar.params import FromPath

from registry.domain.approval import spelled_identity
from registry.domain.call_settings import NAMES
from registry.domain.entry import Entry
from registry.domain.records import AgentRecord, digest
from registry.operations.browsing import served_card
from registry.protocol.credentials import CallersChange
from registry.protocol.errors import Forbidden, InvalidRequest, RegistryUnavailable
from registry.protocol.schemas import Agent, AgentPatch, Skill
from registry.web.console import call_settings
from registry.web.console.availability import SPANS, Span, availability
from registry.web.console.forms import checked, labels_from, refusal
from registry.web.console.pages import HEADERS, Html, allows, page, redirect, render
from registry.web.console.request import ConsoleRequest
from registry.web.queries import NoQuery

VERDICT_WAIT = 10  # seconds; after that the page shows the verdict when it comes

_AGENT = "/agents/{agent_id:str}"
# What a field that is left blank, or a box that is not ticked, stands for.
_BLANK = {
    "weight": "1",
    "labels": "",
    "probe": "task",
    "pin_origin": "false",
    "check_seconds": "0",
    "timeout_seconds": "0",
}


class AgentQuery(NoQuery, frozen=True, kw_only=True):
    span: Span | None = None
    open: Literal["drain", "remove", "settings"] | None = None


@page(_AGENT)
async def show_agent(request: ConsoleRequest, agent_id: FromPath[str]) -> Html:
    return await _agent_page(request, agent_id, request.asked(AgentQuery))


@page(_AGENT, "POST", writes=True)
async def act_on_agent(request: ConsoleRequest, agent_id: FromPath[str]) -> Html:
    me, agents = request.user, request.operations.agents
    match action := request.filled.get("do"):
        case "remove":
            await agents.remove(me, agent_id)
            return redirect(request, "/?done=removed")
        case "refresh":
            await agents.refresh(me, agent_id, wait=VERDICT_WAIT)
        case "drain" | "resume":
            await agents.update(me, agent_id, AgentPatch(draining=action == "drain"))
        case "save":
            try:
                patch = _patch(request.filled)
                if warning := await _unconfirmed_shutting_out(request, agent_id, patch):
                    return await _agent_page(request, agent_id, AgentQuery(open="settings"), 409, **warning)
                await agents.update(me, agent_id, patch)
            except (InvalidRequest, Forbidden) as error:
                context = refusal(error, [*_BLANK, "owner", *NAMES]) | {"form": request.filled}
                if isinstance(error, Forbidden) and not context["faults"]:
                    raise
                return await _agent_page(request, agent_id, AgentQuery(open="settings"), error.status, **context)
        case _:
            raise InvalidRequest("The form names nothing to do. Reload its page and try again.")
    return redirect(request, f"/agents/{agent_id}?done={action}")


@page(f"{_AGENT}/published")
async def show_published_card(request: ConsoleRequest, agent_id: FromPath[str]) -> Response[bytes]:
    data = await request.operations.browsing.published_card(request.user, agent_id)
    return Response(data, media_type="text/plain", headers=HEADERS)


async def _agent_page(
    request: ConsoleRequest, agent_id: str, query: AgentQuery, status: int = 200, **more: Any
) -> Html:
    me, operations, settings = request.user, request.operations, request.settings
    browsing = operations.browsing
    entry = await browsing.entry(me, agent_id)
    controls = allows(lambda: me.require_control(entry.record))
    history, gaps, dependents = None, [], None
    if not operations.health.database_is_away:
        with suppress(RegistryUnavailable):  # the rest comes from memory
            gaps, everything = await operations.health.crawl_gaps(), settings.history_cards + settings.history_statuses
            history = (await browsing.history(me, agent_id, limit=everything)).items
            if controls and query.open in ("drain", "remove"):
                dependents = await operations.usage.dependents(me, agent_id)
    agent = await browsing.in_full(me, entry)
    context = {
        "entry": entry,
        "agent": agent,
        "withheld": _withheld(entry, agent),
        "card": served_card(entry) if entry.card else None,
        "history": history,
        "availability": availability(history or (), gaps, operations.clock(), query.span),
        "spans": SPANS,
        "controls": controls,
        "opened": controls and query.open,
        "dependents": dependents,
        "shut_out": (),
        "form": _settings(entry.record) if controls and query.open == "settings" else {},
    }
    return render(request, "agent.html", status, **context | more)


async def _unconfirmed_shutting_out(request: ConsoleRequest, agent_id: str, patch: AgentPatch) -> dict[str, Any]:
    """The form's warning, unless the change shuts nobody out, or the user has been warned of these very callers."""
    if patch.callers is None and not patch.credential:
        return {}
    change = CallersChange(patch.callers, patch.credential)
    shut_out = await request.operations.callers.shut_out_by(request.user, agent_id, change)
    warned_of = digest("\n".join(sorted(used.caller for used in shut_out)).encode())
    if not shut_out or request.filled.get("warned_of") == warned_of:
        return {}
    return {"form": request.filled, "shut_out": shut_out, "warned_of": warned_of}


def _withheld(entry: Entry, disclosed: Agent) -> list[tuple[Skill, str]]:
    """As the card describes them, so that an admin knows what there is to approve."""
    states = {it.skill: it.state for it in disclosed.withheld}
    skills = entry.stored_card.card.skills if entry.stored_card and states else ()
    return [(skill, states[id]) for skill in skills if (id := spelled_identity(skill)) in states]


def _settings(agent: AgentRecord) -> dict[str, Any]:
    values = {name: getattr(agent, name) or "" for name in (*_BLANK, "owner")}
    values |= call_settings.as_form(agent)
    return values | {"weight": agent.weight, "labels": "\n".join(map("=".join, agent.labels.items()))}


def _patch(form: dict[str, str]) -> AgentPatch:
    values = {name: form.get(name, blank) for name, blank in _BLANK.items()} | call_settings.changed_in(form)
    return checked(values | {"labels": labels_from(values["labels"]), "owner": form.get("owner")}, AgentPatch)


ROUTES = [show_agent, act_on_agent, show_published_card]
