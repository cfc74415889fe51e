"""Cursors. Each names the last item of a page by a key that never changes, so edits between pages lose nothing."""

import base64
from typing import Any

from sortedcontainers import SortedDict

from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import Page

_MARK = "after:"
BAD_CURSOR = "`cursor` is not one that this list gave out. Pass a reply's `next_cursor`, or start again without it."


def to_cursor(key: str) -> str:
    return base64.urlsafe_b64encode((_MARK + key).encode()).decode().rstrip("=")


def from_cursor(cursor: str | None) -> str:
    """Return the key after which the page starts, which is empty for the first page."""
    if cursor is None:
        return ""
    try:
        text = base64.urlsafe_b64decode(cursor + "==").decode()
    except ValueError:
        text = ""
    if not text.startswith(_MARK):
        raise InvalidRequest(BAD_CURSOR)
    return text.removeprefix(_MARK)


def page_of(by_key: SortedDict, limit: int, cursor: str | None) -> Page[Any]:
    """Return a page of the values, in the order of their keys."""
    start = by_key.bisect_right(from_cursor(cursor)) if cursor else 0
    keys = list(by_key.islice(start, start + limit))
    next_cursor = to_cursor(keys[-1]) if start + limit < len(by_key) else None
    return Page([by_key[key] for key in keys], len(by_key), next_cursor)
