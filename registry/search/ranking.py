"""Ranks skills for a question: vectors and BM25 find candidates, and token alignment reranks the best few."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from registry.domain.filters import Selection
from registry.protocol.schemas import Status
from registry.search.denials import Roots, ruled_out
from registry.search.direction import Way, compare, contrary_direction
from registry.search.question import Question
from registry.search.skill_index import SkillIndex
from registry.search.skills import IndexedSkill, SkillOffering
from registry.search.words import has_cjk

if TYPE_CHECKING:
    from registry.search.model import Model

# The weights of a score's parts. They were fitted on half of the queries that benchmarks/relevance.py runs.
_MEANING, _KEYWORDS, _NAME, _CLAIMS = 0.38, 0.2, 0.16, 0.46
_MODEST_BM25 = 25.0  # a question whose best BM25 is well below this has found little by keyword
# A long CJK question shares characters with any CJK text, so this fraction of such a score is discounted as chance.
_CJK_CHANCE, _LONG = 0.2, 14
_EVERY_WORD = 0.1  # a bonus for having every word, so that an agent's name finds it
_SAME_WAY, _OTHER_WAY, _UNASKED = 0.3, 0.5, 0.7  # for a conversion: a bonus, and two penalty factors
DEPTH = 50  # skills taken from each namespace by keyword, and as many by vector
_ALIGNED, _COMPARED_BY_MEANING = 20, 6
_RELATED = 0.2  # with no word in common, a skill below this is not listed
_CLOSE = 0.4


@dataclass(slots=True, eq=False)
class Ranked:
    skill: IndexedSkill
    bm25: float
    meaning: float | None  # the cosine, or None without a vector
    named: bool  # whether the question names the skill
    score: float = 0.0
    way: Way | None = None  # for a skill that converts
    objection: str = ""  # why its own card shows that it does not fit


class Ranking:
    """The skills that match a question.
    `best_first` has only those that an agent offers within the selection and status.

    `nearest` is the skill that is most like the question, even if its card shows that it does not fit.
    """

    def __init__(
        self,
        question: Question,
        indexes: Sequence[SkillIndex],
        model: "Model | None",
        selection: Selection,
        status: Status | None,
        depth: int = DEPTH,
    ) -> None:
        self.question, self.model = question, model
        self.is_complete = model is not None and not any(index.unembedded for index in indexes)
        self._selection, self._status = selection, status
        gathered = [found for index in indexes for found in self._gather(index, depth)]
        self._score(gathered)
        related = sorted(
            (found for found in gathered if found.named or found.bm25 or found.score > _RELATED), key=_sort_key
        )
        asked, listed = Roots(question.terms), []
        for place, ranked in enumerate(related):
            if not ranked.named and (denied := ruled_out(asked, ranked.skill.denied, ranked.skill.terms)):
                ranked.objection = f"its card rules out “{denied}”"
            else:
                self._follow_direction(ranked, model if place < _COMPARED_BY_MEANING else None)
                listed.append(ranked)
        self.nearest = min((ranked for ranked in related if ranked.skill.is_skill), key=_sort_key, default=None)
        for ranked in listed:
            ranked.score *= _OTHER_WAY if ranked.way is Way.REVERSE else 1
        self.best_first = sorted(listed, key=_sort_key)

    @property
    def has_close_skill(self) -> bool:
        return any((best.bm25 or best.score > _CLOSE) and best.way is not Way.UNCLEAR for best in self.best_first[:1])

    def offerings(self, skill: IndexedSkill) -> Iterator[SkillOffering]:
        return skill.eligible(self._selection, self._status)

    def _gather(self, index: SkillIndex, depth: int) -> Iterator[Ranked]:
        def eligible(rows: Iterable[int]) -> list[int]:
            return list(islice((row for row in rows if any(self.offerings(index.rows[row]))), depth))

        question = self.question
        bm25 = index.keywords.scores(question.keywords, 3 * depth)
        rows = eligible(bm25)
        if len(rows) < depth and len(bm25) == 3 * depth:  # the filters left too few, so search all rows
            bm25 = index.keywords.scores(question.keywords, len(index.rows))
            rows = eligible(bm25)
        closeness = None
        if self.model and index.matrix and question.terms:
            closeness = index.matrix.closeness(self.model.embed(question.text))
            rows += eligible(index.matrix.best_first(closeness))
        keyed = (candidate for key in question.keys & index.by_key.keys() for candidate in index.by_key[key])
        named = eligible(
            candidate.row for candidate in keyed if question.names(candidate.wording.id, candidate.wording.name)
        )
        for row in {*rows, *named}:
            skill = index.rows[row]
            meaning = float(closeness[row]) if closeness is not None and skill.is_embedded else None
            yield Ranked(skill, bm25.get(row, 0.0), meaning, row in named)

    def _score(self, gathered: list[Ranked]) -> None:
        scale = max((found.bm25 for found in gathered), default=0.0) + _MODEST_BM25
        for ranked in gathered:
            keywords = ranked.bm25 / scale
            if ranked.meaning is None:
                ranked.score = keywords * (_MEANING + _KEYWORDS if self.model else 1 - _EVERY_WORD)
            else:
                ranked.score = _MEANING * max(ranked.meaning, 0) + _KEYWORDS * keywords**2
            ranked.score += ranked.named + _EVERY_WORD * (
                ranked.bm25 > 0 and self.question.phrase.is_all_in(ranked.skill)
            )
        if self.model and gathered:
            self._align(self.model, sorted(gathered, key=_sort_key)[:_ALIGNED])
        if self.model and has_cjk(self.question.text):
            chance = _CJK_CHANCE * min(self.question.phrase.size / _LONG, 1)
            for ranked in gathered:
                ranked.score *= 1 - chance * (has_cjk(ranked.skill.text) and not ranked.named)

    def _align(self, model: "Model", best: list[Ranked]) -> None:
        texts = [tokens for ranked in best for tokens in ranked.skill.tokens(model)]
        alignments = iter(model.alignments(model.tokens(self.question.text), texts))
        for ranked in best:
            name, *claims = islice(alignments, len(ranked.skill.tokens(model)))
            ranked.score += _NAME * name + _CLAIMS * max(claims if any(ranked.skill.claims) else [name])

    def _follow_direction(self, ranked: Ranked, model: "Model | None") -> None:
        asked, skill = self.question.words, ranked.skill
        offered = skill.direction or contrary_direction(asked, skill.claims[0][:300])
        if ranked.named or not offered:
            return
        ranked.way = way = compare(asked, offered, skill.terms, model.likeness if model else None)
        if not way.fits:
            ranked.objection = f"it {'converts' if skill.direction else 'goes'} {offered}, and {way.value}"
        if way in (Way.BOTH_ENDS, Way.TARGET):
            ranked.score += _SAME_WAY
        elif way is Way.UNCLEAR and not ranked.bm25:
            ranked.score *= _UNASKED  # a model finds "Beijing" close to "Chinese", and so to a translator


def _sort_key(ranked: Ranked) -> tuple[float, str]:
    return -ranked.score, ranked.skill.text_hash
