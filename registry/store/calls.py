"""The call log's table. Its writes are single statements, which bypass the change log and its lock.

A call has a row for each attempt, so that one index finds an agent's calls. Only the first row holds the call itself.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Select, func, literal_column, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from registry.protocol.calls import FAILURES, LONGEST_NAME, LoggedCall, decisive, first_id_at
from registry.store.database import Database
from registry.store.tables import call_log

AttemptKind = Literal["decisive", "failed"]

_UNFINISHED = ("running", "unknown")
_FEW_ROWS = 2000  # this many can be scanned in milliseconds, whatever the other filters are
_FEW_RANGES = 8
_DELETED_AT_ONCE = 2000

log = call_log.c
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(LoggedCall).decode
# A literal and not a parameter: a database uses a partial index only if it sees its condition in the statement.
_DID_NOT_SUCCEED = log.outcome != literal_column("'succeeded'")
_NOT_RELAYED = log.source != literal_column("'gateway'")


class StoredCall(NamedTuple):
    call: LoggedCall
    skill_key: str
    running_until: float | None = None  # the time at which a running call becomes `unknown`, unless there is news
    awaited_task_id: str | None = None  # set if the call has returned while its task is still running


class CallScope(NamedTuple):
    """Which calls to read. None is no restriction."""

    party: str | None = None  # an owner who must be the caller, or have one of the agents
    party_namespaces: Collection[str] | None = None  # where the party may see calls to its agents
    namespaces: Collection[str] | None = None
    id: str | None = None
    skill_keys: Collection[str] | None = None
    caller: str | None = None
    agent_id: str | None = None
    version: str | None = None  # of an agent that was tried. It has no index, so it only narrows the other filters
    attempt: AttemptKind | None = None  # what the attempt at `agent_id` or `version`, or else any attempt, must be
    outcomes: Collection[str] | None = None
    sources: Collection[str] | None = None
    request_id: str | None = None
    trace_id: str | None = None
    first_id: str = ""
    before_id: str = "g"  # past every hex digit


async def write_calls(database: Database, calls: Collection[StoredCall]) -> None:
    """Add calls, or update those that are unfinished. Writing a batch twice does no harm."""
    async with database.statement() as connection:
        await connection.execute(_upsert(database, calls))


async def finish_calls(database: Database, calls: Collection[StoredCall]) -> set[str]:
    """Like `write_calls`, but return the ids that were written.

    If several nodes finish a call, only one gets its id.
    """
    async with database.statement() as connection:
        return set(await connection.scalars(_upsert(database, calls).returning(log.id)))


async def read_awaiting(database: Database, task_ids: Collection[str]) -> list[StoredCall]:
    """Return the calls that wait for these tasks to end."""
    query = select(log.call, log.outcome, log.skill_key, log.running_until, log.awaited_task_id)
    query = query.where(database.among(log.awaited_task_id, task_ids), log.awaited_task_id.is_not(None))
    async with database.read() as connection:
        return [StoredCall(_call_of(*row[:2]), *row[2:]) for row in await connection.execute(query)]


async def read_calls(database: Database, scope: CallScope, limit: int) -> list[LoggedCall]:
    """Return the newest calls in the scope."""
    scope = scope._replace(skill_keys=scope.skill_keys and {key[:LONGEST_NAME] for key in scope.skill_keys})
    conditions, ids = list(_conditions(database, scope)), set[str]()
    async with database.ordered_read() as connection:
        for index_range in await _narrowest(connection, _access_paths(database, scope), scope):
            newest = index_range.ids(scope).where(*conditions)
            ids.update(await _first_distinct(connection, newest, limit))
        wanted = database.among(log.id, sorted(ids, reverse=True)[:limit])
        rows = await connection.execute(select(log.call, log.outcome).where(wanted, log.attempt == 0))
    return sorted((_call_of(*row) for row in rows), key=lambda call: call.id, reverse=True)


async def mark_unknown(database: Database, now: float) -> None:
    """Mark as `unknown` the running calls that have passed their `running_until`."""
    is_overdue = (_DID_NOT_SUCCEED, log.outcome == "running", log.running_until < now)
    async with database.statement() as connection:
        await connection.execute(call_log.update().where(*is_overdue).values(outcome="unknown"))


async def prune_calls(database: Database, *, before: float, most_rows: int) -> None:
    """Delete old calls. Past `most_rows`, the callers with the most rows also lose their oldest, successes first."""
    await _delete_before(database, _Range(), first_id_at(before))
    counting = select(log.caller, log.succeeded, func.count()).group_by(log.caller, log.succeeded)
    async with database.ordered_read(timeout=60) as connection:
        rows = {(caller, succeeded): count for caller, succeeded, count in await connection.execute(counting)}
    callers = {caller for caller, _ in rows}
    share = fair_share([rows.get((name, True), 0) + rows.get((name, False), 0) for name in callers], most_rows)
    for (caller, succeeded), count in rows.items():
        kept = max(share - rows.get((caller, False), 0), 0) if succeeded else share
        if count > kept:
            # Counted from the newest, so that nodes which prune at once delete the same rows.
            index_range = _callers_range(database, caller, succeeded)
            async with database.ordered_read(timeout=60) as connection:
                newest_to_go = await connection.scalar(index_range.ids(CallScope()).offset(kept).limit(1))
            if newest_to_go:
                await _delete_before(database, index_range, newest_to_go + "0")


def share_of(call: LoggedCall) -> str:
    """Return the value for the `caller` column.

    Samples get a value of their own, so that they neither crowd their owner's list of calls nor evict from it.
    """
    return f"{call.caller}\tsamples" if call.source == "sample" else call.caller  # no owner's name has a tab


def fair_share(holdings: Sequence[int], room: int) -> int:
    """Return the most that each holder may keep so that all fit in the room (max-min fairness)."""
    for number, held in enumerate(sorted(holdings)):
        if held > (share := room // (len(holdings) - number)):
            return share
        room -= held
    return max(holdings, default=0)


class _Range(NamedTuple):
    """Rows that lie together in one index, in the order of their ids."""

    conditions: Sequence[ColumnElement[bool]] = ()
    leading_columns: Sequence[ColumnElement[Any]] = ()

    def ids(self, scope: CallScope, *, newest_first: bool = True) -> Select[str]:
        # Only this index has this order, so Postgres cannot choose to walk the whole log by id and filter it.
        order = [column.desc() if newest_first else column for column in (*self.leading_columns, log.id)]
        return (
            select(log.id).where(*self.conditions, log.id >= scope.first_id, log.id < scope.before_id).order_by(*order)
        )


def _range(database: Database, column: ColumnElement[str], value: str, *more: ColumnElement[bool]) -> _Range:
    return _Range([database.among(column, [value]), *more], [column])


def _callers_range(database: Database, caller: str, succeeded: bool) -> _Range:
    return _range(database, log.caller, caller, log.succeeded == succeeded)


def _access_paths(database: Database, scope: CallScope) -> Iterator[list[_Range]]:
    """For each filter that has an index, yield the ranges that hold its rows. Usually selective filters come first."""
    if scope.id is not None:
        yield [_Range([log.id == scope.id])]
    if scope.request_id is not None:
        yield [_range(database, log.request_id, scope.request_id)]
    if scope.trace_id is not None:
        yield [_range(database, log.trace_id, scope.trace_id, log.trace_id.is_not(None))]
    if scope.agent_id is not None and scope.attempt == "failed":
        yield [_range(database, log.failed_agent_id, scope.agent_id, log.failed_agent_id.is_not(None))]
    if scope.outcomes is not None and "succeeded" not in scope.outcomes:
        yield [_range(database, log.outcome, outcome, _DID_NOT_SUCCEED) for outcome in scope.outcomes]
    if scope.agent_id is not None:
        yield [_range(database, log.agent_id, scope.agent_id)]
    if scope.caller is not None:
        yield [_callers_range(database, scope.caller, succeeded) for succeeded in (True, False)]
    if scope.skill_keys is not None:
        yield [_range(database, log.skill_key, key) for key in scope.skill_keys]
    if scope.sources is not None and "gateway" not in scope.sources:
        yield [_range(database, log.source, source, _NOT_RELAYED) for source in scope.sources]
    if scope.party is not None:
        own_calls = [_callers_range(database, scope.party, succeeded) for succeeded in (True, False)]
        yield [*own_calls, _range(database, log.agent_owner, scope.party)]
    if scope.namespaces is not None and len(scope.namespaces) <= _FEW_RANGES:
        yield [_range(database, log.namespace, namespace) for namespace in scope.namespaces]


async def _narrowest(connection: AsyncConnection, paths: Iterator[list[_Range]], scope: CallScope) -> list[_Range]:
    """Return the first access path that has few rows, or else the first one.

    The query planner cannot choose, since it knows only how common the average value is.
    """
    first, *others = [*paths] or [[_Range()]]
    for ranges in [first, *others] if others else ():
        beyond_few = [await connection.scalar(part.ids(scope).offset(_FEW_ROWS).limit(1)) for part in ranges]
        if not any(beyond_few):
            return ranges
    return first


async def _first_distinct(connection: AsyncConnection, newest: Select[str], limit: int) -> list[str]:
    """Return at least `limit` distinct ids, if there are that many. A call has several rows with the same id."""
    ids: list[str] = []
    while len(ids) < limit:
        found = list(await connection.scalars((newest.where(log.id < ids[-1]) if ids else newest).limit(limit)))
        ids += dict.fromkeys(found)
        if len(found) < limit:
            break
    return ids


def _conditions(database: Database, scope: CallScope) -> Iterator[ColumnElement[bool]]:
    """Yield every filter in a form that no index serves, so that the database reads the chosen range."""

    def has(column: ColumnElement[str], values: str | Collection[str]) -> ColumnElement[bool]:
        return database.among(column.concat(""), [values] if isinstance(values, str) else values)

    for column, values in (
        (log.request_id, scope.request_id),
        (log.trace_id, scope.trace_id),
        (log.outcome, scope.outcomes),
        (log.source, scope.sources),
        (log.agent_id, scope.agent_id),
        (log.version, scope.version),
        (log.caller, scope.caller),
        (log.skill_key, scope.skill_keys),
        (log.namespace, scope.namespaces),
    ):
        if values is not None:
            yield has(column, values)
    if scope.attempt is not None:
        yield log.is_decisive if scope.attempt == "decisive" else log.failed_agent_id.concat("").is_not(None)
    if scope.party is not None:
        yield or_(has(log.caller, scope.party), has(log.agent_owner, scope.party))
    if scope.party is not None and scope.party_namespaces is not None:
        # In other namespaces the party sees only its own calls, and may not ask which agents took them.
        is_readable = has(log.namespace, scope.party_namespaces)
        asks_of_agents = scope.agent_id is not None or scope.version is not None or scope.attempt == "failed"
        yield is_readable if asks_of_agents else or_(is_readable, has(log.caller, scope.party))


async def _delete_before(database: Database, index_range: _Range, before_id: str) -> None:
    """Delete in small batches, since on SQLite every other write waits meanwhile."""
    scope = CallScope(before_id=before_id)
    while True:
        async with database.ordered_read() as connection:
            ids = list(await connection.scalars(index_range.ids(scope, newest_first=False).limit(_DELETED_AT_ONCE)))
        if not ids:
            return
        async with database.statement() as connection:
            await connection.execute(call_log.delete().where(database.among(log.id, ids)))
        scope = scope._replace(first_id=ids[-1])


def _upsert(database: Database, calls: Collection[StoredCall]) -> Any:
    rows = [row for stored in calls for row in _rows_of(stored)]
    insert = database.dialect.upsert(call_log).from_select(log.keys(), database.dialect.select_rows(call_log, rows))
    changed = {column.name: insert.excluded[column.name] for column in log if not column.primary_key}
    is_unfinished = or_(*(log.outcome == outcome for outcome in _UNFINISHED))
    return insert.on_conflict_do_update(index_elements=call_log.primary_key, set_=changed, where=is_unfinished)


def _rows_of(stored: StoredCall) -> list[tuple[Any, ...]]:
    """Return a call's rows, with values in the order of the table's columns."""
    call, skill_key, running_until, awaited_task_id = stored
    shared: tuple[Any, ...] = (
        share_of(call),
        call.namespace,
        skill_key[:LONGEST_NAME],
        call.outcome,
        call.outcome == "succeeded",
        call.source,
    )
    shared += (call.request_id, call.trace_id, running_until)
    first_only = (awaited_task_id, _encode(call).decode())
    deciding = decisive(call.attempts) if call.attempts else None
    attempts: list[tuple[Any, ...]] = [
        (
            attempt.agent_id,
            attempt.owner,
            attempt.version,
            attempt is deciding,
            attempt.agent_id if attempt.outcome in FAILURES else None,
        )
        for attempt in call.attempts
    ]
    return [
        (call.id, number, *shared, *attempt, *((None, None) if number else first_only))
        for number, attempt in enumerate(attempts or [(None, None, None, True, None)])
    ]


def _call_of(encoded: str, outcome: str) -> LoggedCall:
    call = _decode(encoded)
    if outcome == "unknown":  # `mark_unknown` updates the column, but not the encoded call
        for part in (call, *call.attempts):
            part.outcome = "unknown" if part.outcome == "running" else part.outcome
    return call
