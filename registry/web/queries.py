"""Query parameters. An unknown one is refused: a misspelt filter must not widen a result."""

from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta, Struct, field

from registry.domain.filters import Filters
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import Name, NotReady, Status, explain

Query = TypeVar("Query", bound=Struct)

Limit = Annotated[int, Meta(ge=1, le=500, description="The most items to return.")]
Cursor = Annotated[str | None, Meta(description="The `next_cursor` of the page before.")]
Statuses = Annotated[tuple[Status, ...], Meta(description="Repeats; any may hold. Unset, every status.")]
Time = Annotated[datetime, Meta(tz=True)]
_FIRST_TIME, _LAST_TIME = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC)
_Actor = Annotated[str, Meta(max_length=300, pattern=r"^[^\x00]+$")]


class NoQuery(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class PageQuery(NoQuery, frozen=True, kw_only=True):
    limit: Limit = 100
    cursor: Cursor = None


class WaitQuery(NoQuery, frozen=True, kw_only=True):
    wait: Annotated[float, Meta(ge=0, le=300, description="Seconds to wait for the crawler's verdict.")] = 0


class RegisterQuery(WaitQuery, frozen=True, kw_only=True):
    dry_run: Annotated[bool, Meta(description="Answer or refuse as usual, but store nothing.")] = False


class HoldQuery(NoQuery, frozen=True, kw_only=True):
    hold: Annotated[float, Meta(ge=0, le=86_400, description="Seconds to stay open, up to 80% of the term.")] = 0
    not_ready: NotReady | None = None


class CardQuery(NoQuery, frozen=True, kw_only=True):
    form: Annotated[Literal["a2a", "published"], Meta(description="`published` is the original bytes.")] = field(
        default="a2a", name="as"
    )


class AuditQuery(PageQuery, frozen=True, kw_only=True):
    actor: Annotated[_Actor | None, Meta(description="As an entry shows it, or only the token's name.")] = None
    subject: Annotated[Name | None, Meta(description="The id of what changed.")] = None
    q: Annotated[Name | None, Meta(description="Part of the action, or of a name, URL or value.")] = None
    since: Annotated[Time | None, Meta(description="Changes made then or later: `2027-01-31T09:00:00Z`.")] = None
    until: Annotated[Time | None, Meta(description="Changes made before then.")] = None


class ListQuery(Filters, frozen=True, kw_only=True):
    limit: Limit = 100
    cursor: Cursor = None


class AgentsQuery(ListQuery, frozen=True, kw_only=True):
    status: Statuses = ()


class WatchQuery(Filters, frozen=True, kw_only=True):
    status: Statuses = ()
    since: Annotated[str | None, Meta(description="A reply's `revision`, or an event's id. Unset, from now.")] = None


class ResolveQuery(Filters, frozen=True, kw_only=True):
    q: Annotated[str | None, Meta(description="A question in words, in place of `skill`.")] = None
    limit: Limit = 10


class SearchQuery(Filters, frozen=True, kw_only=True):
    q: Annotated[str, Meta(description="A question in words, in any language.")]
    status: Literal["live", "any"] = "live"
    limit: Limit = 10
    cursor: Cursor = None


def parse_query(query_string: bytes, shape: type[Query]) -> Query:
    repeats = _repeating(shape)
    values: dict[str, Any] = {}
    for name, value in parse_qsl(query_string.decode(errors="replace"), keep_blank_values=True):
        if name not in repeats:
            near = get_close_matches(name[:100], repeats, n=1)
            hint = f"Did you mean `{near[0]}`?" if near else f"It takes: {', '.join(repeats) or 'none'}."
            raise InvalidRequest(f"This route has no parameter {name[:100]!r}. {hint}", code="unknown_parameter")
        if repeats[name]:
            values.setdefault(name, []).append(value)
        elif values.setdefault(name, value) != value:
            raise InvalidRequest(f"`{name}` is given twice. Give it once.")
    try:
        query = msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"The query is wrong: {explain(error)}.") from None
    for name in values:
        # A time at either end of the calendar may be off it in UTC, and could then be neither stored nor shown.
        if isinstance(time := getattr(query, name, None), datetime):
            query = msgspec.structs.replace(query, **{name: min(max(time, _FIRST_TIME), _LAST_TIME)})
    return query


@cache
def _repeating(shape: type[Struct]) -> dict[str, bool]:
    """Return the shape's parameter names, each with whether it may be repeated."""
    return {member.encode_name: isinstance(member.default, tuple) for member in msgspec.structs.fields(shape)}
