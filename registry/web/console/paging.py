"""Paging through a list whose order changes."""

from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import asdict

from registry.domain.filters import Filters, Text
from registry.operations.fleet import Window

ROWS = 20
_ORDER_KEPT_MINUTES = 10  # long enough to page through a list; an old bookmark gets the current order

Start = Annotated[int, Meta(ge=0, le=10**9)]
AsOf = Annotated[str, Meta(max_length=60)] | None  # REVISION.MINUTE, from when the first page was shown


class PagedQuery(Filters, frozen=True, kw_only=True):
    q: Text | None = None
    start: Start = 0
    as_of: AsOf = None

    def window(self, now: float) -> Window:
        return window(self.start, ROWS, self.as_of, now)

    @property
    def kept(self) -> dict[str, Any]:
        """The query parameters that a link to another view of the list keeps."""
        return asdict(self) | {"start": None, "as_of": None}


def window(start: int, limit: int, as_of: str | None, now: float) -> Window:
    revision, _, minute = (as_of or "").partition(".")
    is_recent = minute.isdecimal() and now // 60 - int(minute) <= _ORDER_KEPT_MINUTES
    return Window(start, limit, revision if is_recent else None)
