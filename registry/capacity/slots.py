"""Gives out slots, in rounds.

A round frees the slots of tasks that have ended, and gives free slots to the calls whose turn it is. For an agent with
`max_tasks`, a round is one transaction, so the limit holds across nodes. Everything that happens during a round is
handled together in the next one, as in group commit.
"""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import filterfalse, takewhile
from weakref import WeakValueDictionary

from registry.capacity.refusals import Load
from registry.capacity.sharing import RENEW_SECONDS, Occupancy, Sharing
from registry.capacity.turns import AgentQueue, take_turns
from registry.capacity.waiting import Choice, Slot, SlotRequest, WaitingCall, WaitingRoom
from registry.domain.records import AgentRecord
from registry.domain.slots import SAMPLES_OWNER, StoredTask, Ticket
from registry.protocol.errors import RegistryUnavailable
from registry.store.database import Database, DatabaseUnavailable
from registry.timeouts import wait_at_most

log = logging.getLogger(__name__)

_ALONE_AFTER_SECONDS = 2.0
_TICK_SECONDS, _TIDY_SECONDS = 0.2, 10.0
_POLL_SECONDS = 0.02  # used when the database cannot notify this node of a free slot

_Grants = dict[WaitingCall, Slot | None]


class Slots:
    def __init__(self, database: Database) -> None:
        self._dialect, self.clock = database.dialect, database.clock
        self.sharing = Sharing(database)
        self.waiting = WaitingRoom()
        self._loads: defaultdict[str, Load] = defaultdict(Load)
        self._tickets: dict[str, list[Ticket]] = {}  # this node's, by agent, in the order of their turns
        self._demand: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._woken = asyncio.Event()
        self._tidied_at = 0.0
        self._is_closing = False

    def take_unlimited(self, agent_id: str) -> Slot | None:
        """Take a slot without a round, at an agent that declares no limit. Return None if it has proved to be full."""
        load = self._loads[agent_id]
        if load.limit < math.inf and (agent_id in self._tickets or load.room(self.clock()) <= 0):
            return None
        load.start()
        return Slot(agent_id)

    async def take(self, request: SlotRequest) -> Slot | None:
        """Wait for a slot, which must be given back. Return None if no agent is left to choose from."""
        if self._is_closing:
            raise _stopping()
        call = WaitingCall(request, Ticket(request.owner, self.sharing.node, request.urgent), self.clock())
        if self.waiting.enter(call) == 1:
            self.wake()
        try:
            return await call.result
        except asyncio.CancelledError:
            if not call.result.cancelled() and not call.result.exception() and (slot := call.result.result()):
                self.free(slot)
            raise
        finally:
            self.waiting.leave(call)

    @asynccontextmanager
    async def for_sample(self, agent: AgentRecord, wait: float) -> AsyncIterator[None]:
        """Hold a slot for a sample, ahead of waiting calls. Raise `RateLimited` after `wait` seconds without one."""
        choices = [Choice(agent.id, agent.max_tasks)]
        request = SlotRequest(
            owner=SAMPLES_OWNER,
            namespace=agent.namespace,
            skill="",
            choices=lambda: choices,
            route=agent.id,
            deadline=self.clock() + wait,
            urgent=True,
        )
        slot = (not agent.max_tasks and self.take_unlimited(agent.id)) or await self.take(request)
        assert slot is not None
        try:
            yield
        finally:
            self.free(slot)

    def take_over(self, task: StoredTask) -> Slot:
        self._loads[task.agent_id].start()
        return Slot(task.agent_id, task)

    def name_task(self, slot: Slot, task_id: str) -> None:
        """Store the task's id, so that another node can watch the task if this one dies."""
        if slot.task and slot.task.task_id != task_id:
            slot.task.task_id = task_id
            self.sharing.hold(slot.task)
            self.wake()

    def free(self, slot: Slot, *, may_run_for: float = 0.0) -> None:
        self._loads[slot.agent_id].end(self.clock(), may_run_for=may_run_for)
        self._release(slot)

    def free_refused(self, slot: Slot, retry_after: float | None = None) -> bool:
        """Give back the slot of a call that the agent refused. Return whether the agent is merely full."""
        load, now = self._loads[slot.agent_id], self.clock()
        is_full = load.refuse(now, retry_after)
        if load.paused_until > now:
            asyncio.get_running_loop().call_later(load.paused_until - now, self.wake)
        self._release(slot)
        return is_full

    def demand(self, agent_id: str) -> asyncio.Event:
        """Return an event that is set while calls are waiting for the agent, on any node."""
        event = self._demand.setdefault(agent_id, asyncio.Event())
        if agent_id in self._tickets:
            event.set()
        return event

    def on_notice(self, node: str) -> None:
        if node == self.sharing.node:
            self.wake()

    def wake(self) -> None:
        self._woken.set()

    def refuse_waiting(self) -> None:
        """Refuse all waiting calls.

        Call this as shutdown begins, so that their callers can go to another node at once.
        """
        self._is_closing = True
        for line in self.waiting.lines():
            for call in line:
                call.result.set_exception(_stopping())

    async def close(self) -> None:
        with suppress(DatabaseUnavailable, TimeoutError):
            async with asyncio.timeout(1):
                await self.sharing.leave()

    async def run(self) -> None:
        while True:
            await self._until_woken()
            try:
                await self._round()
            except DatabaseUnavailable:
                await self._count_alone()
            self._forget_idle_agents()

    async def _count_alone(self) -> None:
        """Give out slots from this node's own counts, until the database is back.

        Calls only wait at first, so a short outage cannot break a limit.
        """
        async with asyncio.TaskGroup() as jobs:
            is_back = jobs.create_task(self.sharing.until_writable())
            is_back.add_done_callback(lambda _: self.wake())
            await asyncio.wait([is_back], timeout=_ALONE_AFTER_SECONDS)
            if not is_back.done():
                log.warning("cannot share slots through the database; this node counts alone until it can")
            while not is_back.done():
                self._round_alone(self._limits(), self.sharing.own_occupancy() if self.waiting else Occupancy())
                await self._until_woken()
        self.waiting.refuse_overdue(self.clock())

    async def _until_woken(self) -> None:
        seconds = _TICK_SECONDS if self._tickets or self.waiting or self._demand else RENEW_SECONDS
        if self.waiting and self.sharing.has_peers and not self._dialect.is_listening:
            seconds = _POLL_SECONDS
        await wait_at_most(self._woken, seconds)
        self._woken.clear()

    async def _round(self) -> None:
        began, limits = self.clock(), self._limits()
        limited = [agent_id for agent_id, limit in limits.items() if limit]
        if not (limited or self._demand or self.sharing.has_news):
            self._round_alone(limits, Occupancy())
            return
        task_ids = {call.request.task_id for call in self.waiting.firsts()} - {""}
        async with self.sharing.round(limited, list(self._demand), task_ids) as occupancy:
            grants = self._assign(limits, occupancy)
        self._hand_out(grants, began)

    def _round_alone(self, limits: Mapping[str, int], occupancy: Occupancy) -> None:
        grants = self._assign(limits, occupancy)
        for task in occupancy.started:
            self.sharing.hold(task)
        self._hand_out(grants, self.clock())

    def _limits(self) -> dict[str, int]:
        """Return the `max_tasks` of each agent that calls are waiting for."""
        return dict(choice for call in self.waiting.firsts() for choice in call.request.choices())

    def _assign(self, limits: Mapping[str, int], occupancy: Occupancy) -> _Grants:
        """Decide which calls go to which agents. The calls are told only once the decision is stored."""
        now, node, grants = self.clock(), self.sharing.node, _Grants()
        queues = {id: AgentQueue(self._tickets.get(id, ())) for id in limits} | occupancy.queues
        for agent_id, limit in limits.items():
            queue = queues[agent_id]
            queue.held = occupancy.in_use.get(agent_id, queue.held)
            queue.free = min(limit - queue.held.total() if limit else math.inf, self._loads[agent_id].room(now))

        @cache
        def choices(call: WaitingCall) -> list[str]:
            return [choice.agent_id for choice in call.request.choices()]

        def is_counted(call: WaitingCall) -> bool:
            return all(agent_id in limits for agent_id in choices(call))

        def needs_no_turn(call: WaitingCall) -> bool:
            return not choices(call) or call.request.task_id in occupancy.slot_of

        def grant(call: WaitingCall, agent_id: str) -> None:
            grants[call] = slot = Slot(agent_id)
            if limits[agent_id]:
                slot.task = call.as_task(agent_id, now, occupancy.slot_of.get(call.request.task_id))
                occupancy.started.append(slot.task)

        for line in self.waiting.lines():
            for call in takewhile(needs_no_turn, takewhile(is_counted, line)):
                grant(call, choices(call)[0]) if choices(call) else grants.setdefault(call)
        lines = [takewhile(is_counted, filterfalse(grants.__contains__, line)) for line in self.waiting.lines()]
        for call, agent_id in take_turns(node, lines, choices, queues):
            grant(call, agent_id)
        self._remember_queues(queues)
        return grants

    def _remember_queues(self, queues: Mapping[str, AgentQueue]) -> None:
        awaited = {agent_id: tickets for agent_id, queue in queues.items() if (tickets := queue.tickets)}
        own = {
            id: [ticket for ticket in tickets if ticket.node == self.sharing.node] for id, tickets in awaited.items()
        }
        self._tickets = {agent_id: tickets for agent_id, tickets in own.items() if tickets}
        for agent_id, event in self._demand.items():
            if agent_id in awaited:
                event.set()
            else:
                event.clear()

    def _hand_out(self, grants: _Grants, began: float) -> None:
        for call, slot in grants.items():
            self.waiting.leave(call, served=True)
            if slot:
                self._loads[slot.agent_id].start()
            if not call.result.done():
                call.result.set_result(slot)
            elif slot:  # its caller left during the commit
                self.free(slot)
        self.waiting.refuse_overdue(began)

    def _forget_idle_agents(self) -> None:
        if (now := self.clock()) >= self._tidied_at + _TIDY_SECONDS:
            self._tidied_at = now
            self._loads = defaultdict(Load, {id: load for id, load in self._loads.items() if not load.is_idle(now)})

    def _release(self, slot: Slot) -> None:
        if slot.task:
            self.sharing.release(slot.task)
        if slot.task or self.waiting:
            self.wake()


def _stopping() -> RegistryUnavailable:
    return RegistryUnavailable("The gateway is stopping, and the call was not started. Send it again.", retry_after=1)
