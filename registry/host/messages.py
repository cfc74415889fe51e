"""From a caller's A2A message to a script's arguments, and from its output to A2A parts."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from a2a.helpers import new_data_part
from a2a.types import Message, Part
from google.protobuf.json_format import MessageToDict

from registry.host.description import OUTPUT_MODE
from registry.host.inputs import Input, summary
from registry.host.results import ScriptError
from registry.protocol.skill_schemas import with_integers

# Protobuf reads 100 nested messages, and each level of JSON takes up to three.
MAX_DATA_NESTING = 24


def arguments_from(message: Message, inputs: Sequence[Input], uploads: Path) -> dict[str, Any]:
    """Return the script's arguments from a message.

    Files are saved in `uploads`, and a caller can name no other path.
    """
    files = [declared for declared in inputs if declared.type == "file"]
    values = [declared for declared in inputs if declared.type != "file"]
    text = "\n".join(part.text for part in message.parts if part.HasField("text"))

    arguments: dict[str, Any] = {}
    for part in message.parts:
        if part.HasField("url"):
            raise _refusal("This agent fetches no URL. Send the file's bytes.")
        if part.HasField("data"):
            arguments |= _from_data(part)
    if (in_text := _from_json_text(text, inputs)) is not None:
        arguments = in_text | arguments
    elif text.strip() and (lone := _lone(values)):
        arguments.setdefault(lone.name, text)
    elif text.strip() and values and not arguments:
        raise _refusal(f"Plain text does not say which input it is for. Send a JSON object with {summary(values)}.")

    for declared in files:
        if arguments.get(declared.name) is not None:
            raise _refusal(f"The input `{declared.name}` takes an uploaded file, never a path. Send it as a file part.")
    for part in message.parts:
        if part.HasField("raw"):
            name = _input_for(part, files).name
            if arguments.get(name) is not None:
                raise _refusal(f"There are two files for the input `{name}`. Send one.")
            # Of the caller's file name only the extension is kept, by which a script may tell the format.
            extension = re.search(r"(\.[A-Za-z0-9]{1,10}){0,2}\Z", part.filename[-32:])
            arguments[name] = uploads / (name + (extension[0] if extension else ""))
            arguments[name].write_bytes(part.raw)
    return arguments


def parts_for(output: Any) -> list[Part]:
    """Return the parts for an output.

    JSON also goes as text: data parts have no integers, and some callers read only text.
    """
    if isinstance(output, str):
        return [Part(text=output)]
    text = Part(text=json.dumps(output, ensure_ascii=False))
    return [new_data_part(output, OUTPUT_MODE), text] if _fits_protobuf(output, MAX_DATA_NESTING) else [text]


def _fits_protobuf(value: Any, levels: int) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return levels > 0 and all(_fits_protobuf(item, levels - 1) for item in items)
    # A data part would silently round a larger integer, such as an id.
    return not isinstance(value, int) or abs(value) <= 2**53


def _from_data(part: Part) -> dict[str, Any]:
    try:
        data = with_integers(MessageToDict(part.data))  # a script's int() would refuse 3.0
    except ValueError:
        raise _refusal("The data holds NaN or infinity. Send finite numbers.") from None
    if not isinstance(data, dict):
        raise _refusal("A data part must be an object that maps each input's name to its value.")
    return data


def _from_json_text(text: str, inputs: Sequence[Input]) -> dict[str, Any] | None:
    """Return the arguments if the text is a JSON object that names an input. Other JSON may itself be the input."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(data, dict) and (not data or any(declared.name in data for declared in inputs)):
        return data
    return None


def _lone(inputs: Sequence[Input]) -> Input | None:
    """Return the only input, or else the only required one, or None."""
    candidates = inputs if len(inputs) == 1 else [declared for declared in inputs if declared.needed]
    return candidates[0] if len(candidates) == 1 else None


def _input_for(upload: Part, files: Sequence[Input]) -> Input:
    named = [declared for declared in files if declared.name == upload.filename.partition(".")[0]]
    if declared := named[0] if named else _lone(files):
        return declared
    if not files:
        raise _refusal("This agent takes no file. Send its inputs as text or data.")
    raise _refusal(f"Name each file after its input, as in {files[0].name}.csv. The inputs are {summary(files)}.")


def _refusal(message: str) -> ScriptError:
    return ScriptError(message, code="invalid_input")
