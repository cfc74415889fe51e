"""The handle on a registered agent."""

from typing import TypeVar

from registry.client import background, sigterm
from registry.client.engine import Engine
from registry.client.lease import LeaseKeeper, LeaseStatus
from registry.protocol.schemas import AgentRegistration

Handle = TypeVar("Handle", bound="BaseRegistration")


class BaseRegistration:
    """Holds a lease from now until its block ends, it or its client is closed, or the process gets SIGTERM."""

    def __init__(self, engine: Engine, registration: AgentRegistration, shutdown_grace: float) -> None:
        self.url = registration.url
        self._engine = engine
        self._keeper = LeaseKeeper(engine.new_link(), registration)
        engine.keepers.add(self._keeper)
        background.submit(self._keeper.start())
        sigterm.protect(self._keeper, shutdown_grace)

    @property
    def status(self) -> LeaseStatus:
        """The agent's status at the last heartbeat; else `unknown` (the registry is away), `refused` or `released`."""
        return self._keeper.status

    @property
    def reason(self) -> str | None:
        """Why the agent is not live, and what to do about it."""
        return self._keeper.reason

    @property
    def agent_id(self) -> str | None:
        return self._keeper.agent_id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url} {self.status}>"

    def __enter__(self: Handle) -> Handle:
        return self

    def __exit__(self, *_: object) -> None:
        background.run(self._let_go().release())

    async def __aenter__(self: Handle) -> Handle:
        return self

    async def __aexit__(self, *_: object) -> None:
        await background.run_async(self._let_go().release())

    def _let_go(self) -> LeaseKeeper:
        sigterm.forget(self._keeper)
        self._engine.keepers.discard(self._keeper)
        return self._keeper


class Registration(BaseRegistration):
    def wait_live(self, timeout: float = 30.0) -> "Registration":
        """Wait until the registry hands the agent out, or raise a `RegistryError` that says why it does not."""
        background.run(self._keeper.wait_live(timeout))
        return self

    def close(self) -> None:
        self.__exit__()


class AsyncRegistration(BaseRegistration):
    async def wait_live(self, timeout: float = 30.0) -> "AsyncRegistration":
        """Wait until the registry hands the agent out, or raise a `RegistryError` that says why it does not."""
        await background.run_async(self._keeper.wait_live(timeout))
        return self

    async def close(self) -> None:
        await self.__aexit__()
