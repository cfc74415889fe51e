"""Other protocols, each a thin translation of the operations."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from litestar import Litestar
from litestar.types import ControllerRouterHandler

ROUTES: list[ControllerRouterHandler] = []


@asynccontextmanager
async def lifespan(app: Litestar) -> AsyncIterator[None]:
    yield
