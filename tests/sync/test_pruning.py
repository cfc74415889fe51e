"""tests/cli/test_apply.py prunes plain agents."""

import asyncio

from registry.client.api import RegistryApi
from registry.sync.reconciler import Reconciler, plan
from tests.crawler.test_catalogs import ARD, catalog, entry, fleet


async def test_a_catalog_is_needed_for_the_agents_that_it_lists(registry, stubs):
    stubs.routes[ARD] = catalog(entry("ai-catalog", url=f"{stubs.url}/inner{ARD}"))
    stubs.routes[f"/inner{ARD}"] = catalog(entry(url=stubs.agent("tax", path="/tax").url))
    source = await registry.register(stubs.url + ARD, managed_by="file")
    assert await fleet(registry) == ["tax"]

    def at_stake():
        with RegistryApi(registry.url, token=registry.token) as api:
            reconciler = Reconciler(api, source["owner"], "file")
            return reconciler.skills_at_stake(plan([], reconciler.agents()))

    assert await asyncio.to_thread(at_stake) == {source["id"]: {"tax"}}
    await registry.register(stubs.agent("tax", path="/replica").url)
    assert await asyncio.to_thread(at_stake) == {}
