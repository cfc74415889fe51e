import re
import subprocess

from tests.support.environments import environment
from tests.support.processes import clean_environ
from tests.support.programs import ROOT


def test_the_langchain_tool_finds_and_calls_an_agent_as_its_readme_says():
    readme = (ROOT / "examples/langchain_tool/README.md").read_text(encoding="utf-8")
    command, output = re.search(r"```console\n\$ python (.*?)\n(.*?)```", readme, re.DOTALL).groups()
    env = clean_environ(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    done = subprocess.run(
        [environment("langchain"), *command.split()], cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, output), done.stderr
