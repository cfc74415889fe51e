"""Guards ids that an agent might reuse, as it would a counter after a restart.

Such an id works only for the owner that was last given it, and only until its replica goes down.
An id that cannot repeat, such as a UUID, needs none of this, and costs no SQL.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.model import GetTask, SendMessage, may_be_reused
from registry.calling.attempt import Attempt
from registry.domain.records import digest
from registry.operations.gateway.ids import NamedId
from registry.protocol.errors import RegistryUnavailable
from registry.store.database import Database
from registry.store.short_ids import ShortId, give_ids, read_id


class ShortIds:
    """Checks and records the reusable ids of one call."""

    def __init__(self, database: Database, owner: str) -> None:
        self._database, self._owner = database, owner
        self._known: set[str] = set()  # the ids that the caller has sent, or has been given in this call

    async def require_own(self, named: Iterable[NamedId], attempt: Attempt) -> None:
        """Refuse a request with an id that may now belong to another owner."""
        for name in named:
            if not may_be_reused(name.id):
                continue
            self._known.add(key := _key(name))
            if not (found := await read_id(self._database, name.agent_id, key)):
                continue
            given, was_down = found
            if was_down or given.owner != self._owner or await _is_in_another_context(name, given, attempt):
                detail = f"{name.kind.title()} not found: its replica reuses ids, and this one may now be another's."
                raise A2aError(detail, ErrorCode.TASK_NOT_FOUND if name.kind == "task" else ErrorCode.INVALID_PARAMS)

    async def note_new(self, attempt: Attempt) -> None:
        """Record the attempt's new ids as this owner's. Call this before they are shown to the caller."""
        fold, operation, given = attempt.fold, attempt.operation, []
        if not isinstance(operation, SendMessage):
            return
        for kind, id in (("task", fold.task_id), ("context", fold.context_id)):
            if id and may_be_reused(id) and (key := _key(NamedId(attempt.match.agent_id, kind, id))) not in self._known:
                self._known.add(key)
                given.append(ShortId(key, self._owner, "" if may_be_reused(fold.context_id) else fold.context_id[:500]))
        if given:
            with suppress(RegistryUnavailable):  # the call continues; follow-ups will need the database
                await give_ids(self._database, given)


async def _is_in_another_context(name: NamedId, given: ShortId, attempt: Attempt) -> bool:
    """Detect an id that the agent has reused after an unseen restart, for a caller that bypasses the gateway."""
    if not (name.kind == "task" and given.context_id and name.agent_id == attempt.match.agent_id):
        return False
    look = Attempt(attempt.match, replace(attempt.channel), GetTask(name.id, given.context_id))
    await look.run()
    return not look.error and look.fold.context_id not in ("", given.context_id)


def _key(name: NamedId) -> str:
    return digest(" ".join(name).encode())
