"""What every example needs around it: a registry, and child processes that end when it does."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection

AGENT_REGISTRY = (sys.executable, "-m", "registry")  # the `agent-registry` command


@contextmanager
def stage():
    """Yields a function that starts a command. A registry is made, unless AGENT_REGISTRY_URL names one."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with ExitStack() as stack:
        if not os.environ.get("AGENT_REGISTRY_URL"):
            stack.enter_context(throwaway_registry())
        yield stack.enter_context(processes())


@contextmanager
def processes():
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen([str(word) for word in command], **options))
        return started[-1]

    try:
        yield start
    finally:
        for process in started:
            process.terminate()
        for process in started:
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()


@contextmanager
def throwaway_registry():
    port, token = free_port(), secrets.token_urlsafe(32)
    # Settings meant for a real registry, such as its database, must not reach this one.
    environ = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_REGISTRY_")}
    with tempfile.TemporaryDirectory() as data_dir, processes() as start:
        flags = ("--port", port, "--data-dir", data_dir, "--model", "none", "--log-level", "error")
        environ["AGENT_REGISTRY_ADMIN_TOKEN"] = token
        registry = start(*AGENT_REGISTRY, "serve", *flags, env=environ, stdout=subprocess.DEVNULL)
        while not is_ready(port):
            if registry.poll() is not None:
                sys.exit("The registry did not start.")
            time.sleep(0.1)
        os.environ.update(AGENT_REGISTRY_URL=f"http://127.0.0.1:{port}", AGENT_REGISTRY_TOKEN=token)
        yield


def is_ready(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
