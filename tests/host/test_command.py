"""`agent-registry host` as a process, with a real registry."""

import json
import signal
import site
import subprocess
import sys

import httpx
import psutil
import pytest
from a2a.client import ClientConfig, ClientFactory
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import AgentCard, Role, SendMessageRequest
from google.protobuf.json_format import ParseDict

from registry import DiscoveryClient
from tests.host.test_run import FAMILY, family_is_gone
from tests.support.environments import environment
from tests.support.processes import Process, clean_environ, wait_until
from tests.support.programs import ROOT

AGENT_REGISTRY = [sys.executable, "-m", "registry"]


@pytest.fixture
def registry(registry_process):
    return registry_process


def live(registry, skill):
    return registry.http.get("/v1/resolve", params={"skill": skill}).json().get("matches")


def start_task(url, text, **headers):
    params = {
        "message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": text}]},
        "configuration": {"returnImmediately": True},
    }
    request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
    httpx.post(url, json=request, headers={"A2A-Version": "1.0", **headers}, trust_env=False).raise_for_status()


def agent_registry(*words):
    return subprocess.run([*AGENT_REGISTRY, *map(str, words)], capture_output=True, text=True, env=clean_environ())


async def test_the_official_sdk_calls_a_script_that_it_found_through_the_registry(project, registry):
    script = "import os, sys; print(sys.argv[2], [name for name in os.environ if 'AGENT_REGISTRY' in name])"
    card = project.card(script, name="repeat", inputs={"text": {}}, samples=[{"send": "ping"}])
    # These two are the registry's own address, and must not become the agent's.
    env = registry.client_env | {"AGENT_REGISTRY_PORT": str(registry.port), "AGENT_REGISTRY_HOST": "0.0.0.0"}

    with Process([*AGENT_REGISTRY, "host", card, "--caller", "sales"], env=env) as host:
        (match,) = wait_until(lambda: live(registry, "repeat"), 90)
        agent = registry.http.get(f"/v1/agents/{match['agent_id']}").json()
        assert (agent["samples"], agent["callers"]) == ([{"send": "ping"}], ["sales"])
        found = ParseDict(registry.http.get(f"/v1/agents/{match['agent_id']}/card").json(), AgentCard())
        async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
            client = ClientFactory(ClientConfig(httpx_client=http)).create(found)
            request = SendMessageRequest(message=new_text_message("你好", role=Role.ROLE_USER))
            assert (
                "".join([get_stream_response_text(event) async for event in client.send_message(request)]) == "你好 []"
            )

        for checked in (match["endpoint"]["url"], card):
            report = json.loads(agent_registry("check", checked, "--json").stdout)
            assert (report["valid"], report["problems"]) == (True, [])

        assert host.terminate() == 0
        assert registry.http.get(f"/v1/agents/{match['agent_id']}").json()["leases"] == 0
        assert "Traceback" not in host.log


def test_a_guarded_script_is_live_and_ctrl_c_leaves_no_run_behind(project, registry):
    script = "import os, sys, time; print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(int(sys.argv[2]))"
    card = project.card(script, name="sleep", inputs={"seconds": {"type": "integer"}})

    flags = ["--caller-token", "secret\n", "--url", registry.url, "--token", registry.token]

    with Process([*AGENT_REGISTRY, "host", card, *flags]) as host:
        url = wait_until(lambda: live(registry, "sleep"), 90)[0]["endpoint"]["url"]
        start_task(url, "600", Authorization="Bearer secret")
        pid = int(wait_until(lambda: (project.root / "pid").exists() and (project.root / "pid").read_text()))

        host.popen.send_signal(signal.SIGINT)

        assert host.wait() == 0
        assert not psutil.pid_exists(pid)
        assert "Traceback" not in host.log


def test_a_killed_host_leaves_no_script_and_comes_back_as_itself_beside_its_replica(project, registry):
    card = project.card(FAMILY + "time.sleep(600)", name="family")

    def statuses():
        agents = registry.http.get("/v1/agents", params={"skill": "family"}).json()["items"]
        return {agent["id"]: agent["status"] for agent in agents}

    with Process([*AGENT_REGISTRY, "host", card], env=registry.client_env) as host:
        (match,) = wait_until(lambda: live(registry, "family"), 90)
        start_task(match["endpoint"]["url"], "")
        wait_until((project.root / "pids").exists)
        registry.http.patch(f"/v1/agents/{match['agent_id']}", json={"draining": True})

        host.popen.kill()
        host.wait()
        wait_until(lambda: family_is_gone(project))
        wait_until(lambda: statuses() == {match["agent_id"]: "down"})

        host.start()
        wait_until(lambda: statuses() == {match["agent_id"]: "draining"}, 90)
        with Process([*AGENT_REGISTRY, "host", card.name], env=registry.client_env, cwd=card.parent):
            wait_until(lambda: sorted(statuses().values()) == ["draining", "live"], 90)


def test_it_works_on_the_oldest_supported_sdk(project, registry):
    # That environment has the SDK; the rest comes from ours.
    program = f"""
import importlib.metadata, site
site.addsitedir({site.getsitepackages()[0]!r})
assert importlib.metadata.version("a2a-sdk") == "1.3.0"
from registry.cli import main
main()
"""
    command = [environment("a2a-1.3"), "-c", program, "host", project.card(name="old", inputs={"text": {}})]

    with Process(command, env=registry.client_env, cwd=ROOT) as host:
        with DiscoveryClient(registry.url, registry.token) as discovery:
            assert discovery.call("old", "a", wait=90).data == ["--text", "a"]
        assert host.terminate() == 0


def test_a_bad_card_is_one_line_and_no_traceback(project):
    done = agent_registry("host", project.write("cards/a.yaml", "name：a\nversion: 1"))

    assert done.returncode == 1
    assert "line 1: There is a full-width colon" in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("command", "content", "complaint"),
    [
        ("host", {"agent_card_path": "cards/a.yaml"}, "This is a task, and a card is needed"),
        ("check", {"agent_card_path": "cards/a.yaml"}, "This is a task, and a card is needed"),
        ("host", {"name": "a", "skills": []}, "This is an A2A agent's card"),
        ("run", {"name": "a", "entrypoint": ["true"]}, "This is a card"),
    ],
)
def test_a_file_of_the_wrong_kind_is_called_what_it_is(project, command, content, complaint):
    done = agent_registry(command, project.write("tasks/a.json", json.dumps(content)))

    assert done.returncode == 1
    assert complaint in done.stdout + done.stderr
