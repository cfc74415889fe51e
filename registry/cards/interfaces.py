"""The endpoints that a card advertises, from wherever its dialect keeps them."""

import re
import unicodedata
from collections.abc import Iterator

from registry.cards.dialects import guessed_version, protocol_version, stated_version
from registry.cards.fields import Fields, Vocabulary, fold
from registry.cards.model import BINDINGS, GRPC, HTTP_JSON, JSONRPC, PYTHON_A2A
from registry.cards.problems import Unusable, quote
from registry.cards.urls import has_credentials, split_url
from registry.protocol.schemas import Endpoint

MAX_INTERFACES = 16

_INTERFACE = Vocabulary(
    "url protocolBinding protocolVersion tenant transport",
    endpoint="url",
    uri="url",
    binding="protocolBinding",
    protocol="transport",
    type="transport",
)
_ENDPOINTS = Vocabulary("a2a jsonrpc rpc")
_SPELLINGS = {
    re.compile(r"(a2a|https?)?jsonrpc(v?20?)?((over)?https?)?|a2a"): (JSONRPC,),
    re.compile(r"(https?)?rest(ful|api)?(json)?|https?json(rest)?"): (HTTP_JSON,),
    re.compile(r"grpc"): (GRPC,),
    re.compile(r"pythona2a"): (PYTHON_A2A,),
    re.compile(r"https?"): (JSONRPC, HTTP_JSON),  # it could be either, and the probe will tell
}
_PLACEHOLDER = re.compile(r"(^|[._-])(your|replace|placeholder|changeme)[._-]|(^|\.)example\.(com|org|net)$")


def read_interfaces(card: Fields, dialect: str, max_url_length: int) -> tuple[Endpoint, ...]:
    """Return the card's interfaces, preferred first. Raise `Unusable` unless one can be called or repaired."""
    stated = stated_version(card)
    found: dict[Endpoint, None] = {}
    for entry in _entries(card, "supportedInterfaces"):
        found.update(dict.fromkeys(_read(entry, "url", stated, "1.0", max_url_length)))

    # A card for both old and new clients repeats its interfaces in the old fields, with less detail.
    listed = {interface.url for interface in found if interface.binding in BINDINGS}
    written = bool(card.values.get("supportedInterfaces"))
    for entry, key in _older_entries(card, needed=not listed):
        written = True
        if (url := entry.text(key)) not in listed:
            for interface in _read(entry, key, stated, stated or guessed_version(card), max_url_length):
                own = Endpoint(url, PYTHON_A2A, interface.protocol_version) if dialect == "python-a2a" else interface
                found[own] = None

    if not written:
        fault = "The card names no URL, so the one that serves it is tried"
        card.warn("missing_url", "supportedInterfaces", fault, "List the agent's endpoint in `supportedInterfaces`")
        bindings = (PYTHON_A2A,) if dialect == "python-a2a" else _bindings(card)
        return tuple(Endpoint("", binding, stated or guessed_version(card)) for binding in bindings)
    if len(found) > MAX_INTERFACES:
        card.too_many("supportedInterfaces", MAX_INTERFACES)
    interfaces = tuple(found)[:MAX_INTERFACES]
    if not any(split_url(interface.url, grpc=interface.binding == GRPC) for interface in interfaces):
        fault = (
            "No endpoint can be called: each has a password in it, is in a scheme other than HTTP or gRPC, "
            f"or is longer than {max_url_length:,} characters"
        )
        path = "supportedInterfaces" if card.has("supportedInterfaces") else "url"
        raise Unusable("no_usable_endpoint", path, fault, "Give an http:// or https:// URL without credentials")
    return interfaces


def _entries(card: Fields, key: str) -> Iterator[Fields]:
    for index, written in enumerate(card.items(key)):
        if not isinstance(written, dict):
            card.wrong_type(key, "a list of objects")
            # A bare string is a URL or a binding.
            written = {"url" if isinstance(written, str) and "/" in written else "transport": written}
        entry = Fields(written, _INTERFACE, f"{key}[{index}]", card.warnings)
        if not entry.has("url"):
            entry.values = entry.values | {"url": card.values.get("url")}
        yield entry


def _older_entries(card: Fields, *, needed: bool) -> Iterator[tuple[Fields, str]]:
    """Yield each place outside `supportedInterfaces` that holds a URL, as an object and its key."""
    if needed:
        for entry, key in _invented_entries(card):
            fault = f"A2A has no `{entry.at(key)}`, so other clients will not find this endpoint"
            entry.warn("misplaced_field", key, fault, "Move the endpoint to `supportedInterfaces`")
            yield entry, key
    if card.text("url"):
        yield card, "url"
    for entry in _entries(card, "additionalInterfaces"):
        yield entry, "url"


def _invented_entries(card: Fields) -> Iterator[tuple[Fields, str]]:
    """Yield endpoints from fields that A2A never defined. In such a card, `url` is often just the home page."""
    endpoints = card.values.get("endpoints")
    if isinstance(endpoints, dict):
        for name, url in endpoints.items():
            if fold(name) in _ENDPOINTS.names and isinstance(url, str) and "/" in url and " " not in url:
                yield Fields({fold(name): url}, _ENDPOINTS, "endpoints", card.warnings), fold(name)
                break
    if isinstance(card.values.get("endpoint"), str) and card.text("endpoint"):
        yield card, "endpoint"
    if isinstance(card.values.get("interfaces"), list) and not card.values.get("url"):
        yield from ((entry, "url") for entry in _entries(card, "interfaces") if entry.has("url"))


def _read(entry: Fields, key: str, stated: str, guess: str, max_url_length: int) -> list[Endpoint]:
    url = entry.text(key)
    if has_credentials(url) or len(url) > max_url_length:
        fault = f"A URL with credentials, or of over {max_url_length:,} characters, is left out"
        entry.warn("unusable_url", key, fault, "Give a plain URL, and describe credentials in `securitySchemes`")
        return []
    version = protocol_version(entry.values.get("protocolVersion")) or stated
    if not version:
        fault = f"No version of A2A is stated, so {guess} is assumed"
        entry.warn("missing_protocol_version", "protocolVersion", fault, "Set `protocolVersion` to what it speaks")
    bindings = _bindings(entry)
    _warn_of_url(entry, key, url, grpc=GRPC in bindings)
    return [Endpoint(url, binding, version or guess, entry.label("tenant")) for binding in bindings]


def _bindings(entry: Fields) -> tuple[str, ...]:
    key = next(filter(entry.values.get, ("protocolBinding", "transport")), "preferredTransport")
    written = entry.label(key) or JSONRPC
    if written in BINDINGS:
        return (written,)
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", written).lower())
    for spelling, bindings in _SPELLINGS.items():
        if spelling.fullmatch(letters):
            fault = f"The binding {quote(written)} is read as {' or '.join(bindings)}"
            entry.warn("binding_spelling", key, fault, "Write exactly JSONRPC, HTTP+JSON or GRPC")
            return bindings
    fault = f"The binding {quote(written)} is not one that the registry can probe"
    entry.warn("unknown_binding", key, fault, "Offer JSONRPC, HTTP+JSON or GRPC as well")
    return (written,)


def _warn_of_url(entry: Fields, key: str, text: str, *, grpc: bool) -> None:
    url, fix = split_url(text, grpc=grpc), "Give the full URL at which others reach the agent"
    if url is None:
        entry.warn("unusable_url", key, f"{quote(text)} cannot be called", "Give an http:// or https:// URL")
    elif url.is_local:
        fault = f"{quote(text)} works only on the agent's own machine"
        entry.warn("local_url", key, fault, "Name the host at which others reach the agent")
    elif not url.host or not (url.scheme or grpc):
        entry.warn("incomplete_url", key, f"{quote(text)} is not a full URL", fix)
    elif _PLACEHOLDER.search(url.host):
        entry.warn("placeholder_url", key, f"{quote(text)} looks like a placeholder", "Fill in the agent's real host")
