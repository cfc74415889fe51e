"""Two nodes and three replicas as real processes, under load, while processes stop and die."""

import asyncio
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

import httpx
import pytest

from tests.support.agents import SdkAgent
from tests.support.harness import eventually
from tests.support.processes import RegistryProcess, wait_until
from tests.web.gateway.parts import RpcError, SkillCaller, TaskAgent

CALLERS = 8


@pytest.fixture
def nodes(postgres, tmp_path):
    url = postgres.create_database(template=postgres.template)
    with RegistryProcess(tmp_path, database_url=url) as one, RegistryProcess(tmp_path, database_url=url) as two:
        yield one, two


@pytest.fixture
def replicas(nodes):
    with ExitStack() as stack:
        agents = [stack.enter_context(SdkAgent(name=name, delay=0.02, register=nodes[0], wait=False)) for name in "ABC"]
        until_live(nodes, 3)
        yield agents


def until_live(nodes, count):
    def live(node):
        return len(node.http.get("/v1/resolve?skill=echo").json().get("matches", ()))

    wait_until(lambda: all(live(node) == count for node in nodes), timeout=90)


def client_of(node):
    return httpx.AsyncClient(base_url=node.url, headers=node.http.headers, timeout=60, trust_env=False)


@asynccontextmanager
async def under_load(nodes):
    """Gives the list of answers, and that of errors."""
    answers, errors, goes_on = [], [], True

    async def call(caller, stream):
        while goes_on:
            try:
                answers.append((await caller.send("hi", stream=stream)).text)
            except RpcError as error:
                errors.append(error)

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as callers:
        for number in range(CALLERS):
            http = await stack.enter_async_context(client_of(nodes[number % 2]))
            callers.create_task(call(SkillCaller(http), stream=number >= CALLERS / 2))
        await eventually(lambda: len(set(answers)) == 3)
        yield answers, errors
        goes_on = False


async def test_a_rolling_deploy_fails_no_call(nodes, replicas):
    async with under_load(nodes) as (answers, errors):
        for replica in replicas:
            await asyncio.to_thread(replica.restart)
            await asyncio.to_thread(until_live, nodes, 3)

    print(f"{len(errors)} of {len(answers)} calls failed")
    assert not errors


async def test_kill_9_fails_only_the_calls_in_flight(nodes, replicas):
    async with under_load(nodes) as (answers, errors):
        replicas[0].popen.kill()
        await asyncio.to_thread(until_live, nodes, 2)
        enough = len(answers) + 200
        await eventually(lambda: len(answers) > enough)

    print(f"{len(errors)} of {len(answers)} calls failed")
    assert len(errors) <= CALLERS
    assert all("The call failed. 'A'" in str(error) for error in errors)


async def test_a_node_finishes_its_calls_after_sigterm(tmp_path):
    with RegistryProcess(tmp_path) as node:
        async with TaskAgent("A").running() as agent, client_of(node) as http:
            await http.post("/v1/agents?wait=30", json={"url": agent.url})
            calls = asyncio.gather(*(SkillCaller(http).send("hang", stream=stream) for stream in (False, True)))
            await eventually(lambda: len(agent.messages) == 2)

            node.popen.terminate()
            await asyncio.sleep(3)  # longer than other requests get
            agent.may_finish.set()

            assert [reply.text for reply in await calls] == ["A: hang"] * 2
            assert await asyncio.to_thread(node.wait, 10) == 0
