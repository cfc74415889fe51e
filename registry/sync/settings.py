"""The settings that a file or an annotation can give an agent. They are derived from the registry's own types."""

import re
from typing import Any

import msgspec
from msgspec.structs import fields

from registry.domain import call_settings
from registry.domain.records import AgentRecord
from registry.domain.registration import SETTINGS
from registry.protocol.schemas import Agent, AgentRegistration, explain

DEFAULTS: dict[str, Any] = {
    setting.name: setting.default_factory() if callable(setting.default_factory) else setting.default
    for setting in fields(AgentRecord)
    if setting.name in SETTINGS and setting.name != "managed_by"  # which the reconciler itself sets
}
# The other fields of a registration concern a lease, and a declared agent holds none.
FIELDS = {
    field.name: field.type
    for field in fields(AgentRegistration)
    if field.name in ("url", "namespace", "card", *DEFAULTS, *call_settings.NAMES)
}

_YAML_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}


def call_settings_of(agent: Agent | None) -> dict[str, Any]:
    """Return an agent's call settings as a registration would give them, or the defaults if there is no agent."""
    return {
        name: default if (value := getattr(agent, name, None)) is None else value
        for name, default in call_settings.DEFAULTS.items()
    }


def read_name(name: Any) -> str:
    """Validate a file's or a cluster's name. It must be short, so that `managed_by` has room for a namespace too."""
    if not (isinstance(name, str) and re.fullmatch(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,100}", name.strip())):
        raise ValueError("must be 1 to 100 characters of text, on one line and with no control character.")
    return name.strip()


def read_field(name: str, value: Any) -> Any:
    """Convert a registration's field from text that a person typed.

    A `ValueError` is worded to follow the field's name.
    """
    if isinstance(DEFAULTS.get(name), bool) and isinstance(value, str):
        value = _YAML_BOOLEANS.get(value.lower(), value)
    try:
        return msgspec.convert(value, FIELDS[name], strict=False)
    except msgspec.ValidationError as error:
        shown = f"cannot be {value[:100]!r}" if isinstance(value, str) else "is wrong"
        raise ValueError(f"{shown}. {explain(error).replace(' | null', '')}.") from None
