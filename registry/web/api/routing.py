"""How a route of the API is declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from litestar.handlers import HTTPRouteHandler
from msgspec import Struct

from registry.domain.permissions import ANONYMOUS, NEEDS_A_TOKEN
from registry.protocol.errors import Forbidden, RegistryError, Unauthorized
from registry.web.admission import admit
from registry.web.queries import NoQuery
from registry.web.request import WebRequest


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
        # A hook rather than a Litestar guard, since Litestar copies the whole handler for each guard on each request.
        before_request=None if declared.public else _admit,  # type: ignore[arg-type]
        opt={"spec": declared},
    )


async def _admit(request: WebRequest) -> None:
    spec: Spec = request.route_handler.opt["spec"]
    caller = await admit(request, writes=spec.costs_a_write)
    if caller is ANONYMOUS and Forbidden in spec.errors:  # public reads do not cover routes that need a right
        raise Unauthorized(NEEDS_A_TOKEN)
    if spec.query is NoQuery:
        request.query(NoQuery)
