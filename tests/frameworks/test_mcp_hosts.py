"""Skills as tools, through the official MCP clients and LangChain's adapter.

`TASK_SECONDS=120` makes the agent's task that long, against the registry's default wait.
"""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

from tests.support.environments import environment, node_modules
from tests.support.processes import Process, clean_environ, wait_until
from tests.support.programs import ROOT, program
from tests.web.interop.clients import bearer, mcp_client
from tests.web.interop.sommelier import Sommelier

HOSTS = Path(__file__).with_name("mcp_hosts")


async def output_of(*command, **variables):
    process = await asyncio.create_subprocess_exec(*command, env=clean_environ(**variables), stdout=-1, stderr=-1)
    printed, complaints = await process.communicate()
    assert process.returncode == 0, complaints.decode()
    return printed


async def test_a_model_finds_a_skill_sends_a_file_answers_a_question_and_follows_the_task(
    start_registry, cleanup, tmp_path
):
    seconds = float(os.environ.get("TASK_SECONDS", 0))
    registry = await (start_registry() if seconds else start_registry(tool_wait=0.5))
    await registry.register((await cleanup.enter_async_context(Sommelier(seconds or 3).running())).url)
    token = (await registry.new_token("shop", "reader", call_namespaces=["default"]))["Authorization"].split()[1]
    (tmp_path / "node_modules").symlink_to(node_modules(HOSTS))
    url, js_host = f"{registry.url}/mcp/default", shutil.copy(HOSTS / "js_host.mjs", tmp_path)
    commands = [
        *([sys.executable, HOSTS / "python_host.py", url, mode] for mode in ("auto", "legacy")),
        *([program("node"), js_host, url, mode] for mode in ("auto", "legacy")),
        [environment("langchain-mcp"), HOSTS / "langchain_host.py", url],
    ]

    for printed in await asyncio.gather(*(output_of(*command, TOKEN=token) for command in commands)):
        results = [json.loads(texts[-1]) for texts in json.loads(printed)]
        states = [result["state"] for result in results]
        assert states[states.index("input-required") + 1] == "working"
        assert results[-1]["data"] == {"total": 120, "city": "Oslo", "notes": "dry,red"}
        assert results[-1]["files"] == [{"name": "quote.pdf", "media_type": "application/pdf", "size": 5}]
        print(states)


async def test_the_pipeline_examples_skills_run_as_two_tool_calls(registry_process, cleanup):
    for card in (ROOT / "examples/pipeline/cards").iterdir():
        command = [sys.executable, "-m", "registry", "host", card]
        cleanup.enter_context(Process(command, env=registry_process.client_env))
    wait_until(lambda: registry_process.http.get("/v1/agents?status=live").json()["total"] == 2)
    english = "The registry checks each agent. The orchestrator calls the registry, then calls an agent."

    async with mcp_client(registry_process.url, bearer(registry_process.token), "/mcp/default") as mcp:
        tools = {tool.name: tool.input_schema for tool in (await mcp.list_tools()).tools}
        chinese = (await mcp.call_tool("translate_en2zh", {"text": english})).structured_content["text"]
        keywords = await mcp.call_tool("extract_keywords", {"text": chinese, "limit": 2})

    assert tools["extract_keywords"]["properties"]["limit"]["default"] == 3
    assert chinese == "注册中心检查每个智能体。编排器调用注册中心，然后调用智能体。"
    assert keywords.structured_content["data"] == ["注册中心", "智能体"]
