"""Reads an export file: JSON lines between a header and a closing line. A fault is refused with its line's number."""

import io
import json
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from typing import IO, Any

import msgspec
from msgspec.structs import asdict
from sqlalchemy import Column, Table, UniqueConstraint

from registry.domain import call_settings
from registry.domain.approval import approval_id
from registry.domain.records import digest
from registry.domain.urls import parse_agent_url
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import CallSettings, explain
from registry.store import annex
from registry.store.export_format import LINES, VERSION, End, Header, upgrade
from registry.store.tables import agents, approvals, cards, leases

FileRow = dict[str, Any]

_ANY_LINE: Any = reduce(operator.or_, [End, *LINES])
_LONGEST_LINE = 256 * 1024 * 1024


def names_a_card(column: Column[Any]) -> bool:
    return column.name.endswith("card_digest")


def read(file: IO[bytes]) -> Iterator[tuple[int, Table, FileRow]]:
    """Yield each row with its line's number. Raise at a malformed line, or if the file is incomplete."""
    lines = _lines(file)
    number, line = next(lines, (1, ""))
    version = _version(number, line)
    for count, (number, line) in enumerate(lines):
        try:
            decoded = msgspec.convert(upgrade(msgspec.json.decode(line), version), _ANY_LINE)
        except (ValueError, RecursionError) as error:
            cause = str(error).replace("$.", "")[:300] if line.endswith("\n") else "The file is cut off here"
            raise refusal(number, cause) from None
        if not isinstance(decoded, End):
            yield number, LINES[type(decoded)], asdict(decoded)
        elif decoded.rows != count:
            raise refusal(number, f"The closing line counts {decoded.rows:,} rows, but the file has {count:,}")
        elif further := next(lines, None):
            raise refusal(further[0], "It follows the closing line. Import one export at a time")
        else:
            return
    raise refusal(number, "The file is cut off after it: the closing line is missing")


def validate(file: IO[bytes]) -> None:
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
        if table is approvals and row["id"] != approval_id(row["namespace"], row["owner"], row["skill"]):
            raise refusal(number, "The decision does not match its id")
        if table is agents:
            _validate_url(number, row["url"])
            _validate_annex(number, row["annex"] or {})
            leased[row["id"]] = number, row["leases"]
        if table is leases and not row["lapsed"]:
            current[row["agent_id"]] += 1
    for agent_id, (number, count) in leased.items():
        if count != current[agent_id]:
            raise refusal(number, f"The agent counts {count} leases, but the file has {current[agent_id]}")


@cache
def unique_keys(table: Table) -> list[tuple[Column[Any], ...]]:
    unique = (constraint for constraint in table.constraints if isinstance(constraint, UniqueConstraint))
    return [tuple(table.primary_key), *map(tuple, unique)]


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


def _version(number: int, line: str) -> int:
    try:
        version = msgspec.json.decode(line, type=Header).version
    except (ValueError, RecursionError):
        raise refusal(number, "This is not the start of a file that `agent-registry export` wrote") from None
    if not 1 <= version <= VERSION:
        raise refusal(number, f"The file has format {version}, and this release reads up to {VERSION}. Use a newer one")
    return version


def _validate_url(number: int, url: str) -> None:
    try:
        parse_agent_url(url, max_length=_LONGEST_LINE)
    except InvalidRequest as error:
        raise refusal(number, error.detail) from None


def _validate_annex(number: int, stored: dict[str, Any]) -> None:
    try:
        annex.read(stored)
        call_settings.require_valid(msgspec.convert(stored, CallSettings))
    except (msgspec.ValidationError, InvalidRequest) as error:
        raise refusal(number, f"Its `annex` is wrong. {explain(error)}") from None


@cache
def _references(table: Table) -> list[tuple[Column[Any], Column[Any]]]:
    declared = [(key.parent, key.column) for key in table.foreign_keys]
    return [*declared, *((column, cards.c.digest) for column in table.c if names_a_card(column))]
