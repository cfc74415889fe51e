"""Reports one direct call to the registry: its counts and, unless it succeeded, its details."""

from time import monotonic, time
from typing import Any

from registry.calling.a2a.writing import method_of
from registry.calling.attempt import Attempt
from registry.calling.results import result_of
from registry.client.cache import ResolveKey
from registry.client.reports import Reporter
from registry.client.tracing import trace_headers
from registry.protocol.balancer import FinishedCall
from registry.protocol.calls import (
    LONGEST_CALL,
    LONGEST_NAME,
    MOST_ATTEMPTS,
    ReportedAttempt,
    ReportedCall,
    Result,
    decisive,
    new_id,
    trace_id_of,
)
from registry.protocol.errors import RegistryError
from registry.protocol.schemas import EVERY_NAMESPACE


class CallReport:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter, self._began = reporter, monotonic()
        self.request_id = new_id(time())
        self._attempts: list[Attempt] = []
        self._results: list[tuple[FinishedCall, Result]] = []

    def add(self, attempt: Attempt, finished: FinishedCall) -> None:
        self._attempts.append(attempt)
        self._results.append((finished, result_of(attempt)))

    def end(self, error: BaseException | None) -> None:
        """Report the call. `error` is what cut it short, if anything did, such as its timeout or a cancellation."""
        if not self._results:
            return
        results = [result for _, result in self._results]
        if error and results[-1].outcome == "running":
            kind = error.code if isinstance(error, RegistryError) else None
            results[-1].end_as(Result(outcome="abandoned", error=kind))
        self._reporter.count_call(self._results, self._seconds())
        answer = decisive(results)
        if answer.outcome not in ("succeeded", "running"):
            attempt = next(tried for tried, result in zip(self._attempts, results, strict=True) if result is answer)
            self._report_failure(
                answer,
                namespace=attempt.match.namespace,
                skill=attempt.match.skill.id,
                method=method_of(attempt.operation),
                task_id=attempt.fold.task_id[:LONGEST_NAME] or None,
                context_id=attempt.fold.context_id[:LONGEST_NAME] or None,
            )

    def found_no_agent(self, query: ResolveKey, refusal: RegistryError) -> None:
        """Report a call that found no agent.

        A question in words is not reported, as it may be as private as a message.
        """
        asked = dict(query)
        if (skill := asked.get("skill")) and not self._results:
            namespace = next((name for name in asked.get("namespace", ()) if name != EVERY_NAMESPACE), None)
            self._reporter.count_call_with_no_agent(skill, namespace, self._seconds())
            self._report_failure(Result(outcome="not_delivered", error=refusal.code), namespace=namespace, skill=skill)

    def _report_failure(self, answer: Result, *, skill: str, **fields: Any) -> None:
        attempts = [
            ReportedAttempt(finished.match.agent_id, result.outcome, result.error, min(finished.seconds, LONGEST_CALL))  # type: ignore[arg-type]
            for finished, result in self._results[-MOST_ATTEMPTS:]
        ]
        call = ReportedCall(
            request_id=self.request_id,
            skill=skill[:2048],
            outcome=answer.outcome,  # type: ignore[arg-type]
            error=answer.error,
            seconds=self._seconds(),
            trace_id=trace_id_of(trace_headers()),
            attempts=attempts,
            **fields,
        )
        self._reporter.report_failure(call)

    def _seconds(self) -> float:
        return min(round(monotonic() - self._began, 6), LONGEST_CALL)
