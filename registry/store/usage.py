"""Usage: counts by the minute, which are rolled up into hours and then days, and expire.

Each use is counted twice: for its agent, and for `every_replica` of its skill. So a skill's totals cost the same to
read however many replicas it has, or has had.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Insert, Row, Select, and_, case, exists, func, literal, or_, select

from registry.protocol.usage import Tally
from registry.store.database import Database
from registry.store.tables import usage_counts, usage_series

MINUTE, HOUR, DAY = 60, 3600, 86_400
# A span, the span that it is rolled up into, and the age at which that happens.
_ROLL_UPS = ((MINUTE, HOUR, 2 * HOUR), (HOUR, DAY, 2 * DAY))
COUNTED = ("resolves", "calls", "failures", "not_delivered", "rejected", "abandoned", "attempts", "failed_attempts")
_ADDED = (*COUNTED, "seconds")
MOST_TOTALLED = 1000
_ADMINS = ""  # admins' queries name no party, so they share one owner's turns at the database
_EVERY = "*"  # no agent's id starts with it

series, counts = usage_series.c, usage_counts.c
_TOTALS = (*(func.sum(counts[name]).label(name) for name in _ADDED), func.max(counts.max_seconds).label("max_seconds"))


class UsageSeries(Struct, frozen=True):
    id: str
    caller: str
    namespace: str
    skill_key: str
    agent_id: str
    agent_owner: str
    version: str
    skill: str
    used_at: float


class Counts(Struct):
    resolves: int = 0
    calls: int = 0
    failures: int = 0
    seconds: float = 0.0
    max_seconds: float = 0.0
    not_delivered: int = 0
    rejected: int = 0
    abandoned: int = 0
    attempts: int = 0
    failed_attempts: int = 0

    def add(self, more: "Counts | Tally") -> None:
        self.resolves += more.resolves
        self.calls += more.calls
        self.failures += more.failures
        self.not_delivered += more.not_delivered
        self.rejected += more.rejected
        self.abandoned += more.abandoned
        self.attempts += more.attempts
        self.failed_attempts += more.failed_attempts
        self.seconds += more.seconds
        self.max_seconds = max(self.max_seconds, more.max_seconds)


class UsageScope(NamedTuple):
    """Which usage to read. None is no restriction."""

    since: float
    party: str | None = None  # an owner who must be the caller, or have the agent
    namespaces: Collection[str] | None = None
    skill_keys: Collection[str] | None = None
    agent_ids: Collection[str] | None = None
    caller: str | None = None
    until: float | None = None
    agent_owner: str | None = None


def every_replica(skill_key: str) -> str:
    """Return the value that takes the place of the agent id in the series for a whole skill."""
    return _EVERY + skill_key


async def add_usage(
    database: Database, touched: Collection[UsageSeries], added: Sequence[tuple[str, float, Counts]]
) -> None:
    """Add counts, each with its series' id and its time. Any series that may be new must be in `touched`."""
    insert = database.dialect.upsert(usage_series)
    touch = insert.on_conflict_do_update(index_elements=["id"], set_={"used_at": insert.excluded.used_at})
    rows = [
        {"series_id": id, "start": int(at // MINUTE * MINUTE), "span": MINUTE, **asdict(more)} for id, at, more in added
    ]
    async with database.write() as (connection, _):
        if touched:
            await connection.execute(touch, [asdict(row) for row in touched])
        await connection.execute(_adding(database), rows)


async def read_page(database: Database, scope: UsageScope, after: str, limit: int) -> tuple[Sequence[Row[Any]], int]:
    """Return a page of per-agent series with their totals, by id, and their number, capped at `MOST_TOTALLED`."""
    in_scope = [*_in_scope(database, scope), ~series.agent_id.startswith(_EVERY)]
    async with database.turn(scope.party or _ADMINS), database.read() as connection:
        some = list(await connection.scalars(select(series.id).where(*in_scope).limit(MOST_TOTALLED)))
        # With few matches, a scan in the order of ids would read nearly the whole table. So fetch them by id.
        if len(some) < MOST_TOTALLED:
            in_scope = [database.among(series.id, sorted(id for id in some if id > after)[:limit])]
        page = select(usage_series).where(*in_scope, series.id > after).order_by(series.id).limit(limit).subquery()
        totals = select(page, *_TOTALS).outerjoin(usage_counts, _counts_of(page.c.id, scope.since))
        return (await connection.execute(totals.group_by(*page.c).order_by(page.c.id))).all(), len(some)


async def read_by_caller(database: Database, scope: UsageScope, *, by_skill: bool = False) -> Sequence[Row[Any]]:
    keys = (series.skill_key, series.caller) if by_skill else (series.caller,)
    return await _read_totals(database, scope, select(*keys, func.max(series.used_at).label("used_at")).group_by(*keys))


async def read_by_version(database: Database, scope: UsageScope) -> Sequence[Row[Any]]:
    keys = (series.namespace, series.skill_key, series.version)
    others = (func.min(series.skill).label("skill"), func.max(series.used_at).label("used_at"))
    return await _read_totals(database, scope, select(*keys, *others).group_by(*keys).order_by(*keys))


async def read_by_time(database: Database, scope: UsageScope, step: int) -> Sequence[Row[Any]]:
    """Return totals for each agent and each `step` seconds, oldest first. Rows of a longer span are left out."""
    start = (counts.start - counts.start % step).label("step_start")
    grouped = select(series.agent_id, start).group_by(series.agent_id, start).order_by(start)
    return await _read_totals(database, scope, grouped, longest_span=step)


def finest_span(age: float) -> int:
    """Return the shortest span in which usage of this age is still kept."""
    return next((span for span, _, kept_for in _ROLL_UPS if age <= kept_for), DAY)


async def compact(database: Database, now: float, *, days: int, most_rows: int) -> None:
    """Roll up and delete old counts.

    Past `most_rows`, do so early: first roll up the detail, then delete the oldest days of the caller with most rows.
    """
    for span, into, kept_for in _ROLL_UPS:
        while await _retire_oldest(database, span, into, before=now - kept_for - span):
            pass
    deleted = 0
    while rows := await _retire_oldest(database, DAY, None, before=now - (days + 1) * DAY):
        deleted += rows
    while await _exceeds(database, most_rows):
        for span, into, _ in _ROLL_UPS:
            if await _retire_oldest(database, span, into, before=now + DAY):
                break
        else:
            if not (rows := await _retire_oldest(database, DAY, None, now + DAY, await _of_largest_caller(database))):
                break
            deleted += rows
    if deleted:
        # A series that was used in the last minutes may be about to get counts, with no new row of its own.
        is_empty = ~exists().where(counts.series_id == series.id) & (series.used_at < now - 2 * MINUTE)
        async with database.write(timeout=60) as (connection, _):
            await connection.execute(usage_series.delete().where(is_empty))


async def _retire_oldest(
    database: Database, span: int, into: int | None, before: float, *only: ColumnElement[bool]
) -> int:
    """Roll up or delete the oldest period of this span, and count its rows. Only one, to hold the lock briefly."""
    oldest = select(func.min(counts.start)).where(counts.span == span, counts.start < int(before), *only)
    async with database.read() as connection:
        if (start := await connection.scalar(oldest)) is None:
            return 0
    period = and_(counts.span == span, counts.start == start, *only)
    async with database.write(timeout=60) as (connection, _):
        if into:
            values = (counts[name] for name in Counts.__struct_fields__)
            moved = select(counts.series_id, literal(start - start % into), literal(into), *values).where(period)
            await connection.execute(_adding(database).from_select(counts.keys(), moved))
        return (await connection.execute(usage_counts.delete().where(period))).rowcount


async def _of_largest_caller(database: Database) -> ColumnElement[bool]:
    callers = select(series.caller).join(usage_counts, counts.series_id == series.id).group_by(series.caller)
    async with database.read(timeout=60) as connection:
        caller = await connection.scalar(callers.order_by(func.count().desc()).limit(1))
    return counts.series_id.in_(select(series.id).where(series.caller == caller))


async def _exceeds(database: Database, most_rows: int) -> bool:
    async with database.read(timeout=60) as connection:
        return (await connection.scalar(select(func.count()).select_from(usage_counts)) or 0) > most_rows


def _adding(database: Database) -> Insert:
    insert = database.dialect.upsert(usage_counts)
    new = insert.excluded
    longest = case((new.max_seconds > counts.max_seconds, new.max_seconds), else_=counts.max_seconds)
    sums = {name: counts[name] + new[name] for name in _ADDED}
    return insert.on_conflict_do_update(index_elements=usage_counts.primary_key, set_={**sums, "max_seconds": longest})


async def _read_totals(
    database: Database, scope: UsageScope, grouped: Select[Any], longest_span: int = DAY
) -> Sequence[Row[Any]]:
    joined = usage_series.outerjoin(usage_counts, _counts_of(series.id, scope.since, longest_span))
    query = grouped.add_columns(*_TOTALS).select_from(joined).where(*_in_scope(database, scope))
    if scope.until is not None:
        query = query.where(func.coalesce(counts.start, 0) < int(scope.until))
    async with database.turn(scope.party or _ADMINS), database.read() as connection:
        return (await connection.execute(query.having(func.count(counts.start) > 0))).all()


def _counts_of(series_id: ColumnElement[str], since: float, longest_span: int = DAY) -> ColumnElement[bool]:
    """Return a join condition that only the primary key can serve.

    With old statistics, Postgres might otherwise scan every count.
    """
    overlaps, is_short = counts.start + counts.span > int(since), counts.span + 0 <= longest_span
    return (counts.series_id == series_id) & overlaps & is_short


def _in_scope(database: Database, scope: UsageScope) -> list[ColumnElement[bool]]:
    # `used_at` is written once in each minute.
    conditions = [series.used_at >= scope.since // MINUTE * MINUTE] if scope.since else []
    if scope.party is not None:
        conditions.append(or_(series.caller == scope.party, series.agent_owner == scope.party))
    narrowest_first = (
        (series.agent_id, scope.agent_ids),
        (series.skill_key, scope.skill_keys),
        (series.caller, None if scope.caller is None else [scope.caller]),
        (series.namespace, scope.namespaces),
        (series.agent_owner, None if scope.agent_owner is None else [scope.agent_owner]),
    )
    for column, values in narrowest_first:
        if values is not None:
            conditions.append(database.among(column, values))
    return conditions
