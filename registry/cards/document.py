"""Decodes bytes into a JSON object, or explains why they are not one."""

import json
import re
from itertools import accumulate

from registry.calling.a2a.reading import JsonObject
from registry.cards.problems import Unusable
from registry.settings import Settings

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_NOT_ITEM_MARKS = bytes(set(range(256)) - set(b'",[{'))
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # +1 and -1, as signed bytes
_UNFINISHED_VALUE = re.compile(r"[\w.+\\-]{0,12}\s*")


def nesting_exceeds(data: bytes, limit: int) -> bool:
    """Whether JSON nests arrays and objects more than `limit` deep. This takes linear time, and accepts any bytes."""
    if data.count(b"{") + data.count(b"[") <= limit:
        return False
    # In UTF-16, one byte of a letter can look like a bracket.
    data = data.decode(json.detect_encoding(data), "replace").encode()
    structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_DEPTH_STEPS, _NOT_STRUCTURE)
    outside_strings = b"".join(structure.replace(b'""', b"").split(b'"')[::2])
    return max(accumulate(memoryview(outside_strings).cast("b")), default=0) > limit


def item_count_exceeds(data: bytes, limit: int) -> bool:
    """Whether JSON in UTF-8 has more than about `limit` values. It takes linear time, and decodes nothing."""
    if data.count(b",") + data.count(b"{") + data.count(b"[") <= limit:
        return False
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_ITEM_MARKS)
    # An item has at most two strings: its key and its value.
    return marks.count(b'"') > 4 * limit or sum(map(len, marks.split(b'"')[::2])) > limit


def read_document(data: bytes, settings: Settings) -> JsonObject:
    if len(data) > settings.max_card_bytes:
        fault = f"The card is larger than the limit of {settings.max_card_bytes:,} bytes"
        raise Unusable("card_too_large", "", fault, "Shorten it, or raise --max-card-bytes")
    try:
        document = json.loads(data)
    except json.JSONDecodeError as error:
        raise _not_json(error) from None
    except UnicodeDecodeError as error:
        raise _not_text(error) from None
    except RecursionError:
        raise _too_deep(settings) from None
    except ValueError:
        raise Unusable("invalid_json", "", "A number has thousands of digits", "Write it as a string") from None
    if nesting_exceeds(data, settings.max_nesting):
        raise _too_deep(settings)
    if not isinstance(document, dict):
        kind = "a list" if isinstance(document, list) else "a string" if isinstance(document, str) else "one value"
        raise Unusable("not_a_card", "", f"The JSON is {kind}, not an object", "Publish one card, as a JSON object")
    return document


def _too_deep(settings: Settings) -> Unusable:
    fault = f"The JSON's nesting is deeper than the limit of {settings.max_nesting} levels"
    return Unusable("card_too_deep", "", fault, "Flatten it, or raise --max-nesting")


def _not_text(error: UnicodeDecodeError) -> Unusable:
    if error.reason in ("unexpected end of data", "truncated data"):
        return _cut_off(f"byte {error.start:,}, inside a character")
    fault = f"The card is not Unicode text at byte {error.start:,}: it is compressed, binary or in an old encoding"
    return Unusable("invalid_encoding", "", fault, "Save it as JSON in UTF-8")


def _cut_off(where: str) -> Unusable:
    return Unusable("truncated_json", "", f"The JSON is cut off at {where}", "Publish the whole card")


def _not_json(error: json.JSONDecodeError) -> Unusable:
    start, rest = error.doc.lstrip()[:1], error.doc[error.pos :]
    where = f"line {error.lineno}, column {error.colno}"
    if not start:
        return Unusable("empty_card", "", "The card is empty", "Publish the agent's card, as a JSON object")
    if start == "<":
        fix = "Serve the card as JSON, with no sign-in or catch-all page in front of it"
        return Unusable("html_not_json", "", "This is an HTML or XML page, not a JSON card", fix)
    if rest.startswith(("//", "/*")) or (rest.startswith("#") and start == "{"):
        fault, fix = "has a comment", "Remove the comments"
    elif start == "`":
        fault, fix = "is inside a Markdown code fence", "Remove the lines of backticks"
    elif start not in "{[":
        return Unusable("invalid_json", "", "This is text, but not JSON", "Publish the card as a JSON object")
    elif error.msg == "Extra data":
        fault, fix = "goes on after its end", "Keep one JSON object, and remove the rest"
    elif error.msg.startswith("Unterminated string") or _UNFINISHED_VALUE.fullmatch(rest):
        return _cut_off(where)
    elif "trailing comma" in error.msg or (rest[0] in "]}" and error.doc[: error.pos].rstrip().endswith(",")):
        fault, fix = "has a trailing comma", "Remove the comma before the closing bracket"
    elif rest[0] in "'‘’“”":
        fault, fix = "has single or curly quotes", "Use straight double quotes"
    else:
        fault, fix = f"is broken ({error.msg.removesuffix(' at')})", "Correct the syntax there"
    return Unusable("invalid_json", "", f"The JSON {fault} at {where}", fix)
