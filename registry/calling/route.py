"""A route says how a request reaches its URL. The client and the server each decide their own routes."""

import ssl
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from yarl import URL

# A fault in our own network would also look `silent`. A `broken` request is worth a second try.
FailureKind = Literal["not_allowed", "refused", "silent", "broken", "too_large"]

TIMED_OUT = "did not answer in time"
REFUSED = "refused the connection. Check that the agent listens there"


class Route(NamedTuple):
    tls: ssl.SSLContext | None  # needed only for a URL with TLS
    headers: Mapping[str, str] = {}  # such as a credential that is meant for this URL
    proxy: str | None = None
    # The host's addresses that the address policy allows.
    # Connecting to these and not to the name prevents DNS rebinding. If there are none, the name is looked up as usual.
    addresses: Sequence[str] = ()
    query: Mapping[str, str] = {}  # parameters that replace the URL's own of the same names
    certificate: tuple[bytes, bytes] | None = None  # the key and the chain that `tls` presents, in PEM, for gRPC
    redact: Callable[[bytes], bytes] = bytes  # removes the route's secrets from a reply

    def redact_text(self, text: str) -> str:
        return self.redact(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


Router = Callable[[URL], Awaitable[Route]]  # asked before each request


class OutboundError(Exception):
    """A request got no usable reply. The message completes a sentence that starts with the URL, and quotes no reply."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def parse_url(text: str) -> URL:
    try:
        return URL(text)
    except ValueError:
        raise OutboundError("not_allowed", "is no URL") from None


def http_host(url: URL) -> str:
    if url.scheme not in ("http", "https") or not url.raw_host or url.user or url.password:
        raise OutboundError("not_allowed", "leads to a URL that is not http(s), or that holds a password")
    return url.raw_host
