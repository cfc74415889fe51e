"""Tells agents that have died from a crawler that has lost its network. Pure."""

from math import inf

_SIZEABLE_FLEET = 20
_MANY_HOSTS = 5
_LONGEST = 300.0


class OutageDetector:
    """Watches the probes of live agents. An outage is silence from many hosts, with no answer from any."""

    def __init__(self) -> None:
        self._silent_hosts: set[str] = set()  # since the last answer
        self._seen: dict[str, float] = {}  # the last few agents probed, oldest first
        self._since: float | None = None
        self._ended_at = -inf
        self.worked_at = -inf  # the start of the latest probe that got an answer

    def note(self, agent_id: str, host: str, *, silent: bool, started: float, now: float) -> None:
        self._seen.pop(agent_id, None)
        self._seen[agent_id] = now
        if len(self._seen) > _SIZEABLE_FLEET:
            del self._seen[next(iter(self._seen))]

        if not silent:
            if self._since is not None:
                self._ended_at, self._since = min(now, self._since + _LONGEST), None
            self.worked_at = max(self.worked_at, started)
            self._silent_hosts.clear()
        elif self._since is None and started >= self.worked_at:  # otherwise the network worked during this probe
            self._silent_hosts.add(host)
            is_sizeable = len(self._seen) == _SIZEABLE_FLEET and next(iter(self._seen.values())) > now - _LONGEST
            if is_sizeable and len(self._silent_hosts) >= _MANY_HOSTS:
                self._since = now

    def excuses(self, started: float) -> bool:
        """Whether an outage may explain the silence of a check that started then."""
        return started < (self._ended_at if self._since is None else self._since + _LONGEST)
