"""A node of 0.2.0 knows nothing of versions and attempts, and goes on counting usage beside today's."""

import asyncio

from tests.support.processes import RegistryProcess
from tests.support.released import released_source


async def test_both_nodes_count_and_read_usage(start_registry, cleanup, database_url, stubs, tmp_path):
    old = RegistryProcess(tmp_path / "old", database_url=database_url, cwd=released_source("0.2.0"))
    cleanup.enter_context(old)
    agent = (await asyncio.to_thread(old.http.post, "/v1/agents?wait=20", json={"url": stubs.agent("echo").url})).json()
    report = {"tallies": [{"agent_id": agent["id"], "skill": "echo", "calls": 3, "failures": 1}]}

    def count_on_the_old_node():
        old.http.post("/v1/usage", json=report).raise_for_status()
        return sum(row["calls"] for row in old.http.get("/v1/usage").json()["items"])

    assert count_on_the_old_node() == 3
    new = await start_registry()
    await new.http.post("/v1/usage", json=report)
    await new.operations.usage.flush()

    assert await asyncio.to_thread(count_on_the_old_node) == 9
    rows = (await new.get("/v1/usage/versions", skill="echo"))["items"]
    assert [(row["version"], row["calls"], row["failures"]) for row in rows] == [("", 6, 2), ("1.0.0", 3, 1)]
