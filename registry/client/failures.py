"""Builds the error for a failed call, with its cause, whether work may have started, and its task."""

from collections.abc import Sequence
from typing import Any

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.attempt import Attempt
from registry.client.gateway import is_through_gateway
from registry.client.handles import handle_of
from registry.protocol.calls import REQUEST_ID
from registry.protocol.errors import CallFailed, TaskFailed

_NOT_DELIVERED = "No agent took the call. "  # the gateway's own error starts with the same words
_NOT_REPEATED = " It may have started work, so no other agent was tried. If repeating is safe, pass `idempotent=True`."


def not_delivered(attempts: Sequence[Attempt]) -> CallFailed:
    errors = {attempt.match.agent_id: (attempt, attempt.error) for attempt in attempts if attempt.error}.values()
    causes = ". ".join(f"{_name(attempt)}: {_cause(attempt, error)}" for attempt, error in errors)
    waits = [error.retry_after for _, error in errors if error.retry_after is not None]
    failure = CallFailed(f"{_NOT_DELIVERED}{causes.replace(_NOT_DELIVERED, '')}.", retry_after=min(waits, default=None))
    failure.__cause__ = attempts[-1].error
    return _with_details(attempts[-1], failure, started=False)


def call_failed(attempt: Attempt, error: A2aError, *, could_repeat: bool = False) -> CallFailed:
    task = f" (task {attempt.fold.task_id})" if attempt.fold.task_id else ""
    cause = _cause(attempt, error)
    if is_through_gateway(attempt.match):  # its error is a whole sentence, whose first and last words are ours too
        cause = cause.removeprefix("The call failed. ").removesuffix(". It may have started work" * could_repeat)
    detail = f"The call to {_name(attempt)}{task} failed: {cause}."
    failure = CallFailed(detail + _NOT_REPEATED * could_repeat, retry_after=error.retry_after)
    failure.__cause__ = error
    return _with_details(attempt, failure, started=error.outcome.started)


def task_failed(attempt: Attempt, reply: Any) -> CallFailed:
    fold = attempt.fold
    ending = "failed" if fold.state == "failed" else f"was {fold.state}"
    failure = TaskFailed(
        f"The task at {_name(attempt)} {ending}: {fold.status_text or reply.text or 'It gave no reason.'}"
    )
    failure.reply = reply
    return _with_details(attempt, failure, started=True)


def timed_out(attempt: Attempt, seconds: float | None) -> CallFailed:
    task = f"task {attempt.fold.task_id}".strip()
    advice = "Pass a longer `timeout` next time."
    detail = f"{_name(attempt)} did not finish within {seconds:g} s, and its {task} may still be running. {advice}"
    return _with_details(attempt, CallFailed(detail, code="call_timeout"), started=True)


def _name(attempt: Attempt) -> str:
    if is_through_gateway(attempt.match):
        return f"{attempt.match.skill.id!r} through the gateway ({attempt.channel.endpoint.url.partition('/call/')[0]})"
    return f"{attempt.match.name!r} ({attempt.match.endpoint.url})"


def _cause(attempt: Attempt, error: A2aError) -> str:
    if error.http_status in (401, 403) and not is_through_gateway(attempt.match):
        or_else = ", or a token that may call through the gateway" if attempt.match.restricted else ""
        return f"{error}; give the client a credential for it with `credentials=`{or_else}"
    if error.code == ErrorCode.EXTENSION_SUPPORT_REQUIRED:
        return f"{error}; if you follow it, name it in `extensions=`"
    if error.code == ErrorCode.TASK_NOT_FOUND:
        return f"{error}; the agent may have restarted, or may not store its tasks"
    return str(error)


def _with_details(attempt: Attempt, failure: CallFailed, *, started: bool) -> CallFailed:
    failure.may_have_started, failure.data = started, attempt.error and attempt.error.data
    failure.request_id = attempt.channel.headers.get(REQUEST_ID)
    if task_id := attempt.fold.task_id:
        failure.task_id, failure.context_id = task_id, attempt.fold.context_id or None
        failure.handle = handle_of(attempt.match, task_id, attempt.fold.context_id)
    return failure
