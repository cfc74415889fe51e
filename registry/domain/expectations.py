"""Whether an agent's answer holds what a sample expects. Pure."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from registry.protocol.samples import Expectation

_SHOWN_CHARACTERS = 300
_LONGEST_JSON_TEXT = 2**20
_MOST_CODE_BLOCKS = 10
_CODE_BLOCK = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)


class Answer(NamedTuple):
    state: str
    text: str
    data: Sequence[Any] = ()  # of each data part

    @property
    def words(self) -> str:
        """Its text or, if it has none, its data as JSON."""
        return self.text or " ".join(msgspec.json.encode(part).decode() for part in self.data)


def find_fault(expect: Expectation, answer: Answer) -> str | None:
    """Say how the answer falls short, or return None. Anyone may read the words, so they quote neither side."""
    if answer.state != expect.state:
        return f"its task ended in the state {answer.state}"
    if expect.contains:
        choices = [expect.contains] if isinstance(expect.contains, str) else expect.contains
        words = _folded(answer.words)
        if not any(_folded(choice) in words for choice in choices):
            return "its answer lacks the expected text"
    if expect.data is not None and not any(is_subset(expect.data, part) for part in _data_of(answer)):
        return "its answer lacks the expected data"
    return None


def is_subset(expected: Any, actual: Any) -> bool:
    """An object may have more keys than expected, and a list more items, in any order."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            key in actual and is_subset(value, actual[key]) for key, value in expected.items()
        )
    if isinstance(expected, list):
        return isinstance(actual, list) and all(any(is_subset(item, other) for other in actual) for item in expected)
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)  # in Python, 1 == True


def excerpt(reply: str) -> str:
    """The start of a reply, for the agent's owner."""
    return reply if len(reply) <= _SHOWN_CHARACTERS else reply[: _SHOWN_CHARACTERS - 1] + "…"


def read_json(text: str | bytes) -> Any:
    """None if it is no JSON."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def _data_of(answer: Answer) -> Sequence[Any]:
    """Many agents give their JSON as text, and models often put it in a Markdown code block."""
    text = answer.text[:_LONGEST_JSON_TEXT]
    return answer.data or [read_json(candidate) for candidate in (text, *_CODE_BLOCK.findall(text)[:_MOST_CODE_BLOCKS])]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
