"""The registry against real agents of each SDK generation, each in its own environment."""

import secrets
from urllib.parse import urlsplit

import grpc
import pytest
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import AgentCard, Role, SendMessageRequest
from google.protobuf.json_format import ParseDict

from tests.support.agents import SdkAgent
from tests.support.processes import wait_until

BINDINGS = ["JSONRPC", "HTTP+JSON", "GRPC"]


@pytest.fixture
def server(registry_process):
    return registry_process


@pytest.fixture
def skill():
    """A skill of the test's own, as the registry is shared."""
    return f"echo_{secrets.token_hex(4)}"


def register(server, agent):
    registered = server.http.post("/v1/agents", params={"wait": 30}, json={"url": agent.url}).json()
    assert registered["status"] == "live", registered
    return registered


def resolve(server, skill):
    return server.http.get("/v1/resolve", params={"skill": skill}).json().get("matches", [])


async def ask_by_served_card(server, agent_id, binding, text):
    # ParseDict refuses any field that A2A 1.0 does not have.
    card = ParseDict(server.http.get(f"/v1/agents/{agent_id}/card").json(), AgentCard())
    config = ClientConfig(supported_protocol_bindings=[binding], grpc_channel_factory=grpc.aio.insecure_channel)
    async with await create_client(card, config) as client:
        request = SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER))
        return "".join([get_stream_response_text(reply) async for reply in client.send_message(request)])


@pytest.mark.parametrize(
    ("sdk", "binding"), [("0.2", "JSONRPC"), *((sdk, binding) for sdk in ("0.3", "1.3", "1.x") for binding in BINDINGS)]
)
async def test_agent_goes_live_with_no_work_started_and_answers_the_official_sdk(server, skill, sdk, binding):
    with SdkAgent(sdk, skills=[skill], bindings=[binding]) as agent:
        registered = register(server, agent)

        (match,) = resolve(server, skill)
        assert (match["agent_id"], match["endpoint"]["binding"]) == (registered["id"], binding)
        assert agent.runs == 0
        assert await ask_by_served_card(server, registered["id"], binding, "你好") == "Echo: 你好"
        assert agent.runs == 1


@pytest.mark.parametrize(("sdk", "compat", "version"), [("0.3", False, "0.3"), ("1.3", True, "1.0")])
async def test_agent_with_several_interfaces_is_live_on_each(server, skill, sdk, compat, version):
    with SdkAgent(sdk, skills=[skill], bindings=BINDINGS, compat=compat) as agent:
        registered = register(server, agent)

        assert registered["endpoint"]["binding"] == BINDINGS[0]
        assert registered["endpoint"]["protocol_version"].startswith(version)
        assert {endpoint["binding"] for endpoint in registered["endpoints"]} == set(BINDINGS)
        assert agent.runs == 0
        for binding in BINDINGS:
            assert await ask_by_served_card(server, registered["id"], binding, "Hello") == "Echo: Hello"


def test_python_a2a_agent_goes_live_with_no_work_started(server, skill):
    with SdkAgent("python-a2a", skills=[skill]) as agent:
        register(server, agent)

        assert [match["endpoint"]["binding"] for match in resolve(server, skill)] == ["PYTHON-A2A"]
        assert agent.runs == 0


@pytest.mark.parametrize("sdk", ["0.2", "0.3", "1.3"])
def test_agent_registers_itself_from_its_own_environment_and_leaves_when_killed(server, skill, sdk):
    with SdkAgent(sdk, skills=[skill], register=server) as agent:
        (match,) = wait_until(lambda: resolve(server, skill))
        assert urlsplit(match["endpoint"]["url"]).port == agent.port
        assert server.http.get(f"/v1/agents/{match['agent_id']}").json()["leases"] == 1

        agent.kill()

        wait_until(lambda: not resolve(server, skill))
        assert server.http.get("/v1/resolve", params={"skill": skill}).json()["code"] == "no_live_agent"
