"""The life cycle of an agent's samples: when each is due, and whether they hold the agent back. Pure."""

from collections.abc import Callable, Iterable
from datetime import datetime

import msgspec
from msgspec.structs import replace

from registry.domain.permissions import JWT_ID_PREFIX, SET_ADMIN_ID_PREFIX, Caller
from registry.domain.records import NEVER, AgentRecord, AgentState, PublishedCard, SampleState, TokenRecord, digest
from registry.protocol.samples import Sample, SampleResult

FAILURES_TO_GO_DOWN = 2
FIRST_RETRY = 5.0
_SECONDS_BETWEEN_PROMPTS = 60.0


def samples_by_id(agent: AgentRecord) -> dict[str, Sample]:
    """Return the samples under ids made from their content, so that editing one does not reset the others' state."""
    encoded = ((msgspec.json.encode(sample, order="sorted"), sample) for sample in agent.samples)
    return {f"{agent.id}.{digest(content)[:16]}": sample for content, sample in encoded}


def may_be_sent(agent: AgentRecord) -> bool:
    return _answers(agent) and not agent.not_ready


def is_held_back(agent: AgentRecord) -> bool:
    """Whether it answers its probe, but its samples keep it from new tasks."""
    return bool(agent.samples and agent.sample_verdict) and _answers(agent)


def has_right(agent: AgentRecord, tokens: Iterable[TokenRecord], now: datetime) -> bool:
    """Whether the token that declared the samples, or another of the agent's owner, may still call in its namespace."""
    if agent.samples_token_id.startswith((JWT_ID_PREFIX, SET_ADMIN_ID_PREFIX)):
        return True  # such tokens are not stored, and a JWT expires within minutes although its right lasts
    return any(
        Caller.of(token.id, token.name, token.owner, token.role, call_namespaces=token.call_namespaces).can_call(
            agent.namespace
        )
        for token in tokens
        if token.id == agent.samples_token_id or (token.owner == agent.owner and token.kind == "api")
        if not token.revoked and (token.expires_at is None or token.expires_at > now)
    )


def follow(before: AgentState | None, after: AgentState, card: PublishedCard | None, now: float) -> AgentState:
    """Update the state of an agent's samples after a write to the agent. `card` is the write's new card, if any."""
    agent = after.agent
    if not (agent.samples or after.samples or agent.sample_verdict):
        return after
    was = before.agent if before and before.agent.id == agent.id else None
    # Samples that are added to an agent in service do not take it out, unless they fail.
    is_in_service = was is not None and _answers(was) and not agent.sample_verdict
    known = {sample.id: sample for sample in after.samples}
    samples = [
        known.get(id) or SampleState(id, agent.id, agent.owner, NEVER, is_required=not is_in_service)
        for id in samples_by_id(agent)
    ]
    if not _answers(agent):
        samples = list(map(_start_over, samples))
    if was and was.card_digest != agent.card_digest:
        version = card.record.card.version if card and card.record.digest == agent.card_digest else None
        samples = [_with_new_card(sample, version, now) for sample in samples]
    elif was and (was.credential, was.samples_token_id) != (agent.credential, agent.samples_token_id):
        samples = [_prompt(sample, now) for sample in samples]
    if may_be_sent(agent):
        samples = [replace(sample, due_at=now) if sample.due_at == NEVER else sample for sample in samples]
    else:
        samples = [replace(sample, due_at=NEVER, claim=None) for sample in samples]
    return _with_verdict(after, samples)


def prompt(state: AgentState, now: float) -> AgentState:
    """Make the samples due early, as something may have changed.

    They cost money, so this works once a minute at most.
    """
    return _each(state, lambda sample: _prompt(sample, now))


def on_registration(state: AgentState, now: float) -> AgentState:
    """Require the samples to pass again, since a registration may come from a new process.

    They are only sent early if another process holds a lease for the URL, or if a file or a cluster manages the agent.
    Call this before the registration's lease starts.
    """
    if state.agent.leases or state.agent.managed_by:
        return prompt(state, now)
    return _each(replace(state, agent=replace(state.agent, sample_verdict="pending")), _start_over)


def send_now(state: AgentState, now: float) -> AgentState:
    return _each(state, lambda sample: sample if sample.claim else replace(sample, due_at=now))


def take_result(
    state: AgentState, claimed: SampleState, result: SampleResult, version: str, now: float, retry_after: float = 0.0
) -> AgentState:
    """End a claim, and set when the sample is next due. If the claim was lost, the result is ignored."""
    declared = samples_by_id(state.agent).get(claimed.id)

    def finish(sample: SampleState) -> SampleState:
        if not declared or (sample.id, sample.claim) != (claimed.id, claimed.claim):
            return sample
        sample = replace(sample, claim=None, result=result, card_version=version)
        if result.outcome == "passed":
            sample = replace(sample, is_required=False, failures=0, fault="", passed_at=now)
        elif result.outcome == "failed":
            sample = replace(sample, failures=sample.failures + 1, fault=result.reason or "")
        due_at = now + min(max(_pause(sample, result), retry_after), declared.every_seconds)
        is_prompted = sample.prompted_at > now - result.seconds
        return replace(sample, due_at=min(due_at, sample.prompted_at) if is_prompted else due_at)

    if result.outcome == "passed" and state.agent.verdict.guarded:
        state = replace(state, agent=replace(state.agent, was_proved=True))
    return _each(state, finish)


def _pause(sample: SampleState, result: SampleResult) -> float:
    if result.outcome == "passed":
        return NEVER
    if result.outcome != "failed":
        return FIRST_RETRY
    if sample.failures < FAILURES_TO_GO_DOWN:
        return 0.0
    return FIRST_RETRY * 2.0 ** min(sample.failures - FAILURES_TO_GO_DOWN, 30)


def _answers(agent: AgentRecord) -> bool:
    return agent.kind == "agent" and agent.verdict.outcome == "live" and not agent.lease_end


def _start_over(sample: SampleState) -> SampleState:
    return replace(sample, is_required=True, failures=0, fault="", due_at=NEVER, claim=None)


def _with_new_card(sample: SampleState, version: str | None, now: float) -> SampleState:
    """Require a sample to pass again if the card has a new version, and otherwise only send it early.

    Some cards change with every fetch, and must not keep their agents out of service.
    """
    if version is not None and sample.card_version in (version, None):
        return _prompt(replace(sample, card_version=version), now)
    return replace(_start_over(sample), card_version=version)


def _prompt(sample: SampleState, now: float) -> SampleState:
    is_first_try = sample.is_required and not sample.failures
    if is_first_try or sample.prompted_at > now:
        return sample
    at = max(now, sample.prompted_at + _SECONDS_BETWEEN_PROMPTS)
    return replace(sample, prompted_at=at, due_at=sample.due_at if sample.claim else min(sample.due_at, at))


def _each(state: AgentState, change: Callable[[SampleState], SampleState]) -> AgentState:
    return replace(state, samples=tuple(map(change, state.samples)))


def _with_verdict(state: AgentState, samples: Iterable[SampleState]) -> AgentState:
    samples, agent = tuple(samples), replace(state.agent, sample_verdict="", sample_reason="")
    if failed := [sample for sample in samples if sample.failures >= FAILURES_TO_GO_DOWN]:
        reason = f"It answers its probe, but fails a sample: {failed[0].fault}. Its owner can see what it answered."
        agent = replace(agent, sample_verdict="failed", sample_reason=reason)
    elif required := [sample for sample in samples if sample.is_required]:
        results = (sample.result for sample in required if sample.result)
        delay = next((result.reason for result in results if result.outcome in ("busy", "not_sent")), None)
        reason = "It is waiting for its samples to pass" + (f", but {delay}." if delay else ".")
        agent = replace(agent, sample_verdict="pending", sample_reason=reason)
    return replace(state, agent=agent, samples=samples)
