"""Registering an agent's URL."""

from registry.domain.call_settings import NAMES
from registry.protocol.errors import RegistryError
from registry.protocol.schemas import AgentRegistration
from registry.web.console import call_settings
from registry.web.console.agent import VERDICT_WAIT
from registry.web.console.forms import checked, labels_from, refusal
from registry.web.console.pages import Html, page, redirect, render
from registry.web.console.request import ConsoleRequest


@page("/register", signed_in=True)
async def registration_form(request: ConsoleRequest) -> Html:
    return render(request, "register.html")


@page("/register", "POST", writes=True)
async def register(request: ConsoleRequest) -> Html:
    try:
        agent, is_new = await request.operations.agents.register(
            request.user, _registration(request), wait=VERDICT_WAIT
        )
    except RegistryError as error:
        shown = ("url", "namespace", "weight", "labels", *NAMES)
        return render(request, "register.html", error.status, **refusal(error, shown))
    return redirect(request, f"/agents/{agent.id}?done={'registered' if is_new else 'updated'}")


def _registration(request: ConsoleRequest) -> AgentRegistration:
    form = request.filled | call_settings.changed_in(request.filled)
    return checked(form | {"labels": labels_from(form["labels"]) if "labels" in form else None}, AgentRegistration)


ROUTES = [registration_form, register]
