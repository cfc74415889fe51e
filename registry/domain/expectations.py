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
    data: Sequence[Any] = ()  # the value of each data part

    @property
    def words(self) -> str:
        """Its text or, if it has none, its data as JSON."""
        return self.text or " ".join(msgspec.json.encode(part).decode() for part in self.data)


def find_fault(expect: Expectation, answer: Answer) -> str | None:
    """Say how the answer falls short, or return None.

    Anyone may read the result, so it quotes neither the sample nor the answer.
    """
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
    """Whether `actual` contains `expected`. An object may have more keys, and a list more items, in any order."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            key in actual and is_subset(value, actual[key]) for key, value in expected.items()
        )
    if isinstance(expected, list):
        return isinstance(actual, list) and all(any(is_subset(item, other) for other in actual) for item in expected)
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)  # in Python, 1 == True


def excerpt(reply: str) -> str:
    """Return the start of a reply, to show to the agent's owner."""
    return reply if len(reply) <= _SHOWN_CHARACTERS else reply[: _SHOWN_CHARACTERS - 1] + "…"


def read_json(text: str | bytes) -> Any:
    """Return the decoded value, or None if the text is not JSON."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def _data_of(answer: Answer) -> Sequence[Any]:
    """Return the answer's data parts or, if it has none, the JSON in its text or in its Markdown code blocks."""
    text = answer.text[:_LONGEST_JSON_TEXT]
    return answer.data or [read_json(candidate) for candidate in (text, *_CODE_BLOCK.findall(text)[:_MOST_CODE_BLOCKS])]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
