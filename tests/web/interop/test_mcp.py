import json
import subprocess
import sys

import pytest
from mcp import MCPError

from tests.support.processes import clean_environ
from tests.web.gateway.parts import TaskAgent
from tests.web.interop.clients import bearer, mcp_client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_host_finds_an_agent_with_the_three_tools(registry, stubs, mode):
    skill = {"id": "translate_en2zh", "description": "Translates English into Chinese.", "examples": ["你好"]}
    agent = await registry.register(stubs.agent(skill, name="Translator").url)

    async with mcp_client(registry.url, bearer(registry.token), mode=mode) as mcp:
        tools = (await mcp.list_tools()).tools
        resolved = await mcp.call_tool("resolve_skill", {"skill": "Translate EN2ZH"})
        searched = await mcp.call_tool("search_agents", {"query": "English into Chinese", "limit": "2"})
        shown = await mcp.call_tool("get_agent", {"agent_id": agent["id"]})

    required = {tool.name: tool.input_schema["required"] for tool in tools}
    assert required == {"resolve_skill": ["skill"], "search_agents": ["query"], "get_agent": ["agent_id"]}
    assert all(tool.description and tool.annotations.read_only_hint for tool in tools)
    match = {"agent_id": agent["id"], "name": "Translator", "namespace": "default", "skill": skill["id"]}
    assert resolved.structured_content == {"agents": [match | agent["endpoint"]]}
    assert searched.structured_content == {
        "agents": [match | agent["endpoint"] | {"description": skill["description"]}]
    }
    assert shown.structured_content["skills"][0]["examples"] == ["你好"]
    assert json.loads(shown.content[0].text) == shown.structured_content


async def test_a_model_reads_why_a_call_failed(registry, stubs):
    await registry.register(stubs.agent("summarise").url)
    draining = await registry.register(stubs.agent("refund", path="/refund").url)
    await registry.http.patch(f"/v1/agents/{draining['id']}", json={"draining": True})

    async with mcp_client(registry.url, bearer(registry.token)) as mcp:
        for tool, arguments, cause in [
            ("resolve_skill", {"skill": "sumarise"}, "The nearest is 'summarise'."),
            ("resolve_skill", {"skill": "refund"}, "draining"),
            ("resolve_skill", {"name": "refund"}, "It takes: skill"),
            ("search_agents", None, "`query`"),
            ("search_agents", {"query": " "}, "`query`"),
            ("search_agents", {"query": "x" * 8001}, "8,000"),
            ("search_agents", {"query": "refund", "limit": 500}, "<= 20"),
            ("get_agent", {"agent_id": "nobody"}, "No agent has the id"),
            ("get_agent", {"agent_id": draining["id"]}, "draining"),
        ]:
            result = await mcp.call_tool(tool, arguments)
            assert result.is_error
            assert cause in result.content[0].text
            assert stubs.url not in result.content[0].text
        with pytest.raises(MCPError, match="The tools are resolve_skill"):
            await mcp.call_tool("remove_agent", {})


async def test_resolve_looks_in_another_namespace_only_when_asked(registry, stubs):
    await registry.register(stubs.agent("payroll").url, namespace="hr")
    async with mcp_client(registry.url, bearer(registry.token)) as mcp:
        assert (await mcp.call_tool("resolve_skill", {"skill": "payroll"})).is_error
        assert not (await mcp.call_tool("resolve_skill", {"skill": "payroll", "namespace": "hr"})).is_error


async def test_a_huge_card_gives_a_short_result(registry, stubs):
    skills = [{"id": f"skill-{number}", "description": "Long. " * 300} for number in range(200)]
    agent = await registry.register(stubs.agent(*skills).url)
    async with mcp_client(registry.url, bearer(registry.token)) as mcp:
        shown = await mcp.call_tool("get_agent", {"agent_id": agent["id"]})
    assert len(shown.content[0].text) < 12_000
    assert shown.structured_content["skills_left_out"] == 175


async def test_a_host_calls_a_skill_and_answers_its_question(registry, cleanup):
    await registry.register((await cleanup.enter_async_context(TaskAgent("A").running())).url, namespace="hr")
    headers = await registry.new_token("host", "reader", call_namespaces=["hr"])

    async with mcp_client(registry.url, headers) as mcp:

        async def call(message, **more):
            return await mcp.call_tool("call_skill", {"skill": "echo", "message": message, **more})

        tools = {tool.name: tool for tool in (await mcp.list_tools()).tools}
        asked = (await call("ask")).structured_content
        done = (await call("Paris", task_id=asked["task_id"])).structured_content
        failures = [await call("fail"), await call("hi", task_id="forged"), await call("hi", namespace="default")]

    assert not tools["call_skill"].annotations.read_only_hint
    assert "pattern" not in str([tool.input_schema for tool in tools.values()])  # llama.cpp's hosts refuse them
    assert (asked["state"], asked["text"]) == ("input-required", "A asks")
    assert done == {"state": "completed", "text": "A: Paris", "context_id": asked["context_id"]}
    for failure, cause in zip(failures, ("Out of paper", "Task not found", "cannot call"), strict=True):
        assert failure.is_error
        assert cause in failure.content[0].text


async def test_an_admin_calls_only_where_its_token_says(registry):
    async with mcp_client(registry.url, bearer(registry.token)) as mcp:
        with pytest.raises(MCPError, match="No tool has that name"):
            await mcp.call_tool("call_skill", {"skill": "echo", "message": "hi"})
    async with mcp_client(registry.url, await registry.new_token("ops", "admin", call_namespaces=["hr"])) as mcp:
        refused = await mcp.call_tool("call_skill", {"skill": "echo", "message": "hi", "namespace": "default"})
    assert "cannot call" in refused.content[0].text


async def test_a_page_of_a_foreign_origin_is_refused(start_registry):
    registry = await start_registry(public_reads=True, cors_origin=("https://app.test",))

    async def status(**headers):
        headers |= {"Authorization": "", "Accept": "application/json"}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        return (await registry.http.post("/mcp", json=body, headers=headers)).status_code

    assert await status() == await status(Origin=registry.url) == await status(Origin="https://app.test") == 200
    assert await status(Origin="https://evil.test") == await status(Origin="null") == 403
    assert await status(Origin="http://rebound.test:8420", Host="rebound.test:8420") == 403


async def test_there_is_no_stream_to_hold_open(registry):
    assert (await registry.http.get("/mcp", headers={"Accept": "text/event-stream"})).status_code == 405


def test_the_server_starts_without_loading_either_sdk():
    code = "import sys, registry.server.serve; print({'mcp', 'a2a'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], env=clean_environ(), text=True) == "set()\n"
