"""What the adapters share: how a route is declared, how an error takes a protocol's own form, and our address."""

import re
from collections.abc import Callable
from typing import Any, Literal

from litestar import Request, Response
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler, HTTPRouteHandler

from registry.operations import Operations
from registry.protocol.errors import InvalidRequest, RegistryError
from registry.web.errors import as_registry_error, error_headers
from registry.web.request import WebRequest, secret_of

Connection = ASGIConnection[Any, Any, Any, Any]
Access = Literal["public", "read", "write"]
Json = dict[str, Any]

_HOST = re.compile(r"([\w.-]{1,253}|\[[0-9a-fA-F:.]+\])(:\d{1,5})?", re.ASCII)


def base_url(request: WebRequest) -> str:
    """Where this caller reaches the registry."""
    if public_url := request.operations.settings.public_url:
        return public_url.rstrip("/")
    if not _HOST.fullmatch(host := request.headers.get("Host", "")):
        raise InvalidRequest("The Host header is missing, or names no host. Send the registry's host and port in it.")
    return f"{request.scope['scheme']}://{host}"


def bearer_token(connection: Connection) -> str:
    return secret_of(connection.scope["headers"])


class Adapter:
    """A protocol's routes. `error_body` gives an error its form, and `secret` finds a request's token."""

    def __init__(
        self, error_body: Callable[[RegistryError], Json], secret: Callable[[Connection], str] = bearer_token
    ) -> None:
        self.routes: list[HTTPRouteHandler] = []
        self._error_body, self._secret = error_body, secret

    def route(self, method: str, *paths: str, access: Access = "read") -> Callable[[Any], None]:
        """Unless it is `public`, a route needs a token and counts against the token's rate of reads or writes."""
        declare = HTTPRouteHandler(
            list(paths),
            http_method=method,  # type: ignore[arg-type]
            status_code=200,
            guards=[] if access == "public" else [self._guard],
            exception_handlers={Exception: self._refuse},
            opt={"access": access},
        )
        return lambda handler: self.routes.append(declare(handler))

    async def admit(self, connection: Connection, access: Access = "read") -> None:
        """Make the token's caller the request's `user`."""
        operations: Operations = connection.app.state["operations"]
        connection.scope["user"] = caller = await operations.access.authenticate(self._secret(connection))
        (operations.access.writes if access == "write" else operations.access.reads).spend(caller)

    async def _guard(self, connection: Connection, handler: BaseRouteHandler) -> None:
        await self.admit(connection, handler.opt["access"])

    def _refuse(self, request: Request[Any, Any, Any], error: Exception) -> Response[Json]:
        ours = as_registry_error(error)
        return Response(self._error_body(ours), status_code=ours.status, headers=error_headers(ours))


def jsonrpc_error(code: int, message: str, request_id: str | int | None = None) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def jsonrpc_refusal(error: RegistryError) -> Json:
    """For what is refused before its method is known. The HTTP status tells the kind."""
    return jsonrpc_error(-32700 if error.status == 400 else -32600 if error.status < 500 else -32603, error.detail)
