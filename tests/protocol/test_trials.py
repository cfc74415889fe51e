from msgspec.structs import replace

from registry.protocol.choice import WeightedPool
from registry.protocol.schemas import Endpoint, Match, SkillName
from registry.protocol.trials import Trials

SOUND = Match(
    agent_id="sound",
    namespace="default",
    owner="team",
    name="Echo",
    version="1",
    skill=SkillName("echo", "echo"),
    endpoint=Endpoint("http://agent.example", "JSONRPC", "1.0"),
    weight=1,
)
STANDBY = replace(SOUND, agent_id="standby", weight=0)
DEGRADED = replace(SOUND, agent_id="degraded", weight=0, on_trial=True)
POOL = WeightedPool([SOUND, STANDBY, DEGRADED], [match.draw_weight for match in (SOUND, STANDBY, DEGRADED)])


def test_a_degraded_replica_gets_trials_at_growing_pauses_and_a_standby_none():
    trials = Trials()
    taken = {second: match for second in range(200) if (match := trials.take(POOL, now=second))}
    assert taken == dict.fromkeys([10, 30, 70, 130, 190], DEGRADED)


def test_a_success_brings_the_next_trial_at_once_and_only_one():
    trials = Trials()
    assert [trials.take(POOL, now=0), trials.take(POOL, now=10)] == [None, DEGRADED]

    trials.note_success(DEGRADED, now=11)

    assert [trials.take(POOL, now=second) for second in (11, 11, 20, 21)] == [DEGRADED, None, None, DEGRADED]
