"""Calls to agents of every generation, each in its own environment with the thin client."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from registry import CallFailed, DiscoveryClient, File
from registry.protocol.schemas import AgentRegistration
from tests.support.agents import SdkAgent
from tests.support.environments import environment
from tests.support.processes import clean_environ, wait_until

EVERY_BINDING = ["JSONRPC", "HTTP+JSON", "GRPC"]
BINDINGS = {"1.x": EVERY_BINDING, "0.3": EVERY_BINDING, "0.2": ["JSONRPC"], "python-a2a": ["PYTHON-A2A"]}


@pytest.fixture(scope="module")
def agents(server):
    with ExitStack() as stack:
        agents = {}
        for sdk, bindings in BINDINGS.items():
            options = {"bindings": bindings} if len(bindings) > 1 else {}
            agent = SdkAgent(sdk, name=sdk, skills=[f"on {sdk}"], register=server, wait=False, **options)
            agents[sdk] = stack.enter_context(agent)
        yield {sdk: agent.wait_ready() for sdk, agent in agents.items()}


@pytest.mark.parametrize(("sdk", "binding"), [(sdk, binding) for sdk in BINDINGS for binding in BINDINGS[sdk]])
def test_agent_registers_itself_and_is_called_and_streamed(discovery, agents, sdk, binding):
    runs = agents[sdk].runs

    reply = discovery.call(f"on {sdk}", "你好", binding=binding, wait=30)
    pieces = discovery.stream(f"on {sdk}", "again", binding=binding)

    assert (reply.state, reply.text, reply.agent.endpoint.binding) == ("completed", f"{sdk}: 你好", binding)
    assert "".join(piece.text for piece in pieces) == f"{sdk}: again"
    assert agents[sdk].runs == runs + 2


def test_python_a2a_agent_gets_data_as_json_text_and_no_files(discovery, agents):
    assert discovery.call("on python-a2a", data={"城市": 1}, wait=30).text == 'python-a2a: {"城市": 1}'
    with pytest.raises(CallFailed, match="takes no files"):
        discovery.call("on python-a2a", files=[File("a.txt", b"a")])


@pytest.mark.parametrize("home", ["a2a-0.2", "python-a2a"])
def test_thin_client_calls_beside_an_old_sdk_or_none_and_needs_one_only_for_grpc(server, agents, home):
    program = """
from registry import DiscoveryClient
for binding in ("JSONRPC", "HTTP+JSON", "GRPC"):
    print(DiscoveryClient().call("on 1.x", "hi", wait=30, binding=binding).text)
"""
    command, variables = [environment(home), "-I", "-c", program], clean_environ(**server.client_env)

    run = subprocess.run(command, env=variables, capture_output=True, text=True)

    assert run.stdout == "1.x: hi\n" * 2, run.stderr
    assert "gRPC needs a2a-sdk 1.x" in run.stderr and "pip install" in run.stderr


def test_grpc_agent_killed_at_work_fails_that_call_and_the_next_goes_elsewhere(server, relay, api, new_agent, skill):
    spare = new_agent(name="Spare", weight=0)
    with SdkAgent(skills=[skill], bindings=["GRPC"], delay=100) as agent, ExitStack() as stack:
        api.register(AgentRegistration(agent.url), wait=30)
        working, unaware = (stack.enter_context(DiscoveryClient(relay.url, server.token)) for _ in range(2))
        unaware.resolve(skill)
        call = stack.enter_context(ThreadPoolExecutor()).submit(working.call, skill, "once")
        wait_until(lambda: agent.runs)
        relay.cut()
        agent.kill()

        with pytest.raises(CallFailed, match="may have started work"):
            call.result()
        assert not spare.messages
        assert unaware.call(skill, "hi").text == "Spare: hi"
