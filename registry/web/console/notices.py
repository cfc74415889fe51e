"""Notices: the message that a page shows about the action that led to it.

A notice travels in the URL of a redirect, so any node can show it.
It is signed with the session's secret, so that a crafted link cannot put its own words on a page.
"""

import hmac

_LONGEST = 600


def signed(notice: str, secret: str) -> str:
    notice = notice[:_LONGEST].strip()
    return f"{hmac.new(secret.encode(), f'notice {notice}'.encode(), 'sha256').hexdigest()[:24]}.{notice}"


def verified(given: str, secret: str) -> str | None:
    notice = given.partition(".")[2]
    return notice if secret and hmac.compare_digest(given.encode(), signed(notice, secret).encode()) else None


def quoted(name: str) -> str:
    """Quote a user's name for something, shortened to fit in a notice."""
    return f"“{name if len(name) <= 80 else name[:79] + '…'}”"
