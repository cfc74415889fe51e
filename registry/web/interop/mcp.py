"""MCP over streamable HTTP. Every request stands alone, so any node may answer it."""

import asyncio
from typing import TYPE_CHECKING

from litestar import Response
from msgspec import Raw

from registry.operations import Operations
from registry.web.interop.routing import Adapter, jsonrpc_refusal
from registry.web.request import WebRequest

if TYPE_CHECKING:
    from registry.web.interop.mcp_server import McpServer

adapter = Adapter(jsonrpc_refusal)


@adapter.route("POST", "/mcp")
async def mcp(request: WebRequest) -> Response[bytes]:
    body, state = bytes(await request.payload(Raw)), request.app.state
    if "mcp_server" not in state:
        state["mcp_server"] = await asyncio.to_thread(_load, request.operations)
    server: McpServer = state["mcp_server"]
    return await server.answer(request, body)


def _load(operations: Operations) -> "McpServer":
    # The SDK is slow to import and large, which only a registry with MCP users should pay for.
    from registry.web.interop.mcp_server import McpServer

    return McpServer(operations)
