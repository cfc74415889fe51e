"""An agent's reply as a tool's result."""

import base64
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from registry.calling.a2a.decoding import decoded
from registry.calling.a2a.fold import Fold
from registry.calling.a2a.model import ACTIVE, INTERRUPTED, UNSUCCESSFUL, Part
from registry.calling.a2a.reading import JsonObject
from registry.cards import item_count_exceeds, media_type
from registry.operations.tools.handles import Handle
from registry.operations.tools.names import CANCEL_TASK, GET_TASK, REPLY
from registry.protocol.errors import CallFailed
from registry.protocol.schemas import Skill
from registry.protocol.skill_schemas import with_integers

MOST_ITEMS = 200_000  # JSON values in a request or result. Once decoded, each takes 100 bytes or more

# A host passes an image on to its model, whose API refuses the whole conversation for one of any other type.
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_NEXT_STEPS = {
    **dict.fromkeys(ACTIVE, f"It is still running. Call {GET_TASK} with `task_id` to wait for it, or {CANCEL_TASK}."),
    "input-required": f"The text is a question. Call {REPLY} with `task_id` and your answer.",
    "auth-required": f"The user must do as the text says. Then call {GET_TASK}, or {REPLY}, with `task_id`.",
}


class Turn(NamedTuple):
    """An agent's answer to one message, or its task if that is still running."""

    namespace: str
    skill_name: str
    fold: Fold
    skill: Skill | None = None

    @property
    def task(self) -> Handle:
        return Handle(self.namespace, self.skill_name, self.fold.task_id)


class ToolResult:
    """Formats a turn as a tool's result. `data` holds each data part's value, with the skill's output mode first."""

    def __init__(self, turn: Turn) -> None:
        self._turn, self._state = turn, turn.fold.state
        content = turn.fold.whole()
        # A partial answer must not be taken for the whole, so a running task shows only its latest status text.
        is_running = self._state in ACTIVE
        self._text, attachments = (turn.fold.status_text, []) if is_running else (content.text, content.attachments)
        self._files = [part for part in attachments if part.data is msgspec.UNSET]
        typed = media_type((turn.skill.canonical_output_mode or "") if turn.skill else "")
        parts = [part for part in attachments if part.data is not msgspec.UNSET]
        parts.sort(key=lambda part: not typed or media_type(part.media_type) != typed)
        if item_count_exceeds(msgspec.json.encode(values := [part.data for part in parts]), MOST_ITEMS):
            raise CallFailed(f"The agent has answered, but its data has over {MOST_ITEMS:,} items, the limit.")
        self.data: list[Any] = with_integers(decoded(values))

    def of_call_skill(self) -> JsonObject:
        """Return the result for the tools at /mcp: everything as JSON, with `data` as a list."""
        fields = self._fields({"data": self.data} if self.data else {})
        return self._result([self._failure() or _json(fields)], fields)

    def of_skill_tool(self, faults: list[str]) -> JsonObject:
        """Return the result for a skill's own tool.

        `faults` say why the first data part does not fit the tool's output schema.
        A host would refuse such a part as `data`, so it goes in `other_data`.
        """
        first, more = ([], self.data) if faults else (self.data[:1], self.data[1:])
        fields = self._fields(({"data": first[0]} if first else {}) | ({"other_data": more} if more else {}))
        if faults and self._state == "completed":
            fields["warning"] = f"The agent's data does not fit its own schema: {'; '.join(faults)}."
        said = {"text", "data"} if first and _is_json_of(self._text, first[0]) else {"text"}
        rest = {name: value for name, value in fields.items() if name not in said}
        return self._result([self._failure() or self._text, _json(rest)], fields)

    def _fields(self, data: JsonObject) -> JsonObject:
        turn, is_open = self._turn, self._state in (*ACTIVE, *INTERRUPTED)
        optional = {
            "files": [_described(file) for file in self._files],
            "task_id": str(turn.task) if is_open else "",
            "context_id": str(turn.task._replace(id=turn.fold.context_id)),
            "next": _NEXT_STEPS.get(self._state),
        }
        return {"state": self._state, "text": self._text, **data} | {
            name: value for name, value in optional.items() if value
        }

    def _failure(self) -> str:
        if self._state not in UNSUCCESSFUL:
            return ""
        return f"The agent's task ended as {self._state}: {self._text or 'It gave no reason.'}"

    def _result(self, texts: list[str], fields: JsonObject) -> JsonObject:
        content = [*(_text_block(text) for text in texts if text), *map(_file_block, self._files)]
        return {"content": content, "structuredContent": fields, "isError": self._state in UNSUCCESSFUL}


def json_result(fields: JsonObject) -> JsonObject:
    return {"content": [_text_block(_json(fields))], "structuredContent": fields, "isError": False}


def error_result(message: str) -> JsonObject:
    return {"content": [_text_block(message)], "isError": True}


def _text_block(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _file_block(file: Part) -> JsonObject:
    kind, name = file.media_type or "application/octet-stream", file.filename or "file"
    if file.url:
        # Hosts refuse a whole result if one link is not a valid URL. `files` still has the link as the agent wrote it.
        is_url = file.url.startswith(("https://", "http://")) and file.url.isascii() and " " not in file.url
        link = {"type": "resource_link", "uri": file.url, "name": name, "mimeType": kind}
        return link if is_url else _text_block(f"The file {name} is at {file.url}")
    raw, family = file.raw or b"", media_type(kind).partition("/")[0]
    if family == "audio" or media_type(kind) in _IMAGES:
        return {"type": family, "data": base64.b64encode(raw).decode(), "mimeType": media_type(kind)}
    resource = {"uri": f"attachment:///{quote(name, safe='')}", "mimeType": kind}
    if family == "text" or media_type(kind).endswith(("json", "xml", "yaml")):
        with suppress(UnicodeError):
            return {"type": "resource", "resource": resource | {"text": raw.decode()}}
    return {"type": "resource", "resource": resource | {"blob": base64.b64encode(raw).decode()}}


def _described(file: Part) -> JsonObject:
    """Describe a file without its bytes, which go in `content`, where a host can keep them from the model."""
    where = {"url": file.url} if file.url else {"size": len(file.raw or b"")}
    return {"name": file.filename, "media_type": file.media_type, **where}


def _is_json_of(text: str, value: Any) -> bool:
    """Return whether the text only repeats the data as JSON, as `host` agents do. A model need not read it twice."""
    try:
        return len(text) < 1_000_000 and bool(msgspec.json.decode(text) == value)
    except (msgspec.DecodeError, RecursionError):
        return False


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
