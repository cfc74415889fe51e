"""Where to look for an agent whose card names a URL that does not work for others."""

import re

from msgspec.structs import replace

from registry.cards.model import GRPC
from registry.cards.problems import quote
from registry.cards.urls import Url, split_url
from registry.protocol.schemas import Endpoint, Problem

_CARD_SUFFIX = re.compile(r"/\.well-known/.*|/[^/]*\.json$")


def candidates(interface: Endpoint, served_from: str, *, pin_origin: bool = False) -> list[Endpoint]:
    """Return the URLs to probe for an interface, best first, or none if it must not be called."""
    return list(_candidates(interface, served_from, pin_origin))


def guesses(interface: Endpoint, served_from: str, *, pin_origin: bool = False) -> list[Endpoint]:
    """Return the candidates that lie outside the URL that served the card, where another agent may be answering."""
    return [candidate for candidate, is_guess in _candidates(interface, served_from, pin_origin).items() if is_guess]


def _candidates(interface: Endpoint, served_from: str, pin_origin: bool) -> dict[Endpoint, bool]:
    grpc = interface.binding == GRPC
    advertised, served = split_url(interface.url, grpc=grpc), split_url(served_from)
    if advertised is None:
        return {}
    reachable = bool(advertised.host) and not advertised.is_local
    if served is None or not (served.scheme and served.host) or served.is_wildcard:
        return {interface: False} if reachable and not pin_origin and (grpc or advertised.scheme) else {}

    if grpc:
        sure, guessed = ([advertised], []) if reachable and not pin_origin else ([], _grpc_repairs(advertised, served))
    elif pin_origin:
        sure, guessed = _at_origin(advertised, served)
    elif reachable or advertised.origin == served.origin:
        sure, guessed = _as_written(advertised._replace(scheme=advertised.scheme or served.scheme), served)
    else:
        sure, guessed = _at_origin(advertised, served)
        if advertised.port and advertised.port != served.effective_port:
            guessed.append(advertised._replace(scheme=advertised.scheme or served.scheme, host=served.host))

    distinct: dict[object, tuple[Endpoint, bool]] = {}
    for url in sure + guessed:
        endpoint = interface if url == advertised and url.scheme else replace(interface, url=str(url))
        distinct.setdefault((url.origin, url.rest), (endpoint, url not in sure))
    return dict(distinct.values())


def _at_origin(advertised: Url, served: Url) -> tuple[list[Url], list[Url]]:
    """Move the advertised path to the origin that served the card. Return the safe URLs, and the guesses.

    The safe ones are under the card's own prefix, which a proxy may have stripped. The guess omits that prefix.
    """
    prefix, (path, query) = _prefix(served), _split(advertised.rest)
    if not path:
        # An app that is mounted under a path often answers only with the trailing slash.
        paths = [prefix, prefix.rstrip("/") + "/"] if prefix else [""]
    else:
        path, prefix = "/" + path.removeprefix("/"), prefix.rstrip("/")
        paths = [*_overlaid(prefix, path), prefix + path][: 1 if f"{path}/".startswith(f"{prefix}/") else 2]
    # If the card's `.well-known` folder is under a prefix, the root of the origin belongs to another app.
    is_anothers_root = path in ("", "/") and (not advertised.host or "/.well-known/" in served.rest)
    guessed = [] if is_anothers_root else [served._replace(rest=path + query)]
    return [served._replace(rest=path + query) for path in paths], guessed


def _as_written(advertised: Url, served: Url) -> tuple[list[Url], list[Url]]:
    """Return the safe URLs and the guesses for an advertised URL that looks usable.

    An agent that builds its URL from the Host header misses a proxy's prefix, so that is tried too.
    """
    urls = _secure_first(advertised, served)
    prefix, (path, query) = _prefix(served).rstrip("/"), _split(advertised.rest)
    if urls[0].origin != served.origin or not prefix or "/.well-known/" not in served.rest:
        return urls, []
    if path in ("", "/"):
        return _at_origin(advertised, served)[0], urls
    return urls + [served._replace(rest=overlaid + query) for overlaid in _overlaid(prefix, path)], []


def _overlaid(prefix: str, path: str) -> list[str]:
    """Join a prefix and a path where they overlap, if they do: `/team/a2a` and `/a2a/rpc` give `/team/a2a/rpc`."""
    starts = (slash.start() for slash in re.finditer("/", prefix))
    return [prefix[:start] + path for start in starts if f"{path}/".startswith(f"{prefix[start:]}/")][:1]


def _prefix(served: Url) -> str:
    return _CARD_SUFFIX.sub("", _split(served.rest)[0])


def _split(rest: str) -> tuple[str, str]:
    path = re.split("[?#]", rest, maxsplit=1)[0]
    return path, rest[len(path) :]


def _secure_first(advertised: Url, served: Url) -> list[Url]:
    """Put HTTPS variants first if the card came over HTTPS. An agent behind a TLS proxy advertises plain HTTP."""
    if (served.scheme, advertised.scheme) != ("https", "http") or advertised.host != served.host:
        return [advertised]
    at_proxy = served._replace(rest=advertised.rest)
    if advertised.effective_port == 80:
        return [at_proxy, advertised]
    return [advertised._replace(scheme="https"), advertised, at_proxy]


def _grpc_repairs(advertised: Url, served: Url) -> list[Url]:
    """Return URLs to try at the card's host. gRPC seldom shares the card's port, so the advertised one goes first."""
    rest = advertised.rest if advertised.rest.startswith("/") else ""
    own_port = [advertised._replace(host=served.host, rest=rest)] if advertised.port else []
    scheme = served.scheme if advertised.scheme.startswith("http") else advertised.scheme
    return [*own_port, Url(scheme, served.host, served.effective_port, rest)]


def repair_problem(advertised: Endpoint, used: Endpoint) -> Problem | None:
    """Return a warning if the interface that answered differs from the one in the card, or else None."""
    if used.url != advertised.url:
        named = quote(advertised.url) if advertised.url else "no URL"
        message = f"The card names {named}, so {quote(used.url)} is used. Put the URL that callers use in the card."
        return Problem("warning", "endpoint_repaired", "supportedInterfaces", message)
    # The versions before 1.0 answer the same probe, so it cannot tell them apart.
    if used.protocol_version[:1] != advertised.protocol_version[:1]:
        message = (
            f"The card suggests A2A {advertised.protocol_version}, but the endpoint speaks {used.protocol_version}. "
            "Put that in the interface's `protocolVersion`."
        )
        return Problem("warning", "protocol_version_repaired", "supportedInterfaces", message)
    return None
