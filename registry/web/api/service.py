"""Routes about the service itself, and the card checker."""

from typing import Any

from litestar import Response

from registry.protocol.schemas import Report
from registry.web.api.openapi import describe_api
from registry.web.api.routing import route
from registry.web.request import WebRequest

_PROMETHEUS_TEXT = "text/plain; version=0.0.4"


@route(
    "POST", "/v1/check", body=bytes, example={"name": "Translator", "url": "https://translator.example"}, reply=Report
)
async def check_card(request: WebRequest) -> Report:
    """Explain what is wrong with a card

    The body is the card's bytes, and any bytes get a report. It reaches no network.
    """
    operations = request.operations
    return await operations.cards.report(request.user, await request.content(operations.settings.max_card_bytes))


@route("GET", "/healthz", reply=dict[str, str], public=True)
async def healthz() -> dict[str, str]:
    """Say that the process is up"""
    return {"status": "ok"}


@route("GET", "/readyz", reply=dict[str, Any], public=True)
async def readyz(request: WebRequest) -> dict[str, Any]:
    """Say that the directory is loaded

    A process starts listening only after loading it.
    It stays ready while the database is unavailable, since it still answers reads, marked `stale`.
    """
    return {"status": "ready", "stale": request.operations.health.stale}


@route("GET", "/metrics", reply=str, media_type="text/plain")
async def metrics(request: WebRequest) -> Response[bytes]:
    """Get Prometheus metrics

    The counts of agents cover the namespaces that the token can read.
    """
    return Response(await request.app.state["metrics"].render(request.user), media_type=_PROMETHEUS_TEXT)


@route("GET", "/openapi.json", reply=dict[str, Any], public=True)
async def openapi(request: WebRequest) -> dict[str, Any]:
    """Get this description of the API"""
    return describe_api(request.app, request.operations.settings)


ROUTES = [check_card, healthz, readyz, metrics, openapi]
