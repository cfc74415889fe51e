"""Which way a conversion goes. "English to Chinese" and its reverse have the same words and nearly the same vector."""

import re
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from registry.search.words import has_cjk, split, terms

_ARROW = re.compile(r"→|[-=]{1,2}>|(?<=[a-z]{2})2(?=[a-z]{2})|(?<=[a-z])[_ -]2[_ -](?=[a-z])", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[;!?。\n]|\.(?!\w)")
_CONVERT = re.compile(r"\b(?:translat|conver[ts]|transform|transcri|turn)[a-z]*|[把将]")
_TO = re.compile(r" (?:to|into) |[翻转兑]?[译转换化][成为到至]|(?<=[^翻])转(?![换化写])")
_BOTH_WAYS = re.compile(r"vice versa|\bbetween\b|and back\b|both (?:ways|directions)|bidirectional|↔|<->|互|双向", re.I)
_SIDE = 3  # words on each side of "to" that may name the source or the target
_ALIKE, _RELATED, _CLEARLY = 0.7, 0.45, 0.05


class Direction(NamedTuple):
    source: str  # empty in "translate this into English"
    target: str  # empty in "translate this Chinese letter"


def direction_of(text: str) -> Direction | None:
    """The sides of each conversion in a folded text, joined. A text that goes both ways has none."""
    if _BOTH_WAYS.search(text):
        return None
    found = [it for clause in _CLAUSE_END.split(_ARROW.sub(" to ", text)) if (it := _in_clause(clause))]
    found = [it for it in found if it.target] or found
    sides = (" ".join(dict.fromkeys(" ".join(side).split()))[:100] for side in zip(*found, strict=True))
    return Direction(*sides) if found else None


def goes_the_same_way(asked: Direction, offered: Direction, likeness: Callable[[str, str], float]) -> bool | None:
    """True if the sources are alike and so are the targets, False if they are swapped, and else None."""

    def compare(sides: tuple[str, ...]) -> list[float]:
        return [likeness(one, other) if other else 0 for one, other in zip(asked, sides, strict=True) if one]

    straight, crossed = compare(offered), compare(offered[::-1])
    if max(crossed) > _RELATED and fmean(crossed) > fmean(straight) + _CLEARLY:
        return False
    return True if asked.target and min(straight) > _ALIKE else None


def shared_terms(one: str, other: str) -> float:
    """The share of the shorter text's terms that both have."""
    first, second = set(terms(one)), set(terms(other))
    return len(first & second) / (min(len(first), len(second)) or 1)


def _in_clause(clause: str) -> Direction | None:
    *verb, rest = _CONVERT.split(" ".join(split(clause)).lower(), maxsplit=1)
    before, *after = _TO.split(rest, maxsplit=1)
    target, _, late_source = "".join(after).partition(" from ")
    direction = Direction(_nearest(late_source) or _nearest(before, -1), _nearest(target))
    # Most of the time "to" converts nothing. It takes a verb that does, or a clause as bare as "speech to text".
    is_bare = all(direction) and len(rest.split()) <= _SIDE
    return direction if any(direction) and (verb or is_bare or (after and has_cjk(rest))) else None


def _nearest(text: str, step: int = 1) -> str:
    """Its first few telling words or, with a step of -1, its last."""
    words = " ".join([word for word in text.split() if terms(word) and not word.isdigit()][::step][:_SIDE][::step])
    return words[::step][: 3 * _SIDE][::step] if has_cjk(words) else words
