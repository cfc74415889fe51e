"""Who changed what: the change log, as admins read it."""

from datetime import datetime
from itertools import islice
from typing import Any

import msgspec

from registry.directory.directory import Directory
from registry.domain.permissions import Caller
from registry.domain.records import AgentRecord, ApprovalRecord, LogEntry, Record
from registry.operations.paging import BAD_CURSOR, from_cursor, to_cursor
from registry.protocol.approvals import EVERY_SKILL
from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import AuditEntry, Page
from registry.store.changelog import AuditScope, read_audit
from registry.store.database import Database

_INTERNAL = ("id", "url_key", "digest", "old_secrets")
_MOST_AGENTS_MATCHED = 1000


class Audit:
    def __init__(self, database: Database, directory: Directory) -> None:
        self._database, self._agents = database, directory.entries

    async def page(
        self,
        caller: Caller,
        *,
        actor: str | None = None,
        subject: str | None = None,
        text: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Page[AuditEntry]:
        """List the changes that match, newest first."""
        caller.require_admin()
        key = from_cursor(cursor)
        if cursor and not (key.isdecimal() and len(key) < 19):
            raise InvalidRequest(BAD_CURSOR)
        before = int(key) if key else None
        scope = AuditScope(actor, subject, text, self._agents_named(text) if text else (), since, until)
        changes, total = await read_audit(self._database, scope, before=before, limit=limit + 1)
        entries = [_entry(change, self._name_of(change.after or change.before)) for change in changes[:limit]]
        return Page(entries, total, to_cursor(str(entries[-1].revision)) if len(changes) > limit else None)

    def _agents_named(self, text: str) -> list[str]:
        part = text.casefold()
        named = (id for id, entry in self._agents.items() if entry.card and part in entry.card.name.casefold())
        return list(islice(named, _MOST_AGENTS_MATCHED))

    def _name_of(self, record: Record | None) -> str:
        match record:
            case AgentRecord():
                entry = self._agents.get(record.id)
                return entry.card.name if entry and entry.card else record.url
            case ApprovalRecord():
                skill = "every skill" if record.skill == EVERY_SKILL else record.skill
                return f"{skill} of {record.owner} in {record.namespace}"
        name, owner = getattr(record, "name", None), getattr(record, "owner", None)
        return " of ".join(dict.fromkeys(filter(None, (name, owner))))


def _entry(change: LogEntry, name: str) -> AuditEntry:
    old, new = _fields(change.before), _fields(change.after)
    differences = {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}
    revision = change.position.revision
    return AuditEntry(revision, change.at, change.actor, change.action, change.subject, differences, name)


def _fields(record: Record | None) -> dict[str, Any]:
    fields = msgspec.structs.asdict(record) if record else {}
    if verdict := fields.pop("verdict", None):
        fields |= msgspec.structs.asdict(verdict)
    return {name: value for name, value in fields.items() if name not in _INTERNAL}
