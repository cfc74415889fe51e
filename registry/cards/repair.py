"""Where to look for an agent whose card names an address that only works on the agent's own machine."""

import re

from msgspec.structs import replace

from registry.cards.model import GRPC
from registry.cards.problems import quote
from registry.cards.urls import Url, split_url
from registry.protocol.schemas import Endpoint, Problem

_CARD_SUFFIX = re.compile(r"/\.well-known/.*|/[^/]*\.json$")


def candidates(interface: Endpoint, served_from: str, *, pin_origin: bool = False) -> list[Endpoint]:
    """The addresses to probe for an interface, best first. There are none for one that must not be called."""
    grpc = interface.binding == GRPC
    advertised, served = split_url(interface.url, grpc=grpc), split_url(served_from)
    if advertised is None:
        return []
    reachable = bool(advertised.host) and not advertised.is_local
    if served is None or not (served.scheme and served.host) or served.is_wildcard:
        return [interface] if reachable and not pin_origin and (grpc or advertised.scheme) else []

    if grpc:
        urls = [advertised] if reachable and not pin_origin else _grpc_repairs(advertised, served)
    elif pin_origin:
        urls = _at_origin(advertised, served)[:1]
    elif reachable or advertised.origin == served.origin:
        urls = _secure_first(advertised._replace(scheme=advertised.scheme or served.scheme), served)
    else:
        urls = _at_origin(advertised, served)
        if advertised.port:
            urls.append(Url(advertised.scheme or served.scheme, served.host, advertised.port, urls[0].rest))

    distinct: dict[object, Endpoint] = {}
    for url in urls:
        as_written = url == advertised and url.scheme
        distinct.setdefault((url.origin, url.rest), interface if as_written else replace(interface, url=str(url)))
    return list(distinct.values())


def _at_origin(advertised: Url, served: Url) -> list[Url]:
    path = advertised.rest
    if advertised.scheme or advertised.host or advertised.port or path.startswith("/"):
        return [served._replace(rest=path)]
    base = _CARD_SUFFIX.sub("", re.split("[?#]", served.rest, maxsplit=1)[0])
    if path and path[0] not in "?#":
        paths = [f"{base.rstrip('/')}/{path}", f"/{path}"]
    else:
        # An app that is mounted under a path often answers only with the trailing slash.
        paths = [base + path, f"{base.rstrip('/')}/{path}"] if base else [path]
    return [served._replace(rest=rest) for rest in paths]


def _secure_first(advertised: Url, served: Url) -> list[Url]:
    """Behind a proxy that ends TLS, an agent believes that it speaks plain HTTP."""
    if (served.scheme, advertised.scheme) != ("https", "http") or advertised.host != served.host:
        return [advertised]
    at_proxy = served._replace(rest=advertised.rest)
    if advertised.effective_port == 80:
        return [at_proxy, advertised]
    return [advertised._replace(scheme="https"), advertised, at_proxy]


def _grpc_repairs(advertised: Url, served: Url) -> list[Url]:
    """gRPC seldom shares a port with the card, so the advertised port goes first."""
    rest = advertised.rest if advertised.rest.startswith("/") else ""
    own_port = [advertised._replace(host=served.host, rest=rest)] if advertised.port else []
    scheme = served.scheme if advertised.scheme.startswith("http") else advertised.scheme
    return [*own_port, Url(scheme, served.host, served.effective_port, rest)]


def repair_problem(advertised: Endpoint, used: Endpoint) -> Problem | None:
    """What to tell the author when the interface that answered is not the one in the card."""
    if used.url != advertised.url:
        named = quote(advertised.url) if advertised.url else "no URL"
        message = f"The card names {named}, so {quote(used.url)} is used. Put the address that callers use in the card."
        return Problem("warning", "endpoint_repaired", "supportedInterfaces", message)
    # The versions before 1.0 answer the same probe, so it cannot tell them apart.
    if used.protocol_version[:1] != advertised.protocol_version[:1]:
        message = (
            f"The card suggests A2A {advertised.protocol_version}, but the endpoint speaks {used.protocol_version}. "
            "Put that in the interface's `protocolVersion`."
        )
        return Problem("warning", "protocol_version_repaired", "supportedInterfaces", message)
    return None
