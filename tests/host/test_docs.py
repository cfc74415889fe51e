"""docs/scripts.md, from top to bottom."""

import re
import subprocess
import sys
from contextlib import ExitStack

from tests.support.processes import Process, clean_environ
from tests.support.programs import ROOT

BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def test_every_snippet_does_what_the_page_says(project, registry_process):
    blocks = BLOCK.findall((ROOT / "docs/scripts.md").read_text(encoding="utf-8"))
    assert len(blocks) == 7

    with ExitStack() as stack:
        env = registry_process.client_env
        options = {"cwd": project.root, "env": clean_environ(**env), "capture_output": True, "encoding": "utf-8"}
        for language, title, body in blocks:
            if title:
                project.write(title, body)
            elif language == "python":
                done = subprocess.run([sys.executable, "-c", body], **options)
                assert done.returncode == 0, done.stderr
            else:
                for step in body.split("$ agent-registry ")[1:]:
                    line, _, output = step.partition("\n")
                    command = [sys.executable, "-m", "registry", *line.split()]
                    if command[-1] == "&":
                        stack.enter_context(Process(command[:-1], env=env, cwd=project.root))
                    else:
                        assert subprocess.run(command, **options).stdout == output
