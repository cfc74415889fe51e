"""The lines in docs/frameworks.md register real agents."""

import re

import pytest

from tests.frameworks.stacks import AGENTS, LANGGRAPH_ASSISTANT, STACKS, FrameworkAgent
from tests.support.processes import Process, free_port, wait_until
from tests.support.programs import ROOT, program

SECTIONS = {
    "adk": "Google ADK",
    "strands": "Strands Agents",
    "agent-framework": "Microsoft Agent Framework, and a2a-sdk",
    "a2a-0.2.10": "Microsoft Agent Framework, and a2a-sdk",
    "fasta2a": "Pydantic AI",
    "agno": "Agno",
    "langgraph": "LangGraph",
    "js": "JavaScript",
}


def blocks(heading, port):
    section = (ROOT / "docs/frameworks.md").read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    section = section.replace("9001", str(port)).replace("ASSISTANT_ID", LANGGRAPH_ASSISTANT)
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def start(stack, folder, registry):
    port = free_port()
    shown = blocks(SECTIONS[stack], port)
    if stack == "langgraph":
        files = dict(zip(("registration.py", "langgraph.json"), shown, strict=True))
    else:
        files = {STACKS[stack]: (AGENTS / STACKS[stack]).read_text() + shown[0]}
    return FrameworkAgent(stack, folder, files=files, port=port, env=registry.client_env)


def until(registry, url, status, leases):
    def listed():
        agents = registry.http.get("/v1/agents").json()["items"]
        return [it for it in agents if (it["url"].rstrip("/"), it["status"], it["leases"]) == (url, status, leases)]

    return wait_until(listed, timeout=60)[0]


@pytest.mark.parametrize("stack", STACKS)
def test_an_agent_holds_a_lease_until_it_is_stopped(registry_process, tmp_path, stack):
    with start(stack, tmp_path, registry_process) as agent:
        until(registry_process, agent.agent_url, "live", leases=1)

        agent.terminate()

        assert "released" in until(registry_process, agent.agent_url, "down", leases=0)["reason"]


def test_the_javascript_loop_registers_again_when_it_is_forgotten(registry_process, tmp_path):
    with start("js", tmp_path, registry_process) as agent:
        listed = until(registry_process, agent.agent_url, "live", leases=1)

        registry_process.http.delete(f"/v1/agents/{listed['id']}").raise_for_status()

        until(registry_process, agent.agent_url, "live", leases=1)


def test_the_shell_loop_holds_a_lease_renews_a_forgotten_one_and_releases_it(registry_process, tmp_path):
    tools = ":".join(str(program(name).parent) for name in ("curl", "jq"))
    with FrameworkAgent("js", tmp_path) as agent:
        (script,) = blocks("Any other language", agent.port)
        with Process(["sh", "-c", f'PATH="{tools}:$PATH"\n{script}'], env=registry_process.client_env) as loop:
            listed = until(registry_process, agent.agent_url, "live", leases=1)
            registry_process.http.delete(f"/v1/agents/{listed['id']}").raise_for_status()
            until(registry_process, agent.agent_url, "live", leases=1)

            loop.terminate()

            assert "released" in until(registry_process, agent.agent_url, "down", leases=0)["reason"]
