"""Real agents, one for each SDK generation, as processes."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.support.environments import environment
from tests.support.processes import HttpProcess, RegistryProcess, free_port

# Each SDK's script, and its environment where that is not the project's.
SDKS = {
    "1.x": ("sdk_1.py", None),
    "1.3": ("sdk_1.py", "a2a-1.3"),
    "0.3": ("sdk_0_3.py", "a2a-0.3"),
    "0.2": ("sdk_0_2.py", "a2a-0.2"),
    "python-a2a": ("python_a2a_agent.py", "python-a2a"),
}


class SdkAgent(HttpProcess):
    """An agent that answers "NAME: TEXT". With `register`, it holds a lease at that registry by itself.

    To start several at once, pass `wait=False` and then call `wait_ready()` on each.
    """

    def __init__(
        self,
        sdk: str = "1.x",
        *,
        name: str = "Echo",
        version: str = "1.0.0",
        skills: Sequence[str] = ("echo",),
        bindings: Sequence[str] = ("JSONRPC",),
        compat: bool = False,
        delay: float = 0,
        tasks: str | None = None,
        port: int | None = None,
        public_url: str | None = None,
        register: RegistryProcess | bool = False,
        env: dict[str, str] | None = None,
        **options: Any,
    ) -> None:
        """`register=True` leaves it to `env` to name the registry."""
        self.name = name
        self.grpc_port = free_port()
        port = port or free_port()
        script, home = SDKS[sdk]
        command = [environment(home) if home else sys.executable, Path(__file__).with_name("sdk_agents") / script]
        command += [f"--port={port}", f"--grpc-port={self.grpc_port}", f"--name={name}", f"--version={version}"]
        command += [f"--delay={delay}", "--skills", *skills, "--bindings", *bindings]
        command += [f"--public-url={public_url}"] if public_url else []
        command += [f"--tasks={tasks}"] if tasks else []
        command += ["--compat"] if compat else []
        command += ["--register"] if register else []
        if register:
            env = getattr(register, "client_env", {}) | (env or {})
        super().__init__(command, port=port, ready_path="/runs", env=env, **options)

    @property
    def runs(self) -> int:
        """How often the agent's own code has run."""
        return self.http.get("/runs").json()
