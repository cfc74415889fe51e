"""Guards against slow request bodies. The sender controls the pace, so the wait has a deadline and a memory limit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from registry.domain.permissions import ANONYMOUS, Caller
from registry.fairness import ShareExceeded, Shares
from registry.operations import Operations
from registry.protocol.errors import RateLimited, RegistryUnavailable, RequestTimeout
from registry.settings import MIB

# The server sets this scope key if the whole body arrived with the headers. Most do, and need no guard.
HAS_WHOLE_BODY = "has_whole_body"

_LONGEST_PAUSE = 30.0
_SLOWEST_BYTES_PER_SECOND = 16 * 1024
_MOST_BYTES = 512 * MIB
_GRACE_SECONDS = 2.0  # how long a body may still take once shutdown begins


class Bodies:
    def __init__(self, operations: Operations) -> None:
        self._access = operations.access
        self._bytes = Shares(_MOST_BYTES)
        # A larger body is either a call, whose bytes the gateway counts, or an import, which is written to disk.
        self._most_counted = 3 * max(operations.settings.max_request_bytes, operations.settings.max_card_bytes)

    def guard(self, scope: Any, receive: Any) -> Any:
        """Wrap `receive`, so that it raises if the body is late, or if the token has ended in the meantime."""
        if HAS_WHOLE_BODY in scope:
            return receive
        received, waited, is_complete = 0, 0.0, False
        # The gateway counts a tool call's files only once the body has been read.
        most_counted = _MOST_BYTES if scope["path"].startswith("/mcp") else self._most_counted

        async def guarded() -> Any:
            nonlocal received, waited, is_complete
            if is_complete:
                return await receive()
            caller, message, started = scope.get("user") or ANONYMOUS, None, time.monotonic()
            seconds = _LONGEST_PAUSE + min(0, received / _SLOWEST_BYTES_PER_SECOND - waited)
            with self._waiting(caller, min(received, most_counted)):
                async with self._access.held_open(caller, seconds, grace=_GRACE_SECONDS):
                    message = await receive()
            self._access.require_current(caller)
            waited += time.monotonic() - started
            if message is None:
                raise self._cut_short(was_late=time.monotonic() - started >= seconds - 0.01)
            received += len(message.get("body", b""))
            is_complete = not message.get("more_body")
            return message

        return guarded

    @contextmanager
    def _waiting(self, caller: Caller, received: int) -> Iterator[None]:
        # These waits are short, so they get a larger share.
        # An owner whose leases and streams fill its usual share of connections can still send a body.
        with self._access.connection(caller, greed=8):
            try:
                self._bytes.take(caller.owner, size := min(received, _MOST_BYTES // 8))
            except ShareExceeded:
                raise RateLimited("Too many of this owner's requests are half sent.", retry_after=1) from None
            try:
                yield
            finally:
                self._bytes.release(caller.owner, size)

    def _cut_short(self, *, was_late: bool) -> Exception:
        if not was_late:
            detail = "The request was cut off, as the registry is stopping or the token has changed. Send it again."
            return RegistryUnavailable(detail, retry_after=1)
        return RequestTimeout(
            f"The body came too slowly. It may pause for {_LONGEST_PAUSE:g} s, and must then keep up "
            f"{_SLOWEST_BYTES_PER_SECOND // 1024} KiB a second. Send it again."
        )
