"""Starts a throw-away registry and three agents. One turns to nonsense and one is killed: both are taken out."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from registry import DiscoveryClient, RegistryError
from registry.client.api import RegistryApi

SKILL = "translate_en2zh"
AGENT = Path(__file__).with_name("agent.py")


class Stage:
    """The demo's processes. They and their folder end with `cleanup`."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="agent-registry-demo-")))
        self.log = cleanup.enter_context((self.folder / "log").open("a+", errors="replace"))
        self.port, self.token = free_port(), secrets.token_urlsafe(32)
        self.url = f"http://127.0.0.1:{self.port}"

    def start_registry(self) -> None:
        serve = ["-m", "registry", "serve", "--model=none", f"--port={self.port}", f"--data-dir={self.folder}"]
        self._start(serve, AGENT_REGISTRY_ADMIN_TOKEN=self.token)

    def start_agent(self, name: str) -> subprocess.Popen[bytes]:
        arguments = [str(AGENT), f"--name={name}", f"--port={free_port()}", "--fragile"]
        return self._start(arguments, AGENT_REGISTRY_URL=self.url, AGENT_REGISTRY_TOKEN=self.token)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            with suppress(RegistryError):
                if condition():
                    return
            time.sleep(0.02)
        self.log.seek(0)
        sys.exit(f"The demo got no further. Its processes said:\n{self.log.read()}")

    def _start(self, arguments: list[str], **variables: str) -> subprocess.Popen[bytes]:
        # The user's own settings stay out: they may name a real database.
        env = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_REGISTRY_")} | variables
        process = subprocess.Popen([sys.executable, *arguments], env=env, stdout=self.log, stderr=self.log)
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def play(stage: Stage, discovery: DiscoveryClient) -> None:
    def live_agents() -> int:
        return len(discovery.resolve_all(SKILL))

    def call(text: str) -> str:
        reply = discovery.call(SKILL, text)
        print(f"   discovery.call({SKILL!r}, {text!r}) -> {reply.text} (from {reply.agent.name})")
        return reply.agent.name

    print(f"1. Start a registry at {stage.url}, and three agents that register themselves, each with a sample.")
    stage.start_registry()
    agents = {name: stage.start_agent(name) for name in ("Alpha", "Beta", "Gamma")}
    stage.wait_until(lambda: live_agents() == 3)

    print(f"\n2. Ask who can {SKILL}. The registry has read each card, and checked each answer to the sample.")
    for match in sorted(discovery.resolve_all(SKILL), key=lambda match: match.name):
        print(f"   {match.name:6} {match.url}")

    print("\n3. Call one of them.")
    chosen = call("Hello")

    print(f"\n4. Make {chosen} answer nonsense. It still runs, and its tasks still complete.")
    broken_at = time.monotonic()
    agents[chosen].send_signal(signal.SIGUSR1)
    stage.wait_until(lambda: live_agents() == 2)
    print(f"   Its sample took it out within {time.monotonic() - broken_at:.1f} s, before any caller met it.")
    with RegistryApi(stage.url, token=stage.token) as api:
        sample = api.agent(api.agents(status="down").items[0].id).sample_results[0]
    answer = sample.last and sample.last.reply
    print(f"   Sent {sample.send!r}, expected {sample.expect['contains']!r}, got {answer!r}.")
    chosen = call("Goodbye")

    print(f"\n5. Kill {chosen}, with no warning.")
    killed_at = time.monotonic()
    agents[chosen].kill()
    stage.wait_until(lambda: live_agents() == 1)
    print(f"   The registry stopped handing it out within {time.monotonic() - killed_at:.2f} s.")

    print("\n6. Call again.")
    call("Thank you")

    print("\nNext: `make run` starts your own registry, and examples/demo/agent.py is an agent to copy.")


def main() -> None:
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with ExitStack() as cleanup:
        stage = Stage(cleanup)
        with DiscoveryClient(stage.url, token=stage.token) as discovery:
            play(stage, discovery)


if __name__ == "__main__":
    main()
