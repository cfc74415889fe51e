"""The app factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from litestar import Litestar
from litestar.config.cors import CORSConfig
from litestar.datastructures import State

from registry import console, interop
from registry.api import admin, agents, finding, service, watch
from registry.api.call import Call
from registry.api.gate import Gate
from registry.api.metrics import Metrics
from registry.api.problems import problem_response
from registry.server.node import Node


def create_app(node: Node) -> Gate:
    """The ASGI app. Its lifespan opens and closes the node."""
    settings, operations = node.settings, node.operations
    metrics = Metrics(operations)

    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with node.serving():
            yield

    cors = CORSConfig(
        allow_origins=[origin.rstrip("/") for origin in settings.cors_origin],
        expose_headers=["Retry-After", "X-Request-ID"],
    )
    app = Litestar(
        [route for module in (agents, finding, watch, admin, service, interop, console) for route in module.ROUTES],
        request_class=Call,
        state=State({"operations": operations, "metrics": metrics}),
        lifespan=[lifespan, interop.lifespan],
        exception_handlers={Exception: problem_response},
        cors_config=cors if settings.cors_origin else None,
        request_max_body_size=None,  # `Call` reads bodies, within the limits that are set
        openapi_config=None,
        logging_config=None,
    )
    return Gate(app, operations, metrics)
