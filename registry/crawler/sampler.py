"""Claims the samples that are due, and sends them. It shares no queue or budget with the checks, so it delays none."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from registry import descriptors
from registry.call_log.writer import CallLog
from registry.capacity.slots import Slots
from registry.crawler.sample_call import Finding, attempt_of, match_of, run_sample
from registry.credentials.channels import authorize
from registry.credentials.errors import CredentialError
from registry.credentials.vault import Vault
from registry.directory.held_addresses import HeldAddresses
from registry.domain import sampling
from registry.domain.records import AgentRecord, SampleState
from registry.fairness import Shares
from registry.outbound.client import OutboundClient
from registry.protocol.calls import Result
from registry.protocol.errors import RateLimited, RegistryError, RegistryUnavailable
from registry.protocol.samples import Sample, SampleResult
from registry.protocol.schemas import Match
from registry.store.database import Database
from registry.store.samples import CLAIM_SECONDS, SampleClaim, claim_samples, extend_claims
from registry.store.writer import Commit, Writer
from registry.timeouts import wait_at_most

log = logging.getLogger(__name__)

# Returns the headers that tell an agent that the registry is calling it, and for which owner.
Identify = Callable[[str, Match], dict[str, str]]

_TOGETHER = 12
_MOST_IN_FLIGHT = 4000
_SLOT_WAIT = 60.0
_LOGGED: dict[str, tuple[str, str | None]] = {
    "passed": ("succeeded", None),
    "failed": ("failed", "sample_failed"),
    "busy": ("not_delivered", "busy"),
    "not_sent": ("not_delivered", "unreachable"),
}


class Sampler:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        outbound: OutboundClient,
        vault: Vault,
        slots: Slots,
        call_log: CallLog,
        identify: Identify,
    ) -> None:
        self._database, self._writer, self._outbound, self._clock = database, writer, outbound, database.clock
        self._vault, self._slots, self._call_log, self._identify = vault, slots, call_log, identify
        self._held_addresses = HeldAddresses(database, outbound.policy)
        self._running: dict[asyncio.Task[None], SampleState] = {}
        self._capacity = min(_MOST_IN_FLIGHT, descriptors.for_requests() // 4)
        self._shares = Shares(self._capacity)
        self._woken = asyncio.Event()
        writer.listeners.append(self._on_commit)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as loops:
                loops.create_task(self._start_due())
                loops.create_task(self._keep_claiming())
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)

    async def step(self) -> int:
        """Start some samples that are due, and return how many."""
        full = {state.owner for state in self._running.values() if not self._shares.has_room(state.owner)}
        room = min(_TOGETHER, self._capacity - len(self._running))
        claims = await claim_samples(self._database, self._clock(), room, skip=full) if room else []
        # A claim of our own can expire while the database is away. Its sample is still running, and is not sent again.
        running = {state.id: task for task, state in self._running.items()}
        for claim in claims:
            if (task := running.get(claim.state.id)) and claim.previous_claim == self._running[task].claim:
                self._running[task] = claim.state
                continue
            task = asyncio.create_task(self._run_claim(claim))
            self._running[task] = claim.state
            self._shares.take(claim.state.owner, greed=self._capacity)
            task.add_done_callback(lambda done: self._shares.release(self._running.pop(done).owner))
        return len(claims)

    async def keep_claims(self) -> None:
        """Extend the claims of running samples.

        A sample whose claim is lost is canceled, since its agent has gone or changed, or another crawler is sending it.
        """
        if running := dict(self._running):
            held = await extend_claims(self._database, running.values(), self._clock())
            for task, state in running.items():
                if (state.id, state.claim) not in held and self._running.get(task) is state and not task.cancelling():
                    task.cancel()

    async def settle(self) -> None:
        """Send samples until none is due or running."""
        while await self.step() or self._running:
            await asyncio.gather(*self._running, return_exceptions=True)

    async def _start_due(self) -> None:
        while True:
            self._woken.clear()
            started = 0
            with suppress(RegistryUnavailable):
                started = await self.step()
            # An even pace leaves CPU time for the API and the probes.
            await asyncio.sleep(started / self._database.settings.check_rate)
            if started < _TOGETHER:
                await wait_at_most(self._woken, self._database.dialect.poll_seconds)

    async def _keep_claiming(self) -> None:
        while True:
            await asyncio.sleep(CLAIM_SECONDS / 6)
            with suppress(RegistryUnavailable):
                await self.keep_claims()

    async def _run_claim(self, claim: SampleClaim) -> None:
        agent, began = claim.agent, self._clock()
        if not (sample := sampling.samples_by_id(agent).get(claim.state.id)) or not sampling.may_be_sent(agent):
            return  # a node of an earlier release changed the agent. The next write corrects the schedule
        try:
            finding = _obstacle(claim) or await self._send(claim, sample)
        except RateLimited:
            finding = Finding("busy", "it runs as many tasks as its `max_tasks` allows")
        except CredentialError:  # its probe gives the cause
            finding = Finding("not_sent", "they are not sent while its credential cannot be used")
        except RegistryError:
            finding = Finding("not_sent", "the registry cannot send them just now")
        except Exception:
            log.exception("sample not sent", extra={"agent_id": agent.id})
            finding = Finding("not_sent", "the registry failed to send them. Its log says why")
        now, task = self._clock(), asyncio.current_task()
        assert task is not None
        seconds = round(now - began, 3)
        result = SampleResult(finding.outcome, self._clock.date(now), seconds, finding.reason, finding.reply)
        decide = partial(
            sampling.take_result,
            claimed=self._running[task],
            result=result,
            version=claim.card.version,
            now=now,
            retry_after=finding.retry_after,
        )
        is_news = finding.outcome == "failed" or claim.state.is_required or claim.state.failures
        with suppress(RegistryError):  # the agent was removed; or the database is away, and the claim will expire
            await self._writer.edit(agent, "crawler", "sample", decide, deferred=not is_news)
        if finding.outcome == "failed":
            self._woken.set()

    async def _send(self, claim: SampleClaim, sample: Sample) -> Finding:
        agent, match = claim.agent, match_of(claim.agent, claim.card)
        credential = await self._vault.read(agent)
        if credential:
            await credential.require_usable()
        async with self._slots.for_sample(agent, _SLOT_WAIT):
            call = self._call_log.begin(agent.owner, agent.namespace, match.skill.id, sample=True)
            headers = {**call.begin_attempt(match), **self._identify(agent.owner, match)}
            try:
                attempt = attempt_of(self._outbound, agent, match, sample, headers)
                attempt.channel.router = self._held_addresses.guard(agent, attempt.channel.router)
                if credential:
                    authorize(attempt.channel, partial(self._vault.open, credential.record), self._clock)
                finding = await run_sample(attempt, sample, self._database.settings.call_timeout)
            except BaseException:
                call.end(Result(outcome="abandoned"))
                raise
        outcome, error = _LOGGED[finding.outcome]
        call.logged.task_id, call.logged.context_id = attempt.fold.task_id, attempt.fold.context_id
        call.end(Result(outcome=outcome, error=error, reason=finding.reason))
        return finding

    async def _on_commit(self, commit: Commit) -> None:
        if any(isinstance(change.after, AgentRecord) and change.after.samples for change in commit.changes):
            self._woken.set()


def _obstacle(claim: SampleClaim) -> Finding | None:
    agent = claim.agent
    if not claim.has_right:
        reason = "they are not sent: the token that declared them can no longer call in this namespace"
        return Finding("not_sent", f"{reason}. Declare them again with one that can")
    if agent.is_contested:
        return Finding("not_sent", "they are not sent while another owner holds its endpoint")
    if agent.degraded and agent.degraded.cause == "busy":
        return Finding("busy", "it is too busy to answer its probe")
    return None
