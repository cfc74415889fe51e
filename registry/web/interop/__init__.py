"""Other protocols, each a thin translation of the operations."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from litestar import Litestar
from litestar.types import ControllerRouterHandler

from registry.web.interop import a2a, ard, mcp, python_a2a

ROUTES: list[ControllerRouterHandler] = [
    route for module in (python_a2a, mcp, ard, a2a) for route in module.adapter.routes
]


@asynccontextmanager
async def lifespan(app: Litestar) -> AsyncIterator[None]:
    app.state["python_a2a_agents"] = python_a2a.new_agent_list()
    app.state["ard_agents"] = ard.new_agent_list(app.state["operations"].settings)
    yield
