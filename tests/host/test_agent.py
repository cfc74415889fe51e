"""A hosted script on a real socket, called by the official SDK."""

import asyncio
import json
import socket
import subprocess
from contextlib import AsyncExitStack, nullcontext
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

import httpx
import psutil
import pytest
import uvicorn
from a2a.client import ClientConfig, ClientFactory
from a2a.helpers import get_data_parts, get_text_parts, new_data_part, new_message, new_task
from a2a.server.context import ServerCallContext
from a2a.types import CancelTaskRequest, GetTaskRequest, Part, Role, SendMessageRequest, TaskState

from registry import AsyncDiscoveryClient
from registry.host import executor, runner
from registry.host.app import create_app
from registry.host.server import serve
from registry.protocol.bearer import bearer_security
from registry.protocol.errors import ConfigurationError
from tests.support.environments import environment
from tests.support.processes import clean_environ

TEXT = {"text": {"required": True}, "rows": {"type": "integer"}}
TABLE = {"table": {"type": "file", "required": True}, "column": {"required": True}}
# Runs until a file named `go` appears.
WAITER = """
import os, pathlib, time
pathlib.Path(f"{os.getpid()}.pid").touch()
while not os.path.exists("go"):
    time.sleep(0.01)
"""
GET_TASK = {"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": "none"}}
OLD_CLIENT = """
import asyncio, sys, httpx
from a2a.client import ClientConfig, ClientFactory, create_text_message_object

async def main(url):
    http = httpx.AsyncClient(headers={"Authorization": "Bearer secret"}, timeout=60, trust_env=False)
    clients = [await ClientFactory.connect(url, ClientConfig(httpx_client=http, streaming=it)) for it in (False, True)]
    print((await clients[0].get_card()).security)
    for client in clients:
        *_, (task, _) = [event async for event in client.send_message(create_text_message_object(content="a"))]
        print(task.status.state.value, task.artifacts[0].parts[-1].root.text)

asyncio.run(main(sys.argv[1]))
"""


class Hosted:
    def __init__(self, http, client):
        self.http, self.client = http, client

    async def send(self, *parts, wait=True, task_id=None):
        parts = [Part(text=p) if isinstance(p, str) else p if isinstance(p, Part) else new_data_part(p) for p in parts]
        request = SendMessageRequest(message=new_message(parts, role=Role.ROLE_USER, task_id=task_id))
        request.configuration.return_immediately = not wait
        return [response async for response in self.client.send_message(request)][-1].task

    async def output(self, *parts):
        task = await self.send(*parts)
        assert task.status.state == TaskState.TASK_STATE_COMPLETED, task.status
        return (get_data_parts(task.artifacts[0].parts) or get_text_parts(task.artifacts[0].parts))[0]

    async def state(self, task):
        return (await self.client.get_task(GetTaskRequest(id=task.id))).status.state


def load(card):
    return runner.load(card, None, runner.DEFAULT_MAX_OUTPUT, None)


@pytest.fixture
async def host():
    async def start(card, *, caller_token=None, concurrency=4):
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app = create_app(load(card), url, caller_token=caller_token, concurrency=concurrency, max_request=100_000)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        server.capture_signals = nullcontext
        stack.push_async_callback(asyncio.wait, [asyncio.create_task(server.serve([listener]))])
        stack.callback(setattr, server, "should_exit", True)
        options = {"base_url": url, "headers": {"A2A-Version": "1.0"}, "timeout": 60, "trust_env": False}
        http = await stack.enter_async_context(httpx.AsyncClient(verify=False, **options))
        return Hosted(http, await ClientFactory(ClientConfig(httpx_client=http, streaming=False)).create_from_url(url))

    async with AsyncExitStack() as stack:
        yield start


async def until(predicate):
    async with asyncio.timeout(60):
        while not (result := predicate()):
            await asyncio.sleep(0.02)
    return result


def pids(project):
    return [int(path.stem) for path in project.root.glob("*.pid")]


def refusal(task):
    assert task.status.state == TaskState.TASK_STATE_REJECTED
    return get_text_parts(task.status.message.parts)[0]


async def test_arguments_come_from_data_json_text_or_plain_text(project, host):
    agent = await host(project.card(inputs=TEXT))

    assert await agent.output({"text": "a", "rows": 3}) == ["--text", "a", "--rows", "3"]
    assert await agent.output('{"text": "a", "rows": 3}') == ["--text", "a", "--rows", "3"]
    assert await agent.output("--你好") == ["--text=--你好"]
    assert await agent.output("a", {"rows": 3}) == ["--text", "a", "--rows", "3"]
    assert await agent.output('{"other": 1}') == ["--text", '{"other": 1}']


async def test_plain_text_is_ignored_with_no_input_and_refused_with_two(project, host):
    none = await host(project.card())
    two = await host(project.card(inputs={"a": {}, "b": {}}))

    assert await none.output("Hi there") == await none.output("") == []
    assert "Send a JSON object with `a` (string), `b` (string)" in refusal(await two.send("Hi"))


async def test_callers_cannot_set_variables_or_the_working_folder(project, host):
    agent = await host(project.card(inputs=TEXT))

    for extra in ({"env": {"A": "b"}}, {"working_dir": "cards"}, {"context": {"env": {"A": "b"}}}):
        assert "has no input" in refusal(await agent.send({"text": "a"} | extra))


async def test_a_file_is_an_upload_that_is_gone_afterwards(project, host):
    script = "import json, sys; print(json.dumps([sys.argv[2], open(sys.argv[2]).read(), sys.argv[4]]))"
    agent = await host(project.card(script, inputs=TABLE, outputs={"type": "array"}))

    path, content, column = await agent.output(Part(raw=b"a,b", filename="../../my sales.csv"), "b")

    assert (Path(path).name, content, column) == ("table.csv", "a,b", "b")
    assert not Path(path).parent.exists()


async def test_a_file_is_never_a_path_or_a_url(project, host):
    private = str(project.write("private.csv", "secret"))
    agent = await host(project.card(inputs=TABLE))
    lone = await host(project.card(inputs={"table": TABLE["table"]}))

    assert "never a path" in refusal(await agent.send({"table": private, "column": "a"}))
    assert "never a path" in refusal(await agent.send(json.dumps({"table": private, "column": "a"})))
    assert "fetches no URL" in refusal(await agent.send(Part(url=Path(private).as_uri()), "a"))
    assert "Give `table` (file)" in refusal(await lone.send(private))


async def test_several_files_go_by_their_names(project, host):
    script = "import sys; print(*(open(path).read() for path in sys.argv[2::2]))"
    agent = await host(project.card(script, inputs={"old": {"type": "file"}, "new": {"type": "file"}}))

    assert await agent.output(Part(raw=b"2", filename="new.txt"), Part(raw=b"1", filename="old.txt")) == "1 2"
    assert "Name each file" in refusal(await agent.send(Part(raw=b"1", filename="other.txt")))


@pytest.mark.parametrize(
    ("printed", "as_data"),
    [
        ('{"a": ' * 24 + "1" + "}" * 24, True),
        ('{"a": ' * 60 + "1" + "}" * 60, False),
        ('{"id": 9007199254740993}', False),
    ],
    ids=["deep", "too deep", "long id"],
)
async def test_json_output_comes_as_text_and_as_data_if_that_can_hold_it(project, host, printed, as_data):
    agent = await host(project.card(f"print({printed!r})", outputs={"type": "object"}))

    parts = (await agent.send("")).artifacts[0].parts

    assert get_text_parts(parts) == [printed]
    assert get_data_parts(parts) == [json.loads(printed)] * as_data


async def test_a_further_message_to_a_task_starts_no_second_run(project, host):
    agent = await host(project.card(WAITER))
    task = await agent.send("", wait=False)
    await until(lambda: pids(project))
    further = asyncio.create_task(agent.send("", task_id=task.id))
    await agent.state(task)

    project.write("go", "")

    await asyncio.gather(further, return_exceptions=True)
    assert (await agent.state(task), len(pids(project))) == (TaskState.TASK_STATE_COMPLETED, 1)


async def test_a_failed_run_fails_the_task_with_its_cause(project, host):
    task = await (await host(project.card("raise SystemExit('no luck')"))).send("Hi")

    (failure,) = get_data_parts(task.status.message.parts)
    assert task.status.state == TaskState.TASK_STATE_FAILED
    assert (failure["error"], failure["stderr"]) == ("execution_error", "no luck\n")


async def test_cancel_ends_the_process_and_frees_its_slot(project, host):
    agent = await host(project.card(WAITER), concurrency=1)
    task = await agent.send("", wait=False)
    (pid,) = await until(lambda: pids(project))

    canceled = await agent.client.cancel_task(CancelTaskRequest(id=task.id))

    assert canceled.status.state == TaskState.TASK_STATE_CANCELED
    await until(lambda: not psutil.pid_exists(pid))
    project.write("go", "")
    assert await agent.output("") == ""


async def test_runs_and_waiting_tasks_are_bounded(project, host, monkeypatch):
    monkeypatch.setattr(executor, "WAITING_PER_SLOT", 1)
    agent = await host(project.card(WAITER), concurrency=2)
    tasks = [await agent.send("", wait=False) for _ in range(4)]
    await until(lambda: len(pids(project)) == 2)

    for method in ("SendMessage", "SendStreamingMessage", "message/send", "message/stream"):
        full = await agent.http.post("/", json=GET_TASK | {"method": method, "params": {}})
        assert (full.status_code, full.headers["Retry-After"]) == (503, "1")
        assert "Try again later" in full.json()["detail"]
    states = [await agent.state(task) for task in tasks]
    assert states == [TaskState.TASK_STATE_WORKING] * 2 + [TaskState.TASK_STATE_SUBMITTED] * 2

    project.write("go", "")
    await until(lambda: len(pids(project)) == 4)


async def test_a_burst_of_calls_does_not_pass_the_bound(project, host, monkeypatch):
    monkeypatch.setattr(executor, "WAITING_PER_SLOT", 1)
    agent = await host(project.card(WAITER), concurrency=1)

    calls = [asyncio.create_task(agent.send("")) for _ in range(12)]
    await until(lambda: sum(call.done() for call in calls) == 10)
    project.write("go", "")

    results = await asyncio.gather(*calls, return_exceptions=True)
    refusals = [str(result) for result in results if isinstance(result, Exception)]
    assert all("503" in refusal for refusal in refusals), refusals
    assert (len(refusals), len(pids(project))) == (10, 2)
    assert await agent.output("") == ""


async def test_calls_go_to_the_other_replica_while_one_is_full(project, host, registry, monkeypatch):
    monkeypatch.setattr(executor, "WAITING_PER_SLOT", 0)
    card = project.card(f"import sys\nif sys.argv[2] == 'wait': exec({WAITER!r})\nprint('done')", inputs=TEXT)
    full, free = await host(card, concurrency=1), await host(card)
    await full.send("wait", wait=False)
    await registry.register(str(full.http.base_url), weight=1000)
    await registry.register(str(free.http.base_url))

    async with AsyncDiscoveryClient(registry.url, registry.token) as discovery:
        assert [(await discovery.call("echo", "hi")).text for _ in range(5)] == ["done"] * 5


async def test_the_card_can_be_cached(project, host):
    card = await (await host(project.card())).http.get("/.well-known/agent-card.json")

    assert card.headers["Cache-Control"] == "max-age=60"
    assert parsedate_to_datetime(card.headers["Last-Modified"]) <= datetime.now(UTC)


@pytest.mark.parametrize(("media_type", "code"), [("text/plain", -32005), ("application/json", -32700)])
async def test_a_body_that_is_not_json_gets_the_error_for_its_media_type(project, host, media_type, code):
    http = (await host(project.card())).http

    async def error_for(content):
        return (await http.post("/", content=content, headers={"Content-Type": media_type})).json()["error"]["code"]

    assert await error_for("hello") == code
    assert await error_for(json.dumps(GET_TASK)) == -32001  # JSON is read whatever it is called, as from `curl -d`


async def test_a_caller_token_guards_tasks_but_not_the_card(project, host):
    agent = await host(project.card(), caller_token="secret")

    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}):
        assert (await agent.http.post("/", json=GET_TASK, headers=headers)).status_code == 401
    card = await agent.http.get("/.well-known/agent-card.json")
    assert card.json().items() >= bearer_security("bearer").items()
    assert "securityRequirements" not in card.json()
    assert (await agent.http.get(card.url, headers={"If-None-Match": card.headers["ETag"]})).status_code == 304
    agent.http.headers["Authorization"] = "Bearer secret"
    assert await agent.output("") == []


async def test_other_sites_pages_large_requests_and_listing_are_refused(project, host):
    http = (await host(project.card())).http

    assert (await http.post("/", json=GET_TASK, headers={"Origin": "https://site.example"})).status_code == 403
    assert (await http.post("/", json=GET_TASK, headers={"Origin": "http://localhost:3000"})).status_code == 200
    assert (await http.post("/", content=b" " * 100_001)).status_code == 413
    listing = await http.post("/", json=GET_TASK | {"method": "ListTasks", "params": {}})
    assert "does not list" in listing.json()["error"]["message"]


async def test_a_caller_that_is_still_sending_hears_its_refusal(project, host):
    http = (await host(project.card())).http

    assert (await http.post("/", content=b" " * 30_000_000, headers={"Connection": "close"})).status_code == 413


async def test_a_caller_that_never_finishes_is_refused_too(project, host):
    url = (await host(project.card())).http.base_url
    reader, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 30000000\r\n\r\n" + b" " * 200_000)

    assert b" 413 " in await asyncio.wait_for(reader.readline(), 20)
    writer.close()


async def test_a_client_of_a2a_0_3_reads_the_card_and_calls(project, host):
    url = (await host(project.card(inputs=TEXT), caller_token="secret")).http.base_url
    command = [environment("a2a-0.3"), "-c", OLD_CLIENT, str(url)]

    output = await asyncio.to_thread(subprocess.check_output, command, env=clean_environ(), text=True)

    assert output.splitlines() == ["[{'bearer': []}]", *['completed ["--text", "a"]'] * 2]


async def test_only_the_latest_finished_tasks_are_kept():
    store, context = executor.RecentTasks(max_tasks=2), ServerCallContext()
    await store.save(new_task("running", "c", TaskState.TASK_STATE_WORKING), context)
    for name in "abc":
        await store.save(new_task(name, "c", TaskState.TASK_STATE_COMPLETED), context)

    assert [name for name in ("running", *"abc") if await store.get(name, context)] == ["running", "b", "c"]


@pytest.mark.parametrize(("address", "url"), [("0.0.0.0", None), ("", None), ("127.0.0.1", "https://agent.example")])
def test_any_address_but_loopback_needs_a_caller_token(project, address, url):
    options = {"port": 0, "caller_token": None, "concurrency": 1, "max_request": 1}

    with pytest.raises(ConfigurationError, match="--caller-token"):
        serve(load(project.card()), pytest.fail, host=address, agent_url=url, **options)
