"""The app factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from litestar import Litestar
from litestar.config.cors import CORSConfig
from litestar.datastructures import State

from registry.server.node import Node
from registry.web import console, gateway, interop
from registry.web.api import (
    admin,
    agents,
    approvals,
    calls,
    contests,
    credentials,
    finding,
    service,
    usage,
    watch,
    webhooks,
)
from registry.web.entrance import Entrance
from registry.web.errors import problem_response
from registry.web.metrics import Metrics
from registry.web.request import WebRequest


def create_app(node: Node, workers_folder: Path | None = None) -> Entrance:
    """Make the ASGI app, whose lifespan opens and closes the node. Workers find each other in `workers_folder`."""
    settings, operations = node.settings, node.operations
    metrics = Metrics(operations, lambda: node.crawler.dropped_checks, workers_folder)

    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with node.serving(), metrics.shared_with_workers():
            yield

    cors = CORSConfig(
        allow_origins=[origin.rstrip("/") for origin in settings.cors_origin],
        expose_headers=["Retry-After", "WWW-Authenticate", "X-Request-ID"],
    )
    app = Litestar(
        [
            route
            for module in (
                agents,
                finding,
                watch,
                usage,
                calls,
                approvals,
                contests,
                webhooks,
                credentials,
                admin,
                service,
                gateway,
                interop,
                console,
            )
            for route in module.ROUTES
        ],
        request_class=WebRequest,
        state=State({"operations": operations, "metrics": metrics}),
        lifespan=[lifespan, interop.lifespan],
        exception_handlers={Exception: problem_response},
        cors_config=cors if settings.cors_origin else None,
        request_max_body_size=None,  # `WebRequest` reads bodies, within the limits that are set
        openapi_config=None,
        logging_config=None,
    )
    return Entrance(app, operations, metrics)
