import asyncio

from tests.support.access import bearer
from tests.support.processes import RegistryProcess
from tests.support.released import released_source


async def test_registrations_from_before_holds_stay_callable_and_keep_newcomers_out(
    start_registry, stubs, postgres, tmp_path
):
    database_url, shared = postgres.create_database(), stubs.agent("work", path="/shared").url
    alone, apart = stubs.agent("work", path="/alone").url, stubs.agent("work", path="/apart").url

    def register_with_the_released_node():
        flags = ("--allow-network", "127.0.0.0/8", "--check-interval", "3600")
        with RegistryProcess(tmp_path / "old", *flags, database_url=database_url, cwd=released_source("0.2.0")) as old:
            for team, urls in {"pay": [shared, alone], "hr": [shared, apart]}.items():
                made = old.http.post("/v1/tokens", json={"name": team, "role": "publisher", "namespaces": [team]})
                for url in urls:
                    yield old.http.post(
                        "/v1/agents?wait=20", json={"url": url}, headers=bearer(made.json()["token"])
                    ).json()

    agents = await asyncio.to_thread(list, register_with_the_released_node())
    registry = await start_registry(database_url=database_url, allow_network=("127.0.0.0/8",), check_interval=3600)

    # Before any of them has been checked again.
    assert (await registry.register(alone.replace("127.0.0.1", "localhost")))["contested"]
    refreshed = [await registry.refresh(agent) for agent in agents]
    assert [(agent["status"], agent["contested"]) for agent in refreshed] == [("live", False)] * 4
    contests = (await registry.get("/v1/contests"))["items"]
    pairs = {
        (contest["url"], contest["owner"], contest["rivals"][0]["owner"]) for contest in contests if contest["allowed"]
    }
    assert pairs == {(shared, "pay", "hr"), (shared, "hr", "pay")}
