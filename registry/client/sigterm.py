"""On SIGTERM, release this process's leases, wait for callers to leave, and only then run the program's handler.

A server that starts inside the `with` block replaces our handler. Python reports no such change, and lets only the main
thread set a handler. So the background thread polls, and sends SIGURG, which is ignored by default, to have the main
thread wrap the new handler. The alternatives reach further: patching `signal.signal`, or blocking SIGTERM, which child
processes inherit.
"""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent import futures
from time import monotonic
from types import FrameType
from typing import Any, NamedTuple

from registry.client import background
from registry.client.lease import RELEASE_SECONDS, LeaseKeeper

SignalHandler = Callable[[int, FrameType | None], Any]

_QUIET_SECONDS = 2.0  # a caller polls a running task about once a second
_MOST_BUSY_SECONDS = 25.0  # Kubernetes kills a process 30 seconds after its SIGTERM


class _Protection(NamedTuple):
    pid: int  # a forked child must leave its parent's leases alone
    grace: float


_protected: dict[LeaseKeeper, _Protection] = {}


def protect(keeper: LeaseKeeper, grace: float) -> None:
    """Release the lease on SIGTERM. Only the main thread may set a handler, so on any other this does nothing."""
    if not _on_main_thread() or sys.platform == "win32":
        return
    first = not _own_leases()
    _protected[keeper] = _Protection(os.getpid(), grace)
    _install_handler()
    if signal.getsignal(signal.SIGURG) == signal.SIG_DFL:
        signal.signal(signal.SIGURG, _install_handler)
    if first:
        background.submit(_keep_handler_installed())


def forget(keeper: LeaseKeeper) -> None:
    _protected.pop(keeper, None)
    handler = signal.getsignal(signal.SIGTERM)
    if not _protected and isinstance(handler, _ReleaseFirst) and _on_main_thread():
        signal.signal(signal.SIGTERM, handler.next or signal.SIG_DFL)


class _ReleaseFirst:
    def __init__(self, next_handler: SignalHandler | None) -> None:
        self.next = next_handler
        # sse-starlette finds uvicorn's server through the handler's `__self__`, to end its streams at shutdown.
        self.__self__ = getattr(next_handler, "__self__", None)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        ours = _own_leases()
        _protected.clear()
        if ours:
            released = background.submit(_release(list(ours)))
            # Delay the program's handler by signalling again later. An asyncio handler cannot be delayed that way,
            # because its loop has already got the signal through a pipe. For that one, block until the leases are
            # released, with no grace period.
            if "sighandler" not in getattr(self.next, "__name__", ""):
                background.submit(_signal_again(released, self.__self__, grace=max(ours.values())))
                return
            futures.wait([released], timeout=RELEASE_SECONDS)
        if self.next:
            self.next(number, frame)
        elif signal.getsignal(number) is self:  # rather than a later handler that chained to this one
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            sys.exit(128 + number)  # a container's PID 1 ignores the default action


def _install_handler(*_: object) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    if _protected and _needs_wrapping(handler):
        signal.signal(signal.SIGTERM, _ReleaseFirst(handler if callable(handler) else None))


async def _keep_handler_installed() -> None:
    while _protected and signal.getsignal(signal.SIGURG) is _install_handler:
        if _needs_wrapping(signal.getsignal(signal.SIGTERM)):
            _signal_main_thread(signal.SIGURG)
        await asyncio.sleep(0.05)


def _own_leases() -> dict[LeaseKeeper, float]:
    return {keeper: held.grace for keeper, held in list(_protected.items()) if held.pid == os.getpid()}


def _needs_wrapping(handler: object) -> bool:
    return handler == signal.SIG_DFL or (callable(handler) and not isinstance(handler, _ReleaseFirst))


async def _release(keepers: list[LeaseKeeper]) -> None:
    await asyncio.gather(*(keeper.release() for keeper in keepers))


async def _signal_again(released: futures.Future[None], server: object, *, grace: float) -> None:
    await asyncio.wrap_future(released)
    await _wait_until_quiet(server, grace)
    _signal_main_thread(signal.SIGTERM)


async def _wait_until_quiet(server: object, grace: float) -> None:
    """Wait for `grace` seconds, and for longer while the server is uvicorn and still has requests.

    Once uvicorn has the signal it takes no more polls, and a2a-sdk cuts its streams, so running tasks would be lost.
    """
    state = getattr(server, "server_state", None)
    answered = state and state.total_requests
    began = quiet_at = monotonic()
    while monotonic() < max(began + grace, min(quiet_at, began + _MOST_BUSY_SECONDS)):
        await asyncio.sleep(0.02)
        if state and (state.tasks or state.total_requests != answered):
            answered, quiet_at = state.total_requests, monotonic() + _QUIET_SECONDS


def _signal_main_thread(number: int) -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, number)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
