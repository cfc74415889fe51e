"""The clients of four frameworks, as docs/gateway.md shows them, reach a stock agent of every stack."""

import json
import re
import subprocess

import pytest

from tests.frameworks.stacks import AGENTS, NO_TELEMETRY, STACKS
from tests.support.environments import environment, node_modules
from tests.support.processes import clean_environ
from tests.support.programs import ROOT, program

pytestmark = pytest.mark.xdist_group("gateway")

MANUAL = (ROOT / "docs/gateway.md").read_text()
MANUALS_URL = "http://127.0.0.1:8420/call/default/hello_world/"
ANSWERS = dict.fromkeys(STACKS, "You said: hello")
# A framework takes seconds to import, so one process runs the lines for every stack.
EACH_IN_TURN = """
import contextlib, io, json, sys

answers = {}
for stack, code in json.load(sys.stdin).items():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, {})
    answers[stack] = printed.getvalue()
print(json.dumps(answers))
"""
JS_STREAMING = """
let text = "", closing = [];
for await (const { payload: { value } } of client.sendMessageStream(SendMessageRequest.fromJSON({ message }))) {
  const parts = (value.artifact ?? value.artifacts?.[0])?.parts;
  if (parts) text = (value.append ? text : "") + parts.map((part) => part.content.value).join("");
  closing = value.parts ?? value.status?.message?.parts ?? [];
}
console.log(text || closing.map((part) => part.content.value).join(""));
"""
ADK_STREAMING = """
agent = RemoteA2aAgent("echo", card_url, httpx_client=http)
events = [it for it in asyncio.run(InMemoryRunner(agent).run_debug("hello", quiet=True)) if it.content]
whole = [it for it in events[-1:] if not it.partial]
print("".join(part.text for it in whole or events for part in it.content.parts if not part.thought))
"""
AGENT_FRAMEWORK_STREAMING = """
async def main():
    return await agent.run("hello", stream=True).get_final_response()
print(asyncio.run(main()).messages[-1].text)
"""


@pytest.fixture(scope="module")
def urls(framework_agent, registry_process):
    """Each stack's skill, in a namespace of its own."""
    found = {}
    for stack in STACKS:
        agent = framework_agent(stack)
        registration = {"url": agent.agent_url, "namespace": stack}
        assert registry_process.http.post("/v1/agents?wait=30", json=registration).json()["status"] == "live"
        found[stack] = f"{registry_process.url}/call/{stack}/{agent.skill}/"
    return found


@pytest.fixture(scope="module")
def run(registry_process):
    request = {"name": "assistant", "role": "reader", "call_namespaces": list(STACKS)}
    env = clean_environ(TOKEN=registry_process.http.post("/v1/tokens", json=request).json()["token"], **NO_TELEMETRY)

    def run(*command, **options):
        result = subprocess.run(command, env=env, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stderr[-3000:]
        return result.stdout

    return run


def lines_for(heading):
    return re.search(rf"### {heading}\n\n```\w+\n(.*?)```", MANUAL, re.DOTALL)[1]


def answer_in(printed):
    """Strands prints each chunk on a line, and only ADK's client knows ADK's mark for reasoning."""
    return " ".join(printed.removeprefix("I should repeat it.").split())


def in_python(run, urls, name, code):
    programs = {stack: code.replace(MANUALS_URL, url) for stack, url in urls.items()}
    answers = json.loads(run(environment(name), "-c", EACH_IN_TURN, input=json.dumps(programs)))
    return {stack: answer_in(text) for stack, text in answers.items()}


@pytest.mark.parametrize("streams", [False, True])
def test_adk(run, urls, streams):
    code = lines_for("Google ADK")
    code = code.partition("factory =")[0] + ADK_STREAMING if streams else code

    assert in_python(run, urls, "adk", code) == ANSWERS


def test_strands(run, urls):
    assert in_python(run, urls, "strands", lines_for("Strands")) == ANSWERS


@pytest.mark.parametrize("streams", [False, True])
def test_agent_framework(run, urls, streams):
    code = lines_for("Microsoft Agent Framework")
    code = code.partition("print(")[0] + AGENT_FRAMEWORK_STREAMING if streams else code

    assert in_python(run, urls, "agent-framework", code) == ANSWERS


@pytest.mark.parametrize("streams", [False, True])
def test_javascript(run, urls, tmp_path, streams):
    (tmp_path / "node_modules").symlink_to(node_modules(AGENTS))
    code = lines_for("JavaScript")
    code = code.partition("const reply")[0] + JS_STREAMING if streams else code

    def answer(url):
        return answer_in(
            run(program("node"), "--input-type=module", input=code.replace(MANUALS_URL, url), cwd=tmp_path)
        )

    assert {stack: answer(url) for stack, url in urls.items()} == ANSWERS


def test_curl(run, urls):
    reply = json.loads(run("sh", "-c", lines_for("curl").replace(MANUALS_URL, urls["js"])))

    assert "".join(part["text"] for part in reply["result"]["task"]["artifacts"][0]["parts"]) == ANSWERS["js"]
