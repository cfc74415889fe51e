"""A TCP relay on loopback, whose connections can be cut."""

import asyncio
from contextlib import suppress

from tests.support.processes import free_port


class Relay:
    """While `flowing` is clear it passes nothing on, not even a close, like a network that drops every packet."""

    def __init__(self, target_port):
        self.port, self._target_port = free_port(), target_port
        self.flowing = asyncio.Event()
        self._connections = set()

    async def __aenter__(self):
        self.flowing.set()
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.flowing.set()
        self.reset()

    def reset(self):
        for connection in list(self._connections):
            connection.transport.abort()

    async def _relay(self, from_client, to_client):
        with suppress(OSError, asyncio.CancelledError):
            await self.flowing.wait()
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target_port)
            await asyncio.gather(self._copy(from_client, to_server), self._copy(from_server, to_client))
        to_client.close()

    async def _copy(self, reader, writer):
        self._connections.add(writer)
        with suppress(OSError):
            while data := await reader.read(65536):
                await self.flowing.wait()
                writer.write(data)
                await writer.drain()
        await self.flowing.wait()
        self._connections.remove(writer)
        writer.close()
