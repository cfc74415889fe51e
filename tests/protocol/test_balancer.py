import heapq
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from registry.protocol.balancer import Balancer
from registry.protocol.choice import WeightedPool
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Endpoint, Match, SkillName


def pool(**weights):
    rest = {"namespace": "n", "owner": "o", "name": "A", "version": "1", "skill": SkillName("s", "s")}
    endpoint = Endpoint("http://127.0.0.1:1/", "JSONRPC", "1.0")
    matches = [Match(agent_id=name, weight=weight, endpoint=endpoint, **rest) for name, weight in weights.items()]
    return WeightedPool(matches, list(weights.values()))


def simulate(replicas, *, calls, callers=1, seconds=lambda name: 0.01, outcome=lambda name, now: Outcome.SUCCESS):
    """Each call's replica and what became of it."""
    random.seed(1)
    balancer, running, finished, now = Balancer(), [], [], 0.0
    for number in range(calls):
        if len(running) == callers:
            now, _, placement = heapq.heappop(running)
            finished.append(balancer.finish(placement, outcome(placement.match.agent_id, now), now=now))
        match = balancer.choose(replicas, now=now)
        end = now + seconds(match.agent_id) * random.uniform(0.5, 1.5)
        heapq.heappush(running, (end, number, balancer.begin(match, replicas.items, now=now)))
    return finished


def shares(finished):
    return {name: count / len(finished) for name, count in Counter(it.match.agent_id for it in finished).items()}


def test_a_slow_replica_gets_few_calls_and_a_canary_keeps_its_share():
    slow = simulate(pool(slow=1, fast=1), calls=4000, callers=8, seconds=lambda name: 0.2 if name == "slow" else 0.01)

    assert shares(slow)["slow"] < 1 / 10
    for callers in (1, 8, 100):
        assert 0.088 < shares(simulate(pool(canary=1, main=9), calls=8000, callers=callers))["canary"] < 0.112


@pytest.mark.parametrize("callers", [1, 8])
def test_a_failing_replica_gets_one_trial_at_a_time_and_returns_once_mended(callers):
    def outcome(name, now):
        return Outcome.FAILED if name == "bad" and now < 200 else Outcome.SUCCESS

    finished = simulate(pool(bad=1, good=1), calls=400 * callers, callers=callers, seconds=lambda _: 1, outcome=outcome)

    assert sum(call.outcome is Outcome.FAILED for call in finished) <= 3 + callers + 6
    assert shares(finished[-100 * callers :])["bad"] > 0.4


def test_a_message_that_fails_everywhere_ejects_nobody():
    balancer, replicas = Balancer(), pool(a=1, b=1)

    for match in replicas.items * 10:
        assert not balancer.finish(balancer.begin(match, replicas.items, now=0), Outcome.FAILED, now=0).ejected


def test_pinned_calls_and_bad_messages_count_against_nobody():
    balancer, replicas = Balancer(), pool(a=1, b=0)

    for siblings, outcome in [((), Outcome.FAILED), (replicas.items, Outcome.BAD_MESSAGE), (replicas.items, None)] * 5:
        call = balancer.finish(balancer.begin(replicas.items[0], siblings, now=0), outcome, now=2)
        assert (call.seconds, call.ejected, call.is_evidence) == (2, False, outcome is Outcome.BAD_MESSAGE)


def test_ejection_doubles_while_an_agent_keeps_failing_and_ends_with_a_success():
    balancer, replicas = Balancer(), pool(bad=1, spare=0)

    def call(outcome, now):
        return balancer.finish(balancer.begin(replicas.items[0], now=now), outcome, now=now).ejected

    def first(now):
        return balancer.choose(replicas, now=now).agent_id

    assert call(Outcome.UNAVAILABLE, 0) and not call(Outcome.UNAVAILABLE, 1)
    assert (first(4.9), first(5)) == ("spare", "bad")
    call(Outcome.BROKEN, 5)
    assert (first(14.9), first(15)) == ("spare", "bad")
    call(Outcome.SUCCESS, 15)
    assert first(15) == "bad"


def test_a_key_keeps_its_replica_when_another_leaves_and_keys_spread_by_weight():
    replicas = pool(a=1, b=3, c=1).items

    def firsts(among):
        return [Balancer().order_for(str(key), among, now=0)[0].agent_id for key in range(1000)]

    assert 550 < firsts(replicas).count("b") < 650
    assert all(before in (after, "c") for before, after in zip(firsts(replicas), firsts(replicas[:2]), strict=True))


def test_load_sends_no_call_out_of_the_preferred_region():
    near, far = pool(near=1, far=1).items
    matches = [near, replace(far, fallback=True)]
    replicas = WeightedPool(matches, [match.draw_weight for match in matches])

    assert shares(simulate(replicas, calls=500, callers=20)) == {"near": 1}
    assert all(Balancer().order_for(str(key), matches, now=0)[0] is near for key in range(20))
