"""The JSON task that says what to run a script with."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from registry.documents import Document, Where, read_json
from registry.host.card import ScriptCard, project_of, read_card
from registry.host.documents import TASK, local_path
from registry.host.results import ScriptError

log = logging.getLogger(__name__)


class ScriptTask(Struct, frozen=True):
    card: ScriptCard
    working_dir: Path
    arguments: dict[str, Any] = {}
    env: dict[str, str] = {}


def read_task(path: Path) -> ScriptTask:
    document = read_json(path, TASK)
    if not isinstance(document.data, dict):
        raise document.fault((), 'A task is an object such as {"agent_card_path": "cards/hello.card.yaml"}.')
    if "agent_card_path" not in document.data and document.data.keys() & {"entrypoint", "skills"}:
        raise document.fault((), "This is a card, but a .json file is read as a task. A script's card is a .yaml file.")
    fields = document.fields((), document.data, ("agent_card_path", "arguments", "context"))
    for key, home in (("args", "arguments"), ("inputs", "arguments"), ("env", "context"), ("working_dir", "context")):
        if key in fields:
            raise document.fault((key,), f"is not read here. Put it in `{home}`.")
    context = document.fields(("context",), fields.get("context"), ("working_dir", "env"))
    for name in document.ignored:
        log.warning("%s: %r has no effect.", path, name)

    card_path = _path(document, ("agent_card_path",), fields.get("agent_card_path"))
    card = read_card(find_file(card_path, [Path.cwd(), project_of(path), path.absolute().parent], "card_not_found"))

    working_dir = card.project / _path(document, ("context", "working_dir"), context.get("working_dir") or ".")
    if not os.path.isdir(working_dir):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        raise document.fault(("context", "working_dir"), f"names {working_dir}, which is no folder.")
    arguments = _mapping(document, ("arguments",), fields.get("arguments"))
    return ScriptTask(card, working_dir, arguments, _env(document, context.get("env")))


def find_file(path: Path, folders: Sequence[Path], code: str) -> Path:
    """Return the file from the first of the folders that has it."""
    candidates = list(dict.fromkeys(folder / path for folder in folders))
    for candidate in candidates:
        with suppress(OSError):
            if candidate.exists() and not candidate.is_dir():
                return candidate
    raise ScriptError(f"There is no file {' or '.join(map(str, candidates))}. Check the path.", code=code)


def _path(document: Document, where: Where, value: Any) -> Path:
    if not isinstance(value, str) or not value.strip():
        raise document.fault(where, "must be given, as a path in quotes.")
    # A task written on Windows runs here too.
    return local_path(value.strip().replace("\\", "/"))


def _mapping(document: Document, where: Where, value: Any) -> dict[str, Any]:
    if value and not isinstance(value, dict):
        raise document.fault(where, 'must be an object such as {"name": "value"}.')
    return value or {}


def _env(document: Document, value: Any) -> dict[str, str]:
    env = {}
    for name, item in _mapping(document, ("context", "env"), value).items():
        if not isinstance(item, str | int | float):
            raise document.fault(("context", "env", name), "must be text or a number.")
        env[name] = item if isinstance(item, str) else json.dumps(item)
        if not name or "=" in name or "\0" in name + env[name]:
            raise document.fault(("context", "env", name), "cannot be a variable, because it holds '=' or NUL.")
    return env
