"""Remembers what this process has recently learned about each endpoint, beyond what its card says."""

from enum import Enum
from time import monotonic

from registry.protocol.schemas import Endpoint

_KEPT_SECONDS = 600.0
_MOST_KEPT = 50_000


class Habit(Enum):
    ECHOES_IDS = "its replies repeat their requests' ids"
    ANSWERS_TWICE = "a connection to it has carried the answer to an earlier request"
    IGNORES_EXPECT = "it sends no `100 Continue`"
    REFUSES_STREAMS = "it has no streaming method, whatever its card says"
    BUFFERS_STREAMS = "a proxy holds its streams back until the proxy's own time limit"


class Habits:
    def __init__(self) -> None:
        self._kept_until: dict[tuple[int, Habit], float] = {}  # by the endpoint's hash, as its URL may be long

    def has(self, endpoint: Endpoint, habit: Habit) -> bool:
        return monotonic() < self._kept_until.get((hash(endpoint), habit), 0.0)

    def note(self, endpoint: Endpoint, habit: Habit, *, holds: bool = True) -> None:
        if len(self._kept_until) >= _MOST_KEPT:
            self._kept_until.clear()
        self._kept_until[hash(endpoint), habit] = monotonic() + _KEPT_SECONDS if holds else 0.0
