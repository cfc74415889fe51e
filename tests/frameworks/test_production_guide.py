"""The commands of docs/production.md, typed into one shell, print what the guide shows."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count

import pytest

from tests.support.processes import clean_environ, free_port
from tests.support.programs import ROOT

GUIDE = (ROOT / "docs/production.md").read_text(encoding="utf-8")
DATABASE_URL = "postgresql://registry:PASSWORD@127.0.0.1:5432/registry"
PORTS = ("8421", "8422", "9001", "9002")
# A block of commands, and the block of output that follows it, if there is one.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
# Alerts and logged calls are written in the background, so a reader may have to look again.
LOOKS = ("cat alerts.log", "agent-registry calls")


@pytest.fixture
def type_in(tmp_path):
    """Runs commands in one bash, and returns their last exit code and all their output."""
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environ, numbers = clean_environ(TMPDIR=str(tmp_path)), count()

    def run(commands):
        script = tmp_path / f"step-{next(numbers)}"
        script.write_text(commands)
        print(f"source {script} </dev/null &>{script}.out; echo $?", file=bash.stdin, flush=True)
        return int(bash.stdout.readline()), script.with_suffix(".out").read_text(encoding="utf-8")

    with subprocess.Popen(["bash"], cwd=tmp_path, env=environ, start_new_session=True, **pipes) as bash:
        yield run
        with suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)


def shows(output, expected):
    """Whether the output has the expected text, apart from ids, spacing and what `…` leaves out."""
    output, expected = (" ".join(re.sub("[0-9a-f]{16,}", "ID", text).split()) for text in (output, expected))
    return re.search(".*".join(re.escape(piece.strip()) for piece in expected.split("…")), output)


@pytest.mark.timeout(600)
def test_the_guide_works_from_top_to_bottom(postgres, type_in):
    ours = {DATABASE_URL: postgres.create_database()} | {port: str(free_port()) for port in PORTS}
    steps = STEP.findall(re.sub("|".join(map(re.escape, ours)), lambda found: ours[found[0]], GUIDE))
    assert len([expected for _, expected in steps if expected]) == GUIDE.count("```text") > 0

    for commands, expected in steps:
        code, output = type_in(commands)
        deadline = time.monotonic() + 60
        while commands.splitlines()[-1].startswith(LOOKS) and not shows(output, expected):
            assert time.monotonic() < deadline, output
            time.sleep(0.2)
            code, output = type_in(commands)
        assert shows(output, expected), f"{commands}\n{output}"
        if not expected.startswith("Error:"):
            assert "Error:" not in output, f"{commands}\n{output}"
            assert code == 0, f"{commands}\n{output}"
