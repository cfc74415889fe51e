"""Decides which calls go through the registry's gateway, and builds their URLs there. It does no I/O."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

from msgspec.structs import replace

from registry.client.cache import Match, ResolveKey
from registry.client.credentials import Credentials
from registry.protocol import schemas
from registry.protocol.schemas import EVERY_NAMESPACE

_NOT_FILTERS = ("skill", "q", "namespace")


class GatewayRoute(NamedTuple):
    match: Match
    replicas: Sequence[Match]
    idempotency_key: str = ""

    @property
    def is_optional(self) -> bool:
        """Whether the gateway is needed only to enforce a limit, so that the call may go directly if it is down."""
        return not (self.idempotency_key or any(match.restricted for match in self.replicas))


def choose_route(
    query: ResolveKey, drawn: Match, replicas: Sequence[Match], namespaces: Sequence[str], credentials: Credentials
) -> GatewayRoute | None:
    """Return the route through the gateway, or None if the call goes directly.

    `namespaces` are those in which the token may call.
    If any replica needs the gateway, the call uses it, since a direct call could not fail over to that replica.
    """
    if not namespaces or credentials.covers(drawn.url, drawn.owner):
        return None
    for match in (drawn, *replicas):
        may_call = match.namespace in namespaces or EVERY_NAMESPACE in namespaces
        if (match.restricted or match.limited) and may_call and not credentials.covers(match.url, match.owner):
            return GatewayRoute(through_gateway(match, query), replicas)
    return None


def through_gateway(match: Match, query: ResolveKey = ()) -> Match:
    """Return the match as the gateway presents it. The gateway streams and keeps tasks whatever its replicas do."""
    filters = [(name, _text(value)) for name, value in query if name not in _NOT_FILTERS]
    path = f"/call/{quote(match.namespace, safe='')}/{quote(match.skill.id, safe='')}/?{urlencode(filters, True)}"
    return replace(match, gateway_path=path, streaming=True, probe="task", leases=0, required_extensions=())


def is_through_gateway(match: schemas.Match) -> bool:
    return isinstance(match, Match) and match.gateway_path is not None


def _text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value
