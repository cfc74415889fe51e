"""What the adapters share: how a route is declared, and how an error takes a protocol's own form."""

from collections.abc import Callable
from typing import Any, Literal

from litestar import Request, Response
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler, HTTPRouteHandler

from registry.api.call import secret_of
from registry.api.problems import as_registry_error, error_headers
from registry.errors import RegistryError
from registry.operations import Operations

Connection = ASGIConnection[Any, Any, Any, Any]
Access = Literal["public", "read", "write"]
Json = dict[str, Any]


def bearer_token(connection: Connection) -> str:
    return secret_of(connection.scope["headers"])


class Protocol:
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
