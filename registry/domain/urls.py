"""An agent's URL: what counts as one, and which spellings are the same agent. Pure."""

import re

from yarl import URL

from registry.domain.records import digest
from registry.protocol.errors import InvalidRequest

CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
CATALOG_PATHS = ("/.well-known/ard.json", "/.well-known/ai-catalog.json")

_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f:.]+", re.ASCII)


def parse_agent_url(text: str, max_length: int) -> URL:
    text = text.strip()
    if len(text) > max_length:
        raise _invalid(f"The URL has {len(text):,} characters; the limit is {max_length:,}.")
    try:
        url = URL(text)
        usable = url.scheme in ("http", "https") and url.port and _HOST.fullmatch(url.raw_host or "")
    except ValueError:
        usable = False
    if not usable or not text.isprintable():
        shown = "That" if "@" in text else repr(text[:100])
        raise _invalid(f"{shown} is no http(s) URL. Give the agent's base URL, such as http://127.0.0.1:9001.")
    if url.user or url.password:
        raise _invalid("The URL holds credentials, and the registry keeps none. Send a guarded card as `card` instead.")
    return url.with_fragment(None)


def base_path(url: URL) -> str:
    """Return the URL's path with no well-known suffix and no trailing slash."""
    path = url.raw_path.rstrip("/")
    return next((path.removesuffix(suffix) for suffix in CARD_PATHS if path.endswith(suffix)), path)


def host_and_port(url: URL) -> str:
    return f"{(url.host_subcomponent or '').removesuffix('.')}:{url.port}"


def is_same_origin(one: URL, other: URL) -> bool:
    """Compare origins. `URL.origin()` will not do, as it treats http://host and http://host:80 as different."""
    return one.scheme == other.scheme and host_and_port(one) == host_and_port(other)


def url_key(namespace: str, url: URL) -> str:
    """Return a key that is the same for a base URL and its card's URL.

    It is a hash because a URL can be too long for a database index.
    """
    spelling = f"{namespace} {url.scheme}://{host_and_port(url)}{base_path(url)}?{url.raw_query_string}"
    return digest(spelling.encode())[:32]


def _invalid(detail: str) -> InvalidRequest:
    return InvalidRequest(detail, code="invalid_url")
