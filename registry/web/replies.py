"""Guards against unread replies. A large reply stays in memory until it is read, so it counts against its owner."""

from typing import Any

from registry.domain.permissions import ANONYMOUS
from registry.operations.access import Access
from registry.protocol.errors import RateLimited
from registry.web.errors import send_problem

_LARGE_BYTES = 65_536


def guard_reply(access: Access, scope: Any, send: Any) -> Any:
    """Wrap `send`, to count large replies until they are read.

    The limit is checked again here, because many reads may have been admitted before any of them had a reply.
    """
    is_refused = False

    async def guarded(message: Any) -> None:
        nonlocal is_refused
        caller = scope.get("user")
        if message["type"] == "http.response.start" and caller and scope["method"] == "GET":
            try:
                access.require_reading(caller)
            except RateLimited as refusal:
                is_refused = True
                await send_problem(send, refusal)
        if is_refused:
            return
        if (size := len(message.get("body", b""))) <= _LARGE_BYTES:
            await send(message)
            return
        owner = (caller or ANONYMOUS).owner
        access.unread_bytes.take(owner, size)
        try:
            await send(message | {"more_body": True})
            await send(message | {"body": b""})  # this blocks until the caller has read the body
        finally:
            access.unread_bytes.release(owner, size)

    return guarded
