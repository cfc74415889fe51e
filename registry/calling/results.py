"""Translates how an attempt went into the outcomes of the call log and of usage."""

from registry.calling.a2a.errors import REASONS, A2aError, ErrorCode
from registry.calling.attempt import Attempt
from registry.protocol.calls import Result
from registry.protocol.errors import RegistryError
from registry.protocol.failover import Outcome

_OUTCOMES = {
    Outcome.SUCCESS: "succeeded",
    Outcome.FAILED: "failed",
    Outcome.BROKEN: "failed",
    Outcome.BAD_MESSAGE: "rejected",
    Outcome.UNAVAILABLE: "not_delivered",
    Outcome.DECLINED: "not_delivered",
}


def result_of(attempt: Attempt) -> Result:
    """Return an attempt's result.

    Its reason quotes no reply that is not A2A, which may come from some other service.
    """
    if error := attempt.error:
        return Result(outcome=_OUTCOMES[error.outcome], error=kind_of(error), reason=error.summary)
    if attempt.outcome is None:
        return Result(outcome="running")
    if attempt.outcome is Outcome.SUCCESS:
        return Result(outcome="succeeded")
    fold = attempt.fold
    return Result(outcome=_OUTCOMES[attempt.outcome], error=f"task_{fold.state}", reason=fold.status_text or None)


def result_of_error(error: BaseException, *, may_have_started: bool) -> Result:
    """Return the result of a call that ended without an agent's answer, by our own refusal or the caller's leaving."""
    if not isinstance(error, Exception):  # it was cancelled
        return Result(outcome="abandoned")
    if isinstance(error, RegistryError):
        kind, reason, is_callers_fault = error.code, error.detail, error.status in (400, 413)
    elif isinstance(error, A2aError):
        kind, reason, is_callers_fault = kind_of(error), error.summary, error.outcome is Outcome.BAD_MESSAGE
    else:
        kind, reason, is_callers_fault = "internal_error", None, False
    outcome = "failed" if may_have_started else "rejected" if is_callers_fault else "not_delivered"
    return Result(outcome=outcome, error=kind, reason=reason)


def kind_of(error: A2aError) -> str:
    """Return the error's kind, from a small fixed set that never includes the agent's own words."""
    if error.network:
        return f"network_{error.network}"
    if error.code != ErrorCode.INTERNAL_ERROR and error.code in REASONS:
        return REASONS[error.code].lower()
    if error.http_status and error.http_status >= 300:
        return f"http_{error.http_status}"
    return "reply_lost" if error.outcome is Outcome.BROKEN else "agent_error"
