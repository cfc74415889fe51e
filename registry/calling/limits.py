"""The one count of a reply's bytes."""

from registry.calling.a2a.errors import A2aError, ErrorCode


class ReplyTooLarge(A2aError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"its reply is larger than {limit:,} bytes", ErrorCode.INVALID_AGENT_RESPONSE)


class HeldBytes:
    """What has been read from an agent, and is still in memory. Whoever passes it on or drops it calls `release`."""

    def __init__(self, limit: int) -> None:
        self.limit, self.count = limit, 0

    def add(self, count: int) -> None:
        self.count += count
        if self.count > self.limit:
            raise ReplyTooLarge(self.limit)

    def release(self) -> None:
        self.add(-self.count)
