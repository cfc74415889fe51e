"""ADK and Strands each hold 50 conversations through scaling up, a failing neighbour and a node's restart."""

import asyncio
import json
from collections import Counter
from pathlib import Path
from subprocess import PIPE

import httpx

from tests.frameworks.stacks import NO_TELEMETRY
from tests.support.environments import environment
from tests.support.harness import eventually
from tests.support.processes import RegistryProcess, clean_environ
from tests.web.gateway.parts import RpcError, SkillCaller, TaskAgent

COUNT = 50


class CountingAgent(TaskAgent):
    """It answers with how many turns of the context it has seen. It keeps them only in memory."""

    def __init__(self, name):
        super().__init__(name)
        self.turns, self.is_open = Counter(), asyncio.Event()
        self.is_open.set()

    async def execute(self, context, event_queue):
        self.turns[context.context_id] += 1
        await self.is_open.wait()
        is_neighbour = context.get_user_input() == "crash"
        if is_neighbour:
            raise RuntimeError("A neighbour's message breaks the agent.")
        context.message.parts[0].text = f"turn {self.turns[context.context_id]}"
        del context.message.parts[1:]
        await super().execute(context, event_queue)


async def test_no_conversation_loses_a_turn(postgres, tmp_path, cleanup):
    node = cleanup.enter_context(RegistryProcess(tmp_path, database_url=postgres.create_database(postgres.template)))
    http = httpx.AsyncClient(base_url=node.url, headers=node.http.headers, timeout=60, trust_env=False)
    await cleanup.enter_async_context(http)
    request = {"name": "assistant", "role": "reader", "call_namespaces": ["default"]}
    token, agents, callers = (await http.post("/v1/tokens", json=request)).json()["token"], [], []

    async def add_replica(name):
        agents.append(await cleanup.enter_async_context(CountingAgent(name).running()))
        assert (await http.post("/v1/agents?wait=30", json={"url": agents[-1].url})).json()["status"] == "live"

    async def turn(number):
        for caller in callers:
            caller.stdin.write(b"hello\n")
        answers = [answer for caller in callers for answer in json.loads(await caller.stdout.readline())]
        assert Counter(answer.replace("\n", "")[3:] for answer in answers) == {f"turn {number}": 2 * COUNT}

    await add_replica("A")
    await add_replica("B")
    for framework in ("adk", "strands"):
        command = [environment(framework), Path(__file__).with_name("conversing.py"), framework]
        command += [f"{node.url}/call/default/echo/", str(COUNT)]
        env = clean_environ(TOKEN=token, **NO_TELEMETRY)
        callers.append(caller := await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, env=env))
        cleanup.push_async_callback(caller.wait)
        cleanup.callback(caller.kill)
    await turn(1)

    await add_replica("C")
    await add_replica("D")
    await turn(2)

    neighbour = SkillCaller(http, {"Authorization": f"Bearer {token}"})
    crashes = [neighbour.send("crash", contextId=f"neighbour {number}") for number in range(12)]
    for crash in await asyncio.gather(*crashes, return_exceptions=True):
        assert isinstance(crash, RpcError) or crash.state == "failed"
    await turn(3)

    # The node stops with every turn in flight, and the next turn finds a node with an empty cache.
    for agent in agents:
        agent.is_open.clear()
    in_flight = asyncio.create_task(turn(4))
    await eventually(lambda: sum(count == 4 for agent in agents for count in agent.turns.values()) == 2 * COUNT, 120)
    node.popen.terminate()
    for agent in agents:
        agent.is_open.set()
    await in_flight
    await asyncio.to_thread(node.restart)
    await turn(5)
