"""What `register` returns: the status of a registered agent, and the ways to change or end its lease."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from registry.client import background, sigterm
from registry.client.lease import LeaseKeeper
from registry.client.state import ClientState
from registry.protocol.schemas import AgentRegistration, ProbeMode

if TYPE_CHECKING:
    from typing import Self


class RegisterOptions(TypedDict, total=False):
    namespace: str | None
    weight: int | None
    labels: Mapping[str, str] | None
    card: Mapping[str, Any] | None  # only for a card that the registry cannot fetch
    probe: ProbeMode | None
    pin_origin: bool | None
    check_seconds: int | None  # the interval between the registry's checks
    timeout_seconds: int | None  # how long the agent may take to answer a check
    samples: Sequence[Mapping[str, Any]] | None  # messages that prove that the agent works, in the API's format
    credential: str | None  # the name of a stored credential that the agent needs
    callers: Sequence[str] | None  # the other owners who may call it through the gateway
    context_header: str | None  # the header in which the agent gets a conversation's id
    max_tasks: int | None  # the most tasks that the agent runs at once
    calls_per_minute: int | None  # the limit for each calling owner
    shares_tasks: bool | None  # True if it keeps tasks in one store with your other replicas that set this
    not_ready: str | None  # the reason, for an agent that starts as not ready
    lease_seconds: int  # default 15
    shutdown_grace: float  # seconds to keep serving after SIGTERM has released the lease; default 1
    handle_sigterm: bool  # default True; False leaves every signal alone


def readable_reason(reason: str) -> str:
    """Turn any text, such as an exception's, into a one-line reason that the registry will accept."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in str(reason)).split())
    return line[:200] or "It gave no reason."


class BaseRegistration:
    """Holds a lease until its `with` block ends, it or its client is closed, or the process gets SIGTERM."""

    def __init__(self, state: ClientState, registration: AgentRegistration, shutdown_grace: float | None) -> None:
        """With no `shutdown_grace`, SIGTERM is left alone."""
        self.url = registration.url
        self._state = state
        self._keeper = LeaseKeeper(state.new_link(), registration)
        state.keepers.add(self._keeper)
        background.submit(self._keeper.start())
        if shutdown_grace is not None:
            sigterm.protect(self._keeper, shutdown_grace)

    @property
    def status(self) -> str:
        """The agent's status at the last heartbeat, or `unknown` if the registry is down, `refused` or `released`."""
        return self._keeper.status

    @property
    def reason(self) -> str | None:
        """Why the agent is not live, or what a live agent is waiting for, and what to do about it."""
        return self._keeper.reason

    @property
    def agent_id(self) -> str | None:
        return self._keeper.agent_id

    def set_not_ready(self, reason: str) -> None:
        """Stop the agent being handed out, but keep its lease. Returns at once, from any thread or event loop."""
        background.submit(self._keeper.set_readiness(readable_reason(reason)))

    def set_ready(self) -> None:
        background.submit(self._keeper.set_readiness(None))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url} {self.status}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        background.run(self._detach().release())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await background.run_async(self._detach().release())

    def _detach(self) -> LeaseKeeper:
        sigterm.forget(self._keeper)
        self._state.keepers.discard(self._keeper)
        return self._keeper


class Registration(BaseRegistration):
    def wait_live(self, timeout: float = 30.0) -> Self:
        """Wait until the registry hands the agent out, or raise a `RegistryError` that says why it does not."""
        background.run(self._keeper.wait_live(timeout))
        return self

    def close(self) -> None:
        self.__exit__()


class AsyncRegistration(BaseRegistration):
    async def wait_live(self, timeout: float = 30.0) -> Self:
        """Wait until the registry hands the agent out, or raise a `RegistryError` that says why it does not."""
        await background.run_async(self._keeper.wait_live(timeout))
        return self

    async def close(self) -> None:
        await self.__aexit__()
