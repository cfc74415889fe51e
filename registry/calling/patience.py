"""Decides how long polls may keep failing before their task counts as lost."""

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.fold import Fold
from registry.calling.a2a.model import may_be_reused
from registry.calling.limits import ReplyTooLarge
from registry.protocol.failover import Outcome

POLL_SECONDS = 30.0  # the time limit for one poll
OUTAGE_SECONDS = 300.0  # the agent, or a proxy in front of it, is overloaded or has an internal error
RESTART_SECONDS = 30.0  # nothing is at the URL, or the credential is refused
REFUSAL_SECONDS = 5.0  # the agent does not know the task, or its reply cannot be read
FALLBACK_SECONDS = 2.0  # another replica may repeat the work, or a stream has ended well and brought an answer


def patience_for(error: A2aError, fold: Fold, *, has_fallback: bool) -> float:
    has_restarted = error.network == "refused" or error.code == ErrorCode.TASK_NOT_FOUND
    # An agent with sequential ids reuses them after a restart, so another poll could return another caller's task.
    if isinstance(error, ReplyTooLarge) or (
        has_restarted and may_be_reused(fold.task_id) and may_be_reused(fold.context_id)
    ):
        return 0.0
    if error.http_status == 429 or error.retry_after:  # the agent is alive, so its task still exists
        return OUTAGE_SECONDS
    if has_fallback:
        return FALLBACK_SECONDS
    if error.http_status in (None, 401, 403, 404) and not error.outcome.started:
        return RESTART_SECONDS
    if error.code != ErrorCode.INTERNAL_ERROR or error.outcome is Outcome.BAD_MESSAGE:
        return REFUSAL_SECONDS
    return OUTAGE_SECONDS
