"""The event loop on which all clients of a process do their I/O.

It runs on its own thread, so leases and caches stay current whatever the program does.
It also lets one implementation serve blocking code, any number of threads and any event loop.
"""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Sink = Callable[[T], Awaitable[None]]  # receives a stream's items, and blocks while the reader is behind

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by pid, since a fork inherits the loop but not its thread


def loop() -> asyncio.AbstractEventLoop:
    pid = os.getpid()
    if pid not in _loops:
        new = asyncio.SelectorEventLoop()
        new.set_default_executor(_DaemonThreads())
        if _loops.setdefault(pid, new) is new:
            threading.Thread(target=new.run_forever, name="agent-registry", daemon=True).start()
        else:
            new.close()
    return _loops[pid]


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, loop())


def run(work: Coroutine[Any, Any, T]) -> T:
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()  # stops the work if Ctrl-C interrupted the wait


async def run_async(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(submit(work))


def iterate(produce: Callable[[Sink[T]], Coroutine[Any, Any, object]]) -> Generator[T, None, None]:
    """Yield what `produce` emits, then raise its error if it has one. It is cancelled when the reader stops."""
    pipe = _Pipe(produce)
    try:
        while items := run(pipe.read()):
            yield from items
    finally:
        pipe.close()


async def iterate_async(produce: Callable[[Sink[T]], Coroutine[Any, Any, object]]) -> AsyncGenerator[T, None]:
    pipe = _Pipe(produce)
    try:
        while items := await run_async(pipe.read()):
            for item in items:
                yield item
    finally:
        pipe.close()


class Tasks:
    """Keeps references to tasks, so that none is garbage-collected while it runs, or outlives its client."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def stop(self, *, grace: float = 0.0) -> None:
        if self._running and grace:
            await asyncio.wait(self._running, timeout=grace)
        # httpx can swallow a cancellation that arrives while it connects, so cancel until the tasks have ended.
        while running := set(self._running):
            for task in running:
                task.cancel()
            await asyncio.wait(running, timeout=0.1)


class _Pipe(Generic[T]):
    def __init__(self, produce: Callable[[Sink[T]], Coroutine[Any, Any, object]]) -> None:
        self._queue: asyncio.Queue[T] = asyncio.Queue(maxsize=256)
        self._changed = asyncio.Event()
        self._producer = submit(produce(self._put))
        self._producer.add_done_callback(lambda _: loop().call_soon_threadsafe(self._changed.set))

    async def _put(self, item: T) -> None:
        await self._queue.put(item)
        self._changed.set()

    async def read(self) -> list[T]:
        """Wait for items and return all that are queued. An empty list means that the stream has ended."""
        while self._queue.empty():
            if self._producer.done():
                self._producer.result()
                break
            self._changed.clear()
            await self._changed.wait()
        return [self._queue.get_nowait() for _ in range(self._queue.qsize())]

    def close(self) -> None:
        self._producer.cancel()


class _DaemonThreads(ThreadPoolExecutor):
    """Runs DNS lookups on daemon threads.

    The default executor refuses work once the main thread ends, and a slow lookup in it delays the exit.
    """

    def submit(self, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                future.set_result(function(*arguments, **keywords))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future
