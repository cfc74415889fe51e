"""uvicorn's HTTP protocol, with limits on a request's head and on idle connections, and each reply in one write.

uvicorn writes a reply's head and its body separately. For a reply as small as a resolve's, the second system call and
the second packet cost more than all of the registry's own work.
"""

import asyncio
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from registry import descriptors
from registry.web.bodies import HAS_WHOLE_BODY

_LARGEST_HEAD = 128 * 1024
_WRITE_BUFFER = 4096  # what a stream whose reader has stalled may hold, beyond the kernel's buffer


class HttpProtocol(HttpToolsProtocol):
    # With over 30 attributes outside slots, each connection would get a dictionary of 1.6 KB.
    __slots__ = ("_head_bytes", "_is_one_too_many", "cycle", "headers", "parser", "scope", "transport", "url")
    _head_bytes: int
    _is_one_too_many: bool

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._is_one_too_many and self.cycle:
            self.cycle.keep_alive = False
        head_is_complete = self.cycle is not None and self.cycle.scope is self.scope
        if head_is_complete and not self.cycle.more_body:
            self.scope[HAS_WHOLE_BODY] = True  # type: ignore[literal-required]
        self._head_bytes = 0 if head_is_complete else self._head_bytes + len(data)
        if self._head_bytes > _LARGEST_HEAD and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are larger than the limit of {_LARGEST_HEAD:,} bytes.")

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(_WRITE_BUFFER)
        self._head_bytes = 0
        self._is_one_too_many = len(self.connections) > descriptors.for_requests()
        self.transport = cast(asyncio.Transport, _HeadHolder(transport, self.loop))


class _HeadHolder:
    """Holds a reply's head until its body is written, or at most until the event loop's next turn."""

    __slots__ = ("_head", "_soon", "_transport")

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._soon = transport, loop.call_soon
        self._head = b""

    def write(self, data: bytes) -> None:
        if self._head:
            data, self._head = self._head + data, b""
        elif data.startswith(b"HTTP/1.1 2"):
            self._head = data
            self._soon(self._flush)
            return
        self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)

    def _flush(self) -> None:
        if self._head and not self._transport.is_closing():
            self.write(b"")
