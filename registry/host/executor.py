"""Each A2A task is one run of the script."""

import asyncio
import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event

import msgspec
from a2a.helpers import new_data_part, new_task
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import ListTasksRequest, ListTasksResponse, Message, Part, Task, TaskState
from a2a.utils.errors import UnsupportedOperationError

from registry.host.messages import arguments_from, parts_for
from registry.host.results import Failure, RunResult, ScriptError
from registry.host.runner import Script, script_flags

WAITING_PER_SLOT = 16
KEPT_TASKS = 1000
KEPT_BYTES = 64 * 1024 * 1024

log = logging.getLogger(__name__)


class ScriptExecutor(AgentExecutor):
    def __init__(self, script: Script, concurrency: int) -> None:
        self._script = script
        self._threads = ThreadPoolExecutor(concurrency, thread_name_prefix="script")
        self._slots = asyncio.Semaphore(concurrency)
        self.capacity = concurrency * (1 + WAITING_PER_SLOT)
        self._stops: set[Event] = set()

    @property
    def unfinished(self) -> int:
        """How many tasks are running or waiting."""
        return len(self._stops)

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater = _updater(context, event_queue)
        if context.current_task or not context.message:
            return  # a script runs once for a task, so further messages are ignored
        await event_queue.enqueue_event(new_task(updater.task_id, updater.context_id, TaskState.TASK_STATE_SUBMITTED))
        try:
            result = await self._run(context.message, updater)
        except ScriptError as error:
            log.info("Task %s was rejected: %s", updater.task_id, error.code)
            await updater.reject(_explanation(error.to_failure(), updater))
            return
        if isinstance(result, Failure):
            log.warning("Task %s failed: %r", updater.task_id, result.message)
            await updater.failed(_explanation(result, updater))
        else:
            await updater.add_artifact(parts_for(result.output), name="output")
            await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        # The SDK goes on to cancel `execute`, which ends the process.
        await _updater(context, event_queue).cancel()

    def close(self) -> None:
        """End every process, and return when they are gone."""
        for stop in self._stops:
            stop.set()
        self._threads.shutdown(cancel_futures=True)

    async def _run(self, message: Message, updater: TaskUpdater) -> RunResult:
        stop = Event()
        self._stops.add(stop)
        try:
            with tempfile.TemporaryDirectory(prefix="uploads-", ignore_cleanup_errors=True) as uploads:
                card = self._script.card
                words = script_flags(card, arguments_from(message, card.inputs, Path(uploads)))
                async with self._slots:
                    await updater.start_work()
                    run = partial(self._script.run, words, cancel=stop)
                    return await asyncio.get_running_loop().run_in_executor(self._threads, run)
        finally:
            stop.set()
            self._stops.discard(stop)


class RecentTasks(InMemoryTaskStore):
    """A task store that forgets the oldest finished tasks. The SDK's own store grows for ever."""

    def __init__(self, max_tasks: int = KEPT_TASKS, max_bytes: int = KEPT_BYTES) -> None:
        super().__init__()
        self._max_tasks, self._max_bytes = max_tasks, max_bytes
        self._sizes: dict[str, int] = {}

    async def save(self, task: Task, context: ServerCallContext) -> None:
        await super().save(task, context)
        if task.status.state in (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING):
            return
        self._sizes[task.id] = task.ByteSize()
        while len(self._sizes) > self._max_tasks or sum(self._sizes.values()) > max(self._max_bytes, task.ByteSize()):
            oldest = next(iter(self._sizes))
            del self._sizes[oldest]
            await self.delete(oldest, context)

    async def list(self, params: ListTasksRequest, context: ServerCallContext) -> ListTasksResponse:
        # Callers cannot be told apart, so a list would show each of them the others' results.
        raise UnsupportedOperationError(message="This agent does not list tasks. Ask for one by its id.")


def _updater(context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
    assert context.task_id and context.context_id
    return TaskUpdater(event_queue, context.task_id, context.context_id)


def _explanation(failure: Failure, updater: TaskUpdater) -> Message:
    return updater.new_agent_message([Part(text=failure.message), new_data_part(msgspec.to_builtins(failure))])
