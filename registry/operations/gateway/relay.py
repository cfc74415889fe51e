"""One operation relayed to one agent, which may stream where the caller does not, or the other way round."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from time import monotonic

from msgspec.structs import replace

from registry.calling.a2a.errors import A2aError, not_a2a
from registry.calling.a2a.http import only_streams, refuses_streaming
from registry.calling.a2a.model import (
    INTERRUPTED,
    A2aOperation,
    ArtifactUpdate,
    GetTask,
    Message,
    SendMessage,
    SubscribeToTask,
    Task,
    TaskEvent,
    is_streaming,
)
from registry.operations.gateway.replies import StreamedReply, WholeReply
from registry.outbound.calls import AgentConnection
from registry.protocol.failover import Outcome

Emit = Callable[[TaskEvent], Awaitable[None]]

_FIRST_PAUSE, _LONGEST_PAUSE = 0.005, 1.0


class Relay:
    """`run` returns the reply or, of a stream, the last event. `emit` gets those before it."""

    def __init__(self, agent: AgentConnection, operation: A2aOperation, emit: Emit) -> None:
        self._agent, self.operation, self._emit = agent, operation, emit
        self._streams = is_streaming(operation)
        self.reply = StreamedReply() if self._streams else WholeReply()
        self.reply.fold.continued_id = (operation.message if isinstance(operation, SendMessage) else operation).task_id
        self.delivered = False  # whether the caller has been sent an event

    async def run(self, *, agent_streams: bool) -> TaskEvent:
        operation, reply = self.operation, self.reply
        try:
            if not (self._streams and agent_streams and await self._stream()):
                await self._receive(_without_streaming(operation))
            # Some agents return at once whatever they are asked, and some end a stream early.
            if not reply.fold.is_final and (self._streams or _blocks(operation)):
                await self._poll()
        except A2aError as error:
            if reply.events and not error.outcome.is_failure:
                error.outcome = Outcome.BROKEN  # whatever it says now, it has started
            raise
        return reply.close()

    async def _stream(self) -> bool:
        """False if the agent turns out not to stream."""
        try:
            await self._receive(self.operation)
        except A2aError as error:
            if self.reply.events or not refuses_streaming(self._agent.endpoint, error):
                raise
            return False
        return True

    async def _receive(self, operation: A2aOperation, *, polled: bool = False) -> TaskEvent | None:
        reply, event = self.reply, None
        may_stay_open = is_streaming(operation) or only_streams(self._agent.endpoint)
        events = self._agent.send(operation)
        try:
            async with asyncio.timeout(None) as linger, aclosing(events):
                async for event in events:
                    linger.reschedule(None)
                    for piece in reply.add(event, polled=polled):
                        self.delivered = True
                        await self._emit(piece)
                        self._agent.let_go()
                    if may_stay_open and reply.fold.is_final and not self._repeats_question(event):
                        linger.reschedule(asyncio.get_running_loop().time() + reply.fold.linger_seconds)
        except (TimeoutError, A2aError):
            # After the final event, it does not matter how the stream ends. But each bare message counts as final.
            if linger.when() is None or (self._agent.holds_too_much and not reply.fold.is_task):
                raise
        reply.fold.end()
        return event

    async def _poll(self) -> None:
        fold, limit = self.reply.fold, self._agent.outbound.settings.call_timeout
        if not fold.task_id:
            raise not_a2a("its task has no `id`")
        poll, pause, last, changed_at = GetTask(fold.task_id, fold.context_id), _FIRST_PAUSE, None, monotonic()
        while not self.reply.fold.is_final:
            if monotonic() - changed_at > limit:
                raise A2aError(f"its task has not changed for {limit:g} s", outcome=Outcome.BROKEN)
            if not isinstance(last, Message | ArtifactUpdate):  # these add to the answer, and a task replaces it
                self._agent.let_go()
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE)
            if (event := await self._receive(poll, polled=True)) != last:
                last, changed_at = event, monotonic()

    def _repeats_question(self, event: TaskEvent) -> bool:
        """The stream for an answer may begin with the task as it stood before the answer."""
        answers = isinstance(self.operation, SendMessage) and bool(self.operation.message.task_id)
        return answers and self.reply.events == 1 and isinstance(event, Task) and event.status.state in INTERRUPTED


def _blocks(operation: A2aOperation) -> bool:
    return isinstance(operation, SendMessage) and not operation.return_immediately


def _without_streaming(operation: A2aOperation) -> A2aOperation:
    if isinstance(operation, SubscribeToTask):
        return GetTask(operation.task_id)
    return replace(operation, stream=False) if isinstance(operation, SendMessage) and operation.stream else operation
