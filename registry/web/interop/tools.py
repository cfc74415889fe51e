"""The questions that a model or another agent asks the registry, and answers short enough for a model's context."""

from typing import Annotated, Any, TypeVar
from uuid import uuid4

import msgspec
from msgspec import Meta, Struct

from registry.calling.a2a.decoding import decoded
from registry.calling.a2a.errors import A2aError
from registry.calling.a2a.fold import Fold
from registry.calling.a2a.model import INTERRUPTED, UNSUCCESSFUL, Message, Part, SendMessage
from registry.calling.a2a.reading import JsonObject
from registry.domain.filters import Filters, Text
from registry.domain.permissions import Caller
from registry.operations import Operations
from registry.protocol.errors import CallFailed, InvalidRequest, NoLiveAgent, TaskFailed
from registry.protocol.schemas import EVERY_NAMESPACE, Hit, Match, explain

Q = TypeVar("Q", bound="Tool")
ToolLimit = Annotated[int, Meta(ge=1, le=20, description="The most agents to return.")]

_LONGEST_TEXT, _MOST_SKILLS, _MOST_EXAMPLES = 300, 25, 3


class Tool(Struct, frozen=True, forbid_unknown_fields=True):
    """A question's docstring is what a model reads about its tool."""

    @classmethod
    def read(cls: type[Q], arguments: Any) -> Q:
        try:
            return msgspec.convert(arguments, cls, strict=False)  # models quote numbers, and protobuf has only floats
        except (msgspec.ValidationError, UnicodeError) as error:
            advice = f"It takes: {', '.join(cls.__struct_fields__)}."
            raise InvalidRequest(f"The arguments are wrong: {explain(error)}. {advice}") from None

    async def answer(self, operations: Operations, caller: Caller) -> JsonObject:
        raise NotImplementedError


class ResolveSkill(Tool, frozen=True):
    """Get the address of a live A2A agent for a skill whose id or name you know. Call the first agent; the others
    are fallbacks. If you know only what needs doing, use search_agents."""

    skill: Annotated[Text, Meta(description="The skill's id or name. Case and separators do not matter.")]
    namespace: Annotated[str, Meta(max_length=63, description="Where to look, if not in yours. `*` is all.")] = ""
    limit: ToolLimit = 3

    async def answer(self, operations: Operations, caller: Caller) -> JsonObject:
        filters = Filters(skill=self.skill, namespace=(self.namespace,) if self.namespace else ())
        resolution = await operations.resolving.resolve(caller, filters, limit=self.limit)
        return {"agents": [_agent(match) for match in resolution.matches]} | _staleness(resolution.stale)


class SearchAgents(Tool, frozen=True):
    """Find live A2A agents that can do a job, best first, each with its address. Results are ranked and not
    filtered: read the descriptions to see whether one fits."""

    query: Annotated[str, Meta(min_length=1, description="What needs doing, in plain words, in any language.")]
    limit: ToolLimit = 5

    async def answer(self, operations: Operations, caller: Caller) -> JsonObject:
        if not self.query.strip():
            raise InvalidRequest("`query` is blank. Say what needs doing.")
        page = await operations.search.search(caller, self.query, Filters(), limit=self.limit)
        agents = [_agent(hit) | {"description": _short(hit.description)} for hit in page.items if hit.endpoint]
        return {"agents": agents} | _staleness(page.stale)


class GetAgent(Tool, frozen=True):
    """Show one live agent: its address, and its skills with their examples and media types."""

    agent_id: Annotated[Text, Meta(description="An `agent_id` from search_agents or resolve_skill.")]

    async def answer(self, operations: Operations, caller: Caller) -> JsonObject:
        entry = await operations.browsing.entry(caller, self.agent_id)
        if not (entry.card and entry.is_routable):
            why = "It is a catalog." if entry.status == "live" else f"It is {entry.status}: {entry.reason}"
            raise NoLiveAgent(f"That agent cannot be handed out. {why} Search for another.")
        record, card = entry.record, entry.card
        skills = [
            {
                "id": skill.id,
                "name": skill.name,
                "description": _short(skill.description),
                "examples": [_short(example) for example in skill.examples[:_MOST_EXAMPLES]],
                "input_modes": list(skill.input_modes),
                "output_modes": list(skill.output_modes),
            }
            for skill in entry.skills[:_MOST_SKILLS]
        ]
        return {
            "agent_id": record.id,
            "name": card.name,
            "description": _short(card.description),
            "version": card.version,
            "namespace": record.namespace,
            "owner": record.owner,
            **msgspec.to_builtins(record.verdict.endpoints[0]),
            "card_url": record.verdict.card_url,
            "needs_credentials": record.verdict.guarded or bool(card.extra.get("securityRequirements")),
            "skills": skills,
            **({"skills_left_out": len(entry.skills) - len(skills)} if len(entry.skills) > len(skills) else {}),
            **_staleness(operations.health.stale or record.stale),
        }


class CallSkill(Tool, frozen=True):
    """Send a message to a live agent with this skill, and get its answer. The agent may act on it. If `state` is
    `input-required`, the text is a question: call again with your answer, and the same skill and `task_id`."""

    skill: Annotated[Text, Meta(description="A `skill` from search_agents.")]
    message: Annotated[str, Meta(description="What the agent should do, with all that it needs to know.")]
    data: Annotated[JsonObject, Meta(description="Structured input, for a skill that takes JSON.")] = {}
    namespace: Annotated[str, Meta(max_length=63, description="The agent's, if it is not in yours.")] = ""
    task_id: Annotated[str, Meta(description="To answer that task's question.")] = ""
    context_id: Annotated[str, Meta(description="From an earlier reply, to go on with that conversation.")] = ""

    async def answer(self, operations: Operations, caller: Caller) -> JsonObject:
        named = caller.call_namespaces
        namespace = self.namespace or (caller.home if {caller.home, EVERY_NAMESPACE} & {*named} else named[0])
        caller.require_call(namespace, even_of_admin=True)
        parts = [Part(self.message)] * bool(self.message.strip()) + [Part(data=self.data)] * bool(self.data)
        if not parts:
            raise InvalidRequest("`message` is blank. Say what the agent should do.")
        gateway, fold = operations.gateway, Fold()
        call = gateway.admit(caller, namespace, Filters(skill=self.skill))
        operation = SendMessage(Message(str(uuid4()), "user", parts, self.task_id, self.context_id))
        try:
            async with gateway.held_open(call):
                fold.add(await gateway.relay(call, operation))
        except A2aError as error:
            facts = call.facts()
            task = f" Its task is {facts['taskId']}." if "taskId" in facts else ""
            raise CallFailed(error.message + task, code=None if facts["mayHaveStarted"] else "not_delivered") from error
        content = fold.whole()
        if fold.state in UNSUCCESSFUL:
            raise TaskFailed(f"The agent's task ended as {fold.state}: {content.text or 'It gave no reason.'}")
        optional = {
            "data": [decoded(part.data) for part in content.attachments if part.data is not msgspec.UNSET],
            "files": [_file(part) for part in content.attachments if part.data is msgspec.UNSET],
            "task_id": fold.task_id if fold.state in INTERRUPTED else "",
            "context_id": fold.context_id,
        }
        return {"state": fold.state, "text": content.text} | {name: it for name, it in optional.items() if it}


def _file(part: Part) -> JsonObject:
    """A file's bytes would only fill a model's context."""
    where = {"url": part.url} if part.url else {"bytes_left_out": len(part.raw or b"")}
    return {"name": part.filename, "media_type": part.media_type, **where}


def _agent(found: Match | Hit) -> JsonObject:
    return {
        "agent_id": found.agent_id,
        "name": found.name,
        "namespace": found.namespace,
        "skill": found.skill.id if found.skill else None,
        **msgspec.to_builtins(found.endpoint),
    }


def _staleness(stale: bool) -> JsonObject:
    return {"stale": True} if stale else {}


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
