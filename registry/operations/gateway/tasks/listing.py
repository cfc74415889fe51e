"""`ListTasks`. The database lists an owner's tasks at a skill, and their replicas supply each task's current state."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from math import isfinite
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import ACTIVE, Task, TaskStatus
from registry.domain.tasks import ListedTask, ListTasks, TaskPage, row_id
from registry.operations.gateway.replies import with_history
from registry.operations.gateway.request import CallRequest
from registry.operations.gateway.task_stores import Scope
from registry.operations.gateway.tasks.viewing import TaskViews, Viewer
from registry.protocol.errors import Forbidden
from registry.store.database import Database
from registry.store.tasks import ListedTaskStore, TaskFilter
from registry.store.write_behind import WriteBehind

LAST_SEEN = "agent-registry/lastSeen"

_LONGEST_ID = 4096
_MOST_REFRESHED = 500
_PAGES_AT_ONCE = 2  # per owner, which bounds its share of database connections and of memory
_READS_AT_ONCE, _READ_SECONDS, _PAGE_SECONDS = 8, 2.0, 5.0
_LATEST_TIME = 1e11
_ROUNDING = 5e-7  # the precision of a time in seconds, as a double


class TaskList:
    def __init__(self, database: Database, views: TaskViews) -> None:
        self.store, self._views, self._clock = ListedTaskStore(database), views, database.clock
        self._most_bytes = database.settings.max_message_bytes
        self._listing: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self.writes = WriteBehind(self.store.save, linger=0.05)

    def note(self, owner: str, scope: Scope, agent_id: str, task: Task) -> None:
        """Record a task's state. `task` must have the wrapped ids by which its owner knows it."""
        if max(len(task.task_id), len(task.context_id)) > _LONGEST_ID:
            return
        now, context_id, status = self._clock(), task.context_id, task.status
        ids = agent_id, task.task_id, context_id.replace("\0", ""), row_id(context_id)
        self.writes.put(
            ListedTask(row_id(task.task_id), owner, now, row_id(*scope), *ids, status.state, _time_of(status) or now)
        )

    async def page(self, request: CallRequest, query: ListTasks) -> TaskPage:
        async with self._listing.setdefault(request.caller.owner, asyncio.Semaphore(_PAGES_AT_ONCE)):
            return await self._page(request, query)

    async def _page(self, request: CallRequest, query: ListTasks) -> TaskPage:
        after = _read_token(query.page_token) if query.page_token else None
        which = TaskFilter(request.caller.owner, row_id(*request.scope), query.context_id and row_id(query.context_id))
        await self.writes.flush()
        if not after:  # a task may have ended unseen, which changes its state and its position
            await self._refresh(request, await self.store.page(which._replace(states=ACTIVE), _MOST_REFRESHED))
            await self.writes.flush()
        since = query.changed_since and query.changed_since - _ROUNDING
        which = which._replace(states=[query.state] if query.state else (), changed_since=since)
        counts = await self.store.count_by_agent(which)
        hidden = {agent_id for agent_id in counts if not self._views.may_list(request, agent_id)}
        rows = await self.store.page(which._replace(left_out=hidden), query.page_size + 1, after)
        tasks = await self._show(request, query, rows[: query.page_size])
        last = rows[len(tasks) - 1] if len(tasks) < len(rows) else None
        return TaskPage(
            [task for task in tasks if query.state in ("", task.status.state)],
            f"{last.id}{last.status_at!r}" if last else "",
            sum(count for agent_id, count in counts.items() if agent_id not in hidden),
        )

    async def _refresh(self, request: CallRequest, rows: Sequence[ListedTask]) -> None:
        waiting, silent = (row for row in rows if self._views.may_list(request, row.agent_id)), set[str]()

        async def work() -> None:
            for row in waiting:
                await self._read(request, row, silent)

        with suppress(TimeoutError):
            async with asyncio.timeout(_PAGE_SECONDS):
                await asyncio.gather(*(work() for _ in range(_READS_AT_ONCE)))

    async def _show(self, request: CallRequest, query: ListTasks, rows: Sequence[ListedTask]) -> list[Task]:
        """Read the rows' tasks. The page ends early if it would exceed the size of a reply, or if replicas are slow."""
        tasks, size, silent = list[Task](), 0, set[str]()
        ends_at = self._clock() + _PAGE_SECONDS
        for start in range(0, len(rows), _READS_AT_ONCE):
            some = rows[start : start + _READS_AT_ONCE]
            read = await asyncio.gather(*(self._read(request, row, silent) for row in some))
            for row, found in zip(some, read, strict=True):
                task = _trimmed(found, query) if found else _as_last_seen(row)
                size += (length := len(msgspec.json.encode(task)))
                if tasks and size > self._most_bytes:
                    return tasks
                request.held.add(min(length, self._most_bytes - request.held.count))
                tasks.append(task)
            if self._clock() > ends_at:
                break
        return tasks

    async def _read(self, request: CallRequest, row: ListedTask, silent: set[str]) -> Task | None:
        """Read one task, or return None. `silent` collects the replicas that timed out, which are not asked again."""
        if row.agent_id in silent:
            return None
        try:
            async with asyncio.timeout(_READ_SECONDS):
                view = await self._views.get(Viewer.of(request), row.task_id)
            if view.match:
                self._views.require_allowed(request.caller, view.match)
        except TimeoutError:
            silent.add(row.agent_id)
            return None
        except Forbidden:
            return None
        if view.task and view.match:
            self.note(row.owner, request.scope, view.match.agent_id, view.task)
        return view.task


def _trimmed(task: Task, query: ListTasks) -> Task:
    task = with_history(task, query.history_length)
    return task if query.with_artifacts else replace(task, artifacts=())


def _as_last_seen(row: ListedTask) -> Task:
    at = datetime.fromtimestamp(row.status_at, UTC).isoformat()
    return Task(row.task_id, row.context_id, TaskStatus(row.state, timestamp=at), metadata={LAST_SEEN: True})


def _time_of(status: TaskStatus) -> float | None:
    """Return a status's time in seconds, or None if it has no valid one. A time with no zone is taken as UTC."""
    if status.timestamp:
        with suppress(msgspec.ValidationError, OverflowError):
            moment = msgspec.convert(status.timestamp, datetime)
            return min(max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0), _LATEST_TIME)
    return None


def _read_token(token: str) -> tuple[float, str]:
    id, time = token[:32], token[32:]
    with suppress(ValueError):
        if isfinite(status_at := float(time)) and bytes.fromhex(id):
            return status_at, id
    raise A2aError("`pageToken` is not one that `ListTasks` has given out.", ErrorCode.INVALID_PARAMS)
