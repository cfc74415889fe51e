"""Keeps several worker processes running on one listening socket."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

log = logging.getLogger(__name__)


def supervise(work: Callable[[], None], count: int, grace: float) -> None:
    """Run workers until SIGINT or SIGTERM, replacing any that dies.

    `grace` is the time for their relayed calls to end.
    """
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: stop.set())
    workers = [_start(work) for _ in range(count)]
    while not stop.wait(0.5):
        for index, worker in enumerate(workers):
            if not worker.is_alive() and not stop.is_set():
                log.error("worker died; replacing it", extra={"exit_code": worker.exitcode})
                workers[index] = _start(work)
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + 4.5 + grace
    for worker in workers:
        worker.join(max(0.0, deadline - time.monotonic()))
        worker.kill()


def _start(work: Callable[[], None]) -> BaseProcess:
    worker = multiprocessing.get_context("spawn").Process(target=_work_while_supervised, args=(work,))
    worker.start()
    return worker


def _work_while_supervised(work: Callable[[], None]) -> None:
    def stop_with_parent() -> None:
        # Otherwise the workers of a killed supervisor would keep the port from its successor.
        if parent := multiprocessing.parent_process():
            wait([parent.sentinel])
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    work()
