"""The errors that the server raises and the client raises again. Each message says what to do next."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import Any

from registry.protocol.schemas import Candidate, ProblemDetails


class RegistryError(Exception):
    code = "registry_error"
    status = 500
    request_id: str | None = None  # finds the call in the call log, or the request in the registry's log

    def __init__(
        self,
        detail: str,
        *,
        code: str | None = None,
        suggestions: Sequence[str] = (),
        agents: Sequence[dict[str, str | None]] = (),
        candidates: Sequence[Candidate] = (),
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.suggestions = list(suggestions)
        self.agents = list(agents)
        self.candidates = list(candidates)
        self.retry_after = retry_after

    def to_problem(self) -> ProblemDetails:
        title = HTTPStatus(self.status).phrase
        return ProblemDetails(
            title, self.status, self.code, self.detail, self.suggestions, self.agents, self.candidates
        )

    @staticmethod
    def from_problem(problem: ProblemDetails, *, retry_after: float | None = None) -> "RegistryError":
        """Return the most specific error for a reply, by its code or else by its status."""
        kinds = list(_descendants(RegistryError))
        fitting = [kind for kind in kinds if kind.code == problem.code]
        fitting += [kind for kind in kinds if kind.status == problem.status != RegistryError.status]
        kind = fitting[0] if fitting else RegistryError
        error = kind(
            problem.detail,
            code=problem.code,
            suggestions=problem.suggestions,
            agents=problem.agents,
            candidates=problem.candidates,
            retry_after=retry_after,
        )
        error.status = problem.status
        return error


def _descendants(kind: type[RegistryError]) -> Iterator[type[RegistryError]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


class InvalidRequest(RegistryError):
    code, status = "invalid_request", 400


class Unauthorized(RegistryError):
    code, status = "unauthorized", 401


class Forbidden(RegistryError):
    code, status = "forbidden", 403


class NotFound(RegistryError):
    code, status = "not_found", 404


class UnknownLease(NotFound):
    code = "unknown_lease"


class UnknownSkill(NotFound):
    """No visible agent offers the skill. `suggestions` holds near ids."""

    code = "unknown_skill"


class NoLiveAgent(NotFound):
    """Agents offer the skill, but none can be handed out. `agents` says why each is out."""

    code = "no_live_agent"


class NoMatch(NotFound):
    """No skill fits the question. `candidates` describes the nearest, and `suggestions` those not found unfit."""

    code = "no_match"


class RequestTimeout(RegistryError):
    code, status = "request_timeout", 408


class Conflict(RegistryError):
    code, status = "conflict", 409


class RevisionGone(RegistryError):
    code, status = "revision_gone", 410


class TooLarge(RegistryError):
    code, status = "too_large", 413


class AddressNotAllowed(RegistryError):
    code, status = "address_not_allowed", 422


class RateLimited(RegistryError):
    code, status = "rate_limited", 429


class RegistryUnavailable(RegistryError):
    code, status = "registry_unavailable", 503


class ConfigurationError(RegistryError):
    """A setting, or what it points at, keeps a process from starting."""

    code = "configuration_error"


class CallFailed(RegistryError):
    """An agent could not be called, or its reply was lost. If a task was made, `handle` leads back to it."""

    code = "call_failed"
    may_have_started = True  # False only if the message certainly reached no agent's code
    data: Any = None  # the `data` of the agent's A2A error
    task_id: str | None = None
    context_id: str | None = None
    handle: str | None = None


class TaskFailed(CallFailed):
    """The agent answered, and its task failed or was rejected or canceled. `reply` holds what it said."""

    code = "task_failed"
    reply: Any = None
