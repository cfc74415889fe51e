"""What holds for every command: help, variables, errors and completion."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from collections import defaultdict
from dataclasses import fields
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete

from registry.cli import main, reference, server
from registry.cli.settings import to_settings
from registry.settings import Settings, flag, variable
from tests.support.processes import Process, clean_environ, free_port
from tests.support.programs import ROOT

AGENT_REGISTRY = [sys.executable, "-m", "registry"]


def commands(group=main, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from commands(command, f"{name} ") if isinstance(command, click.Group) else [(prefix + name, command)]


def options(command):
    return [param for param in command.params if isinstance(param, click.Option)]


def assert_flags_exist(example):
    words = shlex.split(re.split(r"[|)&<>]\s|\)|\$\(", example)[0])
    name = " ".join(words[:2]) if " ".join(words[:2]) in dict(commands()) else words[0]
    known = {flag for param in options(dict(commands())[name]) for flag in (*param.opts, *param.secondary_opts)}
    assert {word for word in words if re.match(r"--?[a-z]", word)} <= known | {"--help"}, example


def test_each_command_has_help_with_examples_whose_flags_exist(offline):
    overview = offline("--help").stdout
    for name, command in commands():
        assert f"\n  {name.split()[0]} " in overview
        examples = offline(*name.split(), "-h").stdout.partition("Examples:\n")[2].partition("\n\n")[0]
        assert f"agent-registry {name}" in examples
        assert all(param.help for param in options(command))
        for example in re.findall(r"agent-registry (?=(\w.*))", examples):
            assert_flags_exist(example)


def test_the_manual_names_each_command_and_only_flags_that_exist():
    page = (ROOT / "docs/cli.md").read_text()

    assert [name for name, _ in commands() if f"`{name}" not in page] == []
    for example in re.findall(r"agent-registry (?=([a-z][^`#\n]*))", page):
        assert_flags_exist(example)


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text() == reference.settings_page(), f"Run: {reference.COMMAND}"
    assert str(Settings().data_dir) not in reference.settings_page()


def test_every_flag_is_a_variable_and_commands_share_only_those_that_mean_the_same():
    readers = defaultdict(set)
    for name, command in commands():
        for param in options(command):
            assert param.envvar.startswith("AGENT_REGISTRY_")
            readers[param.envvar].add(name)

    shared = {name for name, names in readers.items() if len(names) > 1 and names != {"run", "host"}}
    allowed = ["url", "token", "namespace", "json", "dry_run", *(declared.name for declared in fields(Settings))]
    allowed = [*allowed, "credential", "extension", "save", "stream"]  # of `call` and `task`
    assert shared <= set(map(variable, allowed))
    assert "token create" not in readers["AGENT_REGISTRY_NAMESPACE"]


def settings_from(monkeypatch, *flags, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(variable(name), value)
    return to_settings(server.serve.make_context("serve", list(flags)).params)


def test_serve_takes_every_setting_and_has_their_defaults(monkeypatch):
    assert {param.opts[0] for param in options(server.serve)} == {flag(it.name) for it in fields(Settings)}
    assert settings_from(monkeypatch) == Settings()


def test_settings_come_from_variables_and_a_flag_wins(monkeypatch):
    settings = settings_from(
        monkeypatch,
        *("--workers", "2", "--no-public-reads", "--deny-network", "10.9.0.0/16"),
        workers="4",
        public_reads="true",
        crawler="false",
        database_url="",
        port="tcp://10.96.0.1:8420",
        allow_network="10.1.0.0/16, 10.2.0.0/16 10.3.0.0/16,",
        deny_network="10.8.0.0/16",
        oidc_role_map='"Domain Admins=admin",staff=reader',
    )

    assert (settings.workers, settings.public_reads, settings.crawler) == (2, False, False)
    assert (settings.database_url, settings.port) == (None, 8420)
    assert settings.allow_network == ("10.1.0.0/16", "10.2.0.0/16", "10.3.0.0/16")
    assert settings.deny_network == ("10.9.0.0/16",)
    assert settings.oidc_role_map == ("Domain Admins=admin", "staff=reader")


def test_a_wrong_value_names_its_flag_or_its_variable(offline, cli):
    assert "AGENT_REGISTRY_WORKERS: 'many'" in offline("serve", WORKERS="many", code=2).stderr
    assert "--allow-network" in offline("serve", "--allow-network", "everything", code=2).stderr
    assert "No such option" in offline("migrate", "--port", 1, code=2).stderr
    assert "one namespace" in cli("register", f"http://127.0.0.1:{free_port()}", NAMESPACE="a,b", code=2).stderr
    assert "--wait" in cli("resolve", "echo", "--wait", "nan", code=2).stderr
    assert "Did you mean 'resolve'?" in offline("reslove", code=2).stderr
    assert "after the command" in offline("--json", "list", code=2).stderr


@pytest.mark.parametrize(
    "words", ["list", "resolve a", "call a b", "watch", "export", "console", "show a", "token list", "import -"]
)
def test_with_no_registry_a_command_says_how_to_start_one(offline, words):
    result = offline(*words.split(), "--url", f"http://127.0.0.1:{free_port()}", code=1)

    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert "`agent-registry serve`" in result.stderr


def test_an_address_that_is_none_is_a_wrong_call(offline, cli, tmp_path):
    assert "not a registry's URL" in offline("list", "--url", "registry:8420", code=2).stderr
    assert f"serve --data-dir {tmp_path}" in offline("list", "--data-dir", tmp_path, code=2).stderr
    assert "no http(s) URL" in cli("register", "localhost:9001", code=2).stderr
    assert "no http(s) URL" in cli("show", "ftp://agent", code=2).stderr


def test_a_closed_pipe_ends_a_command_silently(env, live):
    live("echo")
    reader, writer = os.pipe()
    os.close(reader)

    done = subprocess.run([*AGENT_REGISTRY, "list"], stdout=writer, stderr=subprocess.PIPE, env=clean_environ(**env))

    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_resolve_loads_nothing_heavy(env, live):
    live("echo")
    program = """
import sys
from registry.cli import main
main(["resolve", "echo", "--first"], standalone_mode=False)
print([name for name in ("a2a", "aiohttp", "litestar", "numpy", "sqlalchemy", "yaml") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], env=clean_environ(**env)).endswith(b"/rpc\n[]\n")


@pytest.fixture
def complete(env, monkeypatch):
    for name, value in env.items():
        monkeypatch.setenv(name, value)

    def complete(line):
        *words, typed = line.split(" ")
        return [item.value for item in ShellComplete(main, {}, "agent-registry", "").get_completions(words, typed)]

    return complete


def test_completion_offers_commands_flags_agents_and_skills(complete, live):
    agent = live("translate_en2zh", "Read aloud", name="Weather Agent")

    assert complete("re") == ["register", "refresh", "remove", "resolve", "remove-owner"]
    assert complete("list --stat") == ["--status"]
    assert complete("show wea") == ["Weather-Agent"]
    assert complete(f"drain x {agent['id'][:3]}") == [agent["id"]]
    assert complete("resolve ") == complete("list --skill ") == ["Read-aloud", "translate_en2zh"]
    assert complete(f"show --url http://127.0.0.1:{free_port()} ") == []


def test_completion_offers_nothing_that_a_shell_would_run(complete, live):
    agent = live("a;reboot", "--help", "*", name="$(reboot)")

    assert complete("show ") == [agent["id"]]
    assert complete("call ") == []


def test_the_completion_script_works_in_bash(offline):
    program = f"""
{offline("completion", "bash").stdout}
COMP_WORDS=(agent-registry regi) COMP_CWORD=1
_agent_registry_completion {Path(sys.executable).with_name("agent-registry")}
echo "${{COMPREPLY[@]}}"
"""
    assert subprocess.check_output(["bash", "-c", program], text=True, env=clean_environ()) == "register\n"


def test_a_containers_first_process_stops_while_it_still_waits_for_its_database(tmp_path):
    as_first_process = (
        "import os, signal; from registry.cli import main;"
        "os.getpid = lambda: 1; signal.signal(signal.SIGTERM, signal.SIG_IGN); main()"
    )
    with socket.create_server(("127.0.0.1", 0)) as database:
        database.settimeout(60)
        url = f"postgresql://registry@127.0.0.1:{database.getsockname()[1]}/registry"
        flags = [f"--database-url={url}", f"--port={free_port()}", f"--data-dir={tmp_path}", "--model=none"]
        with Process([sys.executable, "-c", as_first_process, "serve", *flags]) as node, database.accept()[0]:
            assert node.terminate() == 128 + signal.SIGTERM
