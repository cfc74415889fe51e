"""Three nodes on one Postgres, and the faults that they suffer."""

import asyncio
import os
from asyncio import to_thread
from dataclasses import dataclass
from functools import partial

import aiohttp

from tests.chaos.relay import Relay
from tests.support.postgres import Postgres
from tests.support.processes import ADMIN_TOKEN, RegistryProcess


@dataclass
class Node:
    name: str
    process: RegistryProcess
    to_database: Relay
    from_clients: Relay
    is_starting: bool = False


class Cluster:
    def __init__(self, timeline):
        self._timeline, self.nodes = timeline, []

    async def start(self, stack, folder, source, flags):
        self._postgres = stack.enter_context(Postgres())
        url = self._postgres.create_database()
        for name in ("node-1", "node-2", "node-3"):
            relay = await stack.enter_async_context(Relay(self._postgres.port))
            relayed = url.replace(f":{self._postgres.port}/", f":{relay.port}/")
            options = {"database_url": relayed, "cwd": source, "log_path": folder / f"{name}.log", "wait": False}
            process = stack.enter_context(RegistryProcess(folder / name, *flags, **options))
            self.nodes.append(Node(name, process, relay, await stack.enter_async_context(Relay(process.port))))
        session = aiohttp.ClientSession(headers={"Authorization": f"Bearer {ADMIN_TOKEN}"})
        self._http = await stack.enter_async_context(session)
        await asyncio.gather(*map(self._start, self.nodes))

    def urls(self, first):
        """The list that a client is given, beginning with that node."""
        return [f"http://127.0.0.1:{self.nodes[(first + n) % 3].from_clients.port}" for n in range(3)]

    def pids(self):
        """Those that a verdict waits for: this process, which relays every query, and the nodes that have started."""
        return [os.getpid(), *(node.process.pid for node in self.nodes if not node.is_starting)]

    async def request(self, node, method, path, body=None, *, timeout=5):
        """The status and the JSON of a node's reply. The status is 0 if there was none. A stream has no JSON."""
        try:
            async with asyncio.timeout(timeout), self._http.request(method, node.process.url + path, json=body) as it:
                await it.read()
                return it.status, None if it.content_type == "text/event-stream" else await it.json(content_type=None)
        except (aiohttp.ClientError, TimeoutError):
            return 0, None

    async def agents(self, node):
        """By URL, without the one field that the change log does not carry. None if the node cannot vouch for them."""
        agents, cursor = {}, ""
        while cursor is not None:
            status, page = await self.request(node, "GET", f"/v1/agents?limit=500{cursor and f'&cursor={cursor}'}")
            if status != 200 or page["stale"]:
                return None
            agents |= {agent["url"]: agent | {"checked_at": None} for agent in page["items"]}
            cursor = page["next_cursor"]
        return agents

    async def restart(self, node):
        await to_thread(node.process.terminate)
        await self._start(node)

    async def suffer(self, random, judge, burst_of_writes):
        """One fault at a time, and every kind in turn. The calm between them is when the tighter bounds apply."""
        faults = []
        while await self._timeline.pause(random.uniform(10, 35)):
            faults = faults or random.sample(_FAULTS, len(_FAULTS))
            fault, node = faults.pop(), random.choice(self.nodes)
            # A third of them outlast every bound.
            seconds = random.uniform(*random.choice([(0, 4), (4, 15), (38, 48)]))
            self._timeline.counts["registry", fault.__doc__.format(node="a node")] += 1
            writing = asyncio.create_task(burst_of_writes(node))
            await asyncio.sleep(random.uniform(0, 0.05))
            with judge.registry_fault(f"{fault.__doc__.format(node=node.name)} for {seconds:.0f} s"):
                await fault(self, node, partial(self._timeline.pause, seconds))
                await self._timeline.until(self._find_stale_node, 60)
            await writing

    async def _find_stale_node(self):
        for node in self.nodes:
            status, page = await self.request(node, "GET", "/v1/agents?limit=1&label=no=agent")
            if status != 200 or page["stale"]:
                return f"{node.name} has not recovered: {status} {page}"
        return None

    async def _start(self, node):
        node.is_starting = True
        await to_thread(node.process.start)
        node.is_starting = False

    async def kill_node(self, node, pause):
        """{node} killed"""
        await to_thread(node.process.kill)
        await pause()
        await self._start(node)

    async def kill_nodes(self, node, pause):
        """every node killed"""
        await asyncio.gather(*(self.kill_node(it, pause) for it in self.nodes))

    async def freeze_node(self, node, pause):
        """{node} frozen"""
        node.process.freeze()
        await pause()
        node.process.thaw()

    async def kill_postgres(self, node, pause):
        """Postgres killed"""
        await to_thread(self._postgres.kill)
        await pause()
        await to_thread(self._postgres.start)

    async def freeze_postgres(self, node, pause):
        """Postgres frozen"""
        self._postgres.freeze()
        await pause()
        self._postgres.thaw()

    async def cut_database(self, node, pause):
        """{node} cut off from Postgres"""
        node.to_database.flowing.clear()
        await pause()
        node.to_database.flowing.set()

    async def cut_clients(self, node, pause):
        """{node} cut off from its clients"""
        node.from_clients.flowing.clear()
        await pause()
        node.from_clients.flowing.set()

    async def reset_connections(self, node, pause):
        """the connections of {node} reset each second"""
        pausing = asyncio.create_task(pause())
        while not pausing.done():
            node.to_database.reset()
            node.from_clients.reset()
            await asyncio.wait([pausing], timeout=1)


_FAULTS = [
    Cluster.kill_node,
    Cluster.kill_nodes,
    Cluster.freeze_node,
    Cluster.kill_postgres,
    Cluster.freeze_postgres,
    Cluster.cut_database,
    Cluster.cut_clients,
    Cluster.reset_connections,
]
