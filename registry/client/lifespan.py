"""Keeps an ASGI app registered while it runs."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from typing import Any

from registry.client.registration import BaseRegistration, RegisterOptions, readable_reason

AppLifespan = Callable[[Any], AbstractAsyncContextManager[Any]]
AsgiApp = Callable[[Any, Any, Any], Awaitable[None]]


class Lifespan:
    """Registers once the app's own start-up has ended, and releases the lease before its own shutdown begins."""

    def __init__(
        self, register: Callable[..., BaseRegistration], options: RegisterOptions, around: AppLifespan | None
    ) -> None:
        self.registration: BaseRegistration | None = None  # None until the app has started
        self._register, self._options, self._around = register, options, around

    @asynccontextmanager
    async def __call__(self, app: Any) -> AsyncIterator[Any]:
        async with self._around(app) if self._around else nullcontext() as state:
            self.registration = self._register(**self._options)
            async with self.registration:
                yield state

    def wrap(self, app: AsgiApp) -> AsgiApp:
        """Wrap an app that is already built, and return the ASGI app to serve in its place."""

        async def registered_app(scope: Any, receive: Any, send: Any) -> None:
            if scope["type"] == "lifespan":
                await self._run_lifespan(app, scope, receive, send)
            else:
                await app(scope, receive, send)

        return registered_app

    def set_not_ready(self, reason: str) -> None:
        """Like `Registration.set_not_ready`. Before the app has started, it makes the agent start as not ready."""
        self._options["not_ready"] = readable_reason(reason)
        if self.registration:
            self.registration.set_not_ready(reason)

    def set_ready(self) -> None:
        self._options["not_ready"] = None
        if self.registration:
            self.registration.set_ready()

    async def _run_lifespan(self, app: AsgiApp, scope: Any, receive: Any, send: Any) -> None:
        app_has_lifespan = False

        async def release_and_receive() -> Any:
            nonlocal app_has_lifespan
            app_has_lifespan = True
            message = await receive()
            if message["type"] == "lifespan.shutdown":
                await registered.aclose()
            return message

        async def register_and_send(message: Mapping[str, Any]) -> None:
            if message["type"] == "lifespan.startup.complete":
                await registered.enter_async_context(self(app))
            await send(message)

        async with AsyncExitStack() as registered:
            try:
                await app(scope, release_and_receive, register_and_send)
            except Exception:
                if app_has_lifespan:  # otherwise the error is ASGI's way of saying that the app has no lifespan
                    raise
            if not app_has_lifespan:
                for _ in ("startup", "shutdown"):
                    await register_and_send({"type": (await release_and_receive())["type"] + ".complete"})
