"""Three nodes of the last release on Postgres are replaced one at a time, with the same settings and under load."""

import asyncio
import sys
from itertools import count

import httpx

from tests.support.access import bearer
from tests.support.harness import eventually
from tests.support.processes import Process, RegistryProcess
from tests.support.receivers import Receiver
from tests.support.released import released_source
from tests.web.gateway.parts import SkillCaller, TaskAgent

HOLD_A_LEASE = """
import sys, time
from registry import DiscoveryClient
with DiscoveryClient().register(sys.argv[1]):
    time.sleep(600)
"""


class Cluster:
    """Nodes behind a load balancer, which takes a node out before it is stopped."""

    def __init__(self, cleanup, database_url, folder):
        self._cleanup, self._database_url, self._folder = cleanup, database_url, folder
        self.processes, self.clients = {}, {}

    async def start(self, name, **options):
        options |= {"database_url": self._database_url, "port": name in self.processes and self.processes[name].port}
        process = await asyncio.to_thread(
            RegistryProcess, self._folder / name, "--allow-network", "127.0.0.0/8", **options
        )
        self.processes[name] = self._cleanup.enter_context(process)
        client = httpx.AsyncClient(base_url=process.url, headers=process.http.headers, timeout=60, trust_env=False)
        self.clients[name] = await self._cleanup.enter_async_context(client)

    async def upgrade(self, name):
        del self.clients[name]
        await asyncio.sleep(0.2)
        assert await asyncio.to_thread(self.processes[name].terminate) == 0
        await self.start(name)

    def client(self, turn=0):
        return list(self.clients.values())[turn % len(self.clients)]

    @property
    def http(self):
        return self.client()


async def test_an_upgrade_costs_no_call_lease_or_task(cleanup, postgres, stubs, tmp_path):
    cluster, released = Cluster(cleanup, postgres.create_database(), tmp_path), released_source("0.2.0")
    for name in "abc":
        await cluster.start(name, cwd=released)
    rights = {"name": "team", "role": "publisher", "call_namespaces": ["default"]}
    token = (await cluster.http.post("/v1/tokens", json=rights)).json()["token"]
    receiver = await Receiver(stubs).subscribe(cluster, bearer(token))
    agent = await cleanup.enter_async_context(TaskAgent("A").running())
    urls = ",".join(process.url for process in cluster.processes.values())
    env = {"AGENT_REGISTRY_URL": urls, "AGENT_REGISTRY_TOKEN": token}
    cleanup.enter_context(Process([sys.executable, "-c", HOLD_A_LEASE, agent.url], env=env, cwd=released))

    async def resolved_everywhere():
        return all([(await http.get("/v1/resolve?skill=echo")).is_success for http in cluster.clients.values()])

    await eventually(resolved_everywhere, timeout=60)
    keys = (await cluster.http.get("/.well-known/jwks.json")).json()["keys"]
    answers, goes_on = [], True

    def caller(turn):
        return SkillCaller(cluster.client(turn), bearer(token))

    async def call():
        for turn in count():
            if not goes_on:
                return
            answers.append((await caller(turn).send("hi", stream=turn % 2 == 0)).text)
            await asyncio.sleep(0.02)

    async with asyncio.TaskGroup() as load:
        load.create_task(call())
        for name in "abc":
            waiting = await caller(0).send("ask")
            await cluster.upgrade(name)
            assert (await caller(-1).send("Paris", taskId=waiting.task_id)).text.endswith("A: Paris")
            # And from the node just upgraded to the oldest, since a balancer sends a follow-up to any.
            waiting = await caller(-1).send("ask")
            assert (await caller(0).send("Rome", taskId=waiting.task_id)).text.endswith("A: Rome")
        goes_on = False

    print(f"{len(answers)} calls")
    assert set(answers) == {"A: hi"}
    (listed,) = (await cluster.http.get("/v1/agents")).json()["items"]
    history = (await cluster.http.get(f"/v1/agents/{listed['id']}/history")).json()["items"]
    assert ({entry["status"] for entry in history}, listed["leases"], listed["callers"]) == ({"live"}, 1, ["*"])
    assert any(key in keys for key in (await cluster.http.get("/.well-known/jwks.json")).json()["keys"])
    assert (await cluster.http.post(f"{receiver.path}/test")).json()["delivered"]
    assert len(receiver.messages) == 1
    for process in cluster.processes.values():
        assert '"level": "error"' not in process.log.replace('":"', '": "')
