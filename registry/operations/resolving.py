"""Resolving: finding the live agents that offer a skill. It runs from memory, with no query."""

import msgspec

from registry.directory.directory import Directory
from registry.directory.replicas import Replicas
from registry.domain.filters import Filters, Selection, select
from registry.domain.permissions import Caller
from registry.operations.metering import Meter
from registry.operations.search import Search
from registry.protocol.errors import InvalidRequest, NoLiveAgent, NotFound, UnknownSkill
from registry.protocol.schemas import DEFAULT_NAMESPACE, EVERY_NAMESPACE, Resolution, skill_identity

_MOST_EXPLAINED = 20


class Resolving:
    def __init__(self, directory: Directory, search: Search, meter: Meter) -> None:
        self._directory, self._search, self._meter = directory, search, meter
        self.replicas = Replicas(directory)

    async def resolve(self, caller: Caller, filters: Filters, *, q: str | None = None, limit: int = 10) -> Resolution:
        """Return live agents for `filters.skill`, or for the skill that fits the question `q`."""
        if (q is None) == (filters.skill is None):
            raise InvalidRequest("Give either `skill`, a skill's id or name, or `q`, a question in words.")
        if q is not None:
            resolution = await self._search.resolve(caller, q, filters, self.refusal, limit=limit)
            self._meter.count_resolve(caller.owner, msgspec.json.encode(resolution.matches[0]))
            return msgspec.structs.replace(resolution, call_namespaces=_call_namespaces(caller))
        if matches := self.replicas.draw(select(caller, filters, at_home=True), limit):
            return msgspec.json.decode(self.hand_out(caller, matches), type=Resolution)
        raise await self.refusal(caller, filters)

    def hand_out(self, caller: Caller, matches: list[bytes]) -> bytes:
        """Count a resolve, and return its `Resolution` as JSON. `matches` come from `replicas.draw`."""
        self._meter.count_resolve(caller.owner, matches[0])
        directory, joined = self._directory, b",".join(matches)
        # Quotes inside a JSON string are escaped, so these bytes can only be a match's own `stale` field.
        stale = b"true" if directory.stale or (directory.stale_agents and b'"stale":true' in joined) else b"false"
        revision, namespaces = directory.feed.revision.encode(), _call_namespaces(caller)
        rights = b',"call_namespaces":%s' % msgspec.json.encode(namespaces) if namespaces else b""
        return b'{"matches":[%s],"revision":"%s","stale":%s%s}' % (joined, revision, stale, rights)

    async def refusal(self, caller: Caller, filters: Filters) -> NotFound:
        """Return the error that explains why no agent can be handed out for `filters.skill`."""
        skill = filters.skill or ""
        selection = select(caller, filters, at_home=True)
        if not (offering := self.replicas.offering(selection)):
            anywhere = self.replicas.offering(select(caller, Filters(skill=skill)))
            if elsewhere := sorted({entry.record.namespace for entry, _ in anywhere}):
                named = " and ".join(map(repr, elsewhere[:3])) + (", among others" if len(elsewhere) > 3 else "")
                where = _where(selection) or f" in the namespace {DEFAULT_NAMESPACE!r}"
                return UnknownSkill(
                    f"No agent offers {skill!r}{where}. It is offered in {named}: name the `namespace`."
                )
            suggestions = await self._search.suggest(caller, skill, filters)
            nearest = f" The nearest is {suggestions[0]!r}." if suggestions else ""
            hint = " To ask in words, use `q`." if " " in skill or not suggestions else ""
            detail = f"No agent offers {skill!r}{_where(selection)}.{nearest}{hint}"
            return UnknownSkill(detail, suggestions=suggestions)
        if len(ids := sorted({skill_identity(offer): offer.id for _, offer in offering}.values())) > 1:
            detail = (
                f"{skill!r} is the name of {len(ids):,} different skills. Ask for one by its id, such as {ids[0]!r}."
            )
            return UnknownSkill(detail, code="ambiguous_skill", suggestions=ids[:_MOST_EXPLAINED])
        for entry, offered in offering:  # the crawler checks wanted agents more often, so it soon sees one recover
            self._meter.want(entry.record.namespace, skill_identity(offered))
        given = ", ".join(f"`{name}`" for name in selection.narrowed_by if name != "skill")
        agents = [
            {
                "agent_id": entry.record.id,
                "name": entry.card.name if entry.card else None,
                "status": entry.status,
                "reason": f"The filters ({given}) leave it out." if entry.status == "live" else entry.reason,
            }
            for entry, _ in offering[:_MOST_EXPLAINED]
        ]
        first = f"{agents[0]['name']!r} is {agents[0]['status']}: {agents[0]['reason']}"
        return NoLiveAgent(f"No agent that offers {skill!r} can be handed out. {first}", agents=agents)


def _call_namespaces(caller: Caller) -> tuple[str, ...]:
    return (EVERY_NAMESPACE,) if caller.role == "admin" else caller.call_namespaces


def _where(selection: Selection) -> str:
    if selection.namespaces in (None, {DEFAULT_NAMESPACE}):
        return ""
    if not selection.namespaces:
        return ", as this token cannot read the namespace asked for"
    return f" in the namespace {' or '.join(map(repr, sorted(selection.namespaces)))}"
