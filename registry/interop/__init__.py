"""Other protocols, each a thin translation of the operations."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from litestar import Litestar
from litestar.types import ControllerRouterHandler

from registry.interop import python_a2a

ROUTES: list[ControllerRouterHandler] = [*python_a2a.protocol.routes]


@asynccontextmanager
async def lifespan(app: Litestar) -> AsyncIterator[None]:
    app.state["python_a2a"] = python_a2a.PythonA2a(app.state["operations"])
    yield
