"""The call log's operations: logging the gateway's calls and clients' reports, and finding calls again."""

from collections.abc import Collection, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime

from registry.call_log.open_call import OpenCall, storable
from registry.call_log.writer import CallLog
from registry.domain.permissions import ANONYMOUS, Caller
from registry.domain.records import Clock
from registry.operations.browsing import Browsing
from registry.operations.paging import BAD_CURSOR, from_cursor, to_cursor
from registry.operations.usage import Usage
from registry.protocol.calls import (
    CallPage,
    LoggedAttempt,
    LoggedCall,
    ReportedCall,
    Result,
    decisive,
    first_id_at,
    new_id,
)
from registry.protocol.errors import Forbidden, InvalidRequest, NotFound
from registry.protocol.schemas import EVERY_NAMESPACE, skill_identity, skill_key
from registry.store.calls import AttemptKind, CallScope, StoredCall, read_calls
from registry.store.database import Database

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)  # of the request being answered

_SMALL_BACKLOG = 1000


class Calls:
    """Admins see every call. Others see their owner's calls, and the attempts at their owner's agents."""

    def __init__(self, database: Database, call_log: CallLog, browsing: Browsing, usage: Usage, clock: Clock) -> None:
        self._database, self._browsing, self._usage, self._clock = database, browsing, usage, clock
        self.log = call_log
        call_log.running_tasks.on_end = lambda stored: usage.count_task_end(stored.call, stored.skill_key)

    def end(self, caller: Caller, call: OpenCall, result: Result) -> None:
        """End a call through the gateway, as `OpenCall.end` does, and count it as usage."""
        logged, counts = call.logged, True
        if not logged.attempts:
            # A call that reached no agent counts only if the skill exists and the caller may call it. Otherwise anybody
            # could trigger a skill's alert, or create a usage series under any name.
            offered = self._usage.offered_skill(logged.namespace, logged.skill)
            counts = offered is not None and caller.can_call(logged.namespace)
            if offered and counts:
                logged.skill, call.skill_key = storable(offered.id), skill_identity(offered)
        call.end(result)
        if counts:
            self._usage.count_call(caller, logged, call.skill_key)

    def report(self, caller: Caller, calls: Sequence[ReportedCall]) -> None:
        """Log the calls that a client made directly.

        They are not counted as usage: the client reports that separately.
        """
        for reported in calls:
            if caller is not ANONYMOUS and (stored := self._from_report(caller, reported)):
                self.log.add(stored)

    async def page(
        self,
        caller: Caller,
        *,
        skill: str | None = None,
        namespaces: Collection[str] = (),
        by: str | None = None,
        agent_id: str | None = None,
        version: str | None = None,
        attempt: AttemptKind | None = None,
        outcomes: Collection[str] = (),
        sources: Collection[str] = (),
        request_id: str | None = None,
        trace_id: str | None = None,
        since: float | None = None,
        until: float | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> CallPage:
        """List the calls that began from `since` up to `until`, newest first. `by` selects one caller."""
        if (before_id := from_cursor(cursor)) and not before_id.isalnum():
            raise InvalidRequest(BAD_CURSOR)
        scope = await self._scope(caller, namespaces)
        scope = scope._replace(
            skill_keys=self._usage.keys_of(caller, skill) if skill else None,
            caller=by,
            agent_id=agent_id,
            version=version,
            attempt=attempt,
            outcomes=set(outcomes) or None,
            sources=set(sources) or None,
            request_id=request_id,
            trace_id=trace_id,
            first_id=first_id_at(since or 0),
            before_id=min(before_id or scope.before_id, scope.before_id if until is None else first_id_at(until)),
        )
        calls = await self._read(caller, scope, limit + 1)
        next_cursor = to_cursor(calls[limit - 1].id) if len(calls) > limit else None
        return CallPage([_as_seen_by(caller, call) for call in calls[:limit]], next_cursor)

    async def get(self, caller: Caller, call_id: str) -> LoggedCall:
        scope = await self._scope(caller)
        if not (call_id.isalnum() and (calls := await self._read(caller, scope._replace(id=call_id), 1))):
            raise NotFound(f"No call that this token may see has the id {call_id[:100]!r}. It may have expired.")
        return _as_seen_by(caller, calls[0])

    async def _read(self, caller: Caller, scope: CallScope, limit: int) -> list[LoggedCall]:
        async with self._database.turn(caller.owner):
            return await read_calls(self._database, scope, limit)

    async def _scope(self, caller: Caller, namespaces: Collection[str] = ()) -> CallScope:
        """Return the scope of the calls that the caller may see.

        A small backlog is flushed first, so that a caller finds the call that it has just made.
        """
        if caller is ANONYMOUS:
            raise Forbidden("Calls are shown only to a caller with a token.")
        if self.log.backlog <= _SMALL_BACKLOG:
            await self.log.flush()
        allowed: Collection[str] | None = None
        if caller.reads is not None and EVERY_NAMESPACE not in caller.call_namespaces:
            allowed = {*caller.reads, *caller.call_namespaces}
        if namespaces and EVERY_NAMESPACE not in namespaces:
            allowed = [name for name in namespaces if allowed is None or name in allowed]
        return CallScope(None if caller.role == "admin" else caller.owner, caller.reads, allowed)

    def _from_report(self, caller: Caller, reported: ReportedCall) -> StoredCall | None:
        """Convert a reported call for storage, or return None if the caller may not read its namespace.

        An attempt at an unknown agent is dropped rather than refused, since the agent may just have been removed.
        """
        namespace, attempts = reported.namespace or caller.home, []
        if not caller.can_read(namespace):
            return None
        for attempt in reported.attempts:
            if (entry := self._browsing.peek(caller, attempt.agent_id)) and entry.record.namespace == namespace:
                attempts.append(
                    LoggedAttempt(
                        agent_id=attempt.agent_id,
                        owner=entry.record.owner,
                        version=storable(entry.card.version if entry.card else ""),
                        url=storable(next((endpoint.url for endpoint in entry.record.verdict.endpoints), "")),
                        outcome=attempt.outcome,
                        error=attempt.error,
                        seconds=attempt.seconds,
                    )
                )
        offered = self._usage.offered_skill(namespace, reported.skill)
        began = round(self._clock() - reported.seconds_ago, 6)
        copied = ("method", "outcome", "error", "seconds", "task_id", "context_id", "request_id", "trace_id")
        call = LoggedCall(
            id=new_id(began),
            at=datetime.fromtimestamp(began, UTC),
            caller=caller.owner,
            namespace=namespace,
            skill=storable(offered.id if offered else reported.skill),
            source="client",
            attempts=attempts,
            **{name: getattr(reported, name) for name in copied},
        )
        return StoredCall(call, skill_identity(offered) if offered else skill_key(call.skill))


def _as_seen_by(viewer: Caller, call: LoggedCall) -> LoggedCall:
    if viewer.role == "admin":
        return call
    if viewer.owner != call.caller:
        own = [attempt for attempt in call.attempts if attempt.owner == viewer.owner]
        if decisive(call.attempts).owner != viewer.owner:  # these fields came from another owner's agent
            call.error = call.reason = call.task_id = call.context_id = None
        call.attempts = own
    elif call.attempts and not viewer.can_read(call.namespace):
        # The gateway hides the replicas from a caller that may call but not read, so the log does too. Only a task's
        # own reason is kept, because any other reason may name a host.
        call.attempts, call.reason = [], call.reason if (call.error or "").startswith("task_") else None
    return call
