"""The limits that the live replicas of each skill declare."""

from collections import defaultdict

from registry.directory.directory import Directory
from registry.domain.entry import Entry
from registry.protocol.schemas import skill_identity

_Limits = defaultdict[tuple[str, str], dict[str, int]]  # by namespace and `skill_identity`, and then by agent


class Limits:
    def __init__(self, directory: Directory) -> None:
        self.max_tasks: _Limits = defaultdict(dict)
        self._calls_per_minute: _Limits = defaultdict(dict)
        directory.subscribe(self._follow)

    @property
    def has_quotas(self) -> bool:
        return bool(self._calls_per_minute)

    def calls_per_minute(self, namespace: str, skill: str) -> int:
        """Return the lowest quota of any replica, or 0 if none has one."""
        quotas = self._calls_per_minute.get((namespace, skill))
        return min(quotas.values()) if quotas else 0

    def _follow(self, before: Entry | None, after: Entry | None) -> None:
        for entry, is_current in ((before, False), (after, True)):
            if entry and entry.is_routable:
                _note(self.max_tasks, entry, entry.record.max_tasks, is_current)
                _note(self._calls_per_minute, entry, entry.record.calls_per_minute, is_current)


def _note(limits: _Limits, entry: Entry, limit: int, is_current: bool) -> None:
    if not limit:
        return
    for skill in {(entry.record.namespace, skill_identity(skill)) for skill in entry.skills}:
        if is_current:
            limits[skill][entry.record.id] = limit
        else:
            del limits[skill][entry.record.id]
            if not limits[skill]:
                del limits[skill]
