"""Gets the registry's token from a function, for a token that is rotated or expires while the program runs."""

import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from registry.protocol.errors import ConfigurationError, RegistryUnavailable

if TYPE_CHECKING:  # the CLI starts faster without this import
    import asyncio

log = logging.getLogger("registry.client")

Token = str | Callable[[], str | Awaitable[str]]

_SECONDS_FOR_FIRST = 30.0
_SECONDS_FOR_NEXT = 1.0  # a heartbeat cannot wait, and the last token probably still works


class TokenFunction:
    """Calls the function before each request.

    While it fails or is slow, the last token that it returned stays in use.
    """

    def __init__(self, function: Callable[[], str | Awaitable[str]]) -> None:
        self._function = function
        self._token = ""
        self._fault = "it did not return in time"
        self._is_failing = False
        self._running: asyncio.Task[None] | None = None

    def get(self) -> str:
        try:
            self._take(self._function())
        except Exception as error:
            self._fail(error)
        return self._latest()

    async def get_async(self) -> str:
        """Return the token. Concurrent requests share one call, so a function that hangs holds only one thread."""
        import asyncio

        running = self._running
        if not running or running.done() or running.get_loop() is not asyncio.get_running_loop():  # as after a fork
            running = self._running = asyncio.create_task(self._call())
        await asyncio.wait([running], timeout=_SECONDS_FOR_NEXT if self._token else _SECONDS_FOR_FIRST)
        return self._latest()

    async def _call(self) -> None:
        import asyncio

        try:
            result = await asyncio.to_thread(self._function)
            self._take(await result if isinstance(result, Awaitable) else result)
        except Exception as error:
            self._fail(error)

    def _take(self, result: object) -> None:
        if not (isinstance(result, str) and result.strip()):
            raise ConfigurationError("It must return the token, as text that is not empty.")
        self._token, self._is_failing = checked_token(result), False

    def _fail(self, error: Exception) -> None:
        self._fault = f"{type(error).__name__}: {str(error).rstrip('.')}"
        if self._token and not self._is_failing:
            log.warning("The token function failed, so its last token stays in use. %s.", self._fault)
        self._is_failing = True

    def _latest(self) -> str:
        if not self._token:
            raise RegistryUnavailable(f"The token function has given no token ({self._fault}).")
        return self._token


def checked_token(token: str) -> str:
    if not (token.strip().isascii() and token.strip().isprintable()):
        raise ConfigurationError("The registry's token has a character that no token has. Copy it again.")
    return token.strip()
