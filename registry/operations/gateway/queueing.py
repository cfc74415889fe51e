"""Manages one message's slot: waits for it, holds it while the task runs, and gives it back."""

import asyncio
from collections.abc import Callable

from registry.calling.a2a.model import TaskEvent
from registry.calling.attempt import Attempt
from registry.capacity.waiting import Choice, Slot, SlotRequest
from registry.operations.gateway.capacity import Capacity
from registry.operations.gateway.placing import Choices
from registry.operations.gateway.request import CallRequest
from registry.protocol.schemas import Match

_Shown = Callable[[Attempt], TaskEvent]


class Queueing:
    """Take a slot before each attempt, and then `run` the attempt.

    `task_id` is set for a message to an existing task.
    """

    def __init__(self, capacity: Capacity, request: CallRequest, task_id: str) -> None:
        self._capacity, self._slots, self._request, self._task_id = capacity, capacity.slots, request, task_id
        self._slot: Slot | None = None
        self._owes_quota, self._is_urgent = not task_id, False
        self._waited = 0.0  # seconds

    def take_at_once(self, match: Match) -> bool:
        """Take a slot with no wait, if the skill has no quota and the replica has no limit and is not full."""
        capacity = self._capacity
        if not (capacity.max_tasks(match) or (self._owes_quota and capacity.calls_per_minute(match))):
            self._slot = self._slots.take_unlimited(match.agent_id)
        return self._slot is not None

    async def take(self, placed: Match, choices: Choices) -> Match | None:
        """Wait for the first of the choices that has a free slot. Return None if there are no choices left."""
        self._request.watch_for_hang_up()
        if self._owes_quota:
            await self._capacity.spend_quota(self._request.caller.owner, placed)
            self._owes_quota = False
        while slot := await self._wait(placed, choices):
            self._is_urgent = True  # it has had its turn, so it goes first if it must wait again
            # Check the choices again, since an earlier call may have used up an ejected replica's one trial.
            if match := next((match for match in choices.current() if match.agent_id == slot.agent_id), None):
                self._slot = slot
                return match
            self._slots.free(slot)
        return None

    def give_back(self) -> None:
        """Free a slot that no attempt has used."""
        if slot := self._slot:
            self._slot = None
            self._slots.free(slot)

    async def run(self, attempt: Attempt, shown: _Shown) -> None:
        """Run an attempt in the slot. `shown` returns the attempt's task, with the ids by which the caller knows it."""
        slot, self._slot = self._slot, None
        assert slot is not None
        if slot.task:
            await _LimitedAttempt(self._capacity, self._request, slot, attempt, shown).run()
            return
        try:
            await attempt.run()
        finally:
            self._capacity.end_attempt(slot, attempt)

    async def _wait(self, placed: Match, choices: Choices) -> Slot | None:
        capacity, request, began = self._capacity, self._request, self._slots.clock()
        asking = SlotRequest(
            owner=request.caller.owner,
            namespace=request.namespace,
            skill=request.selection.skill_key or "",
            choices=lambda: [Choice(match.agent_id, capacity.max_tasks(match)) for match in choices.current()],
            route=choices.key,
            deadline=began + capacity.settings.max_wait - self._waited,
            task_id=self._task_id,
            urgent=self._is_urgent,
        )
        request.is_waiting = True
        try:
            with capacity.waits.counted(placed):
                return await self._slots.take(asking)
        finally:
            request.is_waiting = False
            self._waited += (seconds := self._slots.clock() - began)
            request.logging.queued(seconds)


class _LimitedAttempt:
    """An attempt at an agent with `max_tasks`.

    It learns the task's id early, since the watcher needs that to free the slot if the caller leaves or
    this node dies. So it keeps running without its caller until it has the id. If the agent does not
    answer `GetTask`, it runs until the task ends.
    """

    def __init__(self, capacity: Capacity, request: CallRequest, slot: Slot, attempt: Attempt, shown: _Shown) -> None:
        self._capacity, self._slot, self._attempt, self._shown = capacity, slot, attempt, shown
        self._headers = request.headers
        self._is_named, self._has_caller, self._holds_slot = False, True, True
        attempt.wants_task_id = True
        attempt.listeners.append(self._on_event)
        attempt.poll_pauses = capacity.watcher.pauses(slot)
        self._running = asyncio.create_task(attempt.run())
        self._running.add_done_callback(lambda _: self._let_go())
        # A stream that never ends, or that its caller has stopped reading, would otherwise keep the slot for ever.
        self._overdue = asyncio.get_running_loop().call_later(capacity.settings.call_timeout, self._let_go)

    async def run(self) -> None:
        try:
            await asyncio.shield(self._running)
        except asyncio.CancelledError:
            self._has_caller = False
            self._stop_if_needless()
            raise

    def _on_event(self) -> None:
        fold = self._attempt.fold
        if fold.is_task and fold.is_final:
            self._let_go()
        elif self._holds_slot and fold.task_id and not self._is_named:
            self._is_named = True
            self._capacity.slots.name_task(self._slot, self._shown(self._attempt).task_id)
            self._stop_if_needless()

    def _let_go(self) -> None:
        if self._holds_slot:
            self._holds_slot = False
            self._overdue.cancel()
            self._capacity.end_attempt(self._slot, self._attempt, self._headers)
            self._stop_if_needless()

    def _stop_if_needless(self) -> None:
        can_be_watched = self._is_named and self._attempt.match.probe == "task"
        if not self._has_caller and (can_be_watched or not self._holds_slot):
            self._running.cancel()
