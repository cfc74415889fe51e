"""The filters that narrow a lookup, and their form in a request."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

_REPEATING = ("tag", "label", "prefer", "namespace", "capability")


class FilterOptions(TypedDict, total=False):
    """A filter set to None is left out. The registry refuses one that it does not know."""

    tag: str | Sequence[str] | None
    label: str | Sequence[str] | Mapping[str, str] | None
    prefer: str | Sequence[str] | Mapping[str, str] | None
    namespace: str | Sequence[str] | None
    capability: str | Sequence[str] | None
    input_mode: str | None
    output_mode: str | None
    binding: str | None
    version: str | None
    protocol_version: str | None
    owner: str | None
    managed_by: str | None
    signed: bool | None


def to_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    """Normalise filters for a query string or a JSON body. The values are hashable, so they can key the cache."""
    parameters = {}
    for name, value in given.items():
        if isinstance(value, str):
            value = (value,) if name in _REPEATING else value
        elif isinstance(value, (list, tuple, set, frozenset)):
            value = tuple(value) or None
        elif isinstance(value, Mapping):
            value = tuple(f"{key}={text}" for key, text in value.items()) or None
        if value is not None:
            parameters[name] = value
    return parameters
