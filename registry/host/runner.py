"""From a card and its arguments to a result."""

import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import msgspec

from registry.host.card import ScriptCard, read_card
from registry.host.documents import local_path
from registry.host.environments import environ_without_secrets, python_for
from registry.host.inputs import flags
from registry.host.process import ProcessResult, run_process
from registry.host.results import Failure, RunResult, ScriptError, Success
from registry.host.task import ScriptTask, find_file, read_task

DEFAULT_MAX_OUTPUT = 10 * 1024 * 1024


def run(
    card_or_task: str | os.PathLike[str],
    arguments: Mapping[str, Any] | None = None,
    *,
    timeout: float | None = None,
    max_output: int = DEFAULT_MAX_OUTPUT,
    cache_dir: Path | None = None,
) -> RunResult:
    """Run a YAML card, or a JSON task, once. Whatever goes wrong is returned as a `Failure`.

    `arguments` override a task's. `timeout` overrides the card's, and does not count building an environment.
    """
    try:
        path = local_path(card_or_task)
        if path.suffix.lower() == ".json":
            task = read_task(path)
        else:
            card = read_card(path)
            task = ScriptTask(card, card.project)
        card = task.card
        given = _with_files_found(card, arguments or {}, [Path.cwd(), card.project])
        kept = {name: value for name, value in task.arguments.items() if name not in given}
        given |= _with_files_found(card, kept, [task.working_dir, card.project, Path.cwd()])
        words = script_flags(card, given)
        script = Script(card, python_for(card.requires, cache_dir), timeout or card.timeout, max_output)
    except ScriptError as error:
        return error.to_failure()
    return script.run(words, working_dir=task.working_dir, env=task.env)


def load(card_path: str, timeout: float | None, max_output: int, cache_dir: Path | None) -> "Script":
    """Read a card and meet its requirements, or raise `ScriptError`."""
    card = read_card(local_path(card_path))
    return Script(card, python_for(card.requires, cache_dir), timeout or card.timeout, max_output)


def script_flags(card: ScriptCard, arguments: Mapping[str, Any]) -> list[str]:
    """Return the flags for the arguments. A default file is relative to the project, wherever the script runs."""
    default_files = {
        declared.name: card.project / declared.default
        for declared in card.inputs
        if declared.type == "file" and declared.default and arguments.get(declared.name) is None
    }
    return flags(card.inputs, {**arguments, **default_files})


@dataclass(frozen=True)
class Script:
    """A card whose requirements are met, ready to run any number of times."""

    card: ScriptCard
    python: Path
    timeout: float
    max_output: int = DEFAULT_MAX_OUTPUT

    def run(
        self,
        words: Sequence[str],
        *,
        working_dir: Path | None = None,
        env: Mapping[str, str] | None = None,
        cancel: Event | None = None,
    ) -> RunResult:
        try:
            process = run_process(
                [*self._entrypoint(), *words],
                cwd=working_dir or self.card.project,
                env=self._environ() | dict(env or {}),
                timeout=self.timeout,
                max_output=self.max_output,
                cancel=cancel or Event(),
            )
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            message = f"Cannot start {self.card.entrypoint[0]!r}: {cause}. Check the card's `entrypoint`."
            return Failure(error="execution_error", message=message)
        return self._result(process)

    def _entrypoint(self) -> list[str]:
        program, *words = self.card.entrypoint
        if program in ("python", "python3"):
            program = str(self.python)
        elif "/" in program:
            program = str(self.card.project / program)
        for index, word in enumerate(words):
            if word in ("-c", "-m"):
                break
            if os.path.isfile(self.card.project / word):  # noqa: PTH113 (Path.is_file raises for a long word)
                words[index] = str(self.card.project / word)
                break
        return [program, *words]

    def _environ(self) -> dict[str, str]:
        environ = environ_without_secrets() | {"PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8"}
        environ["PATH"] = os.pathsep.join([str(self.python.parent), environ.get("PATH", os.defpath)])
        if "-m" in self.card.entrypoint:
            environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self.card.project), environ.get("PYTHONPATH")]))
        return environ

    def _result(self, process: ProcessResult) -> RunResult:
        stderr = process.stderr.decode(errors="replace")
        if process.interruption:
            message = {
                "timeout": f"The script was ended after {self.timeout:g} s. If it needs longer, raise --timeout.",
                "output_too_large": f"The script printed more than {self.max_output} bytes. Raise --max-output.",
                "canceled": "The run was canceled.",
            }[process.interruption]
            return Failure(error=process.interruption, message=message, stderr=stderr)
        if code := process.exit_code:
            how = f"exited with code {code}" if code > 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
            last_words = (stderr.strip() or process.stdout.decode(errors="replace").strip()).rpartition("\n")[2][:1000]
            message = f"The script {how}: {last_words}" if last_words else f"The script {how}."
            return Failure(error="execution_error", message=message, exit_code=code, stderr=stderr)
        try:
            return Success(output=self._output(process.stdout), stderr=stderr)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            promised = "UTF-8 text" if self.card.output_type == "string" else f"a JSON {self.card.output_type}"
            printed = process.stdout[:100].decode(errors="replace")
            message = (
                f"The card promises {promised}, but the script printed {printed!r} ({error}). "
                "Print only the result to stdout, and the rest to stderr."
            )
            return Failure(error="invalid_output", message=message, exit_code=0, stderr=stderr)

    def _output(self, stdout: bytes) -> Any:
        text = stdout.decode("utf-8-sig").strip()
        if self.card.output_type == "string":
            return text
        return msgspec.json.decode(text, type=dict if self.card.output_type == "object" else list)


def _with_files_found(card: ScriptCard, arguments: Mapping[str, Any], folders: Sequence[Path]) -> dict[str, Any]:
    """Return the arguments with each file's path made absolute, since the script may run in another folder."""
    found = dict(arguments)
    for declared in card.inputs:
        value = arguments.get(declared.name)
        if declared.type == "file" and isinstance(value, str | Path):
            found[declared.name] = find_file(Path(value), folders, "file_not_found")
    return found
