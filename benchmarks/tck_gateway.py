"""Runs the official A2A conformance tests of `ListTasks` and pushes against the gateway, on loopback.

python -m benchmarks.tck_gateway FOLDER [--python PYTHON]

The arguments are those of `benchmarks.tck`. The agent behind the gateway speaks 0.3 and cannot push, so it has neither.
"""

import argparse
import asyncio
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.tck import run_tck
from tests.support.processes import RegistryProcess
from tests.web.gateway.parts import TaskAgent

CHOSEN = "push or CORE-LIST"
# The TCK sends no token. Its receiver would listen on every address, and it names a public host that would get pushes.
SEND_TOKEN = """

_send = httpx.Client.send


def _send_with_token(self, request, **options):
    if str(request.url).startswith({url!r}):
        request.headers["Authorization"] = "Bearer {token}"
    return _send(self, request, **options)


httpx.Client.send = _send_with_token
"""


class ScenarioAgent(TaskAgent):
    """The TCK names the scenario that it wants in a message's id."""

    async def execute(self, context: Any, event_queue: Any) -> None:
        context.message.parts[0].text = "ask" if "input-required" in context.message.message_id else "hello"
        await super().execute(context, event_queue)


def copy_for_loopback(source: Path, copy: Path, registry: RegistryProcess) -> None:
    for name in ("tck", "tests", "specification"):
        shutil.copytree(source / name, copy / name)
    shutil.copy(source / "pyproject.toml", copy)
    for path in copy.rglob("*.py"):
        text = path.read_text().replace('"0.0.0.0"', '"127.0.0.1"')
        path.write_text(text.replace("https://example.com", f"{registry.url}/nowhere"))
    with (copy / "tests/compatibility/conftest.py").open("a") as conftest:
        conftest.write(SEND_TOKEN.format(url=f"{registry.url}/", token=registry.token))


async def run(folder: Path, python: str, scratch: Path) -> dict[str, tuple[str, str]]:
    """It calls as an admin, whose pushes may reach loopback: the receiver's port is not known ahead."""
    with RegistryProcess(scratch / "data") as registry:
        async with ScenarioAgent("Echo").running(version="0.3") as agent:
            await asyncio.to_thread(registry.http.post, "/v1/agents?wait=30", json={"url": agent.url})
            copy_for_loopback(folder, scratch / "tck", registry)
            url = f"{registry.url}/call/default/echo"
            return await asyncio.to_thread(run_tck, scratch / "tck", python, url, scratch / "report.xml", CHOSEN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        outcomes = asyncio.run(run(options.folder, options.python, Path(scratch)))
    over_json_rpc = {name: result for name, result in outcomes.items() if "jsonrpc" in name.lower()}
    for name, (outcome, message) in over_json_rpc.items():
        print(f"{outcome:8}{name} {' '.join(message.split())[:300]}")
    counts = Counter(outcome for outcome, _ in over_json_rpc.values())
    print(dict(counts))
    sys.exit(counts["failed"] > 0 or not counts["passed"])


if __name__ == "__main__":
    main()
