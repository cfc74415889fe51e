"""Compares two JSON documents, value by value, in linear time."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from registry.web.console.text import pretty

Marked = list[tuple[str, bool]]  # a text's pieces, each with True if the other text lacks it

_PIECE = re.compile(r"[A-Za-z0-9]+(?:\.[0-9]+)*|.", re.DOTALL)
_MOST_MARKED = 20_000  # characters
_ABSENT: Any = object()


class Difference(NamedTuple):
    """`old` is None for a value that was added, and `new` for one that was removed."""

    path: str
    old: Marked | None
    new: Marked | None


def differences(old: Any, new: Any, path: str = "") -> Iterator[Difference]:
    if old == new:
        return
    if isinstance(old, list) and isinstance(new, list) and (old_items := _by_id(old)) and (new_items := _by_id(new)):
        if old_items == new_items:
            yield from differences(list(old_items), list(new_items), f"{path}, in order")
        for key in old_items | new_items:
            yield from differences(old_items.get(key, _ABSENT), new_items.get(key, _ABSENT), f"{path}[{key}]")
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}.{key}" if path else key)
    else:
        before, after = (None if value is _ABSENT else pretty(value) for value in (old, new))
        yield Difference(path, _marked(before, after), _marked(after, before))


def _by_id(items: list[Any]) -> dict[str, Any] | None:
    """Key a list of objects by id, or by position if their ids are not unique. Return None for any other list."""
    if not all(isinstance(item, dict) for item in items):
        return None
    keyed = {item["id"]: item for item in items if isinstance(item.get("id"), str)}
    return keyed if len(keyed) == len(items) else {str(place): item for place, item in enumerate(items)}


def _marked(text: str | None, other: str | None) -> Marked | None:
    if text is None:
        return None
    if other is None or len(text) > _MOST_MARKED:
        return [(text, other is None)]
    known = set(_PIECE.findall(other))
    return [(piece, piece not in known) for piece in _PIECE.findall(text)]
