"""Counts a reply's bytes against its size limit."""

from registry.calling.a2a.errors import A2aError, ErrorCode


class ReplyTooLarge(A2aError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"its reply is larger than {limit:,} bytes", ErrorCode.INVALID_AGENT_RESPONSE)


class HeldBytes:
    """Counts the bytes read from an agent that are still in memory.

    Call `release` after passing on or dropping them.
    """

    def __init__(self, limit: int) -> None:
        self.limit, self.count = limit, 0

    def add(self, count: int) -> None:
        self.count += count
        if self.count > self.limit:
            raise ReplyTooLarge(self.limit)

    def release(self) -> None:
        self.add(-self.count)
