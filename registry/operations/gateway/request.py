"""A caller's request to a skill."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from registry.calling.a2a.model import A2aOperation
from registry.calling.channel import Channel
from registry.domain.filters import Selection
from registry.domain.permissions import Caller
from registry.domain.tasks import PushConfig
from registry.operations.gateway.call_logging import CallLogging
from registry.operations.gateway.limits import CallBytes
from registry.operations.gateway.task_stores import Scope
from registry.protocol.errors import Forbidden
from registry.protocol.schemas import Match

AGENT_AUTHORIZATION = "Agent-Authorization"  # its value is sent wherever each replica's card asks for it
NOT_STARTED = {"mayHaveStarted": False}


@dataclass(slots=True, eq=False)
class CallRequest:
    """One admitted request, with the state that its relay shares. Get one from `Gateway.admit`."""

    caller: Caller
    namespace: str
    selection: Selection
    held: CallBytes
    logging: CallLogging
    idempotent: bool = False
    attempt_timeout: float | None = None
    idempotency_key: str = ""
    push_config: PushConfig | None = None  # the one that came with the message
    task_is_named: asyncio.Event | None = None  # set up if the task's id must be learned even after the caller leaves
    headers: dict[str, str] = field(default_factory=dict)  # to send to the agent
    extensions: Sequence[str] = ()  # those that the caller asks for
    facts: Callable[[], dict[str, Any]] = NOT_STARTED.copy  # returns what any error must tell the caller
    operation: A2aOperation | None = None  # once it has been read
    match: Match | None = None  # the replica of its latest attempt
    channel: Channel | None = None  # to that replica
    cut_off_by: Forbidden | None = None
    wants_progress: bool = False  # if so, `emit` gets the task's statuses although the reply is not a stream
    is_waiting: bool = False  # whether it is waiting for a slot
    watch_for_hang_up: Callable[[], object] = str  # once called, the call is canceled as soon as its caller leaves

    @property
    def scope(self) -> Scope:
        return self.namespace, self.selection.skill_key or ""

    async def until_it_may_end(self) -> None:
        """After the caller has left, wait until the task's id is known, if it must be found again."""
        if self.task_is_named and self.facts()["mayHaveStarted"]:
            await self.task_is_named.wait()

    def pass_credential(self, credential: str) -> None:
        if not self.selection.filters.owner:
            raise Forbidden(
                "Any publisher in the namespace can offer this skill, and would get `Agent-Authorization`. "
                "Add `?owner=` to the URL, with the owner that may receive it."
            )
        self.headers[AGENT_AUTHORIZATION] = credential
