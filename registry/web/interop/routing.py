"""What the adapters share: how a route is declared, and how an error takes a protocol's own form."""

from collections.abc import Callable
from typing import Any, Literal

from litestar import Response
from litestar.handlers import HTTPRouteHandler

from registry.calling.a2a.reading import JsonObject
from registry.protocol.errors import RegistryError
from registry.web.admission import admit
from registry.web.errors import error_response
from registry.web.interop.protected_resource import challenge
from registry.web.request import WebRequest


class Adapter:
    """One protocol's routes.

    `error_body` formats an error for the protocol. `secret` finds a token that is sent other than as a bearer token.
    """

    def __init__(
        self,
        error_body: Callable[[RegistryError], JsonObject],
        secret: Callable[[WebRequest], str | None] = lambda request: None,
    ) -> None:
        self.routes: list[HTTPRouteHandler] = []
        self._error_body, self._secret = error_body, secret

    def route(
        self, method: str, *paths: str, access: Literal["public", "read", "write"] = "read"
    ) -> Callable[[Any], None]:
        """Declare a route. Unless it is `public`, it needs a token and counts against the read or write rate limit."""

        async def admit_request(request: Any) -> None:
            await admit(request, self._secret(request), writes=access == "write")

        declare = HTTPRouteHandler(
            list(paths),
            http_method=method,  # type: ignore[arg-type]
            status_code=200,
            before_request=None if access == "public" else admit_request,
            exception_handlers={Exception: self._refuse},
            opt={"access": access},
        )
        return lambda handler: self.routes.append(declare(handler))

    def _refuse(self, request: Any, error: Exception) -> Response[JsonObject]:
        response = error_response(error, self._error_body, "application/json")
        if response.status_code == 401:
            response.set_header("WWW-Authenticate", challenge(request))
        return response


def jsonrpc_error(code: int, message: str, request_id: str | int | None = None) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def jsonrpc_refusal(error: RegistryError) -> JsonObject:
    """Format an error that arose before the method was known. The HTTP status decides its JSON-RPC code."""
    return jsonrpc_error(-32700 if error.status == 400 else -32600 if error.status < 500 else -32603, error.detail)
