"""The rules that need no I/O."""

import random

import msgspec
import pytest

from registry import Match
from registry.client import cache
from registry.client.cache import Answer, Cache
from registry.client.credentials import Credentials
from registry.client.ejections import Ejections
from registry.client.messages import Artifact, Data, Progress, Update, text_of
from registry.client.python_a2a import read_task
from registry.protocol.choice import WeightedPool
from registry.protocol.schemas import Endpoint, SkillName


def match(agent_id="a"):
    endpoint, skill = Endpoint("http://a.example/", "JSONRPC", "1.0"), SkillName("s", "s")
    return Match(
        agent_id=agent_id, namespace="n", owner="o", name="A", version="1", skill=skill, endpoint=endpoint, weight=1
    )


def test_cache_stays_within_its_limits_and_keeps_what_is_used(monkeypatch):
    monkeypatch.setattr(cache, "MOST_ANSWERS", 20)
    monkeypatch.setattr(cache, "MOST_MATCHES", 100)
    answers, chance, favourite = Cache(), random.Random(1), (("skill", "0"),)

    for now in range(500):
        query = (("skill", str(now)),)
        matches = [match(str(number)) for number in range(chance.choice([1, 1, 1, 30]))]
        answers.store(query, Answer(query, matches, "r", stale=False, now=now))
        answers.answers[favourite].used_at = now + 1

        assert len(answers.answers) <= 20
        assert sum(len(answer.pool.items) for answer in answers.answers.values()) <= 100


def test_ejection_doubles_while_an_agent_keeps_failing_and_ends_with_a_success():
    ejections, pool = Ejections(), WeightedPool([match("bad"), match("spare")], [1, 0])

    def first(now):
        return ejections.choose(pool, now=now).agent_id

    assert ejections.eject("bad", now=0) and not ejections.eject("bad", now=1)
    assert (first(4.9), first(5)) == ("spare", "bad")
    ejections.eject("bad", now=5)
    assert (first(14.9), first(15)) == ("spare", "bad")
    ejections.eject("bad", now=15)
    ejections.pardon("bad")
    assert first(16) == "bad"


@pytest.mark.parametrize(
    ("given_for", "endpoint", "sent"),
    [
        ("https://A.example", "https://a.example:443/rpc", True),
        ("https://a.example", "grpcs://a.example:443", True),
        ("grpc://[::1]:50051", "grpc://[::1]:50051", True),
        ("https://a.example", "http://a.example/", False),
        ("https://a.example:8443", "grpc://a.example:8443", False),
        ("https://a.example", "https://a.example:8443/", False),
        ("https://a.example", "https://a.example.evil.example/", False),
        ("https://a.example", "https://a.example@evil.example/", False),
    ],
)
def test_origin_is_scheme_host_and_port(given_for, endpoint, sent):
    assert bool(Credentials({given_for: "secret"}).headers_for(endpoint, "owner")) == sent


@pytest.mark.parametrize("seed", range(20))
def test_pieces_add_up_to_the_whole_reply_however_streams_and_polls_mix(seed):
    chance, progress, pieces, task = random.Random(seed), Progress(), [], {}
    for name in "abc":
        for number in range(chance.randint(1, 4)):
            part = chance.choice([f"{name}{number} ", Data(number)])
            task.setdefault(name, []).append(part)
            if chance.random() < 0.5:
                pieces += progress.apply(Update(None, artifacts=[Artifact(name, [part], append=number > 0)]))
            else:
                whole = [Artifact(key, list(parts)) for key, parts in task.items()]
                pieces += progress.apply(Update("working", message=["Busy"], artifacts=whole))
    pieces += progress.apply(Update("completed", message=["Done"]))

    assert text_of(pieces) == text_of(progress.parts())
    assert text_of(pieces) == ("\n".join(filter(None, map(text_of, task.values()))) or "Done")


@pytest.mark.parametrize(
    ("status", "parts", "state", "said"),
    [
        (
            {"state": "input-required", "message": {"content": {"type": "text", "text": "City?"}}},
            [],
            "input-required",
            ["City?"],
        ),
        ({"state": "failed", "message": {"error": "Broke"}}, [], "failed", ["Broke"]),
        (
            {"state": "completed"},
            [{"type": "error", "message": "Error in message handler: x"}],
            "failed",
            ["Error in message handler: x"],
        ),
        ({"state": "completed"}, [{"type": "data", "data": {"error": "Broke"}}], "failed", ["Broke"]),
        (
            {"state": "completed"},
            [{"text": "Hi"}, {"type": "data", "data": {"a": 1}}],
            "completed",
            ["Hi", Data({"a": 1})],
        ),
        ({"state": "waiting"}, [], "working", []),
    ],
)
def test_python_a2a_tasks_are_read_in_each_of_their_forms(status, parts, state, said):
    progress = Progress()
    progress.apply(read_task(msgspec.json.encode({"id": "1", "status": status, "artifacts": [{"parts": parts}]})))

    assert (progress.state, progress.parts()) == (state, said)
