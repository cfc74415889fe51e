"""tests/cli/test_apply.py prunes plain agents."""

import asyncio

from registry.client.api import RegistryApi
from registry.sync.reconciler import Reconciler, plan
from tests.crawler.test_catalogs import ARD, catalog, entry, fleet


async def at_stake(registry, owner):
    def ask():
        with RegistryApi(registry.url, token=registry.token) as api:
            reconciler = Reconciler(api, owner, "file")
            return reconciler.skills_at_stake(plan([], reconciler.agents()))

    return await asyncio.to_thread(ask)


async def test_a_catalog_is_needed_for_the_agents_that_it_lists(registry, stubs):
    stubs.routes[ARD] = catalog(entry("ai-catalog", url=f"{stubs.url}/inner{ARD}"))
    stubs.routes[f"/inner{ARD}"] = catalog(entry(url=stubs.agent("tax", path="/tax").url))
    source = await registry.register(stubs.url + ARD, managed_by="file")
    assert await fleet(registry) == ["tax"]

    assert await at_stake(registry, source["owner"]) == {source["id"]: {"tax"}}
    await registry.register(stubs.agent("tax", path="/replica").url)
    assert await at_stake(registry, source["owner"]) == {}


async def test_a_replica_that_spells_the_skill_otherwise_can_take_over(registry, stubs):
    old = await registry.register(stubs.agent("file_tax", path="/old").url, managed_by="file")
    await registry.register(stubs.agent("File-Tax", path="/new").url)

    assert old["status"] == "live"
    assert await at_stake(registry, old["owner"]) == {}
