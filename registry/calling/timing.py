"""Time limits and pauses."""

import random
import sys
from collections.abc import Iterator

if sys.version_info >= (3, 11):
    from asyncio import timeout as timeout
else:
    from async_timeout import timeout as timeout


def backoff(first: float, longest: float) -> Iterator[float]:
    """Yield growing pauses, with jitter so that a fleet's retries are not synchronised."""
    while True:
        yield first * random.uniform(0.8, 1.0)
        first = min(first * 1.5, longest)
