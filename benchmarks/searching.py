"""A real registry filled with stub agents, for the benchmarks of search."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp

from tests.support.processes import RegistryProcess
from tests.support.stubs import StubServer


class Registry:
    def __init__(self, process: RegistryProcess, stubs: StubServer, http: aiohttp.ClientSession) -> None:
        self.process, self._stubs, self._http = process, stubs, http
        self._count = 0

    async def register(self, cards: list[dict[str, Any]], namespace: str = "default") -> None:
        """Serve each card's words from loopback, whatever address it names."""

        async def one(card: dict[str, Any]) -> None:
            self._count += 1
            agent = self._stubs.agent(path=f"/{self._count}")
            agent.card |= {field: card[field] for field in ("name", "description", "skills")}
            async with self._http.post("/v1/agents", json={"url": agent.url, "namespace": namespace}) as reply:
                assert reply.ok, await reply.text()

        await asyncio.gather(*map(one, cards))

    async def ask(self, route: str, q: str, **parameters: Any) -> Any:
        async with self._http.post(f"/v1/{route}", json={"q": q, **parameters}) as reply:
            assert reply.status in (200, 404), await reply.text()
            return await reply.json()

    async def indexed(self) -> None:
        """Wait until every agent is live, and then until every skill has its vector."""
        while await self._live() < self._count:
            await asyncio.sleep(0.2)
        while (await self.ask("search", "anything"))["indexing"]:
            await asyncio.sleep(0.5)

    async def _live(self) -> int:
        async with self._http.get("/v1/agents?status=live&limit=1") as reply:
            return int((await reply.json())["total"])


@asynccontextmanager
async def searchable_registry(data_dir: Path, model: str) -> AsyncIterator[Registry]:
    stubs = await StubServer().start()
    try:
        with RegistryProcess(data_dir, "--model", model, "--log-level", "warning", "--check-interval", 3600) as process:
            headers, connector = {"Authorization": f"Bearer {process.token}"}, aiohttp.TCPConnector(limit=16)
            patience = aiohttp.ClientTimeout(total=None)
            async with aiohttp.ClientSession(
                process.url, headers=headers, connector=connector, timeout=patience
            ) as http:
                yield Registry(process, stubs, http)
    finally:
        await stubs.stop()
