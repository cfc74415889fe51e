import asyncio
import secrets
from contextlib import ExitStack, closing

import pytest

from registry import AsyncDiscoveryClient, DiscoveryClient
from registry.client.api import RegistryApi
from registry.protocol.schemas import AgentRegistration
from tests.client.parts import Agent, Blocking, Relay
from tests.support.processes import RegistryProcess


@pytest.fixture(autouse=True)
def no_local_registry(monkeypatch, tmp_path):
    for name in ("AGENT_REGISTRY_URL", "AGENT_REGISTRY_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AGENT_REGISTRY_DATA_DIR", str(tmp_path))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One registry for all these tests. Each has a skill of its own, and outages happen at a relay."""
    with RegistryProcess(tmp_path_factory.mktemp("client")) as server:
        yield server


@pytest.fixture
def api(server):
    with RegistryApi(server.url, token=server.token) as api:
        yield api


@pytest.fixture
def skill():
    return f"skill{secrets.token_hex(6)}"


@pytest.fixture
def relay(server):
    relay = Relay(server.port)
    yield relay
    relay.cut()


@pytest.fixture(params=["sync", "async"])
def connect(request, server, relay):
    """Makes either client. It reaches the registry through the relay."""
    with closing(asyncio.new_event_loop()) as loop, ExitStack() as clients:

        def connect(url=relay.url, token=server.token, **options):
            if request.param == "sync":
                return clients.enter_context(DiscoveryClient(url, token=token, **options))
            return clients.enter_context(Blocking(AsyncDiscoveryClient(url, token=token, **options), loop))

        yield connect


@pytest.fixture
def discovery(connect):
    return connect()


@pytest.fixture
def new_agent(api, skill):
    """Makes an agent with the test's skill. Unless told otherwise it is started, and registered with no lease."""
    agents = []

    def new_agent(*, start=True, register=True, weight=None, labels=None, namespace=None, **options):
        agent = Agent(skill, **options)
        agents.append(agent)
        if start:
            agent.start()
        if start and register:
            registered = api.register(AgentRegistration(agent.url, namespace, weight=weight, labels=labels), wait=30)
            assert registered.status == "live", registered.reason
            agent.id = registered.id
        return agent

    yield new_agent
    for agent in agents:
        agent.stop(wait=False)
