"""A stock agent of each framework goes live, and gives its answer to our client."""

import json
import subprocess

import pytest

from registry import DiscoveryClient
from tests.frameworks.stacks import STACKS
from tests.support.environments import environment
from tests.support.processes import clean_environ

QUESTION = "hello big 世界"
ANSWERS = dict.fromkeys(STACKS, f"You said: {QUESTION}") | {"strands": f"You said: {QUESTION}\n"}  # it adds that
THIN_CALLER = """
import json, sys
from registry import DiscoveryClient

skill, text = sys.argv[1:]
with DiscoveryClient() as discovery:
    print(json.dumps([discovery.call(skill, text).text, "".join(it.text for it in discovery.stream(skill, text))]))
"""


@pytest.fixture
def register(registry_process):
    """Registers an agent for the length of a test, so that it is the only one with its skill."""
    registered = []

    def register(url):
        registered.append(registry_process.http.post("/v1/agents", params={"wait": 30}, json={"url": url}).json())
        assert registered[-1]["status"] == "live", registered[-1]
        return registered[-1]

    yield register
    for agent in registered:
        registry_process.http.delete(f"/v1/agents/{agent['id']}")


@pytest.mark.parametrize("stack", STACKS)
def test_it_goes_live_with_no_work_started(framework_agent, register, stack):
    agent = framework_agent(stack)
    runs = agent.runs

    assert register(agent.agent_url)["card_url"] == agent.card_url
    assert agent.runs == runs


@pytest.mark.parametrize("stack", STACKS)
def test_call_and_stream_give_its_answer(framework_agent, register, registry_process, stack):
    agent = framework_agent(stack)
    register(agent.agent_url)
    runs = agent.runs

    with DiscoveryClient(registry_process.url, token=registry_process.token) as discovery:
        called = discovery.call(agent.skill, QUESTION).text
        streamed = "".join(piece.text for piece in discovery.stream(agent.skill, QUESTION))

    assert (called, streamed, agent.runs - runs) == (ANSWERS[stack], ANSWERS[stack], 2)


@pytest.mark.parametrize("stack", STACKS)
def test_the_thin_client_gets_its_answer_beside_the_sdk_that_strands_pins(
    framework_agent, register, registry_process, tmp_path, stack
):
    agent = framework_agent(stack)
    register(agent.agent_url)

    command = [environment("strands"), "-c", THIN_CALLER, agent.skill, QUESTION]
    result = subprocess.run(
        command, env=clean_environ(**registry_process.client_env), cwd=tmp_path, capture_output=True
    )

    assert result.returncode == 0, result.stderr.decode()
    assert json.loads(result.stdout) == [ANSWERS[stack], ANSWERS[stack]]


def test_the_javascript_sdks_signed_card_is_valid_whole_and_one_version(framework_agent, register, registry_process):
    http, path = registry_process.http, f"/v1/agents/{register(framework_agent('js').agent_url)['id']}"

    for _ in range(3):
        assert http.post(f"{path}/refresh", params={"wait": 30}).json()["signature"] == "valid"

    assert [item["kind"] for item in http.get(f"{path}/history").json()["items"]].count("card") == 1
    schemes = http.get(f"{path}/card").json()["securitySchemes"]
    assert schemes == {"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer"}}}


def test_a_deleted_langgraph_assistant_is_down(framework_agent, register, registry_process):
    server = framework_agent("langgraph")
    assistant = server.http.post("/assistants", json={"graph_id": "echo"}).json()["assistant_id"]
    agent = register(f"{server.url}/a2a/{assistant}")

    server.http.delete(f"/assistants/{assistant}").raise_for_status()

    agent = registry_process.http.post(f"/v1/agents/{agent['id']}/refresh", params={"wait": 30}).json()
    assert agent["status"] == "down"
    assert "gone" in agent["reason"]
