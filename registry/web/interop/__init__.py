"""Other protocols, each a thin translation of the operations."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from litestar import Litestar
from litestar.types import ControllerRouterHandler

from registry.web.interop import a2a, ard, mcp, python_a2a

ROUTES: list[ControllerRouterHandler] = [route for it in (python_a2a, mcp, ard, a2a) for route in it.adapter.routes]


@asynccontextmanager
async def lifespan(app: Litestar) -> AsyncIterator[None]:
    app.state["python_a2a"] = python_a2a.PythonA2a(app.state["operations"])
    app.state["ard_agent_list"] = ard.new_agent_list(app.state["operations"])
    yield
