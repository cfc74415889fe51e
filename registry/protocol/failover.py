"""How an attempt to call one agent ends."""

from enum import Enum

# Statuses by which a server, or a proxy in front of it, turns a request away unread.
_TURNED_AWAY = frozenset({301, 307, 308, 404, 405, 408, 410, 421, 429, 501, 503})


class Outcome(Enum):
    SUCCESS = "success"  # completed, canceled, or a request for input or credentials
    FAILED = "failed"  # the agent itself reports a failed task or an internal error
    BROKEN = "broken"  # 5xx, a broken connection, a timeout, or a reply that is not A2A
    BAD_MESSAGE = "bad_message"  # a rejected task or invalid parameters
    UNAVAILABLE = "unavailable"  # not started: no connection, a full agent, or no such method
    DECLINED = "declined"  # not started: this agent needs a credential or an extension that the caller lacks

    @property
    def started(self) -> bool:
        """Whether the agent may have started work."""
        return self not in (Outcome.UNAVAILABLE, Outcome.DECLINED)

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.FAILED, Outcome.BROKEN)


def outcome_of_status(status: int, body: bytes = b"") -> Outcome:
    """Return the outcome of an HTTP error that carries no A2A error."""
    if status in (401, 403):
        return Outcome.DECLINED
    # Envoy also answers 503 when the agent behind it dies in the middle of a request.
    cut_off = b"reset reason" in body and b"connection failure" not in body
    if status in _TURNED_AWAY and not cut_off:
        return Outcome.UNAVAILABLE
    return Outcome.BAD_MESSAGE if 400 <= status < 500 else Outcome.BROKEN
