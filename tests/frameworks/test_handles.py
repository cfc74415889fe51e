"""A task that is started on a stock agent of each framework can be found again, or its answer is given at once."""

import pytest

from registry import DiscoveryClient
from tests.frameworks.stacks import AGENTS, STACKS, FrameworkAgent


@pytest.fixture
def client_for(registry_process):
    """Registers an agent, and gives a client that sees no other."""
    http, registered = registry_process.http, []
    with DiscoveryClient(registry_process.url, token=registry_process.token) as discovery:

        def client_for(agent):
            registered.append(http.post("/v1/agents", params={"wait": 30}, json={"url": agent.agent_url}).json()["id"])
            return discovery

        yield client_for
    for agent_id in registered:
        http.delete(f"/v1/agents/{agent_id}")


@pytest.mark.parametrize("stack", STACKS)
def test_a_started_task_gives_its_answer(framework_agent, client_for, stack):
    agent = framework_agent(stack)
    discovery = client_for(agent)

    started = discovery.start(agent.skill, "hello big world")
    reply = discovery.task(started.handle).wait(timeout=60) if started.handle else started

    assert reply.text.strip() == "You said: hello big world"
    assert reply.send("once more").text.strip() == "You said: once more"
    assert discovery.call(agent.skill, "and wait", blocking=True).text.strip() == "You said: and wait"


def test_agno_gives_a_handle_once_it_has_a_database(client_for, tmp_path):
    source = (AGENTS / STACKS["agno"]).read_text().replace('Agent(id="echo",', 'Agent(id="echo", db=InMemoryDb(),')
    files = {STACKS["agno"]: f"from agno.db.in_memory import InMemoryDb\n{source}"}
    with FrameworkAgent("agno", tmp_path, files=files) as agent:
        discovery = client_for(agent)

        assert discovery.task(discovery.start("echo", "hello").handle).text == "You said: hello"
