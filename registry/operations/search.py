"""Finding agents from a question in words."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace
from rapidfuzz import fuzz, process

from registry.directory.directory import Directory
from registry.domain.filters import Filters, Selection, select
from registry.domain.permissions import Caller
from registry.operations.paging import BAD_CURSOR, from_cursor, to_cursor
from registry.protocol.choice import WeightedPool, draw_weight
from registry.protocol.errors import InvalidRequest, NoLiveAgent, NoMatch, NotFound, RateLimited
from registry.protocol.schemas import Candidate, Match, Resolution, SearchPage, skill_key
from registry.search.fit import NO_SECOND_LOOK, NOT_CLOSE, Fit
from registry.search.indexer import Indexer
from registry.search.question import Question
from registry.search.ranking import DEPTH, Ranked, Ranking
from registry.search.results import one_per_agent, to_hit, why
from registry.search.searcher import Rank, Searcher
from registry.search.skills import SkillOffering
from registry.search.words import split
from registry.settings import Settings
from registry.store.database import Database

Refusal = Callable[[Caller, Filters], Awaitable[NotFound]]

_MOST_SUGGESTED, _MOST_EXPLAINED = 5, 20
_LONGEST_DESCRIPTION = 500
_SUGGESTION_TIMEOUT = 1.0


class Search:
    def __init__(self, settings: Settings, database: Database, directory: Directory) -> None:
        self._settings, self._directory = settings, directory
        self.searcher = Searcher(directory)
        self.indexer = Indexer(settings, database, self.searcher)

    async def run(self) -> None:
        """Load the models and index cards, until cancelled."""
        await self.indexer.run()

    async def search(
        self,
        caller: Caller,
        q: str,
        filters: Filters,
        *,
        status: str = "live",
        limit: int = 10,
        cursor: str | None = None,
    ) -> SearchPage:
        """Return a page of hits, best first: one per agent, with replicas merged. `status` is `live` or `any`."""
        selection, start = select(caller, filters), _offset(cursor)
        end, is_loading, stale = start + limit, self.indexer.is_loading, self._directory.stale

        def answer(rank: Rank) -> SearchPage:
            depth = max(DEPTH, 2 * end)
            while True:
                ranking = rank(None if status == "any" else "live", depth)
                shown = list(one_per_agent(ranking))
                if len(shown) > end or len(ranking.best_first) < depth:
                    break
                depth *= 8  # a few agents' skills filled the ranking, so look deeper
            hits = [to_hit(ranking.question, selection, ranked) for ranked in shown[start:end]]
            return SearchPage(
                items=hits,
                total=len(shown),
                next_cursor=to_cursor(str(end)) if end < len(shown) else None,
                mode="hybrid" if ranking.model else "lexical",
                indexing=is_loading or bool(ranking.model and not ranking.is_complete),
                stale=stale or any(hit.stale for hit in hits),
            )

        return await self.searcher.ask(caller.owner, self._checked(q), selection, answer)

    async def resolve(self, caller: Caller, q: str, filters: Filters, by_id: Refusal, *, limit: int = 10) -> Resolution:
        """Return the live replicas of the skill that fits `q`, in weighted random order, and never a worse skill.

        When the question names a skill that this namespace or these filters exclude, `by_id` supplies the explanation.
        """
        selection, revision = select(caller, filters, at_home=True), self._directory.feed.revision
        fit = await self.searcher.choose(caller.owner, self._checked(q), selection, None)
        if not fit.chosen:
            if named := self._named(caller, fit.ranking.question):
                refusal = await by_id(caller, replace(filters, skill=named))
                raise refusal if isinstance(refusal, NoLiveAgent) else NoMatch(refusal.detail)
            raise _no_match(fit)
        id, offerings = fit.chosen.skill.wording.id, await self.searcher.offerings(fit.chosen.skill, selection)
        if not (matches := _draw(offerings, selection, limit)):
            # Another version of the same skill will do, if it fits by itself.
            fit = await self.searcher.choose(caller.owner, q, selection, "live")
            if fit.chosen and skill_key(fit.chosen.skill.wording.id) == skill_key(id):
                matches = _draw(await self.searcher.offerings(fit.chosen.skill, selection), selection, limit)
        if not (matches and fit.chosen):
            raise _no_live_agent(id, offerings)
        stale = self._directory.stale or any(match.stale for match in matches)
        return Resolution(matches, revision, stale, round(fit.confidence, 2), _why(fit, fit.chosen))

    async def suggest(self, caller: Caller, skill: str, filters: Filters) -> list[str]:
        """Return the ids of visible skills that are spelled like this one, or mean much the same."""
        selection = select(caller, replace(filters, skill=None), at_home=True)

        spelled = self._spelled_like(skill, selection)
        meant: list[str] = []
        with suppress(TimeoutError, RateLimited):  # resolving by skill does not wait for search
            async with asyncio.timeout(_SUGGESTION_TIMEOUT):
                words = " ".join(split(skill))
                meant = list(
                    _nearest(await self.searcher.ask(caller.owner, words, selection, lambda rank: rank(None, DEPTH)))
                )
        typos = [id for id, likeness in spelled.items() if likeness >= 85]
        return list(dict.fromkeys([*typos, *meant[:3], *spelled, *meant]))[:_MOST_SUGGESTED]

    def _named(self, caller: Caller, question: Question) -> str | None:
        """Return the id of a skill that the question names, in any namespace that the caller can read."""
        readable, entries = select(caller, Filters()), self._directory.entries
        for key in sorted(question.keys):
            for agent_id, skill in self._directory.offers.get(key, {}).items():
                if readable.sees(entries[agent_id]) and question.names(skill.id, skill.name):
                    return skill.id
        return None

    def _spelled_like(self, skill: str, selection: Selection) -> dict[str, float]:
        offers, entries = self._directory.offers, self._directory.entries
        found: dict[str, float] = {}
        for key, likeness, _ in process.extract(
            skill_key(skill), offers.keys(), scorer=fuzz.ratio, limit=None, score_cutoff=70
        ):
            if visible := next((offer for id, offer in offers[key].items() if selection.sees(entries[id])), None):
                found.setdefault(visible.id, likeness)
            if len(found) == _MOST_SUGGESTED:
                break
        return found

    def _checked(self, q: str) -> str:
        most = self._settings.max_query_length
        if not q.strip():
            raise InvalidRequest("`q` is empty. Say in words what you need done.")
        if len(q) > most:
            raise InvalidRequest(f"`q` is too long: {len(q):,} characters, and the limit is {most:,}. Shorten it.")
        return q


def _draw(offerings: list[SkillOffering], selection: Selection, limit: int) -> list[Match]:
    live = [
        (entry, skill, endpoint, selection.is_fallback(entry))
        for entry, skill, _ in offerings
        if skill and entry.is_routable and (endpoint := selection.endpoint(entry))
    ]
    weights = [draw_weight(entry.weight, fallback=fallback) for entry, _, _, fallback in live]
    drawn = WeightedPool(live, weights).draw(limit)
    return [entry.to_match(skill, endpoint, fallback=fallback) for entry, skill, endpoint, fallback in drawn]


def _nearest(ranking: Ranking) -> dict[str, Ranked]:
    """Return the best few skills of a ranking, by id."""
    nearest: dict[str, Ranked] = {}
    for ranked in ranking.best_first:
        if ranked.skill.is_skill and len(nearest) < _MOST_SUGGESTED:
            nearest.setdefault(ranked.skill.wording.id, ranked)
    return nearest


def _why(fit: Fit, ranked: Ranked) -> str:
    found = why(fit.ranking.question, ranked)
    return f"{found}; {'' if fit.chosen else 'but '}{fit.reason}" if ranked is fit.best and fit.reason else found


def _no_match(fit: Fit) -> NoMatch:
    """Build the error for a question that no skill fits.

    It starts with what is wrong with the nearest skill, and suggests no skill that was found unfit.
    """
    nearest, best, listed = fit.ranking.nearest, fit.best, _nearest(fit.ranking)
    unfit = {
        id for id, ranked in listed.items() if ranked.objection or (ranked is best and fit.reason != NO_SECOND_LOOK)
    }
    if nearest and nearest.objection and not (best and best.way):
        cause, unfit = f"The skill {nearest.skill.wording.id!r} does not fit: {nearest.objection}.", set(listed)
    elif best and fit.reason != NOT_CLOSE:
        cause = f"The skill {best.skill.wording.id!r} does not clearly fit: {fit.reason}."
    else:
        cause, unfit = "No skill is close to the question.", set(listed)
    candidates = [
        Candidate(
            id, ranked.skill.wording.name, ranked.skill.wording.description[:_LONGEST_DESCRIPTION], _why(fit, ranked)
        )
        for id, ranked in sorted(listed.items(), key=lambda item: item[1] is not nearest)
    ]
    suggestions = [id for id in listed if id not in unfit]
    return NoMatch(f"{cause} List the skills, or ask in other words.", suggestions=suggestions, candidates=candidates)


def _no_live_agent(skill: str, offerings: list[SkillOffering]) -> NoLiveAgent:
    agents = [
        {
            "agent_id": entry.record.id,
            "name": entry.card.name if entry.card else None,
            "status": entry.status,
            "reason": entry.reason,
        }
        for entry, _, _ in offerings[:_MOST_EXPLAINED]
    ]
    first = "".join(f" {agent['name']!r} is {agent['status']}: {agent['reason']}" for agent in agents[:1])
    return NoLiveAgent(f"The skill {skill!r} fits, but no agent that offers it is live.{first}", agents=agents)


def _offset(cursor: str | None) -> int:
    text = from_cursor(cursor) or "0"
    if not (text.isascii() and text.isdigit() and len(text) < 8):
        raise InvalidRequest(BAD_CURSOR)
    return int(text)
