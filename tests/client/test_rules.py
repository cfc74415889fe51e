"""The rules that need no I/O."""

import random

import pytest

from registry import Match
from registry.client import cache
from registry.client.cache import Cache, CachedResolution
from registry.client.credentials import Credentials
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
        answers.store(query, CachedResolution(query, matches, "r", stale=False, now=now))
        answers.answers[favourite].used_at = now + 1

        assert len(answers.answers) <= 20
        assert sum(len(answer.pool.items) for answer in answers.answers.values()) <= 100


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
async def test_origin_is_scheme_host_and_port(given_for, endpoint, sent):
    assert bool(await Credentials({given_for: "secret"}).headers_for(endpoint, "owner")) == sent
