"""Builds the error that the caller gets for a failed call."""

from collections.abc import Callable, Sequence

from registry.calling.a2a.errors import A2aError, ErrorCode
from registry.calling.a2a.serving import error_info
from registry.calling.attempt import Attempt
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Match

Advise = Callable[[Match], str]  # explains a replica's 401 or 403

SERVER_ERROR = -32000  # JSON-RPC's code for an error of the server's own


def own_error_info(code: str) -> dict[str, object]:
    return error_info(code.upper(), "agent-registry")


def failure_of(attempts: Sequence[Attempt], decisive: Attempt, advise: Advise, *, names_replicas: bool) -> A2aError:
    """Return the call's error. It keeps the agent's code, data and `Retry-After`, but not its HTTP status."""
    error = decisive.error
    assert error
    causes = ". ".join(_cause(attempt, advise, is_named=names_replicas) for attempt in attempts)
    is_own_refusal = error.outcome is Outcome.BAD_MESSAGE or (
        error.outcome is Outcome.DECLINED and not error.http_status
    )
    if is_own_refusal and error.code != ErrorCode.INTERNAL_ERROR:  # pass it on unchanged, for the caller to act on
        failure = A2aError(error.message, error.code, data=error.data)
    elif decisive.may_have_started:
        failure = A2aError(f"The call failed. {causes}. It may have started work.", error.code, data=error.data)
    else:
        return _not_delivered([attempt.error for attempt in attempts if attempt.error], causes)
    failure.retry_after = error.retry_after
    return failure


def _not_delivered(errors: Sequence[A2aError], causes: str) -> A2aError:
    given = errors[-1].data
    data = [own_error_info("not_delivered"), *(given if isinstance(given, list) else [] if given is None else [given])]
    status = 429 if all(error.http_status == 429 for error in errors) else None
    failure = A2aError(f"No agent took the call. {causes}.", SERVER_ERROR, data=data, http_status=status)
    failure.retry_after = min((error.retry_after for error in errors if error.retry_after is not None), default=None)
    return failure


def _cause(attempt: Attempt, advise: Advise, *, is_named: bool) -> str:
    """Describe one attempt's failure. `is_named` says whether the caller may learn the replica's name and host."""
    who, error = f"{attempt.match.name!r} ({attempt.match.agent_id})" if is_named else "A replica", attempt.error
    if not error:
        return f"{who}: its task failed"
    if not is_named and error.network and not attempt.may_have_started:
        return f"{who}: it could not be reached"
    advice = f"; {advise(attempt.match)}" if error.http_status in (401, 403) else ""
    # Never quote a reply that is not A2A. The endpoint may be some other service, which the caller cannot reach itself.
    return f"{who}: {error.summary}{advice}"
