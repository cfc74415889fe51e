"""The admins' console and the API's reference: the operations as HTML."""

from litestar.types import ControllerRouterHandler

from registry.web.console import agent, check, fleet, reference, register, sign_in, site, skills, tokens, try_query

ROUTES: list[ControllerRouterHandler] = [
    route
    for module in (fleet, agent, skills, try_query, check, register, tokens, reference, sign_in, site)
    for route in module.ROUTES
]
