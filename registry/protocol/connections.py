"""HTTP/1.1 for calls to agents, on uvicorn's parser. aiohttp or httpx would cost more than all the rest of a call.

It reads from a socket only as fast as its reader takes the body, so a stalled stream holds a few kilobytes.
"""

import asyncio
import ssl
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import httptools

# A connection is reused only while it is fresher than any server's idle timeout, so a break is a real one.
FRESH_SECONDS = 1.0

_READ_BYTES, _STREAM_READ_BYTES = 65_536, 4096
_LARGEST_HEAD = 128 * 1024


class Peer(NamedTuple):
    address: str
    port: int
    tls_name: str | None  # the host for which its certificate must be valid; None for plain HTTP


class ConnectionPool:
    def __init__(self, silent_seconds: float) -> None:
        self.silent_seconds = silent_seconds
        self.buffer = memoryview(bytearray(_READ_BYTES))  # shared, as each read is parsed at once
        self._idle: dict[Peer, list[tuple[float, Connection]]] = {}
        self._sweep: asyncio.TimerHandle | None = None

    def take(self, peer: Peer) -> "Connection | None":
        idle = self._idle.get(peer)
        while idle:
            fresh_until, connection = idle.pop()
            if not connection.transport.is_closing() and connection.loop.time() < fresh_until:
                return connection
            connection.transport.abort()
        return None

    async def connect(self, peer: Peer, tls: ssl.SSLContext | None, **options: Any) -> "Connection":
        _, connection = await asyncio.get_running_loop().create_connection(
            lambda: Connection(self, peer),
            peer.address,
            peer.port,
            ssl=tls if peer.tls_name else None,
            server_hostname=peer.tls_name,
            **options,
        )
        return connection

    def put(self, connection: "Connection") -> None:
        loop = connection.loop
        self._idle.setdefault(connection.peer, []).append((loop.time() + FRESH_SECONDS, connection))
        self._sweep = self._sweep or loop.call_later(FRESH_SECONDS, self._close_stale)

    def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        while self._idle:
            for _, connection in self._idle.popitem()[1]:
                connection.transport.abort()

    def _close_stale(self) -> None:
        loop = asyncio.get_running_loop()
        for idle in self._idle.values():
            while idle and idle[0][0] <= loop.time():
                idle.pop(0)[1].transport.abort()
        self._idle = {peer: idle for peer, idle in self._idle.items() if idle}
        self._sweep = loop.call_later(FRESH_SECONDS, self._close_stale) if self._idle else None


class Connection(asyncio.BufferedProtocol):
    """`request`, then `read` until it gives nothing, and always `release`. They raise `OSError` or `ValueError`."""

    transport: asyncio.Transport

    def __init__(self, pool: ConnectionPool, peer: Peer) -> None:
        self._pool, self.peer, self.loop = pool, peer, asyncio.get_running_loop()
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self.status = 0
        self.headers: dict[bytes, bytes] = {}  # by their names in lower case
        self._body = b""
        self._read_bytes = _READ_BYTES
        self._bytes_without_body = 0
        self._is_complete = True
        self._is_reusable = self._is_paused = False
        self._error: Exception | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._silent_at = 0.0  # when the current wait will have lasted too long

    async def request(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes, *, is_stream: bool = False
    ) -> None:
        """Returns once the response's head has come. A stream is read in small pieces."""
        if not "".join(headers.values()).isprintable():
            raise ValueError("A header holds a control character.")
        fields = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        self.status, self.headers, self._is_complete, self._is_reusable = 0, {}, False, False
        self._read_bytes = _STREAM_READ_BYTES if is_stream else _READ_BYTES
        length = f"Content-Length: {len(body)}\r\n" if method != "GET" else ""
        self.transport.write(f"{method} {target} HTTP/1.1\r\n{fields}{length}\r\n".encode() + body)
        while not self.status:
            await self._wait()

    async def read(self) -> bytes:
        while not (self._body or self._is_complete):
            await self._wait()
        chunk, self._body = self._body, b""
        return chunk

    def release(self) -> None:
        # A server may answer before it has read the whole request.
        if self._is_reusable and not (self._error or self._body or self.transport.get_write_buffer_size()):
            self._resume()
            self._pool.put(self)
        else:
            self.transport.abort()

    async def _wait(self) -> None:
        if self._error:
            raise self._error
        self._resume()
        self._waiter, self._silent_at = self.loop.create_future(), self.loop.time() + self._pool.silent_seconds
        self._timer = self._timer or self.loop.call_at(self._silent_at, self._check_silence)
        await self._waiter

    def _check_silence(self) -> None:
        """One timer serves many waits, as a timer for each would cost more than the wait."""
        self._timer = None
        if self._waiter and not self._waiter.done():
            if self.loop.time() < self._silent_at:
                self._timer = self.loop.call_at(self._silent_at, self._check_silence)
            else:
                self._fail(TimeoutError())

    def _resume(self) -> None:
        if self._is_paused:
            self._is_paused = False
            self.transport.resume_reading()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        self.transport.abort()
        self._wake()

    # What asyncio calls

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._pool.buffer[: self._read_bytes]

    def buffer_updated(self, nbytes: int) -> None:
        self._bytes_without_body += nbytes
        try:
            if self._is_complete or not self._parser or self._bytes_without_body > _LARGEST_HEAD:
                raise httptools.HttpParserError
            self._parser.feed_data(self._pool.buffer[:nbytes])
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail(ValueError("The response is not valid HTTP."))
            return
        if len(self._body) >= self._read_bytes // 2 and not (self._is_complete or self._is_paused):
            self._is_paused = True
            self.transport.pause_reading()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        ends_with_connection = self.headers.keys().isdisjoint((b"content-length", b"transfer-encoding"))
        self._is_complete |= bool(self.status and ends_with_connection and not (exc or self._error))
        if self._timer:
            self._timer.cancel()
        self._error, self._parser = self._error or ConnectionResetError(), None
        self._wake()

    # What the parser calls

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise ValueError("A second response to one request.")

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        assert self._parser
        if (status := self._parser.get_status_code()) >= 200:  # others only announce the response
            self.status = status

    def on_body(self, body: bytes) -> None:
        self._body += body
        self._bytes_without_body = 0

    def on_message_complete(self) -> None:
        assert self._parser
        if self.status:
            self._is_complete, self._bytes_without_body = True, 0
            # After an exception, uvicorn sends a 500 and then closes the connection unannounced.
            self._is_reusable = self._parser.should_keep_alive() and self.status < 500
