"""Which headers of a request to an agent its owner, its card or its caller may set. Pure."""

import re
from collections.abc import Collection

AUTHORIZING = ("authorization", "cookie")

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# The headers to which HTTP, gRPC, A2A, tracing and the gateway give a meaning.
_RESERVED = re.compile(
    r"baggage|connection|expect|forwarded|host|idempotency-key|keep-alive|last-event-id|te|traceparent|tracestate"
    r"|trailer|transfer-encoding|upgrade|user-agent|x-request-id|agent-authorization|accept.*|.*-bin"
    r"|(a2a|agent-registry|content|grpc|proxy|x-a2a)-.*"
    # A shared proxy may route by these, and so lead to an endpoint that another owner holds.
    r"|x-forwarded-(host|prefix|uri)|x-(original|rewrite)-ur[il]"
)


def is_header_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def is_reserved(name: str, *, also: Collection[str] = ()) -> bool:
    folded = name.lower().replace("_", "-")  # CGI and WSGI servers confuse the two
    return folded in also or bool(_RESERVED.fullmatch(folded))
