"""A whole registry in the test's own event loop, reached over real HTTP."""

import asyncio
import socket
import time
from contextlib import asynccontextmanager, nullcontext

import httpx
import uvicorn

from registry.server.app import create_app
from registry.server.http import HttpProtocol
from registry.server.node import Node

ADMIN_TOKEN = "the-admin-token-of-the-tests"


class Clock:
    """The real time, plus what a test has skipped. `step` sets the wall clock alone, with no time passing."""

    def __init__(self):
        self.skipped = self.stepped = 0.0

    def __call__(self):
        return time.time() + self.skipped + self.stepped

    def monotonic(self):
        return time.monotonic() + self.skipped

    def step(self, seconds):
        self.stepped += seconds

    def advance(self, seconds):
        self.skipped += seconds


async def eventually(condition, timeout=30.0):
    """Poll a function, plain or async, until it gives something true."""
    async with asyncio.timeout(timeout):
        while not (result := await found if asyncio.iscoroutine(found := condition()) else found):
            await asyncio.sleep(0.02)
    return result


class Harness:
    """`http` has the admin's token. The crawler runs by itself; move `clock` and `settle` to skip ahead."""

    def __init__(self, node, clock, url, http, stop):
        self.node, self.clock, self.url, self.http, self.stop = node, clock, url, http, stop
        self.operations, self.token = node.operations, ADMIN_TOKEN

    async def register(self, url, *, headers=None, wait=20, **fields):
        """The agent, after its first verdict."""
        reply = await self.http.post("/v1/agents", json={"url": url, **fields}, params={"wait": wait}, headers=headers)
        assert reply.is_success, reply.text
        return reply.json()

    async def refresh(self, agent):
        return (await self.http.post(f"/v1/agents/{agent['id']}/refresh?wait=20")).raise_for_status().json()

    async def get(self, path, *, headers=None, **params):
        reply = await self.http.get(path, params=params, headers=headers)
        assert reply.is_success, reply.text
        return reply.json()

    async def agent(self, agent):
        return await self.get(f"/v1/agents/{agent['id']}")

    async def until_status(self, agent, status):
        await eventually(lambda: self.node.directory.entries[agent["id"]].status == status)

    async def resolve(self, skill, *, headers=None, **params):
        """The ids of the agents handed out, or the error's code."""
        reply = (await self.http.get("/v1/resolve", params={"skill": skill, **params}, headers=headers)).json()
        return reply.get("code") or [match["agent_id"] for match in reply["matches"]]

    async def new_token(self, name, role="publisher", **fields):
        """Headers that carry a new token."""
        reply = (await self.http.post("/v1/tokens", json={"name": name, "role": role, **fields})).raise_for_status()
        return {"Authorization": f"Bearer {reply.json()['token']}"}

    async def settle(self, after=0.0):
        """Skip ahead, and do all the background work that is due then."""
        await self.node.crawler.settle()
        await self.operations.leases.sweep()
        self.clock.advance(after)
        await self.operations.leases.sweep()
        await self.node.crawler.settle()
        await self.node.sampler.settle()
        await self.node.crawler.pulse()
        await self.operations.upkeep.tidy()
        await self.node.follower.sync()


class _Server(uvicorn.Server):
    capture_signals = nullcontext


@asynccontextmanager
async def running_registry(settings, *, clock=None, **parts):
    clock = clock or Clock()
    node = Node(settings, clock=clock, monotonic=clock.monotonic, **parts)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            create_app(node), http=HttpProtocol, lifespan="on", ws="none", log_config=None, access_log=False
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started or serving.done())
        assert server.started

        async def stop():
            node.operations.begin_shutdown()
            server.should_exit = True
            await serving

        try:
            headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
            async with httpx.AsyncClient(
                base_url=url, headers=headers, timeout=30, trust_env=False, verify=False
            ) as http:
                yield Harness(node, clock, url, http, stop)
        finally:
            await stop()
