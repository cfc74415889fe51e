"""The balancer, with agents on the official SDK."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry import DiscoveryClient, TaskFailed


@pytest.fixture
def discovery(server):
    with DiscoveryClient(server.url, server.token) as discovery:
        yield discovery


@pytest.mark.parametrize(("idempotent", "calls", "most_failures"), [(False, 200, 10), (True, 30, 0)])
def test_few_calls_fail_when_one_of_two_replicas_fails_every_task(
    discovery, new_agent, skill, idempotent, calls, most_failures
):
    broken, _ = new_agent(), new_agent()
    broken.fails, failures = True, 0

    for _ in range(calls):
        try:
            discovery.call(skill, "hi", idempotent=idempotent)
        except TaskFailed:
            failures += 1

    assert broken.messages and failures <= most_failures


def test_an_idempotent_task_that_fails_everywhere_raises_the_agents_words(discovery, new_agent, skill):
    agents = [new_agent(), new_agent()]

    with pytest.raises(TaskFailed, match="Out of paper"):
        discovery.call(skill, "fail", idempotent=True, wait=5)

    assert [len(agent.messages) for agent in agents] == [1, 1]


def test_a_slow_replica_gets_under_a_sixth_of_the_calls_of_eight_callers(discovery, new_agent, skill):
    slow, fast = new_agent(name="Slow"), new_agent(name="Fast")
    slow.delay, fast.delay = 1.0, 0.05

    def call(_):
        start = time.monotonic()
        name = discovery.call(skill, "hi").agent.name
        if name == "Fast":  # on a loaded machine too, the other takes twenty times as long
            slow.delay = min(20 * (time.monotonic() - start), 10)
        return name

    with ThreadPoolExecutor(8) as callers:
        names = Counter(callers.map(call, range(150)))

    assert 0 < names["Slow"] < 150 / 6
