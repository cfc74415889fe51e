"""MCP over streamable HTTP. Requests are stateless, so any node may answer it.

server        a toolset on the official SDK
toolsets      the tools of /mcp, and those of /mcp/{namespace}
skill_tool    one skill as a tool
host_schemas  an agent's schema, in a form that hosts accept
calling       the tools that call agents through the gateway
tasks         MCP's extension for tasks
files         a file in a tool's arguments
results       an agent's reply as a tool's result
"""

import asyncio
from functools import partial
from importlib import import_module
from typing import Any

import msgspec
from litestar.types import ASGIApp
from msgspec import Raw
from yarl import URL

from registry.cards import item_count_exceeds
from registry.domain.address_policy import literal_address
from registry.domain.filters import Filters, Selection
from registry.domain.permissions import ANONYMOUS
from registry.protocol.errors import Forbidden, InvalidRequest, NotFound, TooLarge, Unauthorized
from registry.protocol.schemas import Namespace
from registry.web.admission import base_url
from registry.web.interop.mcp.results import MOST_ITEMS
from registry.web.interop.protected_resource import WELL_KNOWN, metadata
from registry.web.interop.routing import Adapter, jsonrpc_refusal
from registry.web.request import WebRequest

adapter = Adapter(jsonrpc_refusal)


@adapter.route("POST", "/mcp")
async def mcp(request: WebRequest) -> ASGIApp:
    _check_origin(request)
    return await _answer(request, "", Filters(), may_call=bool(request.user.call_namespaces))


@adapter.route("POST", "/mcp/{namespace:str}")
async def mcp_of_namespace(request: WebRequest) -> ASGIApp:
    _check_origin(request)
    try:
        namespace = msgspec.convert(request.path_params["namespace"], Namespace)
    except msgspec.ValidationError:
        raise NotFound("The URL names no namespace. It reads /mcp/NAMESPACE, such as /mcp/default.") from None
    if not request.operations.settings.gateway:
        raise NotFound("This node runs with --no-gateway. Call through another.", code="no_gateway")
    if request.user is ANONYMOUS:
        raise Unauthorized("These tools need a token that may call, sent as `Authorization: Bearer TOKEN`.")
    request.user.require_call(namespace)
    if (filters := request.query(Filters)).namespace:
        raise InvalidRequest("The namespace goes in the URL's path. Take it out of its query.")
    Selection(filters, None)  # raises if a filter is malformed
    return await _answer(request, namespace, filters, may_call=True)


@adapter.route("GET", WELL_KNOWN, WELL_KNOWN + "/{resource:path}", access="public")
async def protected_resource_metadata(request: WebRequest) -> dict[str, Any]:
    return metadata(request, request.scope["path"].removeprefix(WELL_KNOWN))


def _check_origin(request: WebRequest) -> None:
    """Check the Origin header against DNS rebinding, as MCP requires.

    It is not enough that Origin matches Host, since a rebound name appears in both.
    """
    settings, origin = request.operations.settings, request.headers.get("Origin")
    own = URL(settings.public_url).origin() if settings.public_url else ""
    allowed = {str(url).rstrip("/") for url in (own, *settings.cors_origin) if url}
    if origin is not None and not allowed & {origin, "*"} and not _is_own_address(origin, request):
        raise Forbidden(f"Pages of the origin {origin[:100]!r} may not use MCP here. Allow it with --cors-origin.")


def _is_own_address(origin: str, request: WebRequest) -> bool:
    """Return whether the page came from this server, under a name that DNS cannot rebind."""
    if origin.partition("://")[2] != request.headers.get("Host"):
        return False
    host = URL(base_url(request)).host or ""
    return host == "localhost" or literal_address(host) is not None


async def _answer(request: WebRequest, namespace: str, filters: Filters, *, may_call: bool) -> ASGIApp:
    settings, state = request.operations.settings, request.app.state
    limit = settings.max_message_bytes if may_call else settings.max_request_bytes  # a call may carry files
    body = bytes(await request.payload(Raw, limit=limit))
    if item_count_exceeds(body, MOST_ITEMS):
        raise TooLarge(f"The body has more than the limit of {MOST_ITEMS:,} items. Send so much data as a file.")
    if "mcp_servers" not in state:
        # The SDK is large and slow to import, so load it only when MCP is first used.
        await asyncio.to_thread(import_module, f"{__name__}.server")
    from registry.web.interop.mcp.server import McpRequest, McpServers

    if "mcp_servers" not in state:
        state["mcp_servers"] = McpServers(request.operations)
    return partial(state["mcp_servers"].answer, McpRequest(namespace, filters, body))
