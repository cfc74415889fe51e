"""Paging through a list whose order changes."""

from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import asdict

from registry.domain.filters import Filters, Text
from registry.operations.fleet import Window

ROWS = 20

Start = Annotated[int, Meta(ge=0, le=10**9)]
AsOf = Annotated[str, Meta(max_length=40)] | None  # the revision of the first page


class PagedQuery(Filters, frozen=True, kw_only=True):
    q: Text | None = None
    start: Start = 0
    as_of: AsOf = None

    @property
    def window(self) -> Window:
        return Window(self.start, ROWS, self.as_of)

    @property
    def kept(self) -> dict[str, Any]:
        """What a link to another view of the list carries along."""
        return asdict(self) | {"start": None, "as_of": None}
