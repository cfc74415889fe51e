"""The Python in the client's pages runs, in order, against real agents."""

import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvicorn
from starlette.routing import Mount

from registry.protocol.schemas import AgentPatch
from tests.support.programs import ROOT


@pytest.fixture(autouse=True)
def registry_in_the_environment(no_local_registry, server, monkeypatch):
    for name, value in server.client_env.items():
        monkeypatch.setenv(name, value)


def snippets(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


def test_registering(new_agent, skill, discovery, monkeypatch, capsys):
    served, running, replies = new_agent(start=False), new_agent(register=False), []

    def serve_one_call(app, port):
        server = uvicorn.Server(uvicorn.Config(app, port=port, log_config=None, ws="none"))
        with ThreadPoolExecutor() as threads:
            call = threads.submit(lambda: replies.append(discovery.call(skill, "hi", wait=30).text))
            call.add_done_callback(lambda _: setattr(server, "should_exit", True))
            threads.submit(server.run).result()

    monkeypatch.setattr(uvicorn, "run", serve_one_call)
    program = snippets("registering.md").replace("9001", str(served.port)).replace("9002", str(running.port))

    exec(program, {"routes": [Mount("/", served.app())]})

    assert replies == ["Echo: hi"] * 2
    assert capsys.readouterr().out.startswith("live ")


@pytest.mark.parametrize("skill", ["translate_en2zh"])
def test_calling(new_agent, api, capsys):
    agent = new_agent(name="Translator", description="Translate English into Chinese. 把英文翻译成中文")
    agent.task_texts.add("The whole book")
    done = threading.Event()

    def keep_changing():
        for weight in itertools.takewhile(lambda _: not done.wait(0.2), itertools.count(2)):
            api.update(agent.id, AgentPatch(weight=weight))

    with ThreadPoolExecutor() as threads:
        threads.submit(keep_changing)
        try:
            exec(snippets("calling.md"), {})
        finally:
            done.set()

    printed = capsys.readouterr().out
    assert printed.count("Translator: Hello") == 3
    assert "completed The whole book" in printed
    assert "updated Translator live" in printed
    assert "['translate_en2zh'" in printed
