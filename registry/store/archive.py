"""The export file: JSON lines, each a table's row, between a header and a closing line.

It holds what a registry was told and has found, and nothing that belongs to one installation or one moment.
So two registries with the same contents write the same bytes.
"""

import io
import json
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache, reduce
from typing import IO, Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict
from sqlalchemy import BigInteger, Column, Table

from registry.domain.address_policy import Reach
from registry.domain.records import AgentRecord, LeaseRecord, TokenRecord, Verdict, digest
from registry.domain.urls import parse_agent_url
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import Labels, Namespace, Status, Weight
from registry.store import tables
from registry.store.tables import Moment, Packed, agents, cards, history, leases, tokens

VERSION = 1
Row = dict[str, Any]

_LOCAL = (tables.head, tables.changes, tables.checks)
_DERIVED = (tables.skills, tables.skill_tags, tables.skill_modes, tables.vectors)
# In an order in which no row refers to a later one.
TABLES = [cards, *(table for table in tables.metadata.sorted_tables if table not in (cards, *_LOCAL, *_DERIVED))]

_LEFT_OUT = {agents.c.status, leases.c.expires_at, tokens.c.kind, tokens.c.parent_id, tokens.c.revoked}
_RECORDS: dict[Table, tuple[type[Struct], ...]] = {
    agents: (AgentRecord, Verdict),
    leases: (LeaseRecord,),
    tokens: (TokenRecord,),
}
_NARROWER: dict[Any, Any] = {
    agents.c.namespace: Namespace,
    agents.c.reach: Reach,
    agents.c.weight: Weight,
    agents.c.labels: Labels,
    # Counted back from each agent's newest entry, so that whatever happens after an import comes later.
    history.c.revision: Annotated[int, Meta(ge=-(2**31), le=0)],
    history.c.kind: Literal["card", "status"],
    history.c.status: Status,
}
_LONGEST_LINE = 256 * 1024 * 1024


class Header(Struct):
    format: Literal["agent-registry-export"]
    version: int


class End(Struct, tag_field="table", tag="end"):
    rows: int


HEADER = Header("agent-registry-export", VERSION)


def columns(table: Table) -> list[Column[Any]]:
    return [column for column in table.c if column not in _LEFT_OUT]


def names_a_card(column: Column[Any]) -> bool:
    return column.name.endswith("card_digest")


@cache
def line_type(table: Table) -> type[Struct]:
    fields = [_field(column) for column in columns(table)]
    name = str(table.name)  # msgspec takes no subclass of str
    return msgspec.defstruct(name, fields, tag_field="table", tag=name, kw_only=True, forbid_unknown_fields=True)


def read(file: IO[bytes]) -> Iterator[tuple[int, Table, Row]]:
    """Each row with its line's number. It raises at a line that is malformed, and if the file is not whole."""
    by_type = {line_type(table): table for table in TABLES}
    decoder = msgspec.json.Decoder(reduce(operator.or_, [End, *by_type]))
    lines = _lines(file)
    number, line = next(lines, (1, ""))
    _check_header(number, line)
    for count, (number, line) in enumerate(lines):
        try:
            decoded = decoder.decode(line)
        except (ValueError, RecursionError) as error:
            cause = str(error).replace("$.", "")[:300] if line.endswith("\n") else "The file is cut off here"
            raise refusal(number, cause) from None
        if not isinstance(decoded, End):
            yield number, by_type[type(decoded)], asdict(decoded)
        elif decoded.rows != count:
            raise refusal(number, f"The closing line counts {decoded.rows:,} rows, but the file has {count:,}")
        elif further := next(lines, None):
            raise refusal(further[0], "It follows the closing line. Import one export at a time")
        else:
            return
    raise refusal(number, "The file is cut off after it: the closing line is missing")


def check(file: IO[bytes]) -> None:
    """Raise unless the file is whole, and its rows fit together."""
    seen: defaultdict[tuple[Column[Any], ...], set[Any]] = defaultdict(set)
    leased: dict[str, tuple[int, int]] = {}
    current: Counter[str] = Counter()
    for number, table, row in read(file):
        for column, target in _references(table):
            if row[column.name] is not None and (row[column.name],) not in seen[target,]:
                raise refusal(number, f"Its `{column.name}` is in no earlier row of {target.table.name}")
        for key in unique_keys(table):
            if (value := tuple(row[column.name] for column in key)) in seen[key]:
                raise refusal(number, f"An earlier row has the same `{key[0].name}`")
            seen[key].add(value)
        if table is cards and digest(row["published"]) != row["digest"]:
            raise refusal(number, "The card does not match its digest")
        if table is agents:
            _check_url(number, row["url"])
            leased[row["id"]] = number, row["leases"]
        if table is leases and not row["lapsed"]:
            current[row["agent_id"]] += 1
    for agent_id, (number, count) in leased.items():
        if count != current[agent_id]:
            raise refusal(number, f"The agent counts {count} leases, but the file has {current[agent_id]}")


@cache
def unique_keys(table: Table) -> list[tuple[Column[Any], ...]]:
    return [tuple(table.primary_key), *((column,) for column in table.c if column.unique)]


def refusal(number: int, cause: str) -> InvalidRequest:
    detail = f"Line {number}: {cause.rstrip('.')}. Nothing was imported. Correct the file, or export it again."
    return InvalidRequest(detail, code="invalid_export")


def _lines(file: IO[bytes]) -> Iterator[tuple[int, str]]:
    file.seek(0)
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    text = io.TextIOWrapper(file, encoding)
    number = 0
    try:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), start=1):
            if not line.isspace():
                yield number, line
    except UnicodeError:
        raise refusal(number + 1, "It, or a line soon after, is no text. Unpack a file that is compressed") from None
    finally:
        if not file.closed:
            text.detach()  # or it would close the file


def _check_header(number: int, line: str) -> None:
    try:
        version = msgspec.json.decode(line, type=Header).version
    except (ValueError, RecursionError):
        raise refusal(number, "This is not the start of a file that `agent-registry export` wrote") from None
    if version != VERSION:
        raise refusal(number, f"The file has format {version}, and this release reads {VERSION}. Use a newer release")


def _check_url(number: int, url: str) -> None:
    try:
        parse_agent_url(url, max_length=_LONGEST_LINE)
    except InvalidRequest as error:
        raise refusal(number, error.detail) from None


@cache
def _references(table: Table) -> list[tuple[Column[Any], Column[Any]]]:
    declared = [(key.parent, key.column) for key in table.foreign_keys]
    return [*declared, *((column, cards.c.digest) for column in table.c if names_a_card(column))]


def _field(column: Column[Any]) -> tuple[str, Any, Any]:
    """A column's type, as narrow as its record's; and the record's default, for files older than the column."""
    records = _RECORDS.get(column.table, ())
    declared = next((it for record in records for it in msgspec.structs.fields(record) if it.name == column.name), None)
    if column in _NARROWER:
        shape = _NARROWER[column]
    elif declared and "Literal" in str(declared.type):
        shape = declared.type
    else:
        shape = _stored_type(column)
    default = declared.default if declared else None if column.nullable else msgspec.NODEFAULT
    return str(column.name), shape | None if column.nullable else shape, default


def _stored_type(column: Column[Any]) -> Any:
    """What both databases can hold in it."""
    if isinstance(column.type, Packed):
        return column.type.shape
    if isinstance(column.type, Moment):
        return Annotated[datetime, Meta(tz=True)]
    largest = 2**63 - 1 if isinstance(column.type, BigInteger) else 2**31 - 1
    limits = {str: Meta(pattern=r"^[^\x00]*$"), int: Meta(ge=0, le=largest)}
    plain = column.type.python_type
    return Annotated[plain, limits[plain]] if plain in limits else plain
