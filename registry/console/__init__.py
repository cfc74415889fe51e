"""The admins' console and the API's reference: the operations as HTML."""

from litestar.types import ControllerRouterHandler

from registry.console import agent, check, fleet, reference, register, sign_in, site, skills, tokens, trial

ROUTES: list[ControllerRouterHandler] = [
    route
    for module in (fleet, agent, skills, trial, check, register, tokens, reference, sign_in, site)
    for route in module.ROUTES
]
