from time import monotonic

from registry.client.cache import CachedResolution, Match
from registry.client.resolver import CachingResolver
from registry.protocol.schemas import Endpoint, KeepAlive, SkillName


async def test_a_healthy_nodes_stream_does_not_vouch_for_the_answer_of_a_node_that_is_cut_off():
    resolver, query = CachingResolver(link=None), (("skill", "tax"),)
    resolver._following = True
    resolver._on_event(KeepAlive("9-aa", stale=False))
    names = dict.fromkeys(["agent_id", "namespace", "owner", "name", "version"], "a")
    match = Match(**names, skill=SkillName("tax", "tax"), endpoint=Endpoint("http://a", "JSONRPC", "1.0"), weight=1)

    answer = CachedResolution(query, [match], "3-bb", stale=True, now=monotonic())
    resolver._catch_up(answer, monotonic())
    resolver._cache.store(query, answer)

    replicas = resolver.cached(query)
    assert replicas is None or replicas.stale
