"""Lets the worker processes of one node query each other, over Unix sockets in a private folder."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 3


class Siblings:
    def __init__(self, folder: Path) -> None:
        self._folder, self._own_socket = folder, folder / str(os.getpid())

    @asynccontextmanager
    async def answering(self, answer: Callable[[bytes], bytes]) -> AsyncIterator[None]:
        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with closing(writer), suppress(OSError):
                writer.write(answer(await reader.read()))
                await writer.drain()

        with closing(await asyncio.start_unix_server(serve, self._own_socket)):
            yield

    async def ask(self, question: bytes) -> list[bytes]:
        """Send a question to the other running workers, and return their answers."""
        others = [path for path in self._folder.glob("*") if path != self._own_socket]
        return [answer for answer in await asyncio.gather(*(_ask(path, question) for path in others)) if answer]


async def _ask(path: Path, question: bytes) -> bytes | None:
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            reader, writer = await asyncio.open_unix_connection(path)
            with closing(writer):
                writer.write(question)
                writer.write_eof()
                return await reader.read()
    except (ConnectionRefusedError, FileNotFoundError):
        return None  # that worker has ended
    except OSError as error:
        log.warning("a worker did not answer", extra={"worker": path.name, "cause": repr(error)})
        return None
