"""Converts a form's values to an API request, and explains what is wrong with each field."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, inspect

from registry.cards import nesting_exceeds
from registry.protocol.errors import InvalidRequest, RegistryError
from registry.protocol.schemas import explain

T = TypeVar("T", bound=Struct)

_URL_ERROR_CODES = ("invalid_url", "address_not_allowed", "conflict")


class WrongFields(InvalidRequest):
    def __init__(self, faults: Mapping[str, str]) -> None:
        super().__init__(" ".join(f"`{name}` is wrong. {fault}" for name, fault in faults.items()))
        self.faults = faults


def checked(values: Mapping[str, Any], shape: type[T]) -> T:
    """Convert the values to a request within the API's limits, or raise WrongFields naming every bad field."""
    faults = {}
    for field in _fields(shape):
        if (name := field.encode_name) in values:
            try:
                msgspec.convert(values[name], field.type, strict=False)
            except msgspec.ValidationError:
                faults[name] = _advice(inspect.type_info(field.type))
        elif field.required:
            faults[name] = "Fill this in."
    if faults:
        raise WrongFields(faults)
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"A field is wrong: {explain(error)}.") from None


def refusal(error: RegistryError, shown: Collection[str]) -> dict[str, Any]:
    """Return template context for an error: `faults` to show beside their fields, or else `error` to show above."""
    if isinstance(error, WrongFields):
        faults = dict(error.faults)
    elif error.code in _URL_ERROR_CODES:
        faults = {"url": error.detail}
    else:
        named = (name for name in shown if re.search(f"`{name}`|the {name} '", error.detail))
        faults = dict.fromkeys(named, error.detail)
    return {"faults": faults, "error": None if faults and faults.keys() <= set(shown) else error}


def labels_from(text: str) -> dict[str, str]:
    lines = [line.partition("=") for line in text.splitlines() if line.strip()]
    if wrong := [key for key, equals, _ in lines if not equals]:
        raise WrongFields({"labels": f"Write one key=value to a line, not {wrong[0][:100]!r}."})
    return {key.strip(): value.strip() for key, _, value in lines}


def data_from(text: str, max_nesting: int) -> dict[str, Any] | list[Any]:
    """Parse the JSON that a user typed as a message's data part."""
    if nesting_exceeds(text.encode(), max_nesting):
        raise InvalidRequest(f"The data is nested deeper than the limit of {max_nesting} levels.")
    try:
        return msgspec.json.decode(text, type=dict[str, Any] | list[Any])
    except msgspec.DecodeError as error:
        raise InvalidRequest(f"The data must be a JSON object or list. {error}.") from None


def names_from(text: str) -> list[str]:
    return re.findall(r"[^\s,，、]+", text)


_fields = cache(msgspec.structs.fields)


def _advice(kind: inspect.Type) -> str:
    match kind:
        case inspect.UnionType(types=(first, *_)) | inspect.Metadata(type=first):
            return _advice(first)
        case inspect.ListType(min_length=1, max_length=int(most)):
            return f"Enter 1 to {most:,}, one to a line."
        case inspect.ListType(item_type=item) | inspect.VarTupleType(item_type=item):
            return _advice(item)
        case inspect.IntType(ge=int(least), le=int(most)):
            return f"Enter a whole number from {least:,} to {most:,}."
        case inspect.StrType(pattern=str(pattern)) if "A-Za-z0-9" in pattern:
            return "Enter a name of letters, digits, dashes and underscores."
        case inspect.StrType(pattern=str(pattern)) if "a-z0-9" in pattern:
            return "A namespace has up to 63 small letters, digits, dots, dashes and underscores, such as `billing`."
        case inspect.StrType(max_length=int(most)):
            return f"Enter 1 to {most:,} characters, on one line."
        case inspect.LiteralType(values=values):
            return f"Choose one of {', '.join(map(str, values))}."
        case inspect.DictType(max_length=int(most), value_type=inspect.StrType(max_length=int(longest))):
            return f"Give at most {most}, each with a key of 1 to 100 characters and a value of up to {longest}."
        case inspect.BoolType():
            return "Enter true or false."
    return "This cannot be read."
