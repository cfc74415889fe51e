"""Protected resource metadata (RFC 9728), which tells an MCP host where to sign its user in."""

import re
from contextlib import suppress
from typing import Any

from registry.operations.oidc import MCP_PATH
from registry.protocol.errors import InvalidRequest, NotFound
from registry.web.admission import base_url
from registry.web.request import WebRequest

WELL_KNOWN = "/.well-known/oauth-protected-resource"


def metadata(request: WebRequest, path: str) -> dict[str, Any]:
    """Return the metadata of the MCP server at a path, or of the whole registry if the path is empty."""
    settings, issuer = request.operations.settings, request.operations.access.issuer()
    if not issuer:
        raise NotFound("This registry has no single sign-on. Ask an admin for a token.")
    # A host that builds the metadata's URL itself puts the registry's path prefix after the well-known part.
    if not (resource := re.fullmatch(f"(?:{re.escape(settings.path_prefix)})?({MCP_PATH})?/?", path)):
        raise NotFound(f"No MCP server is at that path. Ask for {WELL_KNOWN}/mcp.")
    return {
        "resource": base_url(request) + (resource[1] or ""),
        "resource_name": "Agent Registry",
        "authorization_servers": [issuer],
        "bearer_methods_supported": ["header"],
        **({"scopes_supported": settings.oidc_scope} if settings.oidc_scope else {}),
    }


def challenge(request: WebRequest) -> str:
    """Return the `WWW-Authenticate` header for a 401, which at an MCP server points to its metadata."""
    if request.operations.access.issuer() and re.fullmatch(MCP_PATH, path := request.scope["path"]):
        with suppress(InvalidRequest):  # the request's Host header is unusable
            return f'Bearer resource_metadata="{base_url(request)}{WELL_KNOWN}{path}"'
    return "Bearer"
