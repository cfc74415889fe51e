"""The call log: what is kept of each call and of its attempts. No message is ever part of it."""

import random
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from registry.protocol.errors import InvalidRequest
from registry.protocol.schemas import Name, Namespace, _one_of

R = TypeVar("R", bound="Result")

CallOutcome = Literal["running", "succeeded", "failed", "rejected", "not_delivered", "abandoned", "unknown"]
CallSource = Literal["gateway", "client", "sample"]
FAILURES = ("failed", "not_delivered")  # the outcomes that usage counts as failures

REPLICA_HEADER = "Agent-Registry-Replica"  # in the gateway's reply, the id of the agent that got the call
REQUEST_ID = "X-Request-ID"
IDEMPOTENCY_KEY = "Idempotency-Key"
ATTEMPT_TIMEOUT = "Agent-Registry-Attempt-Timeout"  # the seconds that each replica gets for a reply that is no stream

LONGEST_NAME = 200  # for a stored skill, version or URL. Postgres limits the size of an index key
LONGEST_REASON = 300
LONGEST_CALL = 7 * 86_400
_LONGEST_KEY = 255
MOST_ATTEMPTS = 20  # kept for one call

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(-|$)")

RequestId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.:-]{1,100}(?![\s\S])")]
TraceId = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}(?![\s\S])")]
MessageMethod = Literal["SendMessage", "SendStreamingMessage"]

_ErrorCode = Annotated[str, Meta(pattern=r"^[a-z0-9_-]{1,60}(?![\s\S])")]
_Seconds = Annotated[float, Meta(ge=0, le=LONGEST_CALL)]


class Result(Struct, kw_only=True, gc=False):
    """How a call or an attempt went."""

    outcome: Annotated[str, _one_of(CallOutcome)] = "running"
    error: Annotated[str | None, Meta(description="The failure's kind, such as `task_failed` or `http_429`.")] = None
    reason: Annotated[str | None, Meta(description="Why it did not succeed. It may quote the agent.")] = None
    seconds: float = 0.0

    def end_as(self, other: "Result") -> None:
        self.outcome, self.error, self.reason = other.outcome, other.error, other.reason


class LoggedAttempt(Result):
    """One try at one replica."""

    agent_id: str
    owner: Annotated[str, Meta(description="The agent's owner.")]
    version: Annotated[str, Meta(description="The version in the agent's card.")]
    url: Annotated[str, Meta(description="The agent's endpoint, which still tells where it ran once it is gone.")] = ""


class LoggedCall(Result):
    """One message, with what its caller got and each replica that was tried."""

    id: str
    at: Annotated[datetime, Meta(description="When it began.")]
    caller: Annotated[str, Meta(description="The owner of the caller's token. Empty if it had no valid token.")]
    namespace: str
    skill: str
    request_id: Annotated[str, Meta(description="The `X-Request-ID` of its reply, which the agent also got.")]
    method: Annotated[str | None, Meta(description="The A2A method. Null if the request was refused unread.")] = None
    source: Annotated[
        str,
        _one_of(CallSource),
        Meta(description="`client` is a direct call, on the word of its caller."),
    ] = "gateway"
    queued_seconds: Annotated[float, Meta(description="The part of `seconds` spent waiting for a replica.")] = 0.0
    task_id: str | None = None
    context_id: str | None = None
    context_moved: Annotated[str | None, Meta(description="Why its conversation left its replica, if it did.")] = None
    trace_id: str | None = None
    attempts: list[LoggedAttempt] = []


class CallPage(Struct, frozen=True):
    """Newest first. It has no `total`, since counting would read the whole log."""

    items: list[LoggedCall]
    next_cursor: str | None


class ReportedAttempt(Struct, frozen=True, forbid_unknown_fields=True):
    agent_id: Name
    outcome: CallOutcome
    error: _ErrorCode | None = None
    seconds: _Seconds = 0.0


class ReportedCall(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A direct call that did not succeed. It has the kind of each failure, and none of the agent's text."""

    request_id: RequestId
    namespace: Annotated[Namespace | None, Meta(description="Unset, the token's own.")] = None
    skill: Annotated[str, Meta(min_length=1, max_length=2048)]
    method: MessageMethod = "SendMessage"
    outcome: Literal["failed", "rejected", "not_delivered", "abandoned"]
    error: _ErrorCode | None = None
    seconds: _Seconds = 0.0
    seconds_ago: Annotated[float, Meta(ge=0, le=2 * LONGEST_CALL, description="How long ago it began.")] = 0.0
    task_id: Annotated[str, Meta(max_length=200)] | None = None
    context_id: Annotated[str, Meta(max_length=200)] | None = None
    trace_id: TraceId | None = None
    attempts: Annotated[list[ReportedAttempt], Meta(max_length=MOST_ATTEMPTS)] = []


def decisive(attempts: Sequence[R]) -> R:
    """Return the attempt whose result the caller got: the last that may have started work, or else the last."""
    for attempt in reversed(attempts):
        if attempt.outcome != "not_delivered":
            return attempt
    return attempts[-1]


def checked_key(text: str) -> str:
    """Validate an idempotency key, and strip the quotes that the header's IETF draft puts around it."""
    key = text.strip().removeprefix('"').removesuffix('"') if isinstance(text, str) else ""
    if not (0 < len(key) <= _LONGEST_KEY and key.isascii() and key.isprintable()):
        raise InvalidRequest(f"An idempotency key must have 1 to {_LONGEST_KEY} printable ASCII characters.")
    return key


def trace_id_of(headers: Mapping[str, str]) -> str | None:
    """Return the trace id in a valid W3C `traceparent` header, or None."""
    parent = _TRACEPARENT.match(headers["traceparent"]) if "traceparent" in headers else None
    return parent[1] if parent else None


def new_id(now: float) -> str:
    """Return an id for a call or a request. Ids sort by time, so an index of them only ever grows at its end."""
    return f"{first_id_at(now)}{random.getrandbits(44):011x}"


def first_id_at(moment: float) -> str:
    """Return the lower bound of the ids made at or after a moment: its microsecond, in 13 hex digits."""
    return f"{min(max(round(moment * 1e6), 0), 16**13 - 1):013x}"
