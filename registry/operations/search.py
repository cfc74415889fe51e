"""Finding agents from a question in words."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from rapidfuzz import fuzz, process

from registry.directory.directory import Directory
from registry.domain.filters import Filters, Selection, select
from registry.domain.permissions import Caller
from registry.operations.paging import BAD_CURSOR, from_cursor, to_cursor
from registry.protocol.choice import WeightedPool
from registry.protocol.errors import InvalidRequest, NoLiveAgent, NoMatch
from registry.protocol.schemas import Match, Resolution, SearchPage, skill_key
from registry.search.documents import Offer
from registry.search.engine import Engine
from registry.search.fit import are_twins, best_fit
from registry.search.index import Index
from registry.search.indexer import Indexer
from registry.search.question import Question
from registry.search.ranking import DEPTH, Ranking
from registry.search.results import one_per_agent, to_hit
from registry.search.words import split
from registry.settings import Settings
from registry.store.database import Database

if TYPE_CHECKING:
    from registry.search.model import Model

_MOST_SUGGESTED, _MOST_EXPLAINED = 5, 20
_SUGGESTION_TIMEOUT = 1.0


class Search:
    def __init__(self, settings: Settings, database: Database, directory: Directory) -> None:
        self._settings, self._directory = settings, directory
        self.engine = Engine(directory)
        self.indexer = Indexer(settings, database, self.engine)

    async def run(self) -> None:
        """Load the model and index cards, until cancelled."""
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
        """Best first, one hit per agent, with replicas as one. `status` is `live` or `any`."""
        selection, start = select(caller, filters), _offset(cursor)
        end, is_loading, stale = start + limit, self.indexer.is_loading, self._directory.stale

        def answer(question: Question, indexes: list[Index], model: "Model | None") -> SearchPage:
            depth = max(DEPTH, 2 * end)
            while True:
                ranking = Ranking(question, indexes, model, selection, None if status == "any" else "live", depth)
                found = list(one_per_agent(ranking))
                if len(found) > end or len(ranking.best_first) < depth:
                    break
                depth *= 8  # a few agents' skills took all the places
            return SearchPage(
                items=[to_hit(ranking, selection, it) for it in found[start:end]],
                total=len(found),
                next_cursor=to_cursor(str(end)) if end < len(found) else None,
                mode="hybrid" if model else "lexical",
                indexing=not ranking.is_complete if model else is_loading,
                stale=stale,
            )

        return await self.engine.ask(self._checked(q), selection, answer)

    async def resolve(self, caller: Caller, q: str, filters: Filters, *, limit: int = 10) -> Resolution:
        """The live replicas of the skill that fits, in weighted random order. It never falls back on a worse skill."""
        selection, revision = select(caller, filters, at_home=True), self._directory.feed.revision
        matches = await self.engine.ask(self._checked(q), selection, partial(_fitting_matches, selection))
        drawn = WeightedPool(matches, [match.weight for match in matches]).draw(limit)
        return Resolution(drawn, revision, self._directory.stale)

    async def suggest(self, caller: Caller, skill: str, filters: Filters) -> list[str]:
        """The ids of visible skills that are spelled like this one, or mean much the same."""
        selection = select(caller, replace(filters, skill=None), at_home=True)

        def answer(question: Question, indexes: list[Index], model: "Model | None") -> list[str]:
            return _nearest(Ranking(question, indexes, model, selection, None))

        spelled = self._spelled_like(skill, selection)
        meant: list[str] = []
        with suppress(TimeoutError):  # resolving by skill does not wait for an index that is being built
            async with asyncio.timeout(_SUGGESTION_TIMEOUT):
                meant = await self.engine.ask(" ".join(split(skill)), selection, answer)
        slips = [id for id, likeness in spelled.items() if likeness >= 85]
        return list(dict.fromkeys([*slips, *meant[:3], *spelled, *meant]))[:_MOST_SUGGESTED]

    def _spelled_like(self, skill: str, selection: Selection) -> dict[str, float]:
        offers, entries = self._directory.offers, self._directory.entries
        found: dict[str, float] = {}
        for key, likeness, _ in process.extract(
            skill_key(skill), offers.keys(), scorer=fuzz.ratio, limit=None, score_cutoff=70
        ):
            if visible := next((it for id, it in offers[key].items() if selection.sees(entries[id])), None):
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


def _fitting_matches(
    selection: Selection, question: Question, indexes: list[Index], model: "Model | None"
) -> list[Match]:
    ranking = Ranking(question, indexes, model, selection, None)
    if (best := best_fit(ranking)) is None:
        nearest = _nearest(ranking)
        hint = f"The nearest is {nearest[0]!r}: ask for it by `skill`, or" if nearest else "List the skills, or"
        caveat = "" if ranking.is_complete else " Search by meaning is off or not ready, so the words must match."
        raise NoMatch(f"No skill clearly fits the question.{caveat} {hint} ask in other words.", suggestions=nearest)
    offers = list(ranking.offers(best.document))
    if matches := list(_live_matches(offers, selection)):
        return matches
    # Another version of the same skill will do, if it fits by itself.
    live = Ranking(question, indexes, model, selection, "live")
    second = best_fit(live)
    if second and second.named == best.named and are_twins(live, best, second):
        return list(_live_matches(list(live.offers(second.document)), selection))
    agents = [
        {"agent_id": it.record.id, "name": it.card.name if it.card else None, "status": it.status, "reason": it.reason}
        for it, _ in offers[:_MOST_EXPLAINED]
    ]
    first = f"{agents[0]['name']!r} is {agents[0]['status']}: {agents[0]['reason']}"
    skill = best.document.wording.id
    raise NoLiveAgent(f"The skill {skill!r} fits, but no agent that offers it is live. {first}", agents=agents)


def _live_matches(offers: list[Offer], selection: Selection) -> Iterator[Match]:
    for entry, skill in offers:
        if skill and entry.status == "live" and (endpoint := selection.endpoint(entry)):
            yield entry.to_match(skill, endpoint)


def _nearest(ranking: Ranking) -> list[str]:
    ids = (it.document.wording.id for it in ranking.best_first if it.document.is_skill)
    return list(dict.fromkeys(ids))[:_MOST_SUGGESTED]


def _offset(cursor: str | None) -> int:
    text = from_cursor(cursor) or "0"
    if not (text.isascii() and text.isdigit() and len(text) < 8):
        raise InvalidRequest(BAD_CURSOR)
    return int(text)
