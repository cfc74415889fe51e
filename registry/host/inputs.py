"""A script's inputs: checking values against their types, and turning them into flags."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import msgspec

from registry.host.results import ScriptError

InputType = Literal["string", "integer", "number", "boolean", "array", "object", "file"]

_PYTHON_TYPES: dict[InputType, Any] = {
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "array": list,
    "object": dict,
    "file": str,
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# Linux refuses a longer argument.
MAX_VALUE_BYTES = 128 * 1024 - 256


class Input(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    type: InputType = "string"
    description: str = ""
    required: bool = False
    default: Any = None
    enum: tuple[Any, ...] = ()

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def needed(self) -> bool:
        return self.required and self.default is None

    def accept(self, value: Any) -> Any:
        """Return the value in this input's type, or raise a ValueError that is worded to follow the input's name."""
        value = convert(value, self.type)
        if self.enum and value not in self.enum:
            raise ValueError(f"must be one of {', '.join(map(_shown, self.enum))}, not {_shown(value)}.")
        return value


def convert(value: Any, kind: InputType) -> Any:
    """Convert a value to an input's type. Text is parsed, since command lines and chat messages have only text."""
    converted = value
    try:
        if isinstance(value, Path) and kind in ("string", "file"):
            converted = str(value)
        elif isinstance(value, str) and kind in ("array", "object"):
            converted = json.loads(value)
        elif isinstance(value, str) and kind not in ("string", "file"):
            word = unicodedata.normalize("NFKC", value).strip().lower()
            converted = _BOOLEANS.get(word, word)
        elif isinstance(value, float) and kind == "integer" and abs(value) >= 2**53:
            raise ValueError("it has been rounded")
        converted = msgspec.convert(converted, _PYTHON_TYPES[kind], strict=False)
        json.dumps(converted, allow_nan=False)
    except (ValueError, TypeError, RecursionError, msgspec.ValidationError):
        hint = " Put it in quotes." if kind == "string" and isinstance(value, int | float) else ""
        wanted = {"boolean": "true or false", "file": "a file's path", "number": "a finite number"}.get(kind)
        article = "an" if kind[0] in "aio" else "a"
        raise ValueError(f"must be {wanted or f'{article} {kind}'}, not {_shown(value)}.{hint}") from None
    if isinstance(converted, float) and converted.is_integer() and abs(converted) <= 2**53:
        return int(converted)
    return converted


def flags(inputs: Sequence[Input], arguments: Mapping[str, Any]) -> list[str]:
    """Return the command-line words for the arguments, with defaults filled in."""
    names = [declared.name for declared in inputs]
    for name in arguments:
        if name not in names:
            meant = get_close_matches(name, names, n=1)
            hint = f"Did you mean `{meant[0]}`?" if meant else f"It takes {summary(inputs) or 'no inputs'}."
            raise ScriptError(f"The script has no input {_shown(name)}. {hint}", code="unknown_input")
    if missing := [declared for declared in inputs if declared.needed and arguments.get(declared.name) is None]:
        raise ScriptError(f"A required input is missing. Give {summary(missing)}.", code="missing_input")

    words = []
    for declared in inputs:
        given = arguments.get(declared.name)
        try:
            words += _words(declared, declared.default if given is None else declared.accept(given))
        except ValueError as error:
            raise ScriptError(f"The input `{declared.name}` {error}", code="invalid_input") from None
    return words


def summary(inputs: Sequence[Input]) -> str:
    return ", ".join(f"`{declared.name}` ({declared.type})" for declared in inputs)


def _words(declared: Input, value: Any) -> list[str]:
    if value is None or value is False:
        return []
    if value is True:
        return [declared.flag]
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    try:
        size = len(text.encode(errors="surrogateescape"))
    except UnicodeEncodeError:
        raise ValueError("holds half of a surrogate pair, which is no text.") from None
    if "\0" in text:
        raise ValueError("holds a NUL character, which no command line can carry.")
    if size > MAX_VALUE_BYTES:
        raise ValueError(f"is over {MAX_VALUE_BYTES // 1024} KiB. Data of that size needs an input of type `file`.")
    # As a separate word, such a value would be parsed as another flag, or as a file of flags.
    return [f"{declared.flag}={text}"] if text.startswith(("-", "@")) else [declared.flag, text]


def _shown(value: Any) -> str:
    with suppress(TypeError, ValueError, RecursionError):
        text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
        return text if len(text) <= 60 else text[:59] + "…"
    return f"this {type(value).__name__}"
