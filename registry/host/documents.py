"""Cards and tasks as files."""

import os
import re
from pathlib import Path

from registry.documents import FileKind
from registry.host.results import ScriptError
from registry.sample_files import is_data

CARD = FileKind(
    "card",
    ScriptError,
    max_bytes=256 * 1024,
    is_untyped=lambda where: "default" in where[2:-1] or (where[:1] == ("samples",) and is_data(where[1:])),
    is_name=lambda where: where[:1] in (("entrypoint",), ("tags",), ("requires",), ("version",)) or "enum" in where[2:],
)
TASK = FileKind("task", ScriptError, max_bytes=1024 * 1024)


def local_path(location: str | os.PathLike[str]) -> Path:
    # Match one slash, because Path() has already collapsed the two of a URL.
    if re.match(r"\s*[A-Za-z][A-Za-z0-9+.-]+:/", os.fspath(location)):
        raise ScriptError(
            "A card or task is never run from a URL. Download it with its script, read both, and give the file's path.",
            code="remote_card",
        )
    return Path(location)
