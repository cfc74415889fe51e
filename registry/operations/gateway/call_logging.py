"""Reports each step of one gateway request to the call log."""

from collections.abc import Mapping
from typing import Any, get_args

from registry.call_log.open_call import OpenCall
from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.model import TaskEvent
from registry.calling.attempt import Attempt
from registry.calling.results import result_of, result_of_error
from registry.domain.permissions import Caller
from registry.operations.calls import Calls, request_id
from registry.protocol.calls import REQUEST_ID, MessageMethod, Result
from registry.protocol.schemas import Match

_MESSAGE_METHODS = get_args(MessageMethod)


class CallLogging:
    """Logs messages, and requests that were refused before they were read.

    Other requests only update their task's call.
    """

    def __init__(
        self, calls: Calls, caller: Caller, namespace: str, skill: str, trace_headers: Mapping[str, str]
    ) -> None:
        self._calls, self._caller, self._target = calls, caller, (namespace, skill)
        self._trace_headers = trace_headers
        self._is_logged = True
        self._method: str | None = None
        self._call: OpenCall | None = None
        self._decisive: Attempt | None = None
        self._reply: TaskEvent | None = None
        self._has_left = self._has_task = False

    def read(self, method: str) -> None:
        """Note the request's A2A method, by its name in 1.0. It is empty if the request names none."""
        self._is_logged = not method or method in _MESSAGE_METHODS
        self._method = method or None

    def begin(self) -> None:
        """Note that the request is valid, and will be placed on a replica."""
        if self._is_logged:
            self._call = self._begin()

    def queued(self, seconds: float) -> None:
        if self._call:
            self._call.logged.queued_seconds = round(self._call.logged.queued_seconds + seconds, 6)

    def context_moved(self, reason: str) -> None:
        if self._call:
            self._call.logged.context_moved = reason

    def begin_attempt(self, match: Match) -> Mapping[str, str]:
        """Return the headers to add for the agent."""
        if self._call:
            return self._call.begin_attempt(match)
        return {REQUEST_ID: known} if (known := request_id.get()) else {}

    def end_attempt(self, attempt: Attempt) -> None:
        if self._call and attempt.outcome:  # otherwise it ends when the call does, with the same result
            self._call.end_attempt(result_of(attempt))

    def decide(self, attempt: Attempt, reply: TaskEvent | None) -> None:
        """Note the attempt that decides the call. The caller gets its error, or else this reply."""
        self._decisive, self._reply = attempt, reply

    def caller_left(self) -> None:
        self._has_left = True

    def caller_has_task(self) -> None:
        """Note that the caller has the task's id and will follow it, so cutting the relay short is no failure."""
        self._has_task = True

    def end(self, error: BaseException | None, facts: Mapping[str, Any]) -> None:
        """End the call. `facts` are what the error tells the caller, and are empty if there is no error."""
        decisive, reply = self._decisive, self._reply
        if not self._is_logged:
            if decisive and reply and reply.task_id:
                self._calls.log.task_seen(self._caller.owner, reply.task_id, result_of(decisive))
            return
        if decisive and (decisive.error or not error):
            result = result_of(decisive)
        elif not error:
            result = Result(outcome="succeeded")
        elif self._has_task:
            result = Result(outcome="running")
        elif self._has_left:
            result = Result(outcome="abandoned")
        else:
            result = result_of_error(error, may_have_started=facts["mayHaveStarted"])
            if self._call and isinstance(error, A2aError) and result.outcome == "rejected":
                result.outcome = "not_delivered"  # the message was valid, but its task's replica is gone
        call = self._call or self._begin()
        call.logged.task_id = reply.task_id if reply else facts.get("taskId")
        call.logged.context_id = reply.context_id if reply else facts.get("contextId")
        self._calls.end(self._caller, call, result)

    def _begin(self) -> OpenCall:
        return self._calls.log.begin(
            self._caller.owner,
            *self._target,
            method=self._method,
            request_id=request_id.get(),
            trace_headers=self._trace_headers,
        )
