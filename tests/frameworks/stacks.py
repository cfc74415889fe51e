"""Stock agents of the frameworks that people use, each as a process in an environment of its own."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tests.support.environments import environment, node_modules
from tests.support.processes import HttpProcess, free_port
from tests.support.programs import program

AGENTS = Path(__file__).with_name("agents")
# Each stack's script in `AGENTS`. A Python stack has the name of its environment.
STACKS = {
    "adk": "adk_agent.py",
    "strands": "strands_agent.py",
    "agent-framework": "agent_framework_agent.py",
    "fasta2a": "fasta2a_agent.py",
    "agno": "agno_agent.py",
    "langgraph": "langgraph_agent.py",
    "a2a-0.2.10": "sdk_0_2_agent.py",
    "js": "js_agent.mjs",
}
NO_TELEMETRY = {
    "AGNO_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}
LANGGRAPH_ASSISTANT = "046b5dc7-2108-582c-9c6c-31d556d138f0"  # LangGraph derives it from the graph's name
_PATHS = {"agno": "/a2a/agents/echo", "langgraph": f"/a2a/{LANGGRAPH_ASSISTANT}"}


class FrameworkAgent(HttpProcess):
    """An agent that answers "You said: TEXT". It runs in `folder`, on a copy of `AGENTS`.

    `files` maps names to texts that are written there first.
    """

    def __init__(
        self,
        stack: str,
        folder: Path,
        *,
        files: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        self.stack = stack
        shutil.copytree(AGENTS, folder, dirs_exist_ok=True)
        for name, text in (files or {}).items():
            (folder / name).write_text(text)
        port = options.pop("port", None) or free_port()
        path = _PATHS.get(stack, "")
        self.agent_url = f"http://127.0.0.1:{port}{path}"  # the one to register
        self.card_url = f"{self.agent_url}/.well-known/{'agent' if stack == 'a2a-0.2.10' else 'agent-card'}.json"
        env = {"PORT": str(port), **NO_TELEMETRY, **(env or {})}
        super().__init__(
            _command(stack, folder, port), port=port, ready_path=self.card_url, env=env, cwd=folder, **options
        )

    @property
    def skill(self) -> str:
        """The id of its first skill. It is `echo` where the framework lets the author choose."""
        return self.http.get(self.card_url).json()["skills"][0]["id"]

    @property
    def runs(self) -> int:
        """How often its model has run."""
        return self.log.count("The model ran.")


def _command(stack: str, folder: Path, port: int) -> list[str | Path]:
    if stack == "js":
        (folder / "node_modules").symlink_to(node_modules(AGENTS))
        return [program("node"), STACKS[stack]]
    python = environment(stack)
    if stack == "langgraph":
        return [python.with_name("langgraph"), "dev", "--no-browser", "--no-reload", f"--port={port}"]
    return [python, "-m", "uvicorn", f"{Path(STACKS[stack]).stem}:app", f"--port={port}"]
