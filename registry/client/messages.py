"""Turns a caller's arguments into an A2A message. Only `File.read` does I/O."""

import mimetypes
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec

from registry.calling.a2a.decoding import require_finite
from registry.calling.a2a.model import Message, Part
from registry.protocol.errors import InvalidRequest

MOST_LEVELS = 32  # protobuf's nesting limit; an agent on an official SDK would fail and be blamed

_EXTENSION = re.compile(r"[\x21-\x2b\x2d-\x7e]+")  # visible ASCII except the comma, which separates URIs in a header


@dataclass(frozen=True)
class File:
    """A file, by its bytes or by its URL. The client never fetches the URL."""

    name: str = ""
    content: bytes | None = field(default=None, repr=False)
    media_type: str = ""
    url: str | None = None

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "File":
        path = Path(path)
        name = os.fsencode(path.name).decode(errors="replace")  # a message holds only UTF-8
        try:
            return File(name, path.read_bytes(), mimetypes.guess_type(path)[0] or "application/octet-stream")
        except OSError as error:
            raise InvalidRequest(f"Cannot read {path}: {error.strerror}.") from error


Files = Iterable[File | str | os.PathLike[str]]


def compose(
    text: str | None,
    data: Any = None,
    files: Files = (),
    parts: Iterable[Part] = (),
    metadata: Mapping[str, Any] | None = None,
) -> Message:
    if not isinstance(text, str | None):
        raise InvalidRequest(f"The text is a {type(text).__name__}. Pass a string, or use data= or files=.")
    found = [] if text is None else [Part(as_json(text))]
    if data is not None:
        found.append(Part(data=_sendable(data, "data")))
    for file in [files] if isinstance(files, (File, str, os.PathLike)) else files:
        file = file if isinstance(file, File) else File.read(file)
        raw = None if file.url else file.content or b""
        part = Part(raw=raw, url=file.url or None, filename=file.name, media_type=file.media_type)
        found.append(_checked(part, "files"))
    for index, part in enumerate([parts] if isinstance(parts, Part) else parts):
        found.append(_checked(part, f"parts[{index}]"))
    return Message(str(uuid4()), "user", found or [Part("")], metadata=_metadata(metadata, "metadata"))


def check_extensions(given: str | Iterable[str]) -> tuple[str, ...]:
    uris = (given,) if isinstance(given, str) else tuple(given)
    for uri in uris:
        if not (isinstance(uri, str) and _EXTENSION.fullmatch(uri)):
            raise InvalidRequest(f"{uri!r} is not an extension's URI. Give it as the agent's card does.")
    return uris


def as_json(value: Any, path: str = "") -> Any:
    """Convert a value, such as a dataclass or a date, to plain JSON types, so that it cannot fail
    halfway through a call.
    """
    try:
        if b"null" in (encoded := msgspec.json.encode(value)):
            require_finite(msgspec.to_builtins(value), path)
        return msgspec.json.decode(encoded)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequest(f"The message cannot be sent as JSON: {error}.") from error


def _checked(part: Part, path: str) -> Part:
    if not isinstance(part, Part):
        raise _cannot_carry(f"`parts` holds a {type(part).__name__}, which is not a `registry.Part`")
    if sum(it is not None for it in (part.text, part.raw, part.url)) + (part.data is not msgspec.UNSET) != 1:
        raise _cannot_carry("a part needs exactly one of `text`, `data`, `raw` and `url`")
    if not isinstance(part.raw, bytes | None):
        raise _cannot_carry("a file's content must be bytes")
    if not all(isinstance(it, str | None) for it in as_json([part.text, part.url, part.filename, part.media_type])):
        raise _cannot_carry("a part's text, URL, name and media type must be strings")
    data = part.data if part.data is msgspec.UNSET else _sendable(part.data, f"{path}.data")
    return msgspec.structs.replace(part, data=data, metadata=_metadata(part.metadata, f"{path}.metadata"))


def _metadata(given: Mapping[str, Any] | None, path: str) -> dict[str, Any] | None:
    if given is not None and not isinstance(given, Mapping):
        raise _cannot_carry("metadata must be a dict")
    return _sendable(dict(given), path) if given else None


def _sendable(value: Any, path: str) -> Any:
    value = as_json(value, path)
    level = [value]
    for _ in range(MOST_LEVELS):
        if any(type(it) is int and it.bit_length() > 1023 for it in level):
            raise _cannot_carry("it holds a number too large for a double")
        nested = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not (level := [item for items in nested for item in items]):
            return value
    raise _cannot_carry(f"it nests deeper than {MOST_LEVELS} levels")


def _cannot_carry(cause: str) -> InvalidRequest:
    return InvalidRequest(f"A2A cannot carry this message: {cause}.")
