"""Forgiving, typed access to the objects in a card. What comes out can be stored, indexed and served."""

import math
import re
import unicodedata
from typing import Any

from registry.calling.a2a.reading import JsonObject
from registry.cards.problems import Warnings, quote

MAX_LABEL = 256  # characters in an id, name, tag or mode: at four bytes each, within a Postgres index entry
MAX_ITEMS = 64  # in any list except the skills
MAX_FREE_DEPTH = 24  # protobuf stops at 100 nested messages, and each level of a Struct takes three

_SURROGATES = re.compile("[\ud800-\udfff]")
_COLOURS = re.compile("\x1b\\[[0-9;]*m")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f]+")


def clean(text: str) -> str:
    return _SURROGATES.sub("\ufffd", text.replace("\x00", ""))


def one_line(text: str) -> str:
    return (text if text.isprintable() else _CONTROLS.sub(" ", _COLOURS.sub("", clean(text)))).strip()


def shortened(text: str, most: int = 100) -> str:
    return one_line(text if len(text) <= most else text[: most - 1] + "…")


def too_long(label: str) -> bool:
    # Labels are indexed in NFKC, where one character can become eighteen.
    return len(label) > MAX_LABEL or (not label.isascii() and len(unicodedata.normalize("NFKC", label)) > MAX_LABEL)


def free_json(value: Any, depth: int = MAX_FREE_DEPTH) -> Any:
    """Return the JSON value with null in place of what protobuf cannot hold: NaN, infinite numbers and deep nesting."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        return {clean(key): free_json(item, depth - 1) for key, item in value.items()} if depth else None
    if isinstance(value, list):
        return [free_json(item, depth - 1) for item in value] if depth else None
    if isinstance(value, int) and abs(value) >= 2**63:
        return float(value) if value.bit_length() < 1024 else None
    return None if isinstance(value, float) and not math.isfinite(value) else value


def fold(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()


class Vocabulary:
    """The field names of one kind of object, in any version of A2A, and what else authors call them."""

    def __init__(self, names: str, **synonyms: str) -> None:
        self.names = frozenset(names.split())
        self.spellings = {fold(name): name for name in self.names} | {fold(k): v for k, v in synonyms.items()}


class Fields:
    """One object of a card. Null reads as absent, and a value of the wrong type is converted or left out."""

    __slots__ = ("path", "unknown", "values", "warnings")

    def __init__(self, values: JsonObject, vocabulary: Vocabulary, path: str, warnings: Warnings) -> None:
        self.values, self.path, self.warnings = values, path, warnings
        self.unknown: list[str] = []
        if not vocabulary.names.issuperset(values):
            self._respell(vocabulary)

    def _respell(self, vocabulary: Vocabulary) -> None:
        written, self.values = self.values, {k: v for k, v in self.values.items() if k in vocabulary.names}
        for key, value in written.items():
            if key in vocabulary.names or value is None:
                continue
            name = vocabulary.spellings.get(fold(key))
            if name and self.values.get(name) is None:
                self.values[name] = value
                self.warn("field_spelling", name, f"{quote(key)} is read as `{name}`", "Use A2A's camelCase names")
            else:
                self.unknown.append(key)

    def at(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path and key else self.path or key

    def warn(self, code: str, key: str, fault: str, fix: str) -> None:
        self.warnings.add(code, self.at(key), fault, fix)

    def wrong_type(self, key: str, wanted: str) -> None:
        self.warn("wrong_type", key, f"`{key}` is not {wanted}", f"Write it as {wanted}")

    def too_many(self, key: str, limit: int) -> None:
        self.warn("too_many", key, f"Only the first {limit} entries of `{key}` are read", f"List fewer `{key}`")

    def warn_of_unknown(self) -> None:
        if self.unknown:
            names = ", ".join(map(quote, self.unknown[:5])) + (", …" if len(self.unknown) > 5 else "")
            fault = f"Fields that A2A does not define are not served: {names}"
            self.warn("unknown_field", "", fault, "Remove them, or move them to an extension's `params`")

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if isinstance(value, str):
            return (value if value.isprintable() else clean(value)).strip()
        if value is None:
            return ""
        self.wrong_type(key, "a string")
        return str(value) if type(value) in (int, float) else ""

    def label(self, key: str) -> str:
        """Return the field as one line of text, cut to `MAX_LABEL` characters."""
        label = one_line(self.text(key))
        if too_long(label):
            self.warn("too_long", key, f"`{key}` is cut to {MAX_LABEL} characters", "Shorten it")
            return one_line(unicodedata.normalize("NFKC", label[:MAX_LABEL])[:MAX_LABEL])
        return label

    def flag(self, key: str) -> bool:
        value = self.values.get(key)
        if value is None or isinstance(value, bool):
            return bool(value)
        self.wrong_type(key, "true or false")
        return value == 1 or (isinstance(value, str) and value.strip().lower() in ("true", "yes", "1"))

    def mapping(self, key: str) -> JsonObject:
        value = self.values.get(key)
        if isinstance(value, dict):
            return value
        if value is not None:
            self.wrong_type(key, "an object")
        return {}

    def child(self, key: str, vocabulary: Vocabulary) -> "Fields":
        return Fields(self.mapping(key), vocabulary, self.at(key), self.warnings)

    def items(self, key: str, limit: int | None = MAX_ITEMS) -> list[Any]:
        """Return up to `limit` items of a list. A lone value counts as a list of one."""
        value = self.values.get(key)
        if value is None:
            return []
        if not isinstance(value, list):
            self.wrong_type(key, "a list")
            return [value]
        if limit and len(value) > limit:
            self.too_many(key, limit)
            return value[:limit]
        return value

    def labels(self, key: str) -> tuple[str, ...]:
        """Return a list's distinct labels, in order. A lone string is split at its commas."""
        items = self.items(key)
        if isinstance(self.values.get(key), str):
            items = items[0].split(",")[:MAX_ITEMS]
        found: dict[str, None] = {}
        for item in items:
            if not isinstance(item, str):
                self.wrong_type(key, "a list of strings")
            elif too_long(label := one_line(item)):
                self.warn("too_long", key, f"An entry of over {MAX_LABEL} characters is left out", "Shorten the entry")
            elif label:
                found[label] = None
        return tuple(found)
