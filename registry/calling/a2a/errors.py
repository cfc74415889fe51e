"""A2A's errors, and what each means for a call."""

from enum import IntEnum
from typing import Any

from registry.protocol.failover import Outcome


class ErrorCode(IntEnum):
    """JSON-RPC codes. Each name is the `reason` of its `ErrorInfo`."""

    TASK_NOT_FOUND = -32001
    TASK_NOT_CANCELABLE = -32002
    PUSH_NOTIFICATION_NOT_SUPPORTED = -32003
    UNSUPPORTED_OPERATION = -32004
    CONTENT_TYPE_NOT_SUPPORTED = -32005
    INVALID_AGENT_RESPONSE = -32006
    EXTENDED_AGENT_CARD_NOT_CONFIGURED = -32007
    EXTENSION_SUPPORT_REQUIRED = -32008
    VERSION_NOT_SUPPORTED = -32009
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    JSON_PARSE = -32700


REASONS = {code.value: code.name for code in ErrorCode}

# No code alone proves that work has not started, because an agent can raise any of them after doing its work.
_OUTCOMES: dict[int, Outcome] = {
    **dict.fromkeys(ErrorCode, Outcome.BAD_MESSAGE),
    ErrorCode.METHOD_NOT_FOUND: Outcome.FAILED,
    ErrorCode.VERSION_NOT_SUPPORTED: Outcome.FAILED,
    ErrorCode.INVALID_AGENT_RESPONSE: Outcome.BROKEN,
    ErrorCode.INTERNAL_ERROR: Outcome.FAILED,
}


class A2aError(Exception):
    """A request to an agent, or from a caller, failed. Unless `outcome` is given, it follows from the code.

    `quote` is text from a reply that was not A2A. It is part of `message`, but is left out of `summary`.
    `network` is the kind of network failure, if there was one.
    """

    def __init__(
        self,
        message: str,
        code: int = ErrorCode.INTERNAL_ERROR,
        *,
        outcome: Outcome | None = None,
        data: Any = None,
        http_status: int | None = None,
        quote: str = "",
        network: str | None = None,
    ) -> None:
        super().__init__()
        self._words, self.quote = message, quote
        self.code = code
        self.outcome = outcome or _OUTCOMES.get(code, Outcome.FAILED)
        self.data = data
        self.http_status = http_status
        self.network = network
        self.retry_after: float | None = None

    def __str__(self) -> str:
        return self.message.rstrip(".")

    @property
    def message(self) -> str:
        return f"{self._words}: {self.quote}" if self.quote else self._words

    @property
    def summary(self) -> str:
        return self._words.rstrip(".")

    @property
    def names_task(self) -> bool:
        """Whether its data holds a task's id, directly or in the metadata of an `ErrorInfo`."""
        details = [
            item for item in (self.data if isinstance(self.data, list) else [self.data]) if isinstance(item, dict)
        ]
        details += [detail["metadata"] for detail in details if isinstance(detail.get("metadata"), dict)]
        return any(detail.get("taskId") or detail.get("task_id") for detail in details)

    @property
    def means_no_task(self) -> bool:
        """Whether this error from `GetTask` says that the agent has no such task, and is not a transient fault."""
        is_fault = self.code in (ErrorCode.INTERNAL_ERROR, ErrorCode.INVALID_AGENT_RESPONSE)
        return not is_fault or self.outcome is Outcome.BAD_MESSAGE or self.http_status == 404

    def add_cause(self, words: str) -> None:
        self._words = f"{self.summary}, {words}"


def not_a2a(cause: object) -> A2aError:
    return A2aError("its reply is not A2A", ErrorCode.INVALID_AGENT_RESPONSE, quote=str(cause))
