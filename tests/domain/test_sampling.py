"""The life cycle of samples, on a clock of its own."""

import random
from datetime import UTC, datetime

from msgspec.structs import replace
from yarl import URL

from registry.domain import lifecycle, sampling
from registry.domain.records import NEVER, Verdict
from registry.protocol.samples import Sample, SampleResult

LIVE = Verdict("live", card_digest="card")


class Agent:
    """An agent whose probe has answered. Each change goes through `follow`, as in the writer."""

    def __init__(self, *samples):
        self.now, self.state = 1000.0, None
        self.write(lifecycle.new_agent("default", URL("http://agent.example"), "team", self.now))
        self.set(samples=samples)
        self.set(verdict=LIVE)

    @property
    def status(self):
        return lifecycle.status_of(self.state.agent)

    @property
    def pause(self):
        return min(sample.due_at for sample in self.state.samples) - self.now

    def write(self, state):
        self.state = sampling.follow(self.state, state, None, self.now)

    def set(self, **fields):
        self.write(replace(self.state, agent=replace(self.state.agent, **fields)))

    def claim(self):
        """Wait for the next sample, and claim it."""
        first, *rest = sorted(self.state.samples, key=lambda sample: sample.due_at)
        self.now = max(self.now, first.due_at)
        claimed = replace(first, claim=str(random.random()), due_at=self.now + 12)
        self.state = replace(self.state, samples=(claimed, *rest))
        return claimed

    def finish(self, claimed, outcome):
        result = SampleResult(outcome, datetime.fromtimestamp(self.now, UTC), 0.0, "why")
        self.write(sampling.take_result(self.state, claimed, result, "1", self.now))

    def run(self, outcome):
        self.finish(self.claim(), outcome)
        return self.status, self.pause


def test_a_failure_is_repeated_at_once_and_then_backs_off_to_the_interval():
    agent = Agent(Sample("hi", every_seconds=30))
    assert (agent.status, agent.pause) == ("pending", 0)
    assert agent.run("passed") == ("live", 30)

    steps = [agent.run("failed") for _ in range(6)]

    assert steps == [("live", 0), ("down", 5), ("down", 10), ("down", 20), ("down", 30), ("down", 30)]
    assert [agent.run("busy"), agent.run("passed")] == [("down", 5), ("live", 30)]


def test_failing_calls_send_a_sample_early_at_most_once_a_minute():
    agent, sent_at = Agent(Sample("hi", every_seconds=3600)), []
    agent.run("passed")
    for _ in range(150):
        agent.now += 1
        agent.write(sampling.prompt(agent.state, agent.now))
        if agent.pause <= 0:
            sent_at.append(agent.now - 1000)
            agent.run("passed")

    assert sent_at == [1, 61, 121]


def test_editing_the_samples_of_a_live_agent_sends_only_the_new_one_and_keeps_it_live():
    agent = Agent(Sample("old"))
    agent.run("passed")

    agent.set(samples=(Sample("old"), Sample("new")))

    assert (agent.status, sorted(sample.due_at - agent.now for sample in agent.state.samples)) == ("live", [0, 300])
    agent.run("failed"), agent.run("failed")
    agent.set(samples=())
    assert (agent.status, agent.state.samples) == ("live", ())


def test_no_agent_is_live_without_a_pass_of_each_sample_since_it_last_came_back():
    draws = random.Random(29)
    for _ in range(100):
        agent, passed, claimed = Agent(Sample("a"), Sample("b")), set(), None
        for _ in range(40):
            step = draws.choice(["probe fails", "probe passes", "new version", "prompt", *["sample"] * 6])
            if step == "probe fails":
                agent.set(verdict=replace(agent.state.agent.verdict, outcome="down"))
            elif step == "probe passes":
                agent.set(verdict=replace(agent.state.agent.verdict, outcome="live"))
            elif step == "new version":
                agent.set(verdict=replace(agent.state.agent.verdict, card_digest=str(draws.random())))
            elif step == "prompt":
                agent.write(sampling.prompt(agent.state, agent.now))
            elif claimed:
                agent.finish(claimed[0], outcome := draws.choice(["passed", "passed", "failed", "busy"]))
                passed |= {claimed[0].id} if outcome == "passed" and claimed[1] is passed else set()
                claimed = None
            elif agent.pause < NEVER / 2:
                claimed = agent.claim(), passed
            if step in ("probe fails", "new version"):
                passed = set()
            assert agent.status != "live" or len(passed) == 2
            assert (agent.pause < NEVER / 2) == (agent.state.agent.verdict.outcome == "live")
