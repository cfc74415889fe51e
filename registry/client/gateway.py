"""Which calls go through the registry's gateway, and to which of its URLs. No I/O."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

from msgspec.structs import replace

from registry.client.cache import Match, ResolveKey
from registry.client.credentials import Credentials
from registry.protocol import schemas
from registry.protocol.schemas import EVERY_NAMESPACE

_NO_FILTERS = ("skill", "q", "namespace")


class GatewayRoute(NamedTuple):
    match: Match
    replicas: Sequence[Match]
    idempotency_key: str = ""

    @property
    def is_optional(self) -> bool:
        """Whether only a limit asks for it, so that the call may go directly if there is no gateway."""
        return not (self.idempotency_key or any(match.restricted for match in self.replicas))


def choose_route(
    query: ResolveKey, drawn: Match, replicas: Sequence[Match], namespaces: Sequence[str], credentials: Credentials
) -> GatewayRoute | None:
    """Return None if the call goes directly. `namespaces` are those in which the token may call.

    One replica that needs the gateway decides for all, since a direct call could not fail over to it.
    """
    if not namespaces or credentials.covers(drawn.url, drawn.owner):
        return None
    for match in (drawn, *replicas):
        may_call = match.namespace in namespaces or EVERY_NAMESPACE in namespaces
        if (match.restricted or match.limited) and may_call and not credentials.covers(match.url, match.owner):
            return GatewayRoute(through_gateway(match, query), replicas)
    return None


def through_gateway(match: Match, query: ResolveKey = ()) -> Match:
    """The agent as the gateway presents it, which streams and keeps tasks whatever its replicas do."""
    filters = [(name, _text(value)) for name, value in query if name not in _NO_FILTERS]
    path = f"/call/{quote(match.namespace, safe='')}/{quote(match.skill.id, safe='')}/?{urlencode(filters, True)}"
    return replace(match, gateway_path=path, streaming=True, probe="task", leases=0, required_extensions=())


def is_through_gateway(match: schemas.Match) -> bool:
    return isinstance(match, Match) and match.gateway_path is not None


def _text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value
