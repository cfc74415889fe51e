"""Sends one sample to one endpoint through the call engine, and judges what comes back."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Literal, NamedTuple
from uuid import uuid4

import msgspec

from registry.call_log.open_call import storable
from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.model import ACTIVE, INTERRUPTED, CancelTask, Message, Part, SendMessage
from registry.calling.attempt import Attempt
from registry.calling.results import kind_of
from registry.cards import Card
from registry.domain.entry import Entry
from registry.domain.expectations import Answer, excerpt, find_fault, read_json
from registry.domain.records import AgentRecord, CardRecord
from registry.outbound.client import OutboundClient
from registry.protocol.samples import SAMPLE_MARK, Sample
from registry.protocol.schemas import Match, Skill
from registry.settings import MIB

_CANCEL_SECONDS = 5.0
_LARGEST_DATA = MIB  # decoded JSON can take a hundred times its size


class Finding(NamedTuple):
    outcome: Literal["passed", "failed", "busy", "not_sent"]
    reason: str | None = None  # anyone may read it, so it quotes neither the sample nor the agent
    reply: str | None = None
    retry_after: float = 0.0


def match_of(agent: AgentRecord, card: Card) -> Match:
    """Make the match for a sample. A message names no skill, so the call log files it under the agent's first."""
    skill = card.skills[0] if card.skills else Skill("", "")
    return Entry.of(agent, CardRecord("", card, ())).to_match(skill, agent.verdict.endpoints[0])


def attempt_of(
    outbound: OutboundClient, agent: AgentRecord, match: Match, sample: Sample, headers: Mapping[str, str] = {}
) -> Attempt:
    parts = [Part(text=sample.send)] if sample.send.strip() else []
    parts += [] if sample.data is None else [Part(data=sample.data)]
    mark = {SAMPLE_MARK: True}
    operation = SendMessage(Message(str(uuid4()), "user", parts, metadata=mark), metadata=mark)
    if agent.context_header:
        headers = {agent.context_header: str(uuid4()), **headers}
    channel = outbound.channel(
        match.endpoint, agent.endpoint_reach, headers=headers, extensions=match.required_extensions
    )
    return Attempt(match, channel, operation, wants_task_id=True)


async def run_sample(attempt: Attempt, sample: Sample, default_timeout: float) -> Finding:
    """Send a sample and judge the answer. A task left open is canceled, since nobody will come back for it."""
    fold, seconds = attempt.fold, sample.timeout_seconds or default_timeout
    try:
        async with asyncio.timeout(seconds):
            await attempt.run()
    except TimeoutError:
        if fold.is_task and fold.state == "submitted":
            return Finding("busy", f"it had not begun the task after {seconds:g} s")
        return Finding("failed", f"it did not finish within {seconds:g} s", _shown(_answer_of(attempt).words))
    finally:
        if fold.is_task and fold.task_id and fold.state in (*ACTIVE, *INTERRUPTED):
            with suppress(A2aError, TimeoutError):
                async with asyncio.timeout(_CANCEL_SECONDS):
                    await attempt.ask(CancelTask)
    if attempt.error:
        return _judge_error(attempt.error)
    answer = _answer_of(attempt)
    fault = find_fault(sample.expect, answer)
    return Finding("failed" if fault else "passed", fault, _shown(answer.words))


def _answer_of(attempt: Attempt) -> Answer:
    fold, content = attempt.fold, attempt.fold.whole()
    encoded = [msgspec.json.encode(part.data) for part in content.attachments if part.data is not msgspec.UNSET]
    data = [] if sum(map(len, encoded)) > _LARGEST_DATA else [read_json(part) for part in encoded]
    # If the task has not completed, its status holds what matters: the question, or what went wrong.
    texts = [content.text] if fold.state == "completed" else dict.fromkeys([fold.status_text, content.text])
    return Answer(fold.state, "\n".join(filter(None, texts)), data)


def _judge_error(error: A2aError) -> Finding:
    status, has_started = error.http_status, error.outcome.started
    if error.network and not has_started:
        # Only the probe can tell a dead agent from a fault in our own network.
        return Finding("not_sent", error.summary)
    if status == HTTPStatus.TOO_MANY_REQUESTS or (status == HTTPStatus.SERVICE_UNAVAILABLE and not has_started):
        return Finding("busy", f"it is busy, and answered {status}", retry_after=error.retry_after or 0.0)
    if error.summary.startswith("gRPC RESOURCE_EXHAUSTED"):
        return Finding("busy", "it is busy, and answered RESOURCE_EXHAUSTED")
    if error.network:
        return Finding("failed", error.summary)
    return Finding("failed", f"the call ended with the error {kind_of(error)}", _shown(error.summary))


def _shown(reply: str) -> str | None:
    start = excerpt(reply)
    return storable(start, len(start)) or None
