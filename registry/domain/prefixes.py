"""The URL prefixes to which a credential is bound, and which URLs they cover. Pure."""

import re
from urllib.parse import unquote

from yarl import URL

from registry.domain.urls import parse_agent_url
from registry.protocol.errors import InvalidRequest

_GRPC_SCHEME = re.compile(r"^grpc(?=s?://)", re.IGNORECASE)
# Anything that some server reads as the parent folder: `..` between slashes of either kind, also with padding or a
# `;parameter`.
_PARENT_SEGMENT = re.compile(r"[/\\][\x00-\x20]*\.\.[\x00-\x20.]*(?:[/\\;?#]|$)")
_MOST_DECODINGS = 4


def parse_prefix(text: str, max_length: int) -> URL:
    """Parse and normalise a prefix. gRPC is HTTP/2, so `grpcs://` is `https://`, and `grpc://` is `http://`."""
    try:
        url = parse_agent_url(_GRPC_SCHEME.sub("http", text.strip()), max_length)
    except InvalidRequest:
        url = None
    if not url or url.raw_query_string or "#" in text or "*" in text or _may_climb(url):
        # The text is not repeated, since a query or a password in it may be the secret.
        raise InvalidRequest(
            "Each prefix in `for` must be an http(s) URL with no password, query or wildcard, "
            "such as https://agents.example/billing.",
            code="invalid_url",
        )
    return url.with_path(url.raw_path.rstrip("/"), encoded=True)


def covers(prefix: URL, url: URL) -> bool:
    """Whether the URL has the prefix's origin, and its path starts with the prefix's whole segments."""
    if (url.scheme, url.raw_host, url.port) != (prefix.scheme, prefix.raw_host, prefix.port):
        return False
    wanted = _segments(prefix)
    return _segments(url)[: len(wanted)] == wanted and not _may_climb(url)


def _segments(url: URL) -> list[str]:
    return [unquote(segment, errors="surrogateescape") for segment in url.raw_path.rstrip("/").split("/")]


def _may_climb(url: URL) -> bool:
    """Whether a server could read the path as leaving its folder. Each proxy on the way may decode it once more."""
    path = url.raw_path
    for _ in range(_MOST_DECODINGS):
        if _PARENT_SEGMENT.search(path):
            return True
        if (decoded := unquote(path)) == path:
            return False
        path = decoded
    return True
