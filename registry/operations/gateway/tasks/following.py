"""Watches each task that has a push configuration, and pushes it when it ends or asks for input.

A watch is a row in `tasks` that holds no slot, so it passes to another node just as a slot does.
It ends only once its push is delivered, so the row is also the push's outbox.
"""

import asyncio
import logging
import random
from contextlib import suppress
from contextvars import Context
from functools import partial
from weakref import WeakValueDictionary

from registry.calling.a2a.model import ACTIVE, INTERRUPTED, Message, Part, StatusUpdate, Task, TaskStatus
from registry.calling.patience import REFUSAL_SECONDS
from registry.calling.timing import backoff
from registry.capacity.slots import Slots
from registry.domain.permissions import Caller
from registry.domain.slots import StoredTask
from registry.domain.tasks import PushTarget, row_id
from registry.operations.access import Access
from registry.operations.gateway.tasks.listing import TaskList
from registry.operations.gateway.tasks.pushing import Pushing, status_id
from registry.operations.gateway.tasks.viewing import TaskViews, View, Viewer
from registry.protocol.errors import Forbidden, RateLimited, RegistryUnavailable
from registry.protocol.schemas import Match, Role
from registry.store.database import Database

log = logging.getLogger(__name__)

_LOOKS_AT_ONCE = 32  # concurrent polls, for one owner at one replica
_LOOK_SECONDS = 10.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 27.0  # between polls
_STREAM_SECONDS = (200.0, 400.0)  # a stream is reopened after this long, in case a proxy has silently dropped it
_LONGEST_RETRY_PAUSE, _RETRY_FOR = 300.0, 86_400.0
_TARGETS_SECONDS = 600.0  # how often to check that the task still has a push target
_LOST = "The gateway has lost this task: its agent is gone or no longer knows it. Its work may have been done."


class Following:
    def __init__(
        self, database: Database, slots: Slots, access: Access, views: TaskViews, listed: TaskList, pushing: Pushing
    ) -> None:
        self.settings, self.clock, self._slots = database.settings, database.clock, slots
        self.access, self.views, self.listed, self.pushing = access, views, listed, pushing
        self._watches: dict[str, _Watch] = {}  # by task id
        self._looks: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()

    def follow(self, viewer: Viewer, agent_id: str, task_id: str) -> StoredTask:
        """Start watching a task, or poll it again now. Return the row by which another node could take it over."""
        if watch := self._watches.get(task_id):
            watch.renew(viewer)
            return watch.row
        (namespace, skill), sharing = viewer.scope, self._slots.sharing
        row = StoredTask(
            owner=viewer.owner,
            namespace=namespace,
            skill=skill,
            agent_id=agent_id,
            task_id=task_id,
            slot=None,
            node=sharing.node,
            started_at=self.clock(),
        )
        sharing.hold(row)
        self._start(row, viewer)
        return row

    def take_over(self, row: StoredTask) -> None:
        if watch := self._watches.get(row.task_id):
            watch.renew(watch.viewer)
            self._slots.sharing.release(row)
        else:
            self._start(row, Viewer(row.owner, (row.namespace, row.skill)))

    async def close(self) -> None:
        """Stop watching. The rows stay, for another node to take over."""
        running = [watch.running for watch in self._watches.values()]
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    def end(self, row: StoredTask) -> None:
        del self._watches[row.task_id]
        self._slots.sharing.release(row)

    def _start(self, row: StoredTask, viewer: Viewer) -> None:
        looks = self._looks.setdefault((row.owner, row.agent_id), asyncio.Semaphore(_LOOKS_AT_ONCE))
        self._watches[row.task_id] = _Watch(self, row, viewer, looks)


class _Watch:
    def __init__(self, following: Following, row: StoredTask, viewer: Viewer, looks: asyncio.Semaphore) -> None:
        self._parts, self._clock, self._looks, self.row = following, following.clock, looks, row
        self._waiting: asyncio.Timeout | None = None
        self._state = ""  # as last seen since the watch was renewed
        self._delivered: tuple[object, str] = None, ""  # what the last push said, and the id of its status
        self._unread_since: float | None = None  # when polls began to fail
        self._match: Match | None = None  # the replica that answered the last poll
        self._failing_since: float | None = None  # when its push began to fail
        self.renew(viewer)
        self.running = asyncio.create_task(self._run(), context=Context())

    def renew(self, viewer: Viewer) -> None:
        """Restart the watch's timers and poll now, because the task has a new target or is being sent a request."""
        self.viewer, self._is_renewed = viewer, True
        self._renewed_at = self._had_targets_at = self._clock()
        self._pauses = backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(0)

    async def _run(self) -> None:
        while self._clock() < self._renewed_at + self._parts.settings.task_days * 86_400:
            if self._is_renewed:
                self._is_renewed, self._state, self._delivered = False, "", (None, "")
            try:
                async with self._looks:
                    is_done = await self._look() or not await self._has_targets()
                if not self._is_renewed:
                    if is_done:
                        break
                    await self._wait()
            except RegistryUnavailable:
                await asyncio.sleep(random.uniform(1, 3))
            except Exception:
                log.exception("cannot follow a task")
                await asyncio.sleep(_LONGEST_PAUSE)
        self._parts.end(self.row)

    async def _look(self) -> bool:
        """Poll the task, and push it if it has ended or asks for input. Return whether the watch is finished."""
        parts, row, view = self._parts, self.row, View()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                view = await parts.views.get(self.viewer, row.task_id)
        self._match, now = view.match if view.task else None, self._clock()
        event: Task | StatusUpdate
        if view.task and view.match:
            event, self._unread_since = view.task, None
            if event.status.state != self._state:
                parts.listed.note(row.owner, self.viewer.scope, view.match.agent_id, view.task)
        elif not self._unread_since:  # one failed poll proves nothing, however long ago the last one was
            self._unread_since, self._pauses = now, backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
            return False
        elif now > self._unread_since + (REFUSAL_SECONDS if view.is_gone else parts.settings.call_timeout):
            event = await self._final_status()
        else:
            return False
        was_active, self._state = self._state in ACTIVE, event.status.state
        if self._state in ACTIVE:
            self._failing_since, self._delivered = None, (None, "")
            return False
        if not await self._push(event, view.match):
            self._failing_since = self._failing_since or now
            return now > self._failing_since + _RETRY_FOR
        self._failing_since = None
        if self._state == "input-required":  # it may still show the question that has just been answered
            return was_active or now > self._renewed_at + parts.settings.call_timeout
        return self._state != "auth-required"  # after a sign-in, the task can continue with no message

    async def _push(self, event: Task | StatusUpdate, match: Match | None) -> bool:
        """Push a status, and return whether every target now has it.

        Some agents give a status a new time at every read. So once it is delivered, it keeps its id until it says
        something else, or the watch is renewed.
        """
        message, (last_said, last_id) = event.status.message, self._delivered
        said = event.status.state, message and message.parts
        id = last_id if said == last_said else status_id(event)
        received = await self._parts.pushing.push(event, id, partial(self._may_get, match))
        if any(received):
            self._delivered = said, id
        return all(received)

    async def _final_status(self) -> StatusUpdate:
        """Return a final status for a task that cannot be read. Some agents keep no task once they have answered."""
        task_id, listed = self.row.task_id, await self._parts.listed.store.read(row_id(self.row.task_id))
        context_id = listed.context_id if listed else ""
        if listed and listed.state not in (*ACTIVE, *INTERRUPTED):
            return StatusUpdate(task_id, context_id, TaskStatus(listed.state))
        lost = Message(row_id(task_id), "agent", [Part(_LOST)], task_id, context_id)
        return StatusUpdate(task_id, context_id, TaskStatus("failed", lost))

    def _may_get(self, match: Match | None, target: PushTarget) -> bool:
        """Return whether the token that set the target could still get the task, since a push needs the same rights."""
        role: Role = "admin" if target.by_admin else "reader"
        as_set = Caller.of(target.token_id, "", target.owner, role, call_namespaces=[self.row.namespace])
        caller = self._parts.access.present_rights(as_set)
        if not (caller and caller.can_call(self.row.namespace) and (caller.role == "admin" or not target.by_admin)):
            return False
        with suppress(Forbidden):
            if match:
                self._parts.views.require_allowed(caller, match)
            return True
        return False

    async def _has_targets(self) -> bool:
        if self._clock() < self._had_targets_at + _TARGETS_SECONDS:
            return True
        self._had_targets_at = self._clock() + random.uniform(0, _TARGETS_SECONDS)
        return bool(await self._parts.pushing.store.of_task(row_id(self.row.task_id)))

    async def _wait(self) -> None:
        """Wait until the task may have changed, its push is due again, or the watch is renewed."""
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(random.uniform(*_STREAM_SECONDS)) as self._waiting:
                    if self._failing_since:
                        failing_for = self._clock() - self._failing_since
                        await asyncio.sleep(min(max(failing_for, 1), _LONGEST_RETRY_PAUSE) * random.uniform(0.8, 1))
                    elif not await self._follow_stream():
                        await asyncio.sleep(next(self._pauses))
            finally:
                self._waiting = None

    async def _follow_stream(self) -> bool:
        """Follow the task's stream if a connection is spare. Return whether that lasted, so that no pause is needed."""
        match, began = self._match, self._clock()
        if match and match.streaming:
            owner = Caller.of("", "", self.row.owner, "reader")
            with suppress(RateLimited), self._parts.access.connection(owner, greed=1):
                await self._parts.views.until_changed(self.viewer, self.row.task_id, self._state, match)
        if has_lasted := self._clock() > began + 1:
            self._pauses = backoff(_FIRST_PAUSE, _LONGEST_PAUSE)
        return has_lasted
