"""Decodes JSON. When relaying, data and metadata stay undecoded, as the bytes in which they arrived.

That matters because, as Python objects, 15 MB of `[[],[],…]` would take 370 MB and a second to build.
"""

import json
from contextlib import suppress
from functools import cache
from itertools import count, takewhile
from math import isfinite
from typing import Any

import msgspec
from msgspec import Raw

MOST_ITEMS = 50_000  # parts, messages and ids

_SMALL_BYTES = 4096  # a body or an error up to this size is decoded in full
_FLAG_BYTES = 32  # data up to this size is decoded, since it may be a flag such as `true` or `null`
_MOST_FIELDS = 6  # per item, on average
_MOST_BYTES_TO_SPLIT = 2**20  # an array or an object up to this size is split before its items are counted
_MOST_LEVELS = 16  # A2A's own structure has fewer
_MOST_BYTES_TO_EXPLAIN = 2**20  # a malformed body up to this size is parsed again, slowly, to explain it

_decode_members = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_items = msgspec.json.Decoder(list[Raw]).decode


class FieldError(ValueError):
    def __init__(self, path: str, complaint: str) -> None:
        super().__init__(f"`{path}` {complaint}")


class TooManyItems(ValueError):
    pass


def decode_json(body: bytes, *, is_relaying: bool = False) -> Any:
    """Decode a body, or raise `ValueError`. If the fault is a NaN, which Python's `json` writes, name its field."""
    try:
        if is_relaying and len(body) > _SMALL_BYTES:
            return _Structure().decode(msgspec.json.decode(body, type=Raw))
        return msgspec.json.decode(body)
    except (UnicodeError, msgspec.DecodeError, RecursionError) as error:
        if len(body) <= _MOST_BYTES_TO_EXPLAIN:
            with suppress(json.JSONDecodeError, RecursionError):
                require_finite(json.loads(body.decode(errors="replace")), "")
        raise ValueError(error) from error


def decoded(value: Any) -> Any:
    """Return the value fully decoded, for code that must look inside it."""
    return msgspec.json.decode(msgspec.json.encode(value))


def is_object(value: Any) -> bool:
    return isinstance(value, dict) or _starts_with(value, b"{")


def members_of(value: Any) -> dict[str, Any] | None:
    """Return an object's members, or None if the value is not an object or has too many of them."""
    if _starts_with(value, b"{"):
        with suppress(TooManyItems):
            return _split_object(value)
    return value if isinstance(value, dict) else None


def require_finite(value: Any, path: str) -> None:
    """Raise `FieldError` for a NaN or an infinity. JSON has neither, and msgspec would silently write null."""
    if found := _first_not_finite(value):
        where = (path + found[0]).removeprefix(".")[:200]
        raise FieldError(where, f"is {json.dumps(found[1])}, and JSON has only finite numbers")


class _Structure:
    """Decodes A2A's own structure a level at a time, and counts its items."""

    def __init__(self) -> None:
        self._items = self._fields = 0

    def decode(self, value: Raw, name: str = "", level: int = 0) -> Any:
        if name == "error" and len(value) <= _SMALL_BYTES:
            return msgspec.json.decode(value)
        if name == "data" or level > _MOST_LEVELS:
            return msgspec.json.decode(value) if len(value) <= _FLAG_BYTES else value
        if _starts_with(value, b"["):
            items = _split_array(value)
            self._count(items=len(items))
            return [self.decode(item, "", level + 1) for item in items]
        if _starts_with(value, b"{"):
            members, is_metadata = _split_object(value), name == "metadata"
            self._count(fields=len(members))
            return {key: self.decode(item, "data" if is_metadata else key, level + 1) for key, item in members.items()}
        return msgspec.json.decode(value)

    def _count(self, *, items: int = 0, fields: int = 0) -> None:
        self._items, self._fields = self._items + items, self._fields + fields
        if self._items > MOST_ITEMS or self._fields > _MOST_FIELDS * MOST_ITEMS:
            raise TooManyItems


def _split_array(value: Raw) -> list[Raw]:
    """Millions of items take hundreds of megabytes even as `Raw`, so a long array is refused while it is read."""
    if len(value) <= _MOST_BYTES_TO_SPLIT:
        return _decode_items(value)
    for most in (100, MOST_ITEMS):  # the larger type takes 20 MB, and few processes ever need it
        with suppress(msgspec.ValidationError):
            slots = msgspec.json.decode(value, type=_bounded_array(most))
            return list(takewhile(len, msgspec.structs.astuple(slots)))
    raise TooManyItems


@cache
def _bounded_array(most: int) -> type[msgspec.Struct]:
    """msgspec checks a list's `max_length` only once it has built the list, but it stops at a struct's last field."""
    slots = [(f"_{number}", Raw, Raw()) for number in range(most)]
    return msgspec.defstruct("BoundedArray", slots, array_like=True, forbid_unknown_fields=True)


class _Key(str):
    """msgspec calls a hook for each key of a custom type, which is the only way to stop it within an object."""


def _split_object(value: Raw) -> dict[str, Raw]:
    if len(value) <= _MOST_BYTES_TO_SPLIT:
        return _decode_members(value)
    numbers = count(1)

    def count_key(_: type, key: str) -> _Key:
        if next(numbers) > MOST_ITEMS:
            raise TooManyItems
        return _Key(key)

    try:
        members = msgspec.json.decode(value, type=dict[_Key, Raw], dec_hook=count_key)
    except msgspec.ValidationError:  # msgspec wraps the hook's error
        raise TooManyItems from None
    return {str(key): member for key, member in members.items()}


def _starts_with(value: Any, bracket: bytes) -> bool:
    return isinstance(value, Raw) and memoryview(value)[:1] == bracket


def _first_not_finite(value: Any) -> tuple[str, float] | None:
    """Return the path and value of the first NaN or infinity, or None."""
    if isinstance(value, float):
        return None if isfinite(value) else ("", value)
    has_keys = isinstance(value, dict)
    for key, item in value.items() if has_keys else enumerate(value) if isinstance(value, list | tuple) else ():
        if found := _first_not_finite(item):
            return (f".{str(key)[:50]}" if has_keys else f"[{key}]") + found[0], found[1]
    return None
