"""Registering an agent's URL."""

from msgspec.structs import replace

from registry.protocol.errors import RegistryError
from registry.protocol.schemas import AgentRegistration
from registry.web.console import agent_form
from registry.web.console.agent_actions import VERDICT_WAIT
from registry.web.console.forms import checked, refusal
from registry.web.console.notices import quoted
from registry.web.console.pages import Html, page, redirect, render
from registry.web.console.request import ConsoleRequest


@page("/register", signed_in=True)
async def registration_form(request: ConsoleRequest) -> Html:
    return render(request, "register.html")


@page("/register", "POST", writes=True)
async def register(request: ConsoleRequest) -> Html:
    me, agents, form = request.user, request.operations.agents, request.filled
    try:
        settings = agent_form.values_of({name: form[name] for name in agent_form.FIELDS if name in form})
        registration = checked(form | settings, AgentRegistration)
        if registration.labels:  # a registration replaces all labels, so merge in those that this form did not show
            known, _ = await agents.register(me, replace(registration, labels=None), dry_run=True)
            registration = checked(form | settings | {"labels": known.labels | registration.labels}, AgentRegistration)
        agent, is_new = await agents.register(me, registration, wait=VERDICT_WAIT)
    except RegistryError as error:
        shown = ("url", "namespace", *agent_form.FIELDS)
        return render(request, "register.html", error.status, **refusal(error, shown))
    name = quoted(agent.name or agent.url)
    updated = f"{name} was already registered. What you filled in is set, and its other settings and labels are kept."
    return redirect(request, f"/agents/{agent.id}", f"Registered {name}." if is_new else updated)


ROUTES = [registration_form, register]
