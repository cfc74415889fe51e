"""What a page says of the action that led to it. Pure.

A notice travels in the address of a redirect. It is signed with the session's secret, so that no link can put words of
its own on a page, and any node can show it.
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
    """Someone's name for a thing, as a notice has it."""
    return f"“{name if len(name) <= 80 else name[:79] + '…'}”"
