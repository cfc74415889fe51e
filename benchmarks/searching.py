"""A real registry filled with stub agents, for the benchmarks of search."""

import argparse
import asyncio
import json
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from registry.settings import DEFAULT_MODEL
from tests.support.processes import RegistryProcess
from tests.support.stubs import StubServer

HALVES = ("tuning", "held_out")


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def one_skill_card(id: str, name: str, description: str) -> dict[str, Any]:
    skill = {"id": id, "name": name, "description": description, "tags": []}
    return {"name": name, "description": "An agent.", "skills": [skill]}


@dataclass
class Tally:
    """How resolve did on requests that some skill answers, and on those that none does."""

    answerable: int = 0
    right: int = 0
    wrong: int = 0
    unanswerable: int = 0
    answered: int = 0

    def add(self, answer: str | None, right: list[str]) -> None:
        if right:
            self.answerable += 1
            self.right += answer in right
            self.wrong += answer not in (None, *right)
        else:
            self.unanswerable += 1
            self.answered += answer is not None

    def __str__(self) -> str:
        right, wrong = self.right / self.answerable, self.wrong / self.answerable
        return (
            f"of {self.answerable:3} answerable, {right:5.1%} right and {wrong:4.1%} wrong; "
            f"of {self.unanswerable:3} others, {self.answered / self.unanswerable:5.1%} got an agent"
        )


class Registry:
    def __init__(self, process: RegistryProcess, stubs: StubServer, http: aiohttp.ClientSession) -> None:
        self.process, self._stubs, self._http = process, stubs, http
        self.server = psutil.Process(process.pid)
        self._count = 0

    async def register(self, cards: list[dict[str, Any]], namespace: str = "default") -> None:
        """Serve each card's words from loopback, whatever URL it names."""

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

    async def resolved(self, q: str, namespace: str) -> str | None:
        """The id of the skill that is handed out."""
        reply = await self.ask("resolve", q, namespace=[namespace])
        return next((match["skill"]["id"] for match in reply.get("matches", [])), None)

    def cpu_seconds(self) -> float:
        return float(sum(self.server.cpu_times()[:2]))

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
async def searchable_registry(*flags: str) -> AsyncIterator[Registry]:
    """With the default models, unless the flags name others."""
    flags = ("--model", DEFAULT_MODEL, "--log-level", "warning", "--check-interval", "3600", *flags)
    stubs = await StubServer().start()
    try:
        with tempfile.TemporaryDirectory() as data_dir, RegistryProcess(Path(data_dir), *flags) as process:
            headers, connector = {"Authorization": f"Bearer {process.token}"}, aiohttp.TCPConnector(limit=16)
            patience = aiohttp.ClientTimeout(total=None)
            async with aiohttp.ClientSession(
                process.url, headers=headers, connector=connector, timeout=patience
            ) as http:
                yield Registry(process, stubs, http)
    finally:
        await stubs.stop()


async def measure_halves(description: str, measure: Callable[..., Awaitable[None]]) -> None:
    """The command line of a benchmark whose questions have a tuning half and a held-out half."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--half", choices=HALVES)
    parser.add_argument("--show", action="store_true", help="Print each question that got a wrong answer.")
    options, flags = parser.parse_known_args()
    async with searchable_registry(*flags) as registry:
        for half in [options.half] if options.half else HALVES:
            await measure(registry, half, show=options.show)
