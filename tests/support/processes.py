"""Real processes on loopback. Each starts when it is made, and ends with its `with` block or `close()`."""

import atexit
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psutil

from tests.support.programs import exclusive

T = TypeVar("T")

# Below the ephemeral range, so that no outgoing connection takes a port while its server restarts.
PORTS = range(22_000, 32_000)
# One for all of a run's registries, so that nodes on one database share it.
ADMIN_TOKEN = "test-admin-" + secrets.token_hex(16)


def free_port() -> int:
    """A port that nothing listens on. This user's processes share a counter, so no two get the same one."""
    counter = Path(tempfile.gettempdir()) / f"agent-registry-ports-{os.getuid()}"
    with exclusive(counter):
        last = int(counter.read_text() or 0)
        for turn in range(last + 1, last + len(PORTS)):
            port = PORTS[turn % len(PORTS)]
            with socket.socket() as trial, suppress(OSError):
                trial.bind(("127.0.0.1", port))
                counter.write_text(str(turn))
                return port
    raise RuntimeError(f"No port in {PORTS} is free.")


def wait_until(predicate: Callable[[], T], timeout: float = 30.0, *, interval: float = 0.05) -> T:
    """Poll until `predicate` gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{getattr(predicate, '__qualname__', predicate)} gave {result!r} for {timeout} s.")
        time.sleep(interval)
    return result


def clean_environ(**variables: str) -> dict[str, str]:
    """This process's variables, without those that would point a child at the developer's own registry."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_REGISTRY_")}
    # Without cached bytecode, each child would spend seconds compiling its libraries.
    return inherited | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": ""} | variables


class Process:
    """A command and its descendants. `env` adds to `clean_environ()`; other options go to `subprocess.Popen`."""

    stop_signal = signal.SIGTERM

    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        log_path: Path | None = None,
        wait: bool = True,
        **options: Any,
    ) -> None:
        self.command = [str(word) for word in command]
        self.env = dict(env or {})
        self._options = options
        self._scratch = tempfile.TemporaryDirectory(prefix="process-")
        self.log_path = log_path or Path(self._scratch.name) / "log"
        self._launch()
        atexit.register(self.close)
        try:
            if wait:
                self.wait_ready()
        except BaseException:
            self.close()
            raise

    @property
    def pid(self) -> int:
        return self.popen.pid

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    @property
    def log(self) -> str:
        """What it has written to stdout and stderr, over all its starts."""
        return self.log_path.read_text(errors="replace")

    def is_ready(self) -> bool:
        return True

    def wait_ready(self, timeout: float = 90.0) -> Self:
        deadline = time.monotonic() + timeout
        while not self.is_ready():
            if not self.running or time.monotonic() > deadline:
                fate = "is not ready" if self.running else f"exited with {self.popen.returncode}"
                raise RuntimeError(f"`{' '.join(self.command)}` {fate}:\n{self.log[-4000:]}")
            time.sleep(0.05)
        return self

    def start(self) -> Self:
        """Start it again after `kill` or `terminate`."""
        if not self.running:
            self._launch()
        return self.wait_ready()

    def restart(self) -> Self:
        self.terminate()
        return self.start()

    def wait(self, timeout: float = 30.0) -> int:
        return self.popen.wait(timeout)

    def terminate(self, timeout: float = 30.0) -> int:
        """Ask the main process alone to stop, as a supervisor does, and return its exit code."""
        self.popen.send_signal(self.stop_signal)
        self.thaw()
        return self.wait(timeout)

    def kill(self) -> None:
        """SIGKILL it and its descendants, and return once they are gone."""
        self.freeze()  # Else one could see another die, and react.
        family = self._signal_family(signal.SIGKILL)
        self.wait()
        wait_until(lambda: all(map(_is_gone, family)), interval=0.005)

    def freeze(self) -> None:
        self.popen.send_signal(signal.SIGSTOP)  # First, so that it starts no child unseen.
        self._signal_family(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal_family(signal.SIGCONT)

    def close(self) -> None:
        atexit.unregister(self.close)
        self.kill()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)  # Children that outlived the main process.
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _launch(self) -> None:
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                env=clean_environ(**self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **self._options,
            )

    def _signal_family(self, number: signal.Signals) -> list[psutil.Process]:
        # The process group would not do: each Postgres backend leaves it.
        if not self.running:
            return []
        main = psutil.Process(self.pid)
        family = [main, *main.children(recursive=True)]
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)
        return family


def _is_gone(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class HttpProcess(Process):
    """A process that is ready once `ready_path` answers 200 on `port`."""

    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        port: int,
        ready_path: str,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.ready_path = ready_path
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
        super().__init__(command, **options)

    def is_ready(self) -> bool:
        try:
            return self.http.get(self.ready_path).is_success
        except httpx.TransportError:
            return False

    def close(self) -> None:
        self.http.close()
        super().close()


class RegistryProcess(HttpProcess):
    """`agent-registry serve`, with lexical search unless the flags name a model. `http` carries the admin token."""

    def __init__(
        self,
        data_dir: Path,
        *flags: str | int | float | Path,
        database_url: str | None = None,
        port: int | None = None,
        command: str = "serve",
        launcher: Sequence[str | Path] = (sys.executable, "-m", "registry"),
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        self.data_dir = data_dir
        self.token = ADMIN_TOKEN
        self.serves = command == "serve"
        port = port or free_port()
        words = [*launcher, command, "--data-dir", data_dir]
        words += ["--database-url", database_url] if database_url else []
        words += ["--model", "none", "--port", str(port)] if self.serves else []
        super().__init__(
            [*words, *map(str, flags)],
            port=port,
            ready_path="/readyz",
            headers={"Authorization": f"Bearer {self.token}"},
            env={"AGENT_REGISTRY_ADMIN_TOKEN": self.token, **(env or {})},
            **options,
        )

    @property
    def client_env(self) -> dict[str, str]:
        """The variables that point a client or an agent at this registry."""
        return {"AGENT_REGISTRY_URL": self.url, "AGENT_REGISTRY_TOKEN": self.token}

    def is_ready(self) -> bool:
        return not self.serves or super().is_ready()
