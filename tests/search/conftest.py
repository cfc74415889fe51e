import asyncio
import secrets

import httpx
import pytest

from registry.settings import DEFAULT_MODEL
from tests.support.processes import RegistryProcess, wait_until


class Shelf:
    """A namespace of its own in a registry that the tests share."""

    def __init__(self, http, stubs):
        self.http, self.stubs, self.namespace = http, stubs, secrets.token_hex(6)

    async def add(self, *skills, registration=None, **card):
        stub = self.stubs.agent(*skills, path=f"/{secrets.token_hex(4)}", **card)
        body = {"url": stub.url, "namespace": self.namespace, **(registration or {})}
        agent = (await self.http.post("/v1/agents?wait=30", json=body)).raise_for_status().json()
        assert agent["status"] == "live"
        return agent | {"stub": stub}

    async def offer(self, descriptions):
        """An agent for each skill id."""
        agents = await asyncio.gather(*(self.add({"id": id, "description": it}) for id, it in descriptions.items()))
        return dict(zip(descriptions, agents, strict=True))

    async def drain(self, agent):
        (await self.http.patch(f"/v1/agents/{agent['id']}", json={"draining": True})).raise_for_status()

    async def get(self, route, headers=None, **params):
        params = {"namespace": self.namespace, **params}
        return (await self.http.get(f"/v1/{route}", params=params, headers=headers)).json()

    async def found(self, q, **params):
        return [hit["skill"]["id"] for hit in (await self.get("search", q=q, **params))["items"]]

    async def resolved(self, q, **params):
        """The skill's id, or the error's code."""
        reply = await self.get("resolve", q=q, **params)
        return reply.get("code") or reply["matches"][0]["skill"]["id"]


@pytest.fixture(scope="package")
def hybrid_process(tmp_path_factory):
    with RegistryProcess(tmp_path_factory.mktemp("hybrid"), "--model", DEFAULT_MODEL) as process:
        wait_until(lambda: not process.http.get("/v1/search?q=ready").json()["indexing"], timeout=170)
        assert "cannot load" not in process.log
        yield process


@pytest.fixture(scope="package")
def lexical_process(tmp_path_factory):
    with RegistryProcess(tmp_path_factory.mktemp("lexical")) as process:
        yield process


@pytest.fixture
def open_shelf(cleanup, stubs):
    async def open(process):
        http = httpx.AsyncClient(
            base_url=process.url, headers=process.http.headers, timeout=60, trust_env=False, verify=False
        )
        return Shelf(await cleanup.enter_async_context(http), stubs)

    return open


@pytest.fixture
async def hybrid(open_shelf, hybrid_process):
    return await open_shelf(hybrid_process)


@pytest.fixture
async def lexical(open_shelf, lexical_process):
    return await open_shelf(lexical_process)


@pytest.fixture(params=["hybrid", "lexical"])
async def shelf(request, open_shelf, hybrid_process, lexical_process):
    return await open_shelf(hybrid_process if request.param == "hybrid" else lexical_process)
