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

_OUTCOMES: dict[int, Outcome] = {
    **dict.fromkeys(ErrorCode, Outcome.BAD_MESSAGE),
    ErrorCode.METHOD_NOT_FOUND: Outcome.UNAVAILABLE,
    ErrorCode.VERSION_NOT_SUPPORTED: Outcome.UNAVAILABLE,
    ErrorCode.EXTENSION_SUPPORT_REQUIRED: Outcome.DECLINED,
    ErrorCode.INVALID_AGENT_RESPONSE: Outcome.BROKEN,
    ErrorCode.INTERNAL_ERROR: Outcome.FAILED,
}


class A2aError(Exception):
    """A request to an agent, or from a caller, failed. Unless `outcome` is given, it follows from the code.

    `quote` is what a server said in a reply that is not A2A. It ends the `message`, and is not in the `summary`.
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
    ) -> None:
        self.summary = message.rstrip(".")
        message = f"{message}: {quote}" if quote else message
        super().__init__(message.rstrip("."))
        self.message = message
        self.code = code
        self.outcome = outcome or _OUTCOMES.get(code, Outcome.FAILED)
        self.data = data
        self.http_status = http_status


def not_a2a(cause: object) -> A2aError:
    return A2aError("its reply is not A2A", ErrorCode.INVALID_AGENT_RESPONSE, quote=str(cause))
