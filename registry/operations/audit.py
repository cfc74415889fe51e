"""Who changed what: the change log, as admins read it."""

from typing import Any

import msgspec

from registry.domain.permissions import Caller
from registry.domain.records import LogEntry, Record
from registry.operations.paging import BAD_CURSOR, from_cursor, to_cursor
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import AuditEntry, Page
from registry.store.changelog import read_audit
from registry.store.database import Database

_INTERNAL = ("id", "url_key", "digest", "old_secrets")


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def page(
        self,
        caller: Caller,
        *,
        actor: str | None = None,
        subject: str | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Page[AuditEntry]:
        """Newest first."""
        caller.require_admin()
        key = from_cursor(cursor)
        if cursor and not (key.isdecimal() and len(key) < 19):
            raise InvalidRequest(BAD_CURSOR)
        before = int(key) if key else None
        changes, total = await read_audit(self._database, before=before, limit=limit + 1, actor=actor, subject=subject)
        entries = [_entry(change) for change in changes[:limit]]
        return Page(entries, total, to_cursor(str(entries[-1].revision)) if len(changes) > limit else None)


def _entry(change: LogEntry) -> AuditEntry:
    old, new = _fields(change.before), _fields(change.after)
    differences = {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}
    return AuditEntry(change.position.revision, change.at, change.actor, change.action, change.subject, differences)


def _fields(record: Record | None) -> dict[str, Any]:
    fields = msgspec.structs.asdict(record) if record else {}
    if verdict := fields.pop("verdict", None):
        fields |= msgspec.structs.asdict(verdict)
    return {name: value for name, value in fields.items() if name not in _INTERNAL}
