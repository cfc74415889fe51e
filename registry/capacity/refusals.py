"""Learns from an agent's refusals how many tasks it can run. Each node learns this for itself, with no I/O."""

import math
from dataclasses import dataclass

_WINDING_DOWN_SECONDS = 1.0  # an agent may answer a moment before it has room again
_PAUSE_SECONDS = 0.05
_RETRY_SECONDS = 5.0


@dataclass(slots=True)
class Load:
    """One node's calls at one agent.

    An agent that refuses a call while it runs others of ours is taken to be full, and gets no more until one of them
    ends. Each call that ends raises the limit by one, as in TCP's slow start, so the limit soon lifts when the agent
    has room again. The limit also rises with time. Otherwise one stray refusal would shut the agent off for as long as
    its task runs, which may be hours.
    """

    running: int = 0
    limit: float = math.inf
    busy_until: float = 0.0  # until then, the agent may still be working on a call that has returned
    paused_until: float = 0.0
    refused_at: float = 0.0

    def room(self, now: float) -> float:
        if now < self.paused_until:
            return 0
        trials = math.exp2(min((now - self.refused_at) // _RETRY_SECONDS, 30)) - 1
        return self.limit + trials - self.running

    def is_idle(self, now: float) -> bool:
        return not self.running and now >= self.busy_until

    def start(self) -> None:
        self.running += 1

    def end(self, now: float, *, may_run_for: float = 0.0) -> None:
        self.running -= 1
        self.limit += 1
        self.busy_until = max(self.busy_until, now + max(may_run_for, _WINDING_DOWN_SECONDS))

    def refuse(self, now: float, retry_after: float | None = None) -> bool:
        """End a call that the agent refused. Return whether the refusal means that the agent is full."""
        self.running -= 1
        if self.is_idle(now):
            return False
        self.limit, self.refused_at = max(self.running, 1), now
        if not self.running:  # no running call will end and signal when to try again
            self.paused_until = min(now + (retry_after or _PAUSE_SECONDS), self.busy_until)
        return True
