"""One child process, bounded in time and output, that leaves nothing running behind it."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

STDERR_BYTES = 64 * 1024
_TICK = 0.05
# Reads a process group's id, waits for the end of its input, and kills the group.
_WATCHDOG = ["/bin/sh", "-c", 'read group && { read _; kill -s KILL -- "-$group"; }']

Interruption = Literal["timeout", "output_too_large", "canceled"]


class ProcessResult(NamedTuple):
    """How a process ended. `stderr` is only the end of that stream, where the cause of a failure usually is."""

    exit_code: int
    stdout: bytes
    stderr: bytes
    interruption: Interruption | None


def run_process(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], timeout: float, max_output: int, cancel: Event
) -> ProcessResult:
    deadline = time.monotonic() + timeout
    stdout, stderr = bytearray(), bytearray()
    interruption: Interruption | None = None
    with (
        selectors.DefaultSelector() as pipes,
        _watchdog() as watch_group,
        subprocess.Popen(
            [_bytes(word) for word in command],
            cwd=cwd,
            env={_bytes(name): _bytes(value) for name, value in env.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process,
    ):
        try:
            watch_group(process.pid)
            assert process.stdout and process.stderr
            pipes.register(process.stdout, selectors.EVENT_READ, stdout)
            pipes.register(process.stderr, selectors.EVENT_READ, stderr)
            while not interruption:
                # The script's exit ends the run, also while a child that it left behind holds the pipes open.
                exited = process.poll() is not None
                if exited:
                    _end_group(process.pid)
                elif not pipes.get_map():
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_TICK)
                more = _read(pipes, 0 if exited or not pipes.get_map() else _TICK)
                del stderr[:-STDERR_BYTES]
                if len(stdout) > max_output:
                    interruption = "output_too_large"
                elif exited and not more:
                    break
                elif cancel.is_set():
                    interruption = "canceled"
                elif time.monotonic() > deadline:
                    interruption = "timeout"
        finally:
            _end_group(process.pid)
    return ProcessResult(process.returncode, bytes(stdout), bytes(stderr), interruption)


@contextmanager
def _watchdog() -> Iterator[Callable[[int], object]]:
    """Start a watchdog that kills a process group if this process dies. Even SIGKILL closes the watchdog's pipe."""
    with subprocess.Popen(_WATCHDOG, env={}, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
        assert watchdog.stdin
        pipe = watchdog.stdin.fileno()
        try:
            yield lambda group: os.write(pipe, b"%d\n" % group)
        finally:
            watchdog.kill()


def _read(pipes: selectors.BaseSelector, seconds: float) -> bool:
    ready = pipes.select(seconds)
    for pipe, _ in ready:
        if chunk := os.read(pipe.fd, 65_536):
            pipe.data.extend(chunk)
        else:
            pipes.unregister(pipe.fileobj)
    return bool(ready)


def _end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _bytes(text: str) -> bytes:
    """Encode as UTF-8 whatever our locale, since the script is told to expect that."""
    return text.encode(errors="surrogateescape")
