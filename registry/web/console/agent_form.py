"""Converts an agent's settings to the texts of a form's fields, and back."""

from typing import Any

from registry import sample_files
from registry.domain import call_settings
from registry.domain.records import AgentRecord
from registry.protocol.errors import InvalidRequest
from registry.web.console.edits import Texts
from registry.web.console.forms import WrongFields, labels_from

# The value that a blank field or an unticked box stands for.
_BLANK: dict[str, Any] = {
    "weight": 1,
    "labels": {},
    "owner": None,
    "probe": "task",
    "pin_origin": False,
    "check_seconds": 0,
    "timeout_seconds": 0,
    **call_settings.DEFAULTS,
    "callers": (),
}
FIELDS = tuple(_BLANK)


def texts_of(agent: AgentRecord) -> dict[str, str]:
    values = {name: getattr(agent, name) for name in FIELDS}
    texts = {name: "true" if value is True else str(value or "") for name, value in values.items()}
    return texts | {
        "weight": str(agent.weight),
        "labels": "\n".join(map("=".join, agent.labels.items())),
        "probe": "" if agent.probe == _BLANK["probe"] else agent.probe,
        "samples": sample_files.to_text(agent.samples),
        "callers": "\n".join(agent.callers),
    }


def values_of(texts: Texts) -> dict[str, Any]:
    return {name: _read(name, text) if text else _BLANK[name] for name, text in texts.items()}


def _read(name: str, text: str) -> Any:
    match name:
        case "labels":
            return labels_from(text)
        case "callers":
            return [line.strip() for line in text.splitlines() if line.strip()]
        case "samples":
            try:
                return sample_files.read_text(text, "Samples")
            except InvalidRequest as error:
                raise WrongFields({name: error.detail}) from None
    return text
