"""A call in progress. Whoever makes the call reports each step here, for the call log."""

import logging
import re
from collections.abc import Callable, Mapping
from time import monotonic
from typing import TYPE_CHECKING

from registry.protocol.calls import (
    LONGEST_NAME,
    LONGEST_REASON,
    MOST_ATTEMPTS,
    REQUEST_ID,
    LoggedAttempt,
    LoggedCall,
    Result,
    decisive,
    trace_id_of,
)
from registry.protocol.schemas import Match, skill_identity, skill_key

if TYPE_CHECKING:
    from registry.call_log.spans import CallSpans

log = logging.getLogger("registry.calls")

_LONGEST_ID = 1000
_WRITTEN_AFTER_SECONDS = 1.0
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


class OpenCall:
    """Get one from `CallLog.begin`, and always `end` it. Set what you learn of the call in `logged`."""

    __slots__ = ("_attempt_began", "_on_end", "_spans", "began", "logged", "skill_key", "write_at")

    def __init__(
        self,
        logged: LoggedCall,
        trace_headers: Mapping[str, str],
        spans: "CallSpans | None",
        on_end: Callable[["OpenCall"], None],
    ) -> None:
        self.logged, self._spans, self._on_end = logged, spans, on_end
        self.skill_key = ""  # the key under which the `skill` filter finds the call
        self.began = monotonic()
        self._attempt_began: float | None = None
        self.write_at = self.began + _WRITTEN_AFTER_SECONDS  # when it is next written, if it is still open
        logged.trace_id = spans.trace_id if spans else trace_id_of(trace_headers)

    def begin_attempt(self, match: Match) -> Mapping[str, str]:
        """Start an attempt.

        Return the headers that give the agent the request's id and, with tracing, the parent span.
        """
        call, self._attempt_began = self.logged, monotonic()
        self.write_at = min(self.write_at, self._attempt_began + _WRITTEN_AFTER_SECONDS)
        del call.attempts[MOST_ATTEMPTS - 1 :]
        version, url = match.version[:LONGEST_NAME], match.endpoint.url[:LONGEST_NAME]
        call.attempts.append(LoggedAttempt(match.agent_id, match.owner, version, url))
        # Log the skill's real id, since the caller may have spelled it differently or used its name.
        call.skill, self.skill_key = match.skill.id[:LONGEST_NAME], skill_identity(match.skill)
        headers = {REQUEST_ID: call.request_id}
        return headers | self._spans.begin_attempt(call, match) if self._spans else headers

    def end_attempt(self, result: Result) -> None:
        """End the open attempt.

        Logs and spans show the result's `error`, but not its `reason`, which may quote the message.
        """
        if self._attempt_began is not None:
            attempt = self.logged.attempts[-1]
            attempt.end_as(for_storing(result))
            attempt.seconds, self._attempt_began = round(monotonic() - self._attempt_began, 6), None
            if self._spans:
                self._spans.end_attempt(attempt)

    def end(self, result: Result | None = None) -> None:
        """End the call, and any attempt that is still open, with `result`. By default its attempts decide the result.

        The call stays `running` if its task outlives the reply.
        """
        call = self.logged
        result = for_storing(result) if result else decisive(call.attempts)
        self.end_attempt(result)
        call.end_as(result)
        call.seconds = round(monotonic() - self.began, 6)
        call.task_id, call.context_id = as_id(call.task_id), as_id(call.context_id)
        self.skill_key = self.skill_key or skill_key(call.skill)
        if self._spans:
            self._spans.end(call)
        log_outcome(call)
        self._on_end(self)


def log_outcome(call: LoggedCall) -> None:
    """Write the call's log line. It leaves out the reason, which may quote the message."""
    level = logging.DEBUG if call.outcome in ("succeeded", "running") else logging.INFO
    if log.isEnabledFor(level):
        names = ("request_id", "trace_id", "source", "caller", "namespace", "skill", "outcome", "error")
        fields = {name: getattr(call, name) for name in names}
        agent_ids = [attempt.agent_id for attempt in call.attempts]
        log.log(
            level, "call", extra={"call_id": call.id, **fields, "agents": agent_ids, "ms": call.seconds * 1000 // 1}
        )


def for_storing(result: Result) -> Result:
    """Return the result with its reason shortened and made safe to store."""
    if not (reason := result.reason):
        return result
    reason = reason if len(reason) <= LONGEST_REASON else f"{reason[: LONGEST_REASON - 1]}…"
    return Result(outcome=result.outcome, error=result.error, reason=storable(reason, LONGEST_REASON))


def storable(text: str, longest: int = LONGEST_NAME) -> str:
    """Shorten untrusted text, and replace the characters that a database or UTF-8 would refuse."""
    text = text[:longest]
    return text if text.isprintable() else _UNSTORABLE.sub("\ufffd", text)


def as_id(text: str | None) -> str | None:
    return storable(text, _LONGEST_ID) if text else None
