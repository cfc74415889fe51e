"""The `Retry-After` header, as RFC 9110 defines it in section 10.2.3."""

import re
import time
from datetime import timezone
from email.utils import parsedate_to_datetime

_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")  # some rate limiters send a fraction
_LONGEST_SECONDS = 86_400.0


def retry_after_seconds(value: str | None) -> float | None:
    """Return the seconds to wait, from 0 to a day, or None if the header is missing or cannot be read.

    A date that has passed gives 0, so a caller that retries needs a shortest pause of its own.
    """
    value = (value or "").strip()
    if _SECONDS.fullmatch(value):
        return min(float(value), _LONGEST_SECONDS)
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, IndexError, OverflowError):
        return None
    # An HTTP date is in UTC, also in the old format that names no zone.
    seconds = date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp() - time.time()
    return min(max(seconds, 0.0), _LONGEST_SECONDS)
