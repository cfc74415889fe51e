"""The actions on an agent's page: refresh, drain, remove, change its settings, and add a sample."""

from typing import Any

from litestar.params import FromPath

from registry.domain.entry import Entry
from registry.domain.registration import handover_warnings
from registry.protocol.credentials import CallersChange
from registry.protocol.errors import Forbidden, InvalidRequest
from registry.protocol.samples import Expectation, Sample
from registry.protocol.schemas import AgentPatch
from registry.web.console import agent_form
from registry.web.console.agent import AGENT_PATH, AgentQuery, agent_page
from registry.web.console.edits import Edit
from registry.web.console.forms import WrongFields, checked, data_from, refusal
from registry.web.console.notices import quoted
from registry.web.console.pages import Html, page, redirect, unconfirmed
from registry.web.console.request import ConsoleRequest
from registry.web.console.text import name_of

VERDICT_WAIT = 10  # seconds; a later verdict appears on the page when it comes


@page(AGENT_PATH, "POST", writes=True)
async def act_on_agent(request: ConsoleRequest, agent_id: FromPath[str]) -> Html:
    me, agents = request.user, request.operations.agents
    entry = await request.operations.browsing.entry(me, agent_id)
    me.require_control(entry.record)
    name = quoted(name_of(entry))
    match request.filled.get("do"):
        case "remove":
            await agents.remove(me, agent_id)
            return redirect(request, "/", f"The agent {name} was removed.")
        case "refresh":
            await agents.refresh(me, agent_id, wait=VERDICT_WAIT)
            notice = f"Asked for a new check of {name}."
        case "drain":
            await agents.update(me, agent_id, AgentPatch(draining=True))
            notice = f"{name} is draining. It is not handed out until that is undone."
        case "resume":
            await agents.update(me, agent_id, AgentPatch(draining=False))
            notice = f"{name} is no longer draining."
        case "add-sample":
            await agents.update(me, agent_id, _with_sample(request, entry))
            notice = f"The sample is saved. {name} is handed out only while it passes."
        case "save":
            return await _save_settings(request, entry)
        case _:
            raise InvalidRequest("The form names nothing to do. Reload its page and try again.")
    return redirect(request, f"/agents/{agent_id}", notice)


def _with_sample(request: ConsoleRequest, entry: Entry) -> AgentPatch:
    """Return a patch that adds the form's sample, replacing any sample with the same message."""
    form = request.filled
    send = form.get("send", "").replace("\r\n", "\n")
    data = data_from(form["data"], request.settings.max_nesting) if "data" in form else None
    others = [sample for sample in entry.record.samples if (sample.send, sample.data) != (send, data)]
    new = Sample(send, data, Expectation(contains=form.get("contains")))
    try:
        return checked({"samples": [*others, new]}, AgentPatch)
    except WrongFields:
        raise InvalidRequest("The agent has as many samples as it may. Remove one in its settings first.") from None


async def _save_settings(request: ConsoleRequest, entry: Entry) -> Html:
    agent_id, edit = entry.record.id, Edit(request.filled, agent_form.texts_of(entry.record))
    try:
        edit.require_no_clash()
        patch = checked(agent_form.values_of(edit.changed), AgentPatch)
        if not (context := await _unconfirmed_warnings(request, entry, patch)):
            await request.operations.agents.update(request.user, agent_id, patch)
            return redirect(request, f"/agents/{agent_id}", f"The settings of {quoted(name_of(entry))} are saved.")
        status = 409
    except (InvalidRequest, Forbidden) as error:
        status, context = error.status, refusal(error, agent_form.FIELDS)
    return await agent_page(request, agent_id, AgentQuery(open="settings"), status, form=edit.form, **context)


async def _unconfirmed_warnings(request: ConsoleRequest, entry: Entry, patch: AgentPatch) -> dict[str, Any]:
    shut_out = []
    if patch.callers is not None or patch.credential:
        change = CallersChange(patch.callers, patch.credential)
        shut_out = await request.operations.callers.shut_out_by(request.user, entry.record.id, change)
    warnings = handover_warnings(entry.record, patch.owner) if patch.owner else []
    warned_of = unconfirmed(request, [*warnings, *(used.caller for used in shut_out)])
    return {"shut_out": shut_out, "warnings": warnings, "warned_of": warned_of} if warned_of else {}


ROUTES = [act_on_agent]
