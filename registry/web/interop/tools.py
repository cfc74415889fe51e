"""The questions that a model or another agent asks the registry, and answers short enough for a model's context."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from registry.calling.a2a.reading import JsonObject
from registry.cards.json_schema import size_of_schema
from registry.domain.filters import Filters, Text
from registry.domain.permissions import Caller
from registry.operations import Operations
from registry.protocol.errors import InvalidRequest, NoLiveAgent
from registry.protocol.schemas import Hit, Match, Skill, explain

Q = TypeVar("Q", bound="Arguments")
ToolLimit = Annotated[int, Meta(ge=1, le=20, description="The most agents to return.")]

_LONGEST_TEXT, _MOST_SKILLS, _MOST_EXAMPLES = 300, 25, 3
_MOST_SCHEMA_BYTES = 16_384  # per answer


class Arguments(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool's arguments. The docstring of each subclass is the tool's description, which a model reads."""

    @classmethod
    def read(cls: type[Q], arguments: Any) -> Q:
        try:
            return msgspec.convert(arguments, cls, strict=False)  # models quote numbers, and protobuf has only floats
        except (msgspec.ValidationError, UnicodeError) as error:
            advice = f"It takes: {', '.join(cls.__struct_fields__)}."
            raise InvalidRequest(f"The arguments are wrong: {explain(error)}. {advice}") from None


class Tool(Arguments, frozen=True):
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
        hits = [hit for hit in page.items if hit.endpoint]
        agents = [
            _agent(hit) | {"description": _short(hit.description)} | schemas
            for hit, schemas in zip(hits, _schemas(hits), strict=True)
        ]
        return {"agents": agents} | _staleness(page.stale)


class GetAgent(Tool, frozen=True):
    """Show one live agent: its address, and its skills with their examples, media types and schemas."""

    agent_id: Annotated[Text, Meta(description="An `agent_id` from search_agents or resolve_skill.")]

    async def answer(self, operations: Operations, caller: Caller) -> JsonObject:
        entry = await operations.browsing.entry(caller, self.agent_id)
        if not (entry.card and entry.is_routable):
            why = "It is a catalog." if entry.status == "live" else f"It is {entry.status}: {entry.reason}"
            raise NoLiveAgent(f"That agent cannot be handed out. {why} Search for another.")
        record, card, shown = entry.record, entry.card, entry.skills[:_MOST_SKILLS]
        skills = [
            {
                "id": skill.id,
                "name": skill.name,
                "description": _short(skill.description),
                "examples": [_short(example) for example in skill.examples[:_MOST_EXAMPLES]],
                "input_modes": list(skill.input_modes),
                "output_modes": list(skill.output_modes),
                **schemas,
                **({"file_inputs": msgspec.to_builtins(list(skill.file_inputs))} if skill.file_inputs else {}),
            }
            for skill, schemas in zip(shown, _schemas(shown), strict=True)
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


def _agent(found: Match | Hit) -> JsonObject:
    return {
        "agent_id": found.agent_id,
        "name": found.name,
        "namespace": found.namespace,
        "skill": found.skill.id if found.skill else None,
        **msgspec.to_builtins(found.endpoint),
    }


def _schemas(skills: Iterable[Skill | Hit]) -> Iterator[JsonObject]:
    """Yield each skill's schemas, or a note that they were left out if the answer has no room for them."""
    room = _MOST_SCHEMA_BYTES
    for skill in skills:
        both = {"input_schema": skill.input_schema, "output_schema": skill.output_schema}
        if (size := sum(map(size_of_schema, both.values()))) > room:
            yield {"schemas_left_out": True}
        else:
            room -= size
            yield {name: schema for name, schema in both.items() if schema is not None}


def _staleness(stale: bool) -> JsonObject:
    return {"stale": True} if stale else {}


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
