import json
import os
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from registry.host import Failure, Success, run
from tests.support.processes import Process, clean_environ, wait_until

INPUTS = {
    "input_file": {"type": "string", "required": True},
    "rows": {"type": "integer", "default": 3},
    "ratio": {"type": "number"},
    "loud": {"type": "boolean"},
    "names": {"type": "array"},
    "unit": {"enum": ["kg", "lb"]},
}
# Leaves a child behind, and says who they both are.
FAMILY = """
import os, pathlib, subprocess, sys, time
child = subprocess.Popen(["sleep", "600"])
pathlib.Path("pids.new").write_text(f"{os.getpid()} {child.pid}")
os.rename("pids.new", "pids")
"""


def family_is_gone(project):
    try:
        pids = map(int, (project.root / "pids").read_text().split())
        return all(not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE for pid in pids)
    except psutil.NoSuchProcess:
        return False


def command(*words, **variables):
    line = [sys.executable, "-m", "registry", "run", *map(str, words)]
    return subprocess.run(line, capture_output=True, encoding="utf-8", env=clean_environ(**variables))


def test_inputs_become_flags_and_take_their_defaults(project):
    result = run(project.card(inputs=INPUTS), {"input_file": "a b", "ratio": "0.5", "loud": True, "names": ["é", 1]})

    flags = ["--input-file", "a b", "--rows", "3", "--ratio", "0.5", "--loud", "--names", '["é", 1]']
    assert result == Success(output=flags, stderr="")


@pytest.mark.parametrize("value", ["--help", "-x", "@flags", "$(touch pwned); `id` | *", "", "two\nlines"])
def test_a_value_stays_a_value(project, value):
    script = """
        import argparse, json
        parser = argparse.ArgumentParser(fromfile_prefix_chars="@")
        parser.add_argument("--text")
        print(json.dumps([parser.parse_args().text]))
    """
    assert run(project.card(script, inputs={"text": {}}, outputs={"type": "array"}), {"text": value}).output == [value]


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"input_file": None}, "missing_input", "`input_file` (string)"),
        ({"row": 1}, "unknown_input", "Did you mean `rows`"),
        ({"rows": "many"}, "invalid_input", '`rows` must be an integer, not "many"'),
        ({"rows": 1.5}, "invalid_input", "must be an integer"),
        ({"rows": True}, "invalid_input", "must be an integer"),
        ({"ratio": float("nan")}, "invalid_input", "finite"),
        ({"loud": "perhaps"}, "invalid_input", "true or false"),
        ({"names": {"a": 1}}, "invalid_input", "must be an array"),
        ({"unit": "st"}, "invalid_input", 'one of "kg", "lb"'),
        ({"input_file": 1.10}, "invalid_input", "Put it in quotes"),
        ({"input_file": "a\0"}, "invalid_input", "NUL"),
        ({"input_file": "\ud800"}, "invalid_input", "surrogate"),
        ({"input_file": "x" * 200_000}, "invalid_input", "type `file`"),
    ],
)
def test_a_bad_argument_is_named(project, arguments, error, cause):
    result = run(project.card(inputs=INPUTS), {"input_file": "a"} | arguments)

    assert (result.status, result.error) == ("failed", error)
    assert cause in result.message


def test_a_task_sets_the_folder_and_variables_and_the_script_is_still_found(project):
    project.card("import os; print(' ', os.getcwd(), os.environ['LEVEL'], '\\n')")

    assert (
        run(project.task(context={"working_dir": "agents", "env": {"LEVEL": 2}})).output == f"{project.root}/agents 2"
    )
    assert run(project.task(context={"env": {"LEVEL": "a"}})).output == f"{project.root} a"


def test_a_module_is_found_from_any_working_folder(project):
    project.card("print('hi')", entrypoint=["python", "-m", "agents.echo"])

    assert run(project.task(context={"working_dir": "cards"})).output == "hi"


def test_any_program_can_be_the_entrypoint(project):
    project.write("agents/hi.sh", "#!/bin/sh\necho hi").chmod(0o755)
    project.card("", entrypoint=["agents/hi.sh"])

    assert run(project.task(context={"working_dir": "cards"})).output == "hi"


def test_a_card_is_looked_for_in_the_current_folder_first(project, tmp_path, monkeypatch):
    project.card("print('project')")
    type(project)(tmp_path).card("print('current')")
    monkeypatch.chdir(tmp_path)

    assert run(project.task()).output == "current"


def test_a_file_is_found_from_where_it_was_named(project, tmp_path, monkeypatch):
    card = project.card(inputs={"table": {"type": "file", "default": "a.csv"}})
    in_project, in_working_dir = project.write("a.csv", ""), project.write("agents/a.csv", "")
    (tmp_path / "a.csv").touch()
    monkeypatch.chdir(tmp_path)
    task = project.task(arguments={"table": "a.csv"}, context={"working_dir": "agents"})

    assert run(card).output == ["--table", str(in_project)]
    assert run(task).output == ["--table", str(in_working_dir)]
    assert run(task, {"table": Path("a.csv")}).output == ["--table", str(tmp_path / "a.csv")]
    assert run(card, {"table": "b.csv"}).error == "file_not_found"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_task_saved_on_windows_runs(project, encoding):
    project.card(inputs={"text": {}})
    text = '{"agent_card_path": "cards\\\\echo.card.yaml",\r\n"arguments": {"text": "中"}}'

    assert run(project.write("tasks/T.JSON", text.encode(encoding))).output == ["--text", "中"]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (",\n}", "line 1: JSON takes no comma"),
        ('，"arguments": {}}', "line 1: There is a full-width comma"),
        (',\n"arguments"：{}}', "line 2: There is a full-width colon"),
        (",\n“arguments”: {}}", "line 2: There is a curly quote"),
        (",\n// note\n}", "line 2: JSON has no comments"),
        (', "argument": {}}', "Did you mean `arguments`"),
        (', "arguments": {"a": 1, "a": 2}}', "given twice"),
        (', "arguments": [1]}', "must be an object"),
        (', "env": {}}', "Put it in `context`"),
        (', "context": {"working_dir": "gone"}}', "no folder"),
        (', "context": {"working_dir": "' + "x" * 300 + '"}}', "no folder"),
        (', "context": {"env": {"A=B": ""}}}', "cannot be a variable"),
        (', "arguments": ' + "[" * 100_000, "too deeply"),
    ],
    ids=range(13),
)
def test_a_slip_in_a_task_is_named(project, rest, cause):
    project.card()
    result = run(project.write("tasks/task.json", '{"agent_card_path": "cards/echo.card.yaml"' + rest))

    assert result.error == "invalid_task"
    assert cause in result.message


def test_a_url_is_refused(project):
    url = "http://127.0.0.1:1/echo.card.yaml"

    assert {run(source).error for source in (url, Path(url), project.task(agent_card_path=url))} == {"remote_card"}


def test_missing_things_are_named(project):
    assert run(project.root / "gone.json").error == "task_not_found"
    assert run(project.task()).error == "card_not_found"
    assert "Cannot start 'no-such-program'" in run(project.card(entrypoint=["no-such-program"])).message


def test_a_non_zero_exit_is_a_failure_that_keeps_its_stderr(project):
    result = run(project.card("import sys; print('first', file=sys.stderr); sys.exit('no luck')"))

    message = "The script exited with code 1: no luck"
    assert result == Failure(error="execution_error", message=message, exit_code=1, stderr="first\nno luck\n")


@pytest.mark.parametrize("printed", ["hello", "[1]", '{"a": NaN}', ""])
def test_output_that_is_not_what_the_card_promises_is_a_failure(project, printed):
    assert run(project.card(f"print({printed!r})", outputs={"type": "object"})).error == "invalid_output"


def test_output_is_capped_and_the_end_of_stderr_is_kept(project):
    assert run(project.card("while True: print('x' * 1000)"), max_output=5000).error == "output_too_large"

    result = run(project.card("import sys; print('x' * 1_000_000, 'end', file=sys.stderr); print('y' * 500_000)"))
    assert (len(result.output), len(result.stderr), result.stderr[-4:]) == (500_000, 65_536, "end\n")


def test_the_timeout_ends_the_whole_process_group(project):
    script = "sleep 600 & echo $$ $! > pids; wait"
    assert run(project.card(entrypoint=["sh", "-c", script], timeout=1)).error == "timeout"
    wait_until(lambda: family_is_gone(project))


def test_a_child_left_behind_neither_holds_up_the_run_nor_outlives_it(project):
    assert run(project.card(FAMILY + "print('done')")).output == "done"
    wait_until(lambda: family_is_gone(project))


def test_the_script_does_not_see_the_registrys_secrets(project, monkeypatch):
    monkeypatch.setenv("AGENT_REGISTRY_TOKEN", "secret")

    assert run(project.card("import os; print([n for n in os.environ if 'AGENT_REGISTRY' in n])")).output == "[]"


class TestRequires:
    @pytest.fixture(autouse=True)
    def wheels(self, project, tmp_path, monkeypatch):
        """An index of one package, so that uv needs no network."""
        wheel = project.write("wheels/shout-1.0-py3-none-any.whl", b"")
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr("shout.py", "WORD = 'HEY'")
            archive.writestr("shout-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: shout\nVersion: 1.0\n")
            archive.writestr(
                "shout-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
            )
            archive.writestr("shout-1.0.dist-info/RECORD", "")
        monkeypatch.setenv("UV_FIND_LINKS", wheel.parent.as_uri())
        monkeypatch.setenv("UV_OFFLINE", "1")
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
        monkeypatch.setenv("AGENT_REGISTRY_CACHE_DIR", str(tmp_path / "cache"))
        return wheel

    def test_runs_at_the_same_time_share_one_environment_which_is_then_reused(self, project, wheels, tmp_path):
        script = "import shout; print(shout.WORD)"
        card = project.card(script, requires=["python>=3.9", "shout>=1"])
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(run, [card] * 3)) == [Success(output="HEY", stderr="")] * 3

        wheels.unlink()
        assert run(project.card(script, requires=["Shout >= 1"])).output == "HEY"
        assert len(list((tmp_path / "cache" / "environments").iterdir())) == 1

    def test_an_unmet_package_is_named_and_leaves_nothing(self, project, tmp_path):
        result = run(project.card(requires=["shout>=2"]))

        assert result.error == "unmet_requirement"
        assert "shout>=2" in result.message
        assert not list((tmp_path / "cache" / "environments").iterdir())

    def test_an_unmet_python_is_named(self, project):
        result = run(project.card(requires=["python>=3.99"]))

        assert result.error == "unmet_requirement"
        assert "python>=3.99" in result.message

    def test_a_minor_version_means_any_of_its_releases(self, project):
        assert run(project.card(requires=["python=={}.{}".format(*sys.version_info)])).status == "success"


class TestCommand:
    def test_it_prints_the_result_in_any_locale(self, project):
        project.card(inputs={"text": {}, "rows": {"type": "integer"}})
        task = project.task(arguments={"text": "中\x9b"})
        done = command(task, "-a", "rows=2", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")

        output = ["--text", "中\x9b", "--rows", "2"]
        assert json.loads(done.stdout) == {"status": "success", "exit_code": 0, "output": output, "stderr": ""}
        assert (done.returncode, "中" in done.stdout, "\x9b" in done.stdout) == (0, True, False)

    def test_a_failed_run_exits_1_and_a_wrong_call_2(self, project):
        card = project.card("import time; time.sleep(600)")
        done = command(card, AGENT_REGISTRY_RUN_TIMEOUT="0.1")

        assert (done.returncode, json.loads(done.stdout)["error"]) == (1, "timeout")
        assert command(card, "--arg", "no-equals").returncode == 2

    def test_sigterm_ends_the_script_too(self, project):
        card = project.card(FAMILY + "time.sleep(600)")
        with Process([sys.executable, "-m", "registry", "run", card]) as process:
            wait_until((project.root / "pids").exists)
            assert process.terminate() == 143
            wait_until(lambda: family_is_gone(project))

    def test_sigkill_of_its_whole_process_group_ends_the_script_and_its_children(self, project):
        card = project.card(FAMILY + "time.sleep(600)")
        with Process([sys.executable, "-m", "registry", "run", card]) as process:
            wait_until((project.root / "pids").exists)
            os.killpg(process.pid, signal.SIGKILL)
            wait_until(lambda: family_is_gone(project))

    def test_it_loads_no_network_library(self, project):
        imported = command(project.card(), PYTHONPROFILEIMPORTTIME="1").stderr
        modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}

        assert "yaml" in modules
        assert not modules & {"a2a", "httpx", "starlette", "litestar", "uvicorn"}
