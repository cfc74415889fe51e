"""The released client against today's server, and a released node beside today's."""

import asyncio
import sys
from pathlib import Path

import pytest

from tests.support.processes import Process, RegistryProcess, wait_until
from tests.support.released import RELEASES, released_source


@pytest.mark.parametrize("version", RELEASES)
async def test_the_released_client_works_with_todays_server(registry, stubs, version):
    # States and settings that it has never heard of.
    await registry.new_token("team")
    await registry.register(stubs.agent("warm", path="/warm").url, lease_seconds=600, not_ready="Loading")
    await registry.register(stubs.agent("sleepy", path="/sleepy").url, check_seconds=600, managed_by="file")
    await registry.register(
        stubs.agent("busy", path="/busy").url, max_tasks=2, callers=[], samples=[{"send": "hi"}], wait=0
    )
    env = {"AGENT_REGISTRY_URL": registry.url, "AGENT_REGISTRY_TOKEN": registry.token}
    command = [sys.executable, Path(__file__).with_name("released_client.py"), stubs.agent("tax").url]

    with Process(command, env=env | {"PYTHONPATH": str(released_source(version))}) as client:
        assert await asyncio.to_thread(client.wait, 120) == 0, client.log
        assert client.log.endswith("It all worked.\n")


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_released_node_that_is_left_running_says_stale_and_changes_nothing(kind, request, tmp_path):
    url = request.getfixturevalue("postgres").create_database() if kind == "postgres" else f"sqlite:///{tmp_path}/r.db"
    with RegistryProcess(tmp_path / "old", database_url=url, cwd=released_source()) as old:
        agent = old.http.post("/v1/agents?wait=20", json={"url": f"{old.url}/nothing"}).json()
        assert "condition" not in agent

        with RegistryProcess(tmp_path / "new", database_url=url) as new:
            wait_until(lambda: old.http.get("/v1/agents").json()["stale"])
            assert old.http.delete(f"/v1/agents/{agent['id']}").status_code == 503
            refreshed = new.http.post(f"/v1/agents/{agent['id']}/refresh?wait=20").json()
            assert refreshed["checked_at"] > agent["checked_at"]
            assert old.http.get("/v1/agents").json()["stale"]
