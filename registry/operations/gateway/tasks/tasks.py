"""Relays each request, and records what `ListTasks`, idempotency keys and pushes need to know about it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import A2aOperation, CancelTask, GetTask, SendMessage, SubscribeToTask, Task, TaskEvent
from registry.calling.patience import REFUSAL_SECONDS
from registry.domain.tasks import KEY_SECONDS, IdempotencyKey
from registry.operations.access import Access
from registry.operations.gateway.failures import SERVER_ERROR, own_error_info
from registry.operations.gateway.relay import Emit, Relay, RelayParts
from registry.operations.gateway.replies import with_history
from registry.operations.gateway.request import CallRequest
from registry.operations.gateway.tasks.following import Following
from registry.operations.gateway.tasks.idempotency import IdempotencyKeys
from registry.operations.gateway.tasks.listing import TaskList
from registry.operations.gateway.tasks.pushes import Pushes
from registry.operations.gateway.tasks.pushing import Pushing
from registry.operations.gateway.tasks.viewing import TaskViews
from registry.operations.gateway.turn import with_notice
from registry.protocol.errors import RegistryUnavailable
from registry.store import tables
from registry.store.task_retention import evict, expire

_TIDY_SECONDS = 60
_STORING_SECONDS = 2.0  # how long a reply waits for its key or push configuration to be stored
_UNREADABLE = "The message with this `Idempotency-Key` has a task, which cannot be read now. Retry with the same key."


class Tasks:
    def __init__(self, parts: RelayParts, access: Access) -> None:
        database, outbound, capacity = parts.database, parts.channels.outbound, parts.capacity
        self._parts, self._database = parts, database
        views = TaskViews(database, parts.directory, parts.channels, capacity.reader, parts.barring)
        self.list, self._keys = TaskList(database, views), IdempotencyKeys(database, parts.keys)
        self.following = Following(database, capacity.slots, access, views, self.list, Pushing(database, outbound))
        self.pushes = Pushes(outbound, self.following)
        self._writes = (self._keys.writes, parts.conversations.writes, self.list.writes)
        self.jobs: list[Callable[[], Awaitable[None]]] = [writes.run for writes in self._writes]
        self.jobs += [self._keys.keep_holding, parts.conversations.keep_current, self._keep_tidy]

    async def relay(self, request: CallRequest, operation: A2aOperation, emit: Emit | None) -> TaskEvent:
        relay = self._relay_of(request, operation, emit)
        if isinstance(operation, CancelTask):
            self.pushes.resume_soon(request, operation.task_id)
        if not isinstance(operation, SendMessage):
            return await relay.reply()
        if request.push_config:
            request.push_config = await self.pushes.check(request, request.push_config)
        key = self._keys.new(request, operation.message) if request.idempotency_key else None
        if key and (first := await self._keys.claim(request, key)):
            return await self._repeat(request, operation, emit, first)
        if task_id := operation.message.task_id:  # before sending, since the caller or this node may not see the reply
            self.pushes.resume_soon(request, task_id)
        if key or request.push_config:
            return await self._send(request, relay, key, is_new=not task_id)
        return await relay.reply()

    async def flush(self) -> None:
        for writes in self._writes:
            await writes.flush()

    async def tidy(self) -> None:
        database, settings, now = self._database, self._database.settings, self._database.clock()
        oldest = now - settings.task_days * 86_400
        keys = await expire(database, tables.idempotency_keys, now - KEY_SECONDS)
        self._keys.full_owners = {owner for owner, count in keys.items() if count >= settings.max_idempotency_keys}
        targets = await expire(database, tables.push_targets, oldest)
        self.pushes.full_owners = {owner for owner, count in targets.items() if count >= settings.max_push_configs}
        for table, most in (
            (tables.conversations, settings.max_conversations),
            (tables.listed_tasks, settings.max_listed_tasks),
        ):
            for owner, count in (await expire(database, table, oldest)).items():
                if count > most:
                    await evict(database, table, owner, count - most)

    async def close(self) -> None:
        await self.pushes.close()
        await self.following.close()
        await asyncio.gather(*(writes.close() for writes in self._writes))

    def _relay_of(self, request: CallRequest, operation: A2aOperation, emit: Emit | None) -> Relay:
        relay = Relay(self._parts, request, operation, emit)
        relay.listeners.append(
            lambda agent_id, task: self.list.note(request.caller.owner, request.scope, agent_id, task)
        )
        return relay

    async def _send(self, request: CallRequest, relay: Relay, key: IdempotencyKey | None, *, is_new: bool) -> TaskEvent:
        """Send a message whose task must be found again later, by its idempotency key or for a push."""
        task_ids, storing = set[str](), list[asyncio.Task[None]]()
        request.task_is_named = is_named = asyncio.Event()

        def on_task(agent_id: str, task: Task) -> None:
            if request.push_config and task.task_id not in task_ids:
                storing.append(self.pushes.add_soon(request, task.task_id, request.push_config))
            task_ids.add(task.task_id)
            # A continued task may still show its previous turn, so for one of those, a retry must wait
            # until this turn ends.
            if key and is_new:
                key.context_moved = relay.facts().get("contextMoved", "")
                self._keys.name_task(key, task.task_id)
            if is_new or not key:
                is_named.set()

        relay.listeners.append(on_task)
        request.facts = relay.facts
        try:
            reply = await relay.reply()
            if key:
                key.was_answered = True
        finally:
            if key:
                facts = relay.facts()
                if task_ids and not is_new:
                    self._keys.name_task(key, facts["taskId"])
                self._keys.release(key, may_have_started=facts["mayHaveStarted"])
                await self._until_stored(self._keys.writes.flush())
        if storing:
            await self._until_stored(asyncio.wait(storing))
        return reply

    async def _repeat(
        self, request: CallRequest, message: SendMessage, emit: Emit | None, first: IdempotencyKey
    ) -> TaskEvent:
        """Answer a retry with the first call's task, in the kind of reply that the retry asks for."""
        is_at_once = message.return_immediately and not message.stream
        operation = GetTask(first.task_id) if is_at_once else SubscribeToTask(first.task_id)

        async def emit_with_notice(event: TaskEvent) -> None:
            assert emit
            await emit(with_notice(event, first.context_moved))

        while True:
            relay = self._relay_of(request, operation, emit_with_notice if emit and message.stream else None)
            request.facts = {"mayHaveStarted": True, "taskId": first.task_id}.copy
            try:
                reply = with_notice(await relay.reply(), first.context_moved)
                break
            except A2aError as error:
                if error.code == SERVER_ERROR:  # it says that no agent took the call, which invites a new key
                    raise A2aError(_UNREADABLE, SERVER_ERROR, data=[own_error_info("task_unavailable")]) from error
                # An agent may store a task only a moment after announcing its id.
                if error.code != ErrorCode.TASK_NOT_FOUND or self._database.clock() > first.used_at + REFUSAL_SECONDS:
                    raise
            await asyncio.sleep(0.25)
        if request.push_config:  # the first call's node may have died before it stored this
            storing = self.pushes.add_soon(request, first.task_id, request.push_config)
            await self._until_stored(asyncio.wait([storing]))
        return with_history(reply, message.history_length) if isinstance(reply, Task) else reply

    async def _until_stored(self, storing: Awaitable[object]) -> None:
        """Wait briefly for a write.

        The message was sent, so an outage must not fail the reply, and the write continues.
        """
        with suppress(RegistryUnavailable, TimeoutError):
            async with asyncio.timeout(_STORING_SECONDS):
                await storing

    async def _keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(_TIDY_SECONDS)
            with suppress(RegistryUnavailable):
                await self.tidy()
