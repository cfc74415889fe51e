"""A caller's request to a skill."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from registry.calling.a2a.model import A2aOperation
from registry.domain.filters import Selection
from registry.domain.permissions import Caller
from registry.domain.tasks import PushConfig
from registry.operations.gateway.call_logging import CallLogging
from registry.operations.gateway.limits import CallBytes
from registry.operations.gateway.task_stores import Scope
from registry.protocol.errors import Forbidden
from registry.protocol.schemas import Match

AGENT_AUTHORIZATION = "Agent-Authorization"  # each replica gets its value where its own card asks for it
NOT_STARTED = {"mayHaveStarted": False}


@dataclass(slots=True, eq=False)
class CallRequest:
    """Get one from `Gateway.admit`."""

    caller: Caller
    namespace: str
    selection: Selection
    held: CallBytes
    logging: CallLogging
    idempotent: bool = False
    idempotency_key: str = ""
    push_config: PushConfig | None = None  # that came with its message
    task_is_named: asyncio.Event | None = None  # given if the task must be found again, even if the caller leaves
    headers: dict[str, str] = field(default_factory=dict)  # for the agent
    extensions: Sequence[str] = ()  # that the caller asks for
    activated_extensions: Callable[[], str] = str  # the header in which the agent has named those that it used
    facts: Callable[[], dict[str, Any]] = NOT_STARTED.copy  # that every error must tell, whatever cuts the call short
    operation: A2aOperation | None = None  # once it has been read
    match: Match | None = None  # the replica of its latest attempt
    cut_off_by: Forbidden | None = None
    wants_progress: bool = False  # so `emit` gets the task's ids and statuses, though the reply comes whole
    is_waiting: bool = False  # for a slot
    watch_for_hang_up: Callable[[], object] = str  # from now on, the call is canceled as soon as its caller leaves

    @property
    def scope(self) -> Scope:
        return self.namespace, self.selection.skill_key or ""

    async def until_it_may_end(self) -> None:
        """For a call whose caller has left."""
        if self.task_is_named and self.facts()["mayHaveStarted"]:
            await self.task_is_named.wait()

    def pass_credential(self, credential: str) -> None:
        if not self.selection.filters.owner:
            raise Forbidden(
                "Any publisher in the namespace can offer this skill, and would get `Agent-Authorization`. "
                "Add `?owner=` to the URL, with the owner that may receive it."
            )
        self.headers[AGENT_AUTHORIZATION] = credential
