"""Cursors. Each names the last item of a page by a key that never changes, so edits between pages lose nothing."""

import base64
from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import TypeVar

from registry.errors import InvalidRequest
from registry.schemas import Page

T = TypeVar("T")

_MARK = "after:"
BAD_CURSOR = "`cursor` is not one that this list gave out. Pass a reply's `next_cursor`, or start again without it."


def to_cursor(key: str) -> str:
    return base64.urlsafe_b64encode((_MARK + key).encode()).decode().rstrip("=")


def from_cursor(cursor: str | None) -> str:
    """The key after which the page starts; empty for the first page."""
    if cursor is None:
        return ""
    try:
        text = base64.urlsafe_b64decode(cursor + "==").decode()
    except ValueError:
        text = ""
    if not text.startswith(_MARK):
        raise InvalidRequest(BAD_CURSOR)
    return text.removeprefix(_MARK)


def page_of(keyed: Sequence[tuple[str, T]], limit: int, cursor: str | None) -> Page[T]:
    """A page of items that are sorted by their keys."""
    start = bisect_right(keyed, from_cursor(cursor), key=itemgetter(0)) if cursor else 0
    chosen = keyed[start : start + limit]
    next_cursor = to_cursor(chosen[-1][0]) if start + limit < len(keyed) else None
    return Page([item for _, item in chosen], len(keyed), next_cursor)
