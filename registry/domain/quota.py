"""A quota of calls in any minute: a sliding window, counted by the second."""

import math
from collections.abc import Mapping

WINDOW_SECONDS = 60

Window = Mapping[int, int]  # how many calls stop counting at each whole second


def seconds_until_room(window: Window, limit: int, now: float) -> float:
    """Return the seconds until the quota has room for a call, or 0 if it has room now."""
    counted = 0
    for expiry in sorted(window, reverse=True):
        counted += window[expiry]
        if counted >= limit:
            return max(0.0, expiry - now)
    return 0.0


def with_call(window: Window, now: float) -> Window:
    current = {expiry: count for expiry, count in window.items() if expiry > now}
    expiry = math.ceil(now + WINDOW_SECONDS)
    return current | {expiry: current.get(expiry, 0) + 1}
