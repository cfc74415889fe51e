"""A file in a tool's arguments. MCP has no type for one."""

import base64
import mimetypes
from pathlib import PurePosixPath
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from registry.calling.a2a.model import Part
from registry.calling.a2a.reading import JsonObject
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import explain

_Label = Annotated[str, Meta(max_length=255)]

FILE_SCHEMA: JsonObject = {
    "type": "object",
    "description": "A file. Give one of `text`, `base64` and `url`.",
    "properties": {
        "name": {"type": "string", "description": "Such as report.csv."},
        "media_type": {"type": "string"},
        "text": {"type": "string", "description": "Its content, if that is text."},
        "base64": {"type": "string", "description": "Its bytes."},
        "url": {"type": "string", "description": "Where the agent can fetch it."},
    },
}
FILES_SCHEMA: JsonObject = {"type": "array", "description": "Files for the agent.", "items": FILE_SCHEMA}
Files = Annotated[list[Any], Meta(extra_json_schema=FILES_SCHEMA)]

_MOST_FILES = 100


class _File(Struct, frozen=True, forbid_unknown_fields=True):
    name: _Label | None = None
    media_type: _Label | None = None
    text: str | None = None
    base64: str | None = None
    url: str | None = None


def file_parts(files: Any, argument: str = "files") -> list[Part]:
    if not (isinstance(files, list) and len(files) <= _MOST_FILES):
        raise InvalidRequest(f"`{argument}` must be a list of at most {_MOST_FILES} files.")
    return [file_part(file, f"{argument}[{index}]") for index, file in enumerate(files)]


def file_part(written: Any, argument: str, *, stem: str = "") -> Part:
    """Convert a file argument to a part. A URL is passed on, and never fetched.

    `stem`, if given, replaces the file's name apart from its extension.
    """
    try:
        file = msgspec.convert(written, _File)
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"`{argument}` is wrong: {explain(error)}. {FILE_SCHEMA['description']}") from None
    # Some models fill in every field, and leave empty those that they do not mean.
    contents = [file.text, file.base64, file.url]
    if sum(map(bool, contents)) > 1 or (file.text is None and file.base64 is None and not file.url):
        raise InvalidRequest(f"`{argument}` must have exactly one of `text`, `base64` and `url`.")
    name = stem + "".join(PurePosixPath(file.name or "").suffixes[-2:]) if stem else file.name or ""
    media_type = file.media_type or mimetypes.guess_type(name)[0] or ("text/plain" if file.text else "")
    if file.url:
        return Part(url=file.url, filename=name, media_type=media_type)
    try:
        raw = (
            base64.b64decode("".join(file.base64.split()), validate=True) if file.base64 else (file.text or "").encode()
        )
    except ValueError:
        raise InvalidRequest(f"`{argument}.base64` is not base64. Give text as `text`.") from None
    return Part(raw=raw, filename=name, media_type=media_type or "application/octet-stream")
