"""MCP over streamable HTTP. Every request stands alone, so any node may answer it."""

import asyncio
from typing import TYPE_CHECKING, Any

from litestar import Response
from msgspec import Raw
from yarl import URL

from registry.domain.address_policy import literal_address
from registry.operations import Operations
from registry.protocol.errors import Forbidden
from registry.web.admission import base_url
from registry.web.interop.protected_resource import WELL_KNOWN, metadata
from registry.web.interop.routing import Adapter, jsonrpc_refusal
from registry.web.request import WebRequest

if TYPE_CHECKING:
    from registry.web.interop.mcp_server import McpServer

adapter = Adapter(jsonrpc_refusal)


@adapter.route("POST", "/mcp")
async def mcp(request: WebRequest) -> Response[bytes]:
    _check_origin(request)
    body, state = bytes(await request.payload(Raw)), request.app.state
    if "mcp_server" not in state:
        state["mcp_server"] = await asyncio.to_thread(_load, request.operations)
    server: McpServer = state["mcp_server"]
    return await server.answer(request, body)


@adapter.route("GET", WELL_KNOWN, WELL_KNOWN + "/{resource:path}", access="public")
async def protected_resource_metadata(request: WebRequest) -> dict[str, Any]:
    return metadata(request, request.scope["path"].removeprefix(WELL_KNOWN))


def _check_origin(request: WebRequest) -> None:
    """Against DNS rebinding, as MCP requires. The Host header proves nothing: a rebound name is in both."""
    settings, origin = request.operations.settings, request.headers.get("Origin")
    own = URL(settings.public_url).origin() if settings.public_url else ""
    allowed = {str(it).rstrip("/") for it in (own, *settings.cors_origin) if it}
    if origin is not None and not allowed & {origin, "*"} and not _is_own_address(origin, request):
        raise Forbidden(f"Pages of the origin {origin[:100]!r} may not use MCP here. Allow it with --cors-origin.")


def _is_own_address(origin: str, request: WebRequest) -> bool:
    """Whether the page came from this server, under a name that DNS cannot rebind."""
    if origin.partition("://")[2] != request.headers.get("Host"):
        return False
    host = URL(base_url(request)).host or ""
    return host == "localhost" or literal_address(host) is not None


def _load(operations: Operations) -> "McpServer":
    # The SDK is slow to import and large, which only a registry with MCP users should pay for.
    from registry.web.interop.mcp_server import McpServer

    return McpServer(operations)
