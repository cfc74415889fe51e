"""What a script's card tells others: the A2A card that `host` serves, and the report that `check` prints."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from registry.host.card import ScriptCard, read_card
from registry.host.inputs import Input
from registry.host.results import ScriptError
from registry.protocol.schemas import Problem, Report
from registry.protocol.skill_schemas import MEDIA_TYPE_SCHEMAS, SCRIPT_INPUTS

# The media types of a script's data, for which its card has schemas.
INPUT_MODE = "application/vnd.agent-registry.script-input.v1+json"
OUTPUT_MODE = "application/vnd.agent-registry.script-output.v1+json"
DIALECT = "script"


def is_script_card(path: Path) -> bool:
    """Whether `check_script_card` applies to the file. A2A cards are JSON."""
    return path.suffix.lower() in (".yaml", ".yml")


def check_script_card(path: Path) -> Report:
    """Check a card without running or installing anything. The report has the A2A card that `host` would serve."""
    try:
        card = read_card(path)
    except ScriptError as error:
        return Report(False, DIALECT, None, [Problem("error", error.code, error.path, error.detail)])

    problems = [
        Problem("warning", "unknown_field", name, f"`{name}` has no effect. Check its spelling and indentation.")
        for name in card.ignored
    ]
    if not card.description:
        message = "Without a description, search finds the script only by its name. Add `description`."
        problems.append(Problem("warning", "missing_description", "description", message))
    script = next(
        (word for word in card.entrypoint if re.fullmatch(r"[\w./ -]{1,200}\.(py|sh|js|rb|pl|R)", word)), None
    )
    if script and not (card.project / script).is_file():
        message = f"There is no {card.project / script}. Give the script's path from the folder above the card's."
        problems.append(Problem("warning", "script_not_found", "entrypoint", message))
    return Report(True, DIALECT, a2a_card(card), problems)


def a2a_card(card: ScriptCard, url: str | None = None) -> dict[str, Any]:
    """Return the A2A card. It describes the inputs twice: in words for a model, and as JSON Schema for a program."""
    description = card.description or card.name
    takes_files = any(declared.type == "file" for declared in card.inputs)
    input_modes = ["application/json", "text/plain", *["application/octet-stream"] * takes_files, INPUT_MODE]
    output_modes = ["text/plain"] if card.output_type == "string" else ["application/json", "text/plain", OUTPUT_MODE]
    inputs = "\n".join(f"- {_in_words(declared)}" for declared in card.inputs)
    return {
        "name": card.name,
        "description": description,
        "version": card.version or "0.0.0",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version} for version in ("1.0", "0.3") if url
        ],
        "capabilities": {
            "streaming": True,
            "extensions": [
                {"uri": SCRIPT_INPUTS, "description": "The JSON Schema of the inputs.", "params": _schema(card.inputs)},
                {"uri": MEDIA_TYPE_SCHEMAS, "params": _media_type_schemas(card)},
            ],
        },
        "defaultInputModes": input_modes,
        "defaultOutputModes": output_modes,
        "skills": [
            {
                "id": card.name,
                "name": card.name,
                "description": f"{description}\n\nInputs, as a JSON object:\n{inputs}" if inputs else description,
                "tags": list(card.tags or ["script"]),
                "examples": list(card.examples),
                "inputModes": input_modes,
                "outputModes": output_modes,
            }
        ],
    }


def _in_words(declared: Input) -> str:
    kind = "uploaded file" if declared.type == "file" else declared.type
    words = f"{declared.name} ({kind}, {'required' if declared.needed else 'optional'})"
    return f"{words}: {declared.description}" if declared.description else words


def _media_type_schemas(card: ScriptCard) -> dict[str, Any]:
    """Return the params of A2A's draft extension. Its schemas describe data parts, so they leave out files."""
    values = [declared for declared in card.inputs if declared.type != "file"]
    schemas = [{"mediaType": INPUT_MODE, "schema": _schema(values)}]
    skill = {"skillId": card.name, "canonicalInputMode": INPUT_MODE}
    if card.output_type != "string":
        schemas.append({"mediaType": OUTPUT_MODE, "schema": {"type": card.output_type}})
        skill["canonicalOutputMode"] = OUTPUT_MODE
    return {"schemas": schemas, "skills": [skill]}


def _schema(inputs: Sequence[Input]) -> dict[str, Any]:
    properties = {}
    for declared in inputs:
        # A default file's path is not shown to callers.
        schema: dict[str, Any] = (
            {"type": "string", "format": "binary"}
            if declared.type == "file"
            else {"type": declared.type, "default": declared.default, "enum": list(declared.enum) or None}
        )
        schema["description"] = declared.description or None
        properties[declared.name] = {key: value for key, value in schema.items() if value is not None}
    required = [declared.name for declared in inputs if declared.needed]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
