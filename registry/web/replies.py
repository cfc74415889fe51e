"""Sending a large reply. It stays in memory until its caller has read it, so it counts against that caller's owner."""

from typing import Any

from registry.domain.permissions import ANONYMOUS
from registry.operations.access import Access
from registry.protocol.errors import RateLimited
from registry.web.errors import send_problem

_LARGE_BYTES = 65_536


def guard_reply(access: Access, scope: Any, send: Any) -> Any:
    """Wrap `send`. A read that was let in along with many others is refused here, before it adds to what they hold."""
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
            await send(message | {"body": b""})  # the server makes this wait until the caller has read the rest
        finally:
            access.unread_bytes.release(owner, size)

    return guarded
