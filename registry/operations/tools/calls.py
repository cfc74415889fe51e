"""Tool calls, for MCP hosts that will not wait long. If a task outlasts the wait, the reply holds only its ids."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from registry.calling.a2a.fold import Fold
from registry.calling.a2a.model import CancelTask, GetTask, SendMessage, Task, TaskEvent, TaskStatus
from registry.calling.patience import POLL_SECONDS
from registry.operations.gateway.gateway import Gateway
from registry.operations.gateway.request import CallRequest
from registry.protocol.errors import CallFailed
from registry.timeouts import wait_at_most

Report = Callable[[str], Awaitable[None]]  # receives the text of the agent's latest status

QUIET_SECONDS = 5.0  # progress is repeated after this long, since that resets some hosts' timeouts
_MOST_UNREPORTED = 16


class ToolCalls:
    """Each method returns the agent's reply, or a `Fold` that is not final if the task is still running."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._relays: set[asyncio.Task[Fold]] = set()

    async def send(
        self, request: CallRequest, compose: Callable[[], Awaitable[SendMessage]], wait: float, report: Report | None
    ) -> Fold:
        """Send the message that `compose` builds, and wait up to `wait` seconds for its answer.

        `compose` runs inside the call, so its refusal of bad arguments is logged. The relay continues after `wait`, so
        that the call log gets the task's real outcome, and because some agents stop work when their stream closes.
        """
        progress, deadline = _Progress(report), monotonic() + wait
        request.wants_progress = bool(report) or deadline < float("inf")

        async def relay() -> Fold:
            async with self._gateway.held_open(request):
                request.logging.read("SendMessage")
                return Fold.of(await self._gateway.relay(request, await compose(), progress.note))

        relaying = asyncio.create_task(relay())
        self._relays.add(relaying)
        relaying.add_done_callback(self._forget)
        relaying.add_done_callback(lambda _: progress.news.set())
        try:
            while True:
                await progress.report_next(deadline)
                if relaying.done():
                    return relaying.result()
                if monotonic() >= deadline and (running := _running_task(request, progress)):
                    request.logging.caller_has_task()
                    return running
        except asyncio.CancelledError:
            request.logging.caller_left()
            relaying.cancel()
            raise

    async def close(self) -> None:
        for relaying in self._relays:
            relaying.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)

    async def ask(self, request: CallRequest, operation: GetTask | CancelTask) -> Fold:
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS), self._gateway.held_open(request):
                return Fold.of(await self._gateway.relay(request, operation))
        raise CallFailed(f"The agent did not answer within {POLL_SECONDS:g} s. Its task may still run, so ask again.")

    def _forget(self, relaying: "asyncio.Task[Fold]") -> None:
        self._relays.discard(relaying)
        if not relaying.cancelled():
            relaying.exception()  # mark it as retrieved: it is logged, and the host may have left


class _Progress:
    """Passes a task's statuses from its relay to the host, so that a slow host never holds up the relay."""

    def __init__(self, report: Report | None) -> None:
        self._report, self._unreported = report, deque[TaskEvent](maxlen=_MOST_UNREPORTED)
        self.latest: TaskEvent | None = None
        self.news = asyncio.Event()
        self.is_quiet = False

    async def note(self, status: TaskEvent) -> None:
        self.latest = status
        self._unreported.append(status)
        self.news.set()

    async def report_next(self, deadline: float) -> None:
        """Wait for the next status, or until the deadline or a quiet spell ends, and report progress."""
        left = deadline - monotonic()
        await wait_at_most(self.news, left if 0 < left < QUIET_SECONDS else QUIET_SECONDS)
        self.is_quiet = not self.news.is_set()
        self.news.clear()
        if self._report and self.is_quiet:
            await self._report(Fold.of(self.latest).status_text if self.latest else "")
        while self._report and self._unreported:
            await self._report(Fold.of(self._unreported.popleft()).status_text)


def _running_task(request: CallRequest, progress: _Progress) -> Fold | None:
    """Return the running task, or None if it cannot be polled later, so that the host must keep waiting."""
    if not (request.match and request.match.probe == "task"):
        return None
    if progress.latest:
        return Fold.of(progress.latest)
    # When a message continues a task, an agent that does not stream sends nothing until it is done.
    if progress.is_quiet and (facts := request.facts())["mayHaveStarted"] and "taskId" in facts:
        return Fold.of(Task(facts["taskId"], facts.get("contextId", ""), TaskStatus("working")))
    return None
