import json
import os
import pty
import re
import subprocess
import sys
import unicodedata
from contextlib import suppress

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from registry.cli import terminal
from registry.cli.tables import print_table
from tests.client.parts import Agent
from tests.support.processes import clean_environ

HOSTILE = "[red]\x1b]0;x\x07\x1b[2J\x9b\r\u202eevil\u2066"
BIDI_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
any_text = st.text(st.characters(max_codepoint=0xFF) | st.characters(min_codepoint=0x2000, max_codepoint=0x206F))


def steers(text):
    return [
        character
        for character in text
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(character) in BIDI_CONTROLS
    ]


@given(any_text)
def test_no_text_keeps_a_character_that_steers_a_terminal(text):
    assert steers(terminal.line(text + "\udc80")) == []
    assert set(steers(terminal.block(text).replace("\r\n", ""))) <= {"\n", "\t"}


def test_ordinary_text_is_left_alone():
    text = "中文　翻译 [b] 👩‍💻 می‌خواهم שלום C:\\temp"
    assert terminal.line(text) == terminal.block(text) == text


def test_a_table_aligns_wide_characters_and_numbers(capsys):
    print_table([{"NAME": "翻译", "NONE": None, "N": 5, "X": "a\nb"}, {"NAME": "é", "NONE": None, "N": 12, "X": None}])

    assert capsys.readouterr().out == "NAME   N  X\n翻译   5  a b\né     12\n"


@pytest.mark.parametrize("columns", range(30, 90, 7))
def test_a_table_fits_its_terminal_and_never_cuts_an_id(capsys, monkeypatch, columns):
    monkeypatch.setattr(terminal, "width", lambda: columns)
    row = {"ID": "0123456789", "NAME": "翻译x" * 20, "URL": "https://agents.example/team/one", "WHY": "没有 why " * 20}

    print_table([row], cut=("NAME", "URL"), note="WHY")

    lines = capsys.readouterr().out.splitlines()
    assert max(map(cell_len, lines)) <= columns
    assert lines[1].startswith("0123456789  翻译") and lines[1].endswith("/one")
    assert "".join(lines[2:]).replace(" ", "") == "没有why" * 20


def test_no_command_lets_a_card_steer_the_terminal(cli, live, stub):
    skill = {"id": f"s{HOSTILE}", "description": HOSTILE, "tags": [HOSTILE]}
    fields = {"name": HOSTILE, "description": HOSTILE, "version": HOSTILE, HOSTILE: 1}
    agent, twin = live(skill, **fields), stub(skill, **fields)
    at, skill_id = agent["id"], agent["skills"][0]["id"]

    for words in [
        *(["register", twin.url], ["check", twin.url], ["list"], ["skills"], ["tags"], ["search", "evil"]),
        *(["show", at], ["show", at, "--card"], ["show", at, "--history"], ["show", agent["name"]]),
        *(["resolve", skill_id], ["resolve", "evil"], ["drain", at, twin.url], ["resolve", skill_id], ["remove", at]),
    ]:
        for flags in ([], ["--json"]):
            assert set(steers(cli(*words, *flags, code=None).output)) <= {"\n"}, words
    assert r"[red]\x1b]0;x\x07\x1b[2J\x9b \u202eevil\u2066" in cli("skills").stdout
    assert json.loads(cli("skills", "--json").stdout)["items"][0]["description"] == agent["skills"][0]["description"]


def on_a_terminal(*words, env, typed=b""):
    ours, theirs = pty.openpty()
    env = clean_environ(**{"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "80", "PYTHONUTF8": "1", **env})
    command = [sys.executable, "-m", "registry", *words]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 65_536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_colour_unless_it_asks_for_none(cli, env, live):
    live("echo", name=HOSTILE)

    coloured, plain = on_a_terminal("list", env=env), on_a_terminal("list", env=env | {"NO_COLOR": "1"})

    assert re.search(r"\x1b\[32mlive", coloured)
    table = plain[plain.index("ID ") :]  # a slow machine shows a spinner first
    assert click.unstyle(coloured).endswith(table)
    assert set(steers(table)) == {"\r", "\n"}
    assert table.endswith("1 agent: 1 live\r\n")


def test_a_terminal_can_answer_an_agent(cli, env):
    agent = Agent("echo").start()
    cli("register", agent.url)

    shown = on_a_terminal("call", "echo", "ask", env=env, typed=b"Oslo\n")

    agent.stop(wait=False)
    assert "Which city?" in shown
    assert [message.parts[0].text for message in agent.messages] == ["ask", "Oslo"]
    assert agent.messages[0].task_id == agent.messages[1].task_id


def test_long_work_shows_progress_on_a_terminal_alone(cli, env):
    assert "Waiting for a live agent" in on_a_terminal("resolve", "late", "--wait", "1.5", env=env)
    assert "Waiting" not in cli("resolve", "late", "--wait", 0.5, code=1).output
