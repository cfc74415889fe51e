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
    route: Hashable = None  # one owner's requests for a skill with equal routes have the same choices
    task_id: str = ""  # of a message to a task that exists
    urgent: bool = False


@dataclass(eq=False, slots=True)
class WaitingCall:
    request: SlotRequest
    ticket: Ticket
    arrived_at: float
    result: Future[Slot | None] = field(default_factory=Future)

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
    """Calls that could go to the same agents stand in one line, so the work of a round grows only with the lines."""

    def __init__(self) -> None:
        self._lines: dict[Hashable, _Line] = {}

    def __bool__(self) -> bool:
        return bool(self._lines)

    def lines(self) -> list[Iterator[WaitingCall]]:
        # A call that has been canceled stays here until its task next runs.
        return [(call for call in line.calls if not call.result.done()) for line in self._lines.values()]

    def firsts(self) -> list[WaitingCall]:
        return [call for line in self.lines() if (call := next(line, None))]

    def enter(self, call: WaitingCall) -> int:
        """Return its position in its line, counting from 1."""
        calls = self._lines.setdefault(call.line_key, _Line(call.arrived_at)).calls
        calls[call] = None
        return len(calls)

    def leave(self, call: WaitingCall, *, served: bool = False) -> None:
        """Nothing happens if it has already left."""
        if (line := self._lines.get(call.line_key)) and call in line.calls:
            del line.calls[call]
            line.served += served
            if not line.calls:
                del self._lines[call.line_key]

    def refuse_overdue(self, now: float) -> None:
        """Each is told to come back when the calls behind it will have left, at the rate that its line has moved."""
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
