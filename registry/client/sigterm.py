"""On SIGTERM, release this process's leases first, and let the server hear of the signal once callers have left."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent import futures
from types import FrameType
from typing import Any, NamedTuple

from registry.client import background
from registry.client.lease import RELEASE_SECONDS, LeaseKeeper

Handler = Callable[[int, FrameType | None], Any]


class _Held(NamedTuple):
    pid: int  # a forked child must leave its parent's leases alone
    grace: float


_held: dict[LeaseKeeper, _Held] = {}


def protect(keeper: LeaseKeeper, grace: float) -> None:
    """Python lets only the main thread handle signals, so from any other this does nothing."""
    if not _on_main_thread() or sys.platform == "win32":
        return
    first = not _ours()
    _held[keeper] = _Held(os.getpid(), grace)
    _step_in_front()
    # A server that starts inside the `with` block replaces the handler. SIGURG, which is otherwise ignored, lets the
    # background thread have the main one put it back.
    if signal.getsignal(signal.SIGURG) == signal.SIG_DFL:
        signal.signal(signal.SIGURG, _step_in_front)
    if first:
        background.submit(_stay_in_front())


def forget(keeper: LeaseKeeper) -> None:
    _held.pop(keeper, None)
    handler = signal.getsignal(signal.SIGTERM)
    if not _held and isinstance(handler, _ReleaseFirst) and _on_main_thread():
        signal.signal(signal.SIGTERM, handler.next or signal.SIG_DFL)


class _ReleaseFirst:
    def __init__(self, next_handler: Handler | None) -> None:
        self.next = next_handler
        # sse-starlette finds uvicorn's server through the handler, to end its streams at shutdown.
        self.__self__ = getattr(next_handler, "__self__", None)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        ours = _ours()
        _held.clear()
        if ours:
            released = background.submit(_release(list(ours)))
            # An event loop learns of a signal through a pipe of its own, so it can only be held up, not put off.
            if "sighandler" not in getattr(self.next, "__name__", ""):
                background.submit(_signal_again(released, grace=max(ours.values())))
                return
            futures.wait([released], timeout=RELEASE_SECONDS)
        if self.next:
            self.next(number, frame)
        elif signal.getsignal(number) is self:  # and not merely called by a later handler
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            sys.exit(128 + number)  # a container's first process is immune to the default action


def _step_in_front(*_: object) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    if _held and _is_unguarded(handler):
        signal.signal(signal.SIGTERM, _ReleaseFirst(handler if callable(handler) else None))


async def _stay_in_front() -> None:
    while _held and signal.getsignal(signal.SIGURG) is _step_in_front:
        if _is_unguarded(signal.getsignal(signal.SIGTERM)):
            _signal_main_thread(signal.SIGURG)
        await asyncio.sleep(0.05)


def _ours() -> dict[LeaseKeeper, float]:
    return {keeper: held.grace for keeper, held in list(_held.items()) if held.pid == os.getpid()}


def _is_unguarded(handler: object) -> bool:
    return handler == signal.SIG_DFL or (callable(handler) and not isinstance(handler, _ReleaseFirst))


async def _release(keepers: list[LeaseKeeper]) -> None:
    await asyncio.gather(*(keeper.release() for keeper in keepers))


async def _signal_again(released: futures.Future[None], *, grace: float) -> None:
    await asyncio.wrap_future(released)
    await asyncio.sleep(grace)
    _signal_main_thread(signal.SIGTERM)


def _signal_main_thread(number: int) -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, number)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
