"""Tells a fleet that has died from a crawler that has lost its network. Pure."""

from collections import deque

_SIZEABLE_FLEET = 20
_FEWEST_SILENT = 5
_MOST = 0.6
_LONGEST = 300.0


class OutageDetector:
    """Hears how the probes of live agents go. While most get no answer, their last verdicts are kept."""

    def __init__(self, window: float) -> None:
        self.window = window
        self._probes: deque[tuple[float, bool]] = deque()
        self._silent = 0
        self._seen: dict[str, float] = {}  # the last few agents probed, oldest first
        self._since: float | None = None

    def note(self, agent_id: str, *, silent: bool, now: float) -> None:
        self._probes.append((now, silent))
        self._silent += silent
        while self._probes[0][0] < now - self.window:
            self._silent -= self._probes.popleft()[1]
        self._seen.pop(agent_id, None)
        self._seen[agent_id] = now
        if len(self._seen) > _SIZEABLE_FLEET:
            del self._seen[next(iter(self._seen))]

        sizeable = len(self._seen) == _SIZEABLE_FLEET and next(iter(self._seen.values())) > now - _LONGEST
        if self._silent <= _MOST * len(self._probes):
            self._since = None
        elif self._since is None and sizeable and self._silent >= _FEWEST_SILENT:
            self._since = now

    def holds(self, now: float) -> bool:
        return self._since is not None and now - self._since < _LONGEST
