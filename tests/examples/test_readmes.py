"""Each example prints what its README shows, and leaves nothing running."""

import re
import sys

import psutil
import pytest

from tests.support.environments import environment
from tests.support.processes import Process
from tests.support.programs import ROOT


def marked_processes(mark):
    found = psutil.process_iter(["environ", "cmdline"])
    return [process.info["cmdline"] for process in found if (process.info["environ"] or {}).get("EXAMPLE") == mark]


@pytest.mark.parametrize("name", ["scripts", "hello_a2a", "pipeline", "news_flow"])
def test_an_example_runs_as_its_readme_says(name, tmp_path, request):
    readme = (ROOT / "examples" / name / "README.md").read_text(encoding="utf-8")
    command, output = re.search(r"```console\n\$ python (.*?)\n(.*?)```", readme, re.DOTALL).groups()
    env = {"EXAMPLE": str(tmp_path)}
    if name == "scripts":  # One of them uses a registry that it did not start.
        env |= request.getfixturevalue("registry_process").client_env
    if name == "news_flow":
        env["PYTHON_A2A_PYTHON"] = str(environment("python-a2a"))

    with Process([sys.executable, *command.split()], env=env, cwd=ROOT) as example:
        assert example.wait(150) == 0, example.log
        # The log also has the agents' own lines.
        assert [line for line in example.log.splitlines() if line in output.splitlines()] == output.splitlines()
        assert "Traceback" not in example.log
        assert "token:" not in example.log
        assert marked_processes(str(tmp_path)) == []
