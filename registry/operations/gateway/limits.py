"""Limits the calls and the bytes that one owner may hold open in this process."""

from registry.calling.limits import HeldBytes
from registry.domain.permissions import Caller
from registry.fairness import Shares
from registry.protocol.errors import CallFailed, RateLimited, TooLarge
from registry.settings import Settings

_MOST_FULL_MESSAGES = 16  # an owner's open calls may hold this many messages of the largest size


class OpenCalls:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._calls, self._bytes = Shares(), Shares()

    def open(self, caller: Caller) -> None:
        if self._calls.held_by(caller.owner) >= (limit := self.settings.max_calls_per_token):
            detail = f"This token's owner has {limit:,} calls open, the limit. Wait for some to end."
            raise RateLimited(detail, code="too_many_calls", retry_after=1)
        self._calls.take(caller.owner)

    def close(self, caller: Caller, held: "CallBytes") -> None:
        self._calls.release(caller.owner)
        self._bytes.release(caller.owner, held.total)
        held.is_closed = True

    def charge(self, caller: Caller, held: "CallBytes", count: int) -> str | None:
        """Return the reason for refusing these bytes, or None if the owner has room.

        A small call is never refused, so that large ones cannot shut it out.
        """
        largest = self.settings.max_message_bytes
        self._bytes.take(caller.owner, count)
        has_room = self._bytes.held_by(caller.owner) - held.total <= (_MOST_FULL_MESSAGES - 1) * largest
        if count <= 0 or has_room or held.total <= largest // 256:
            return None
        limit = _MOST_FULL_MESSAGES * largest
        return f"This owner's open calls hold nearly {limit:,} bytes, the limit. Wait for some to end."


class CallBytes(HeldBytes):
    """Counts one call's bytes: the request's until the call ends, and the reply's until they are passed on."""

    def __init__(self, calls: OpenCalls, caller: Caller) -> None:
        super().__init__(calls.settings.max_message_bytes)
        self._calls, self._caller, self.total = calls, caller, 0
        self.is_closed = False  # an attempt may outlive its call, to learn its task's id

    def add_request(self, count: int) -> None:
        if self.total + count > self.limit:
            raise TooLarge(
                f"The request is larger than the limit of {self.limit:,} bytes. Send a large file by its URL."
            )
        if refusal := self._charge(count):
            raise RateLimited(refusal, code="too_many_calls", retry_after=1)

    def add(self, count: int) -> None:
        if refusal := self._charge(count):
            raise CallFailed(f"The agent's reply was dropped. {refusal}", code="too_many_calls")
        super().add(count)

    def _charge(self, count: int) -> str | None:
        self.total += count
        return None if self.is_closed else self._calls.charge(self._caller, self, count)
