import time

from registry.store import schedule
from registry.store.database import DatabaseUnavailable
from tests.support.harness import eventually


async def test_a_node_that_was_frozen_says_stale_until_it_has_caught_up(registry, stubs, monkeypatch):
    await registry.register(stubs.agent("tax").url)
    directory = registry.node.directory
    await eventually(lambda: not directory.stale)

    for module in ("directory", "follower"):
        monkeypatch.setattr(f"registry.directory.{module}.monotonic", lambda: time.monotonic() + 60)

    assert directory.stale  # with no turn of the event loop in between
    await registry.node.follower.sync()
    await eventually(lambda: not directory.stale)


async def test_a_node_that_is_cut_off_does_not_deny_what_another_has_acknowledged(start_registry, stubs, monkeypatch):
    one, other = [await start_registry(crawler=False) for _ in range(2)]

    async def cut_off():
        raise DatabaseUnavailable("cut off")

    with monkeypatch.context() as patch:
        patch.setattr(other.node.follower, "_read_head", cut_off)
        await eventually(lambda: other.node.follower.database_is_away)
        agent = await one.register(stubs.agent("tax").url, wait=0, lease_seconds=60)
        path = f"/v1/agents/{agent['id']}"
        assert (await other.http.delete(path)).status_code == 503
        assert (await other.http.put(f"/v1/leases/{agent['lease']['id']}")).status_code == 503

    await eventually(lambda: not other.node.follower.database_is_away)
    assert (await other.http.delete(path)).status_code == 204
    assert (await other.http.delete(path)).status_code == 404


async def test_replies_stay_stale_while_another_crawler_makes_the_overdue_checks(start_registry, stubs):
    registry = await start_registry(crawler=False)
    node = registry.node
    agent = await registry.register(stubs.agent("tax").url, wait=0)
    await registry.settle()

    registry.clock.advance(60)
    now = node.database.clock()
    assert await schedule.claim_checks(node.database, [agent["id"]], now, now)
    await node.crawler.pulse()
    await node.follower.sync()

    assert node.directory.stale


async def test_replicas_share_memory_but_each_keeps_its_own_card(registry, stubs):
    def card_with(limit):
        return {"capabilities": {"extensions": [{"uri": "urn:limit", "params": {"limit": limit}}]}}

    limits = (1, 1, True)
    stubbed = [stubs.agent("tax", path=f"/{n}", **card_with(limit)) for n, limit in enumerate(limits)]
    agents = [await registry.register(it.url) for it in stubbed]
    served = [await registry.get(f"/v1/agents/{agent['id']}/card") for agent in agents]

    assert [repr(card["capabilities"]["extensions"][0]["params"]["limit"]) for card in served] == ["1", "1", "True"]
    assert len({card["supportedInterfaces"][0]["url"] for card in served}) == 3
    first, second, _ = (registry.node.directory.entries[agent["id"]] for agent in agents)
    assert first.skills is second.skills
