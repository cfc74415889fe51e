"""Which owner holds a private endpoint, and which URLs may lead to the same endpoint. Pure.

The gateway can reach private addresses that its callers cannot. Without holds, an owner could register the endpoint of
another owner's agent, and so call that agent through the gateway.
"""

import re
from functools import cached_property
from ipaddress import IPv6Address
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import Struct
from yarl import URL

from registry.cards.model import GRPC, JSONRPC
from registry.domain.address_policy import Address, literal_address
from registry.domain.records import AgentRecord, digest
from registry.domain.urls import base_path
from registry.protocol.schemas import KUBERNETES_NAMESPACE_LABEL, Endpoint

Segments = tuple[str, ...]

_DEEPEST_ROOT = 12
CONTESTED = (
    "Its endpoint is contested: another owner registered it first, so the registry sends this agent no message. "
    "If the endpoint is meant to be shared, ask an admin to allow that."
)


class Route(NamedTuple):
    """Where a request to an endpoint goes, in the form in which two endpoints are compared."""

    host: str
    port: int
    path: Segments
    tenant: Segments
    has_tenant_in_path: bool

    @classmethod
    def of(cls, url: str, tenant: str | None = None, binding: str = JSONRPC) -> "Route":
        parsed = URL(url if "://" in url else f"//{url}")
        host = (parsed.raw_host or "").removesuffix(".")
        address, path = literal_address(host), () if binding == GRPC else segments(parsed.raw_path)
        host = spelled(address) if address else host
        return cls(host, parsed.port or 443, path, segments(tenant or ""), binding not in (JSONRPC, GRPC))

    @property
    def full_path(self) -> Segments:
        return self.path + self.tenant if self.has_tenant_in_path else self.path

    @property
    def climbs(self) -> bool:
        """Whether the path or tenant has `..`. Servers disagree on where that leads, so it may reach any agent."""
        return ".." in self.path + self.tenant

    def site(self, address: Address | None = None) -> str:
        """Return `host:port`, with the given address in place of the host if there is one."""
        return f"{spelled(address) if address else self.host}:{self.port}"


class EndpointHold(Struct, frozen=True, dict=True):
    """An owner's hold on an endpoint at one host and port.

    It outlasts the registration, because the agent's process may still be running.
    """

    id: str
    site: str
    root: str  # the path under which the agent's server answers
    owner: str
    holder: str
    agent_id: str
    url: str
    binding: str
    tenant: str | None
    card_url: str | None  # None unless the endpoint's own host served the card
    card_name: str
    held_at: float

    @classmethod
    def of(cls, agent: AgentRecord, endpoint: Endpoint, site: str, card_name: str, now: float) -> "EndpointHold":
        route, holder, card_url = route_of(endpoint), holder_of(agent), agent.verdict.card_url
        if card_url and Route.of(card_url).site() != route.site():
            card_url = None
        # The folder that contains `.well-known` is taken for the root of the agent's app.
        folder = _folder(card_url) if card_url and "/.well-known/" in card_url else route.path
        return cls(
            id=digest(repr((site, tuple(route), holder)).encode())[:32],
            site=site,
            root=root_key(folder if _is_under(route.path, folder) else route.path),
            owner=agent.owner,
            holder=holder,
            agent_id=agent.id,
            url=endpoint.url,
            binding=endpoint.binding,
            tenant=endpoint.tenant,
            card_url=card_url,
            card_name=card_name,
            held_at=now,
        )

    @cached_property
    def route(self) -> Route:
        return Route.of(self.url, self.tenant, self.binding)

    @property
    def enclosing_roots(self) -> list[str]:
        """The `root` of every hold that may cover this one."""
        path = self.route.full_path[:_DEEPEST_ROOT]
        return [root_key(path[:length]) for length in range(len(path) + 1)]

    @property
    def vouching_card_url(self) -> str | None:
        """The card's URL if the endpoint lies in the card's folder, so that one server answers for both. Else None."""
        folder = _folder(self.card_url or "")
        return self.card_url if ".." not in folder and _is_under(self.route.full_path, folder) else None

    def covers(self, other: "EndpointHold") -> bool:
        """Whether the other endpoint's path and tenant may lead to this one's agent, given that their hosts match."""
        ours, theirs = self.route, other.route
        if ours.path == theirs.path and ours.tenant and theirs.tenant:
            return ours.tenant == theirs.tenant
        return self.root in other.enclosing_roots

    def is_beside(self, other: "EndpointHold") -> bool:
        """Whether this endpoint lies outside the folder of the other's card.

        A proxy may then route the two paths to different agents.
        """
        return bool(other.vouching_card_url) and not _is_under(self.route.path, _folder(other.card_url or ""))


def holder_of(agent: AgentRecord) -> str:
    """Return the name under which the agent holds its endpoints.

    That is its owner, plus its Kubernetes namespace if it has one, since one token registers all the teams of a
    cluster.
    """
    namespace = agent.labels.get(KUBERNETES_NAMESPACE_LABEL)
    return f"{agent.owner}\n{namespace}" if namespace else agent.owner


def route_of(endpoint: Endpoint) -> Route:
    return Route.of(endpoint.url, endpoint.tenant, endpoint.binding)


def spelled(address: Address) -> str:
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or f"[{address}]")
    return str(address)


def segments(path: str) -> Segments:
    """Split a path as the most lenient server would: decoded, lower-cased, with no parameter or empty segment."""
    while (decoded := unquote(path)) != path:
        path = decoded
    names = (part.partition(";")[0].strip().casefold() for part in re.split(r"[/\\]", re.split("[?#\0]", path)[0]))
    return tuple(name for name in names if name not in ("", "."))


def root_key(path: Segments) -> str:
    """Join a path into a key that is short enough for a database index. Truncation only makes a hold cover more."""
    return "/".join(name[:40] for name in path[:_DEEPEST_ROOT])


def _folder(card_url: str) -> Segments:
    url = URL(card_url, encoded=True)
    path = segments(base_path(url))
    return path if "/.well-known/" in url.raw_path and ".well-known" not in path else path[:-1]


def _is_under(path: Segments, folder: Segments) -> bool:
    return path[: len(folder)] == folder
