"""The chaos run's own checks: a judge that is too lenient would pass anything."""

import pytest

from tests.chaos.judge import KILLED, REGISTRY_FAILS, Judge
from tests.chaos.timeline import Timeline


class Scene:
    """An agent that is killed at time 0."""

    def __init__(self, log_path):
        self.time = 0
        self.timeline = Timeline(log_path)
        self.timeline.now = lambda: self.time
        self.judge = Judge(self.timeline)
        self.judge.arrives("a", "translate")
        self.judge.leaves("a", "killed", KILLED)

    def wait(self, seconds, stalled=0):
        self.time += seconds
        self.timeline.add_stall(self.time, stalled)

    def is_violation(self, skill="translate", stale=False):
        self.judge.handed_out("node", "a", skill, asked_at=self.time, stale=stale)
        return bool(self.timeline.violations)


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path / "log")


def test_a_dead_agent_must_be_out_or_marked_at_its_bound(scene):
    scene.wait(KILLED.seconds)
    assert not scene.is_violation()
    scene.wait(0.1)
    assert not scene.is_violation(stale=True)
    assert scene.is_violation()


def test_a_skill_that_the_agent_never_had_is_a_violation_at_once(scene):
    assert scene.is_violation(skill="invoice")


def test_a_stall_extends_the_bound_by_its_own_length(scene):
    scene.wait(KILLED.seconds + 3, stalled=3)
    assert not scene.is_violation()
    scene.wait(0.1)
    assert scene.is_violation()


def test_a_fault_of_the_registry_brings_the_longer_bound(scene):
    with scene.judge.registry_fault("Postgres killed"):
        scene.wait(REGISTRY_FAILS.seconds)
        assert not scene.is_violation()
        scene.wait(0.1)
        assert scene.is_violation()


def test_a_fault_that_begins_after_the_bound_is_no_excuse(scene):
    scene.wait(KILLED.seconds + 1)
    with scene.judge.registry_fault("Postgres killed"):
        assert scene.is_violation()
