"""A call from its beginning to its end, as whoever makes it tells the call log."""

import logging
import re
from collections.abc import Callable, Mapping
from time import monotonic
from typing import TYPE_CHECKING

from registry.protocol.calls import LONGEST_NAME, LONGEST_REASON, CallOutcome, LoggedAttempt, LoggedCall
from registry.protocol.schemas import Match, skill_identity, skill_key

if TYPE_CHECKING:
    from registry.call_log.spans import CallSpans

log = logging.getLogger("registry.calls")

_LONGEST_ID = 1000
_WRITTEN_AFTER_SECONDS = 1.0
_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(-|$)")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


class OpenCall:
    """Get one from `CallLog.begin`, and always `end` it. Set what you learn of the call in `logged`."""

    __slots__ = ("_attempt_began", "_headers", "_on_end", "_spans", "began", "logged", "skill_key", "write_at")

    def __init__(
        self,
        logged: LoggedCall,
        trace_headers: Mapping[str, str],
        spans: "CallSpans | None",
        on_end: Callable[["OpenCall"], None],
    ) -> None:
        self.logged, self.skill_key = logged, ""
        self._headers, self._spans, self._on_end = {"X-Request-ID": logged.request_id, **trace_headers}, spans, on_end
        self.began = self._attempt_began = monotonic()
        self.write_at = self.began + _WRITTEN_AFTER_SECONDS  # when it is next written, if it is still open
        if spans:
            logged.trace_id = spans.trace_id
        elif trace_headers and (parent := _TRACEPARENT.match(trace_headers.get("traceparent", ""))):
            logged.trace_id = parent[1]

    def begin_attempt(self, match: Match) -> Mapping[str, str]:
        """Return the headers by which the agent learns the request's id and the trace."""
        self._attempt_began = monotonic()
        self.write_at = min(self.write_at, self._attempt_began + _WRITTEN_AFTER_SECONDS)
        attempt = LoggedAttempt(agent_id=match.agent_id, owner=match.owner, version=match.version[:LONGEST_NAME])
        self.logged.attempts.append(attempt)
        # The caller may have spelled the skill otherwise, or given its name.
        self.logged.skill, self.skill_key = match.skill.id[:LONGEST_NAME], skill_identity(match.skill)
        return self._headers | self._spans.begin_attempt(self.logged, match) if self._spans else self._headers

    def end_attempt(self, outcome: CallOutcome, *, error: str | None = None, reason: str | None = None) -> None:
        """`error` is the failure's kind, which logs and spans show. `reason` may quote the agent, so they do not."""
        attempt = self.logged.attempts[-1]
        attempt.outcome, attempt.error, attempt.reason = outcome, error, reason and as_reason(reason)
        attempt.seconds = round(monotonic() - self._attempt_began, 6)
        if self._spans:
            self._spans.end_attempt(attempt)

    def end(self, outcome: CallOutcome | None = None, *, error: str | None = None, reason: str | None = None) -> None:
        """With no outcome, the call ends as its last attempt did. It stays `running` if its task outlives the reply."""
        call = self.logged
        if outcome is None:
            last = call.attempts[-1]
            call.outcome, call.error, call.reason = last.outcome, last.error, last.reason
        else:
            call.outcome, call.error, call.reason = outcome, error, reason and as_reason(reason)
        call.seconds = round(monotonic() - self.began, 6)
        self.skill_key = self.skill_key or skill_key(call.skill)
        call.task_id, call.context_id = as_id(call.task_id), as_id(call.context_id)
        if self._spans:
            self._spans.end(call)
        log_outcome(call)
        self._on_end(self)


def log_outcome(call: LoggedCall) -> None:
    """Write a line that names the call. It leaves out the reason, which may quote the message."""
    level = logging.DEBUG if call.outcome in ("succeeded", "running") else logging.INFO
    if log.isEnabledFor(level):
        names = ("request_id", "trace_id", "source", "caller", "namespace", "skill", "outcome", "error")
        fields = {name: getattr(call, name) for name in names}
        agent_ids = [attempt.agent_id for attempt in call.attempts]
        log.log(
            level, "call", extra={"call_id": call.id, **fields, "agents": agent_ids, "ms": call.seconds * 1000 // 1}
        )


def as_reason(text: str) -> str:
    return storable(text if len(text) <= LONGEST_REASON else f"{text[: LONGEST_REASON - 1]}…", LONGEST_REASON)


def storable(text: str, longest: int = LONGEST_NAME) -> str:
    """Text from a stranger, cut to a length, with no character that a database or UTF-8 refuses."""
    text = text[:longest]
    return text if text.isprintable() else _UNSTORABLE.sub("\ufffd", text)


def as_id(text: str | None) -> str | None:
    return storable(text, _LONGEST_ID) if text else None
