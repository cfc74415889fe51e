import pytest

from tests.web.gateway.parts import SkillCaller, TaskAgent


@pytest.fixture
async def registry(start_registry):
    return await start_registry(allow_network=("127.0.0.1/32",), check_interval=3600)


@pytest.fixture
def add_agent(cleanup):
    """Starts an agent of the skill `echo`, and registers it. `record` is the registry's."""

    async def add(registry, name="Echo", binding="JSONRPC", version="1.0", streaming=True, **registration):
        agent = await cleanup.enter_async_context(TaskAgent(name).running(binding, version, streaming))
        agent.record = await registry.register(agent.url, **registration)
        assert agent.record["status"] == "live", agent.record["reason"]
        return agent

    return add


@pytest.fixture
async def caller(registry):
    return SkillCaller(registry.http, await registry.new_token("app", "reader", call_namespaces=["default"]))
