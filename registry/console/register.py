"""Registering an agent's URL."""

from typing import Any

from registry.console.agent import VERDICT_WAIT
from registry.console.pages import Page, page, redirect, render
from registry.console.visit import Visit, checked
from registry.errors import InvalidRequest, RegistryError, Unauthorized
from registry.schemas import AgentRegistration


@page("/register")
async def registration_form(request: Visit) -> Page:
    if not request.signed_in:
        raise Unauthorized("Sign in first.")
    return render(request, "register.html")


@page("/register", "POST", writes=True)
async def register(request: Visit) -> Page:
    try:
        agent, is_new = await request.operations.agents.register(
            request.user, _registration(request), wait=VERDICT_WAIT
        )
    except RegistryError as error:
        return render(request, "register.html", error.status, error=error)
    return redirect(request, f"/agents/{agent.id}?done={'registered' if is_new else 'updated'}")


def _registration(visit: Visit) -> AgentRegistration:
    values: dict[str, Any] = {name: text.strip() for name, text in visit.form_fields if name != "csrf"}
    if "labels" in values:
        values["labels"] = dict(_label(line) for line in values["labels"].splitlines() if line.strip())
    return checked({"url": ""} | values, AgentRegistration)


def _label(line: str) -> tuple[str, str]:
    key, equals, value = line.partition("=")
    if not equals:
        raise InvalidRequest(f"A label must read key=value, one to a line, not {line[:100]!r}.")
    return key.strip(), value.strip()


ROUTES = [registration_form, register]
