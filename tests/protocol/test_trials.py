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
    taken = {tenth / 10: match for tenth in range(2000) if (match := trials.take(POOL, now=tenth / 10))}
    assert taken == dict.fromkeys([10, 30, 70, 130, 190], DEGRADED)


def test_a_success_brings_the_next_trial_at_once_and_only_one():
    trials = Trials()
    assert [trials.take(POOL, now=0), trials.take(POOL, now=10)] == [None, DEGRADED]

    trials.note_success(DEGRADED, now=11)

    assert [tenth for tenth in range(110, 300) if trials.take(POOL, now=tenth / 10)] == [110, 210]


def test_a_caller_whose_calls_are_rare_spends_few_of_them_on_trials():
    trials = Trials()
    assert [call for call in range(50) if trials.take(POOL, now=call * 300)] == [1, 22, 43]
