"""The failover loop, which tries one replica after another for as long as that is safe."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from time import monotonic

from registry.calling.a2a.model import SendMessage
from registry.calling.attempt import Attempt
from registry.protocol.balancer import Balancer, FinishedCall
from registry.protocol.failover import Outcome
from registry.protocol.schemas import Match

MOST_REPEATS = 2  # a message that crashes agents must not bring down every replica


class Call(ABC):
    """One operation, sent until a replica answers it. The client and the gateway subclass this to choose replicas."""

    def __init__(self, balancer: Balancer, *, idempotent: bool = False) -> None:
        self.balancer, self.idempotent = balancer, idempotent
        self.attempts: list[Attempt] = []
        # The replicas from which the latest attempt's was chosen. It is empty if the caller chose the replica.
        self.siblings: Sequence[Match] = ()

    @abstractmethod
    async def next_attempt(self) -> Attempt | None:
        """Return an attempt at the next replica, or None if none is left. If there is no first replica, raise."""

    @abstractmethod
    def attempt_ended(self, attempt: Attempt, finished: FinishedCall) -> None:
        """Called after every attempt to deliver a message, even if the caller has left."""

    async def run_attempt(self, attempt: Attempt) -> None:
        await attempt.run()

    async def run(self) -> Attempt:
        """Return the attempt that decides the call: the last that may have started work, or else the last of all."""
        while attempt := await self.next_attempt():
            self.attempts.append(attempt)
            if not isinstance(attempt.operation, SendMessage):
                await self.run_attempt(attempt)
                is_unanswered = attempt.outcome in (Outcome.UNAVAILABLE, Outcome.BROKEN)
                if is_unanswered and not attempt.receiver.delivered:
                    continue  # it starts no work, so any replica that knows the task may answer
                break
            placement = self.balancer.begin(attempt.match, self.siblings, now=monotonic())
            try:
                await self.run_attempt(attempt)
            finally:
                outcome = None if attempt.found_full else attempt.outcome  # a full replica is not a failing one
                self.attempt_ended(attempt, self.balancer.finish(placement, outcome, now=monotonic()))
            if not self._may_fail_over(attempt):
                break
        return (self.started_attempts() or self.attempts)[-1]

    def started_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.may_have_started]

    def _may_fail_over(self, attempt: Attempt) -> bool:
        if not attempt.outcome or attempt.receiver.delivered:
            return False
        if not attempt.outcome.started:
            return True
        return self.idempotent and attempt.outcome.is_failure and len(self.started_attempts()) <= MOST_REPEATS
