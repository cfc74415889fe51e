import base64
import json
import signal
from types import SimpleNamespace

import click
import pytest
from starlette.responses import Response

from registry import File
from registry.cli.call import _save, call, print_reply
from tests.client.parts import Agent
from tests.support.processes import wait_until


@pytest.fixture(scope="module")
def echo():
    agent = Agent("echo").start()
    yield agent
    agent.stop(wait=False)


@pytest.fixture
def agent(cli, echo):
    cli("register", echo.url)
    return echo


def test_call_prints_the_reply_alone(cli, agent):
    assert cli("call", "echo", "Good", "morning").output == "Echo: Good morning\n"
    assert cli("call", "echo", "-", input="你好\n".encode("utf-8-sig")).stdout == "Echo: 你好\n"
    assert cli("call", "echo", "count", "--stream").stdout == "one two three\n"
    reply = cli.json("call", "echo", "hi")
    assert (reply["state"], reply["text"], reply["agent"]["name"]) == ("completed", "Echo: hi", "Echo")


def test_a_reply_cannot_steer_the_terminal_and_is_exact_in_json(cli, agent):
    text = "a\x1b]0;title\x07\rb\u202e\x9b[bold]\n\tc"

    assert cli("call", "echo", text).stdout == "Echo: a\\x1b]0;title\\x07\\rb\\u202e\\x9b[bold]\n\tc\n"
    printed = cli("call", "echo", text, "--json").stdout
    assert printed.isascii()
    assert json.loads(printed)["text"] == f"Echo: {text}"


def test_call_sends_data_and_files_and_saves_those_of_the_reply(cli, agent, tmp_path):
    (tmp_path / "a.bin").write_bytes(b"\x00\xff")
    (tmp_path / "data.json").write_text('{"city": "Oslo"}')
    words = "call", "echo", "mirror", "--data", f"@{tmp_path}/data.json", "--file", tmp_path / "a.bin"

    assert cli(*words, "--save", tmp_path / "out").stdout == 'mirror\n{\n  "city": "Oslo"\n}\n'
    assert (tmp_path / "out/a.bin").read_bytes() == b"\x00\xff"
    assert "--save" in cli(*words).stderr
    assert base64.b64decode(cli.json(*words)["files"][0]["content"]) == b"\x00\xff"
    for wrong, complaint in [("{city: Oslo}", "not JSON"), ("[NaN]", "`data[0]` is NaN")]:
        assert complaint in cli("call", "echo", "--data", wrong, code=2).stderr


def test_a_saved_file_stays_in_its_folder_and_replaces_nothing(tmp_path):
    (tmp_path / "a.txt").write_text("mine")
    names = ["a.txt", "../a.txt", "/x/.bashrc", "..", "", "c:\\b\x00$(x)", "长" * 300]

    saved = [_save(File(name, b"theirs"), tmp_path).relative_to(tmp_path) for name in names]

    assert list(map(str, saved)) == ["a-2.txt", "a-3.txt", "bashrc", "file", "file-2", "b___x_", "长" * 60]
    assert (tmp_path / "a.txt").read_text() == "mine"


def test_a_task_that_does_not_complete_is_a_no(cli, agent):
    assert "Out of paper." in cli("call", "echo", "fail", code=1).stderr
    assert cli.json("call", "echo", "fail", code=1)["state"] == "failed"
    assert cli("call", "echo", "ask", code=1).stdout == "Which city?\n"
    assert "Pass a longer --timeout" in cli("call", "echo", "hang", "--timeout", 0.2, code=1).stderr
    assert cli.json("call", "other", "hi", code=1)["code"] == "unknown_skill"


def test_a_failed_call_prints_the_command_that_looks_it_up(cli, agent):
    request_id = cli("call", "echo", "fail", code=1).stderr.partition("agent-registry calls ")[2].split()[0]

    [logged] = wait_until(lambda: cli.json("calls", "--request-id", request_id)["items"])

    assert logged["outcome"] == "failed"
    assert logged["id"] in cli("calls", request_id).stdout


def test_only_a_credential_for_that_agent_reaches_it(cli, agent):
    cli("call", "echo", "hi", "--credential", "owner:other=theirs")
    assert "authorization" not in agent.headers[-1]

    cli("call", "echo", "hi", CREDENTIAL=f"{agent.url}=abc==")
    assert agent.headers[-1]["authorization"] == "Bearer abc=="
    assert "hunter2" not in cli("call", "echo", "--credential", "hunter2", code=2).output


def test_ctrl_c_ends_a_call_with_one_word(agent, spawn):
    with spawn("call", "echo", "hang", "--stream") as caller:
        wait_until(lambda: "so far" in caller.log, 90)
        caller.popen.send_signal(signal.SIGINT)

        assert (caller.wait(), caller.log) == (130, "so far\nInterrupted.\n")


def test_json_that_comes_as_text_and_as_data_is_printed_once(capsys):
    reply = SimpleNamespace(text='{"rows": 4}', data_parts=[{"rows": 4.0}], files=[], replaces=False)

    with click.Context(call):
        print_reply(lambda: reply, None)

    assert capsys.readouterr().out == '{"rows": 4}\n'


def test_an_agent_that_wants_a_credential_is_explained_with_the_flag(cli, agent, monkeypatch):
    monkeypatch.setattr(agent, "intercept", Response(status_code=401))

    assert "with --credential" in cli("call", "echo", "hi", code=1).stderr


def test_a_task_is_started_and_then_read_answered_followed_and_canceled_by_its_handle(cli, agent):
    asking, counting, hanging = (cli("call", "echo", it, "--no-wait").stdout.strip() for it in ("ask", "count", "hang"))

    question = cli("task", "follow", asking, code=1)
    assert question.stdout == "Which city?\n" and f"task answer {asking} " in question.stderr
    assert "Give the answer" in cli("task", "answer", asking, code=2).stderr
    assert "still running" in cli("task", "answer", hanging, "Paris", code=2).stderr
    assert cli("task", "answer", asking, "Paris").stdout == "Paris\n"
    assert cli.json("task", "get", asking)["state"] == "completed"
    assert cli("task", "follow", counting, "--stream").stdout == "one two three\n"
    assert f"task get {hanging}" in cli("task", "follow", hanging, "--timeout", 0.1, code=1).stderr
    assert cli("task", "cancel", hanging).stdout == "The task's state is canceled.\n"
    assert "not a task's handle" in cli("task", "get", asking[:-9], code=2).stderr
