"""The part of an agent's form that says how it is called. Pure.

The form carries each field's text as it was shown, and only what the user changed is sent on. So saving another setting
needs no right to declare samples, hands no credential to a new owner, and undoes nobody's change to `callers`.
"""

from collections.abc import Mapping
from typing import Any

from registry import sample_files
from registry.domain.call_settings import DEFAULTS, NAMES
from registry.domain.records import AgentRecord
from registry.protocol.errors import InvalidRequest
from registry.web.console.forms import WrongFields

_SHOWN = "shown_"


def as_form(agent: AgentRecord) -> dict[str, str]:
    texts = {name: str(getattr(agent, name) or "") for name in NAMES}
    texts |= {"samples": sample_files.to_text(agent.samples), "callers": "\n".join(agent.callers)}
    return texts | {_SHOWN + name: text for name, text in texts.items()}


def changed_in(form: Mapping[str, str]) -> dict[str, Any]:
    changed = (name for name in NAMES if form.get(name, "").splitlines() != form.get(_SHOWN + name, "").splitlines())
    return {name: _read(name, form.get(name, "")) for name in changed}


def _read(name: str, text: str) -> Any:
    if name == "callers":
        return [line.strip() for line in text.splitlines() if line.strip()]
    if name != "samples":
        return text or DEFAULTS[name]
    try:
        return sample_files.read_text(text, "Samples")
    except InvalidRequest as error:
        raise WrongFields({name: error.detail}) from None
