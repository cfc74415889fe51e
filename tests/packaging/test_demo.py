import re
import sys

import psutil
import pytest

from tests.support.processes import Process, wait_until
from tests.support.programs import ROOT

DEMO = [sys.executable, ROOT / "examples/demo/demo.py"]


@pytest.fixture
def demo(tmp_path):
    # A user's own settings must not reach the demo's registry.
    env = {"TMPDIR": str(tmp_path), "AGENT_REGISTRY_DATABASE_URL": "not for the demo"}
    with Process(DEMO, env=env) as demo:
        yield demo


def children_once_started(demo):
    process = psutil.Process(demo.pid)
    wait_until(lambda: len(process.children()) == 4)
    return process.children()


def test_demo_takes_out_a_wrong_agent_and_a_killed_one_and_leaves_nothing_behind(demo, tmp_path):
    children = children_once_started(demo)

    assert demo.wait(120) == 0, demo.log
    answers, names = zip(*re.findall(r"-> (\S+) \(from (\w+)\)", demo.log), strict=True)
    assert (answers, sorted(names)) == (("你好", "再见", "谢谢"), ["Alpha", "Beta", "Gamma"])
    assert "expected '早上好', got 'Lorem ipsum'" in demo.log
    assert not any(child.is_running() for child in children)
    assert list(tmp_path.iterdir()) == []


def test_interrupted_demo_ends_quietly_and_leaves_nothing_behind(demo, tmp_path):
    children = children_once_started(demo)
    wait_until(lambda: all(child.cpu_times().user > 0.1 for child in children))

    demo.terminate()

    assert "Traceback" not in demo.log
    assert not any(child.is_running() for child in children)
    assert list(tmp_path.iterdir()) == []
