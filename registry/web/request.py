"""A request as the handlers see it, and how a route is declared."""

import json
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from litestar import Request
from litestar.datastructures import State
from litestar.exceptions import InternalServerException
from litestar.handlers import HTTPRouteHandler
from litestar.types import Receive
from msgspec import Struct

from registry.cards import nesting_exceeds
from registry.domain.permissions import ANONYMOUS, NEEDS_A_TOKEN, Caller
from registry.operations import Operations
from registry.protocol.errors import Forbidden, InvalidRequest, RegistryError, TooLarge, Unauthorized
from registry.protocol.schemas import explain
from registry.web.queries import NoQuery, Query, parse_query

Body = TypeVar("Body")


class WebRequest(Request[Caller, None, State]):
    """`user` is the caller, once `authenticate` has run."""

    @property
    def operations(self) -> Operations:
        operations: Operations = self.app.state["operations"]
        return operations

    def query(self, shape: type[Query]) -> Query:
        return parse_query(self.scope["query_string"], shape)

    async def stream(self) -> AsyncGenerator[bytes, None]:
        try:
            async for chunk in super().stream():
                yield chunk
        except InternalServerException:  # how Litestar says that the client hung up, which is no fault of ours
            raise InvalidRequest("The body is cut off. Send it again.") from None

    async def content(self, limit: int) -> bytes:
        """The body, or its start if it is longer: up to one byte past the limit."""
        content = bytearray()
        async for chunk in self.stream():
            content += chunk
            if len(content) > limit:
                break
        return bytes(content[: limit + 1])

    async def payload(self, shape: type[Body]) -> Body:
        """The body as JSON, whatever its Content-Type: `curl -d` sends another."""
        settings = self.operations.settings
        content = await self.content(settings.max_request_bytes)
        if len(content) > settings.max_request_bytes:
            raise TooLarge(f"The body is larger than the limit of {settings.max_request_bytes:,} bytes.")
        if nesting_exceeds(content, settings.max_nesting):
            raise InvalidRequest(f"The body is nested deeper than the limit of {settings.max_nesting}.")
        try:
            return msgspec.json.decode(content.decode(json.detect_encoding(content)), type=shape)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InvalidRequest(f"The body is wrong: {explain(error)}.") from None

    async def dropped(self) -> None:
        await until_dropped(self.receive)


async def until_dropped(receive: Receive) -> None:
    """Returns when the client hangs up."""
    while (await receive())["type"] != "http.disconnect":
        pass


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What OpenAPI says of a route, beside its handler's name and docstring."""

    query: type[Struct] = NoQuery
    body: Any = None  # a type, or `bytes` for any content
    body_media_type: str = "application/json"
    reply: Any = None
    media_type: str = "application/json"
    statuses: Sequence[int] = (200,)
    errors: Sequence[type[RegistryError]] = ()
    example: Any = None  # of the body
    public: bool = False
    costs_a_write: bool = False


def route(method: str, path: str, **spec: Any) -> Callable[[Any], HTTPRouteHandler]:
    """Declare a route. Unless it is `public`, it needs a token and counts against the token's rate."""
    declared = Spec(**spec)
    return HTTPRouteHandler(
        path,
        http_method=method,  # type: ignore[arg-type]
        status_code=declared.statuses[0],
        media_type=declared.media_type,
        # Not a guard, since Litestar copies the whole handler for each guard of each request.
        before_request=None if declared.public else authenticate,  # type: ignore[arg-type]
        opt={"spec": declared},
    )


async def authenticate(request: WebRequest) -> None:
    access = request.operations.access
    spec: Spec = request.route_handler.opt["spec"]
    request.scope["user"] = caller = await access.authenticate(secret_of(request.scope["headers"]))
    if caller is ANONYMOUS and Forbidden in spec.errors:  # public reads open no route that takes a right
        raise Unauthorized(NEEDS_A_TOKEN)
    (access.writes if spec.costs_a_write else access.reads).spend(caller)
    if spec.query is NoQuery:
        request.query(NoQuery)


def secret_of(headers: Iterable[tuple[bytes, bytes]]) -> str:
    """The bearer token of a request, or an empty string."""
    for name, value in headers:
        if name == b"authorization":
            scheme, _, secret = value.decode("latin-1").partition(" ")
            return secret.strip() if scheme.lower() == "bearer" else ""
    return ""
