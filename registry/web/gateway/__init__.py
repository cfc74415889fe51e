"""Each skill as an A2A agent, at /call/{namespace}/{skill}/."""

from typing import Any
from urllib.parse import quote

from litestar import Response, get, post
from litestar.types import ASGIApp

from registry.domain.urls import CARD_PATHS
from registry.web.admission import base_url
from registry.web.gateway.calls import CALLS, admit_call, serve_call
from registry.web.request import WebRequest


@post(CALLS + "{target:path}")
async def call(request: WebRequest) -> ASGIApp:
    """Serve a call when CORS is on. Otherwise `Entrance` serves it before it reaches Litestar."""

    async def app(scope: Any, receive: Any, send: Any) -> None:
        await serve_call(request.operations, scope, receive, send)

    return app


@get(CALLS + "{target:path}")
async def card(request: WebRequest) -> Response[dict[str, Any]]:
    path, query = request.scope["path"].rstrip("/"), request.scope["query_string"]
    for suffix in CARD_PATHS:
        # Clients add the card's path to the end of whatever URL they are given, even one with a query.
        path, query = path.removesuffix(suffix), query.removesuffix(suffix.encode())
    admitted = await admit_call(request.operations, request.scope, path, query)
    url = f"{base_url(request)}{quote(path)}/" + (f"?{query.decode('latin-1')}" if query else "")
    return Response(
        await request.operations.gateway.card(admitted, url), headers={"Cache-Control": "private, max-age=60"}
    )


@get("/.well-known/jwks.json")
async def public_keys(request: WebRequest) -> Response[dict[str, Any]]:
    return Response(request.operations.gateway.keys.public_keys(), headers={"Cache-Control": "max-age=300"})


ROUTES = [call, card, public_keys]
