"""Places one message of a context whose id the caller made up: on the conversation's replica, unless it must move."""

import asyncio
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from registry.calling.a2a.model import ArtifactUpdate, TaskEvent
from registry.calling.attempt import Attempt
from registry.domain.callers import may_call
from registry.domain.entry import Entry
from registry.domain.registration import is_kept_out
from registry.domain.tasks import Conversation, row_id
from registry.operations.gateway.conversations import Conversations
from registry.operations.gateway.request import CallRequest
from registry.operations.gateway.task_stores import sharers, store_of
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Match

MOVED = "agent-registry/contextMoved"
ABSENCE_SECONDS = 10.0  # how long a conversation waits for its replica, as during a restart

_GONE = "Its replica is gone."
_LOOK_SECONDS, _RETRY_SECONDS = 0.1, 1.0


def with_notice(event: TaskEvent, moved: str) -> TaskEvent:
    """Add the reason for which the event's conversation has moved, if it has."""
    if not moved or isinstance(event, ArtifactUpdate):
        return event
    return replace(event, metadata={**(event.metadata or {}), MOVED: moved})


class Turn:
    """One message of a conversation.

    Call `stays` before each attempt. If it returns True, the attempt goes to `match`, or is not made if that is None.
    """

    def __init__(self, conversations: Conversations, request: CallRequest, context: str) -> None:
        self._conversations, self._request, self._context = conversations, request, context
        self._directory, self._clock = conversations.directory, conversations.clock
        self._id, self._began = row_id(context, request.scope[1]), self._clock()
        self._before: Conversation | None = None  # the placement when this message arrived
        self._saved: Conversation | None = None
        self._why = ""  # why the conversation must leave its replica
        self.match: Match | None = None
        self.moved = ""  # that reason, once a replica without the history has accepted the message

    @property
    def is_first(self) -> bool:
        return self._before is None

    async def stays(self, attempts: Sequence[Attempt], tried: Collection[str]) -> bool:
        if not attempts:
            self._before = self._saved = await self._conversations.find(self._id, self._request.caller.owner)
        self.match = None
        if not (before := self._before):
            return False
        if not self._why:
            last = attempts[-1] if attempts and not attempts[-1].found_full else None
            self._why = await self._reason_to_leave(before, last)
        if self._why and before.task_store:
            others = sharers(self._directory, self._request.scope, before.task_store, self._context)
            usable = (entry for entry in others if entry.is_routable and entry.record.id not in tried)
            self.match = next(filter(None, map(self._match_at, usable)), None)
        return bool(self.match) or not self._why

    def accepted(self, attempt: Attempt) -> None:
        """Save the conversation's placement.

        Call this when the replica first answers, and again when the attempt ends.
        """
        before, saved, agent_id = self._before, self._saved, attempt.match.agent_id
        entry, outcome = self._directory.entries.get(agent_id), attempt.outcome
        is_same = bool(saved and saved.agent_id == agent_id)
        if not (entry and (is_same or attempt.fold.is_task or (attempt.may_have_started and not attempt.error))):
            return
        store = store_of(entry.record)
        if before and before.agent_id != agent_id and not (store and store == before.task_store):
            self.moved = self._why
            self._request.logging.context_moved(self._why)
        moves = saved.moves + (not is_same) if saved else 0
        has_failed = bool(entry.record.degraded and outcome and (outcome.is_failure or outcome is Outcome.UNAVAILABLE))
        owner, now = self._request.caller.owner, self._clock()
        self._saved = Conversation(self._id, owner, now, agent_id, store, moves, has_failed and not attempt.found_full)
        self._conversations.save(saved, self._saved)

    def with_notice(self, event: TaskEvent) -> TaskEvent:
        return with_notice(event, self.moved)

    async def _reason_to_leave(self, before: Conversation, last: Attempt | None) -> str:
        """Return why the conversation must leave its replica, or "". `last` is this message's attempt there, if any."""
        could_not_connect = bool(last and last.error and last.error.network and not last.may_have_started)
        if before.task_store and last and not last.may_have_started:
            return _GONE
        if could_not_connect:
            await asyncio.sleep(_RETRY_SECONDS)
        entry = await self._once_present(before)
        if not entry:
            return _GONE
        if is_kept_out(entry.record):
            return "An admin has drained its replica."
        if entry.record.degraded and (last or before.has_failed) and self._has_another(entry):
            return "Its last turn failed on a degraded replica."
        if before.task_store and not entry.is_routable and self._has_another(entry, before.task_store):
            return "Its replica is draining."
        if not (match := self._match_at(entry)):
            return "Its replica no longer takes this call."
        if not last or (could_not_connect and self._clock() < self._began + ABSENCE_SECONDS):
            self.match = match
        return ""

    async def _once_present(self, before: Conversation) -> Entry | None:
        """Return the replica, waiting through a short absence, or None.

        There is no wait if another shares its store.
        """
        while entry := self._directory.entries.get(before.agent_id):
            if entry.status in ("live", "draining") and entry.record.verdict.outcome == "live":
                return entry
            ends_at = min(entry.since.timestamp(), self._began + ABSENCE_SECONDS) + ABSENCE_SECONDS
            if self._clock() >= ends_at or (before.task_store and self._has_another(entry, before.task_store)):
                break
            await asyncio.sleep(_LOOK_SECONDS)
        return None

    def _has_another(self, entry: Entry, store: str = "") -> bool:
        others = map(self._directory.entries.__getitem__, self._directory.offers.get(self._request.scope[1], ()))
        return any(
            other is not entry and other.is_routable and store in ("", store_of(other.record)) and self._match_at(other)
            for other in others
            if store or not other.record.degraded
        )

    def _match_at(self, entry: Entry) -> Match | None:
        request, agent = self._request, entry.record
        selection, skill = request.selection, self._directory.offers.get(request.scope[1], {}).get(agent.id)
        fits = skill and selection.admits_apart_from_skills(entry) and selection.admits_skill(skill)
        if not (skill and fits and may_call(agent, request.caller)) or agent.is_contested:
            return None
        endpoint = selection.endpoint(entry)
        return entry.to_match(skill, endpoint) if endpoint else None
