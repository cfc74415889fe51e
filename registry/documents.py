"""Reads YAML and JSON files that people write by hand, with errors that give the line and the cause."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from registry.protocol.errors import RegistryError

Where = tuple[str | int, ...]

MAX_NESTING = 32

_ODD_SPACE = "\u3000\xa0\u2002\u2003\u200b"
_ODD_PUNCTUATION = re.compile("[，、：“”‘’【】［］｛｝]")
# Prose may hold full-width punctuation, except where it was clearly meant as syntax: as quotes around the whole value,
# or as a comma before what should have been the next key.
_SYNTAX_IN_PROSE = re.compile(r"^“(?=[^”]*”$)|，(?=\s*(type|description|required|default|enum)：)")
# Patterns for the characters that a Chinese keyboard, a word processor or a web page leaves where the syntax needs
# ASCII, each with its message.
_TYPOS = (
    (r"^\s*```", "A Markdown code fence is no part of the file. Delete the line."),
    (
        rf"^[ -]*[{_ODD_SPACE}]|^[ -]*\"?\w+\"?:[{_ODD_SPACE}]",
        "There is a full-width or no-break space. Type a plain space.",
    ),
    (r"(^[ -]*|[{,]\s*)\"?[A-Za-z_][\w-]*\"?\s*：", "There is a full-width colon (：). Type ': ' instead."),
    (r"[\"'\]}]\s*，|[\[{][^\"']*，", "There is a full-width comma (，). Type ', ' instead."),
    (r"(^|[:\[{,])\s*[“”‘’]", 'There is a curly quote. Type a straight one (").'),
    (r":\s*[【［｛]", "There is a full-width bracket. Type [ ] or { }."),
)
_YAML_TYPOS = (
    *_TYPOS,
    (r"^ *\t|^[ -]*\w+:\t|\t$", "There is a tab, which YAML does not take for a space. Type spaces."),
    (r"^ *[A-Za-z_]\w*:[^\s/]", "A colon needs a space after it."),
)
_TRAILING_COMMA, _NO_TRAILING_COMMA = re.compile(r",\s*[}\]]"), "JSON takes no comma after the last item. Delete it."
_JSON_TYPOS = (
    *_TYPOS,
    (r"^\s*(//|/\*|#)", "JSON has no comments. Delete it."),
    (_TRAILING_COMMA.pattern, _NO_TRAILING_COMMA),
)


@dataclass(frozen=True)
class FileKind:
    noun: str
    error: Callable[..., RegistryError]  # takes the message, a `code` and the field's `path`
    max_bytes: int
    max_values: int = 20_000
    # Whether the value at this place has no declared type. Numbers and booleans there are read as in JSON.
    is_untyped: Callable[[Where], bool] = lambda where: False
    # Whether the text at this place is a name, in which any full-width punctuation is a typo.
    is_name: Callable[[Where], bool] = lambda where: False


@dataclass
class Document:
    path: Path
    kind: FileKind
    text: str = ""
    data: Any = None
    lines: dict[Where, int] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)

    def fault(self, where: Where, complaint: str) -> RegistryError:
        """Make an error about a field. If its line has a typo, which is the likelier cause, name that too."""
        name = _dotted(where)
        line = self.lines.get(where)
        typo = _typo(self.text.split("\n")[line - 1], _YAML_TYPOS) if line else None
        return self.fault_at(line, " ".join(filter(None, [name and f"`{name}`", complaint, typo])), name)

    def fault_at(self, line: int | None, message: str, name: str = "") -> RegistryError:
        place = f"{self.path}, line {line}" if line else str(self.path)
        return self.kind.error(f"{place}: {message}", code=f"invalid_{self.kind.noun}", path=name)

    def fields(self, where: Where, value: Any, known: Collection[str]) -> dict[str, Any]:
        """Return a mapping without its null fields.

        An unknown key is ignored, unless it looks like a misspelling of a known one.
        """
        if value is None:
            return {}
        if not isinstance(value, dict):
            raise self.fault(where, f"must be a mapping of {', '.join(known)}.")
        for key in [key for key in value if key not in known]:
            if meant := get_close_matches(key.lower(), known, n=1, cutoff=0.8):
                raise self.fault((*where, key), f"is not known. Did you mean `{meant[0]}`?")
            self.ignored.append(_dotted((*where, key)))
        return {key: item for key, item in value.items() if item is not None}


def read_yaml(path: Path, kind: FileKind) -> Document:
    return parse_yaml(_read(path, kind))


def parse_yaml(document: Document) -> Document:
    """Fill in the document's data. Scalars stay text, so that `version: 1.10` is not 1.1 and `no` is not false."""
    # JSON is valid YAML, except that it may be indented with tabs.
    is_json = document.text.lstrip().startswith("{")
    text = document.text.replace("\t", " ") if is_json else document.text
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        document.data = root and _YamlWalk(document).value(root, ())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"This is not YAML: {error.problem}. Check the indentation, and quote text that holds ': '."
        raise _syntax_fault(document, line, cause, _JSON_TYPOS if is_json else _YAML_TYPOS) from None
    except yaml.reader.ReaderError as error:
        line = document.text.count("\n", 0, error.position) + 1
        raise document.fault_at(line, "There is a control character. Delete it.") from None
    except (OverflowError, ValueError):
        raise document.fault_at(None, "A \\U escape names no character. Put backslashes in single quotes.") from None
    except RecursionError:
        raise document.fault_at(None, f"It nests deeper than {MAX_NESTING} levels.") from None
    return document


def read_json(path: Path, kind: FileKind) -> Document:
    document = _read(path, kind)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                raise document.fault((key,), "is given twice. Keep one.")
            mapping[key] = value
        return mapping

    try:
        document.data = json.loads(document.text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        cause, line = f"This is not JSON: {error.msg} at column {error.colno}.", error.lineno
        # Python 3.13 points at a trailing comma, and earlier ones at the bracket after it.
        comma = _TRAILING_COMMA.match(document.text, document.text.rfind(",", 0, error.pos + 1))
        if comma and comma.end() > error.pos:
            cause, line = _NO_TRAILING_COMMA, document.text.count("\n", 0, comma.start()) + 1
        raise _syntax_fault(document, line, cause, _JSON_TYPOS) from None
    except (RecursionError, ValueError):
        raise document.fault_at(None, "It nests too deeply, or holds a number too long to read.") from None
    return document


def _read(path: Path, kind: FileKind) -> Document:
    document = Document(path, kind)
    try:
        with path.open("rb") as file:
            content = file.read(kind.max_bytes + 1)
    except OSError as error:
        message = f"Cannot read {path}: {error.strerror}. Check the path."
        raise kind.error(message, code=f"{kind.noun}_not_found", path="") from None
    if len(content) > kind.max_bytes:
        raise document.fault_at(None, f"It is over the limit of {kind.max_bytes // 1024} KiB for a {kind.noun}.")
    try:
        document.text = re.sub(r"\r\n?", "\n", content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise document.fault_at(line, "This is not UTF-8. Save the file as UTF-8.") from None
    if not document.text.strip():
        raise document.fault_at(None, f"The file is empty. Write the {kind.noun} into it.")
    return document


def _dotted(where: Where) -> str:
    return ".".join(map(str, where))


def _typo(line: str, typos: tuple[tuple[str, str], ...]) -> str | None:
    return next((cause for pattern, cause in typos if re.search(pattern, line[:1000])), None)


def _syntax_fault(document: Document, line: int, cause: str, typos: tuple[tuple[str, str], ...]) -> RegistryError:
    """Make a syntax error that names the nearest typo at or above the line.

    A parser often fails only some lines after the mistake.
    """
    lines = document.text.split("\n")[:line]
    for number in range(len(lines), 0, -1):
        if typo := _typo(lines[number - 1], typos):
            return document.fault_at(number, typo if line - number < 3 else f"{typo} Line {line}: {cause}")
    return document.fault_at(line, cause)


class _YamlWalk:
    """Turns YAML nodes into data and records each one's line.

    It limits the number of nodes, because aliases can make a small file expand enormously.
    """

    def __init__(self, document: Document) -> None:
        self.document, self.kind = document, document.kind
        self.count = 0

    def value(self, node: yaml.Node, where: Where) -> Any:
        self.count += 1
        line = node.start_mark.line + 1
        if self.count > self.kind.max_values or len(where) > MAX_NESTING:
            limits = f"{self.kind.max_values} values, {MAX_NESTING} levels deep"
            raise self.document.fault_at(line, f"A {self.kind.noun} holds at most {limits}.")
        if where:
            self.document.lines.setdefault(where, line)  # a mapping or a list under a key keeps the key's line
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, where)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*where, index)) for index, item in enumerate(node.value)]
        self.document.lines[where] = line
        assert isinstance(node, yaml.ScalarNode)
        return self.scalar(node, where)

    def mapping(self, node: yaml.MappingNode, where: Where) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, item in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise self.document.fault_at(line, "A key must be plain text. Quote text that starts with { or [.")
            key = self.text(key_node)
            if not key_node.style and re.search(f"^[{_ODD_SPACE}]|[:：，“”]", key):
                cause = f"{key!r} is read as one key. Type ': ' between a key and its value."
                raise _syntax_fault(self.document, line, cause, _TYPOS)
            key = key.strip()
            if key in own:
                raise self.document.fault_at(line, f"`{key}` is given twice. Keep one.")
            self.document.lines[(*where, key)] = line
            if key == "<<":
                for source in item.value if isinstance(item, yaml.SequenceNode) else [item]:
                    if not isinstance(source, yaml.MappingNode):
                        raise self.document.fault_at(line, "`<<` merges mappings only.")
                    merged = self.value(source, where) | merged
            else:
                own[key] = self.value(item, (*where, key))
        return merged | own

    def scalar(self, node: yaml.ScalarNode, where: Where) -> Any:
        kind = node.tag.rpartition(":")[2]
        if node.style:
            return self.text(node)
        if kind == "null":
            return None
        if kind in ("int", "float", "bool") and self.kind.is_untyped(where):
            with suppress(ValueError):
                return json.loads(node.value.lower())
        if odd := (_ODD_PUNCTUATION if self.kind.is_name(where) else _SYNTAX_IN_PROSE).search(node.value):
            complaint = f"holds the full-width {odd[0]}. Type its ASCII form or, if it is meant, quote the text."
            name = _dotted(where)
            raise self.document.fault_at(node.start_mark.line + 1, f"`{name}` {complaint}", name)
        return node.value.strip()

    def text(self, node: yaml.ScalarNode) -> str:
        with suppress(UnicodeError):
            # JSON escapes an emoji as a surrogate pair, which PyYAML does not join.
            text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
            if "\0" not in text:
                return text
        raise self.document.fault_at(node.start_mark.line + 1, "An escape here stands for no text. Delete it.")
