"""Registering an agent's URL."""

from typing import Any

from registry.protocol.errors import InvalidRequest, RegistryError, Unauthorized
from registry.protocol.schemas import AgentRegistration
from registry.web.console.agent import VERDICT_WAIT
from registry.web.console.pages import Html, page, redirect, render
from registry.web.console.request import ConsoleRequest, checked


@page("/register")
async def registration_form(request: ConsoleRequest) -> Html:
    if not request.signed_in:
        raise Unauthorized("Sign in first.")
    return render(request, "register.html")


@page("/register", "POST", writes=True)
async def register(request: ConsoleRequest) -> Html:
    try:
        agent, is_new = await request.operations.agents.register(
            request.user, _registration(request), wait=VERDICT_WAIT
        )
    except RegistryError as error:
        return render(request, "register.html", error.status, error=error)
    return redirect(request, f"/agents/{agent.id}?done={'registered' if is_new else 'updated'}")


def _registration(request: ConsoleRequest) -> AgentRegistration:
    values: dict[str, Any] = {name: text.strip() for name, text in request.form_fields if name != "csrf"}
    if "labels" in values:
        values["labels"] = dict(_label(line) for line in values["labels"].splitlines() if line.strip())
    return checked({"url": ""} | values, AgentRegistration)


def _label(line: str) -> tuple[str, str]:
    key, equals, value = line.partition("=")
    if not equals:
        raise InvalidRequest(f"A label must read key=value, one to a line, not {line[:100]!r}.")
    return key.strip(), value.strip()


ROUTES = [registration_form, register]
