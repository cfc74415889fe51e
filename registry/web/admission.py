"""Admits a request: authenticates its caller and applies the rate limits. Also finds the registry's public URL."""

import re
from collections.abc import Iterable

from registry.domain.permissions import Caller
from registry.protocol.errors import InvalidRequest
from registry.web.request import WebRequest

_HOST = re.compile(r"([\w.-]{1,253}|\[[0-9a-fA-F:.]+\])(:\d{1,5})?", re.ASCII)


async def admit(request: WebRequest, secret: str | None = None, *, writes: bool = False) -> Caller:
    """Authenticate the request, set its `user` and apply the rate limits. `secret` defaults to the bearer token."""
    access = request.operations.access
    caller = await access.authenticate(bearer_token(request.scope["headers"]) if secret is None else secret)
    request.scope["user"] = caller
    access.spend(caller, writes=writes)
    access.require_reading(caller)
    return caller


def bearer_token(headers: Iterable[tuple[bytes, bytes]]) -> str:
    """Return the bearer token, or an empty string if there is none."""
    for name, value in headers:
        if name == b"authorization":
            scheme, _, secret = value.decode("latin-1").partition(" ")
            return secret.strip() if scheme.lower() == "bearer" else ""
    return ""


def base_url(request: WebRequest) -> str:
    """Return the registry's URL as this caller knows it, with no trailing slash."""
    if public_url := request.operations.settings.public_url:
        return public_url.rstrip("/")
    if not _HOST.fullmatch(host := request.headers.get("Host", "")):
        raise InvalidRequest("The Host header is missing, or names no host. Send the registry's host and port in it.")
    return f"{request.scope['scheme']}://{host}"
