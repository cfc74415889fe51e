"""Parses ARD queries: the filters of a search, and the filter and order of a list. It does no I/O."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import product
from math import prod
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from registry.domain.entry import Entry
from registry.domain.filters import Filters, Text
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import explain
from registry.web.interop.ard_entries import AGENT_TYPE

PageSize = Annotated[int, Meta(ge=1, le=100)]

_MOST_ALTERNATIVES = 16
# Each field of an ARD entry, and our filter for it.
_FILTERS = {
    "tags": "tag",
    "capabilities": "skill",
    "version": "version",
    "metadata.binding": "binding",
    "metadata.namespace": "namespace",
}
_CONDITION = re.compile(r"""\s*(\w+)\s*([=>])\s*(?:'([^']*)'|"([^"]*)"|([^\s'"]+))(?:\s+AND\s+|\s*\Z)""", re.IGNORECASE)
_ORDER = re.compile(r"\s*(displayName|name|createdAt|created_at)(?:\s+(?:ASC|(DESC)))?\s*", re.IGNORECASE)


class ArdQuery(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(pattern=r"\S")]
    filter: dict[str, Text | list[Text]] | None = None
    context: Any = field(default=None, name="@context")  # ignored: it binds prefixes, and our terms have none


class SearchRequest(Struct, forbid_unknown_fields=True, rename="camel"):
    query: ArdQuery
    # The agents of followed catalogs are in our own index, so every mode gives the same results.
    federation: Literal["auto", "referrals", "none"] = "auto"
    page_size: PageSize = 10
    page_token: str | None = None


class ListRequest(Struct, rename="camel"):
    filter: Annotated[str, Meta(max_length=2048)] = ""
    order_by: str = ""
    page_size: PageSize = 20
    page_token: str = ""


def alternatives(query: ArdQuery, publisher: str) -> list[Filters]:
    """Return one `Filters` for each combination of the terms' values, since any of a term's values may match."""
    terms = {term: [values] if isinstance(values, str) else values for term, values in (query.filter or {}).items()}
    ours = {"type": AGENT_TYPE, "publisher": publisher}
    if unknown := terms.keys() - ours.keys() - _FILTERS.keys():
        raise InvalidRequest(f"{min(unknown)[:100]!r} is no filter here. Use: {', '.join([*ours, *_FILTERS])}.")
    if any(value not in terms.pop(term, [value]) for term, value in ours.items()):
        return []
    if prod(map(len, terms.values())) > _MOST_ALTERNATIVES:
        raise InvalidRequest(f"The filter's values combine in over {_MOST_ALTERNATIVES} ways. Give fewer.")
    names = [_FILTERS[term] for term in terms]
    try:
        return [
            msgspec.convert(
                {name: [value] if name in ("tag", "namespace") else value for name, value in choice}, Filters
            )
            for choice in (zip(names, values, strict=True) for values in product(*terms.values()))
        ]
    except msgspec.ValidationError as error:
        raise InvalidRequest(f"The filter is wrong: {explain(error)}.") from None


def conditions(expression: str, publisher: str) -> list[Callable[[Entry], bool]]:
    """Parse a filter such as `displayName = 'tax' AND createdAfter > '2026-01-01'` into predicates."""
    found, rest = [], expression.strip()
    while rest:
        if not (match := _CONDITION.match(rest)):
            raise InvalidRequest(f"`filter` must read field = 'value', joined by AND, not {rest[:100]!r}.")
        found.append(_condition(match[1], match[2], match[3] or match[4] or match[5] or "", publisher))
        rest = rest[match.end() :]
    return found


def ordering(order_by: str) -> tuple[bool, bool]:
    """Return whether the order is by name rather than by age, and whether it is descending."""
    if not (match := _ORDER.fullmatch(order_by or "createdAt")):
        raise InvalidRequest("`orderBy` must be displayName or createdAt, and may end in DESC.")
    return not match[1].lower().startswith("created"), bool(match[2])


def _condition(name: str, operator: str, value: str, publisher: str) -> Callable[[Entry], bool]:
    match name, operator:
        case "displayName", "=":
            return lambda entry: value.casefold() in _name(entry)
        case "type" | "publisherId", "=":
            # In a query, an unescaped + arrives as a space.
            values = [it.strip().replace(" ", "+") for it in value.split(",")]
            holds = (AGENT_TYPE if name == "type" else publisher) in values
            return lambda entry: holds
        case "createdAfter", _:
            try:
                moment = datetime.fromisoformat(value)
            except ValueError:
                raise InvalidRequest("`createdAfter` takes a time such as 2026-01-01T00:00:00Z.") from None
            moment = moment.replace(tzinfo=moment.tzinfo or UTC)
            return lambda entry: entry.record.registered_at > moment
    raise InvalidRequest(f"`{name} {operator}` is no filter here. Use displayName, type, publisherId or createdAfter.")


def _name(entry: Entry) -> str:
    return entry.card.name.casefold() if entry.card else ""
