"""The calls that wait for a slot on this node."""

import math
from asyncio import Future
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from registry.domain.slots import StoredTask, Ticket
from registry.protocol.errors import RateLimited


class Choice(NamedTuple):
    agent_id: str
    max_tasks: int  # 0 is no limit


@dataclass(eq=False, slots=True)
class Slot:
    """Room for one task at an agent. It is stored only if the agent has a limit."""

    agent_id: str
    task: StoredTask | None = None


@dataclass(kw_only=True, slots=True)
class SlotRequest:
    owner: str
    namespace: str
    skill: str
    choices: Callable[[], Sequence[Choice]]  # the agents that may take the call now, best first
    deadline: float
    route: Hashable = None  # an owner's requests for a skill have the same choices if their routes are equal
    task_id: str = ""  # set for a message to an existing task
    urgent: bool = False


@dataclass(eq=False, slots=True)
class WaitingCall:
    request: SlotRequest
    ticket: Ticket
    arrived_at: float
    result: Future[Slot | None] = field(default_factory=Future)

    @property
    def is_follow_up(self) -> bool:
        return bool(self.request.task_id)

    @property
    def line_key(self) -> Hashable:
        return self.ticket, self.request.namespace, self.request.skill, self.request.route, self.request.task_id

    def as_task(self, agent_id: str, now: float, shared_slot: str | None = None) -> StoredTask:
        request = self.request
        task = StoredTask(
            owner=request.owner,
            namespace=request.namespace,
            skill=request.skill,
            agent_id=agent_id,
            task_id=request.task_id,
            slot=shared_slot,
            node=self.ticket.node,
            started_at=now,
        )
        task.slot = task.slot or task.id
        return task


@dataclass(slots=True)
class _Line:
    formed_at: float
    served: int = 0
    calls: OrderedDict[WaitingCall, None] = field(default_factory=OrderedDict)


class WaitingRoom:
    """Calls that could go to the same agents share a line, so a round's work grows with the lines, not the calls."""

    def __init__(self) -> None:
        self._lines: dict[Hashable, _Line] = {}

    def __bool__(self) -> bool:
        return bool(self._lines)

    def lines(self) -> list[Iterator[WaitingCall]]:
        # Skip cancelled calls, which stay in their line until their asyncio task next runs.
        return [(call for call in line.calls if not call.result.done()) for line in self._lines.values()]

    def firsts(self) -> list[WaitingCall]:
        return [call for line in self.lines() if (call := next(line, None))]

    def enter(self, call: WaitingCall) -> int:
        """Add a call to its line, and return its position there, counting from 1."""
        calls = self._lines.setdefault(call.line_key, _Line(call.arrived_at)).calls
        calls[call] = None
        return len(calls)

    def leave(self, call: WaitingCall, *, served: bool = False) -> None:
        """Remove a call from its line, if it is still there."""
        if (line := self._lines.get(call.line_key)) and call in line.calls:
            del line.calls[call]
            line.served += served
            if not line.calls:
                del self._lines[call.line_key]

    def refuse_overdue(self, now: float) -> None:
        """Refuse the calls that are past their deadlines.

        `Retry-After` estimates when the rest of the line will be gone.
        """
        for line in self._lines.values():
            overdue = list(takewhile(lambda call: call.request.deadline <= now, line.calls))
            seconds_each = (now - line.formed_at) / max(line.served, 1)
            for call in overdue:
                waited = now - call.arrived_at
                retry_after = max(1, math.ceil(min((len(line.calls) - len(overdue)) * seconds_each, waited)))
                detail = (
                    "Every replica that could take the call is full, and it has waited as long as it may. "
                    f"It was not started. Try again in {retry_after} s."
                )
                if not call.result.done():
                    call.result.set_exception(RateLimited(detail, code="agents_full", retry_after=retry_after))
