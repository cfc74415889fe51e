"""Orders skills for a question: a wide pass by vector and BM25, then token alignment for the best few."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from registry.domain.filters import Selection
from registry.protocol.schemas import Status
from registry.search.denials import Roots, ruled_out
from registry.search.direction import Way, compare
from registry.search.question import Question
from registry.search.skill_index import SkillIndex
from registry.search.skills import IndexedSkill, SkillOffering
from registry.search.words import has_cjk

if TYPE_CHECKING:
    from registry.search.model import Model

# The weights of a score's parts. They were fitted on half of the queries that benchmarks/relevance.py runs.
_MEANING, _KEYWORDS, _NAME, _CLAIMS = 0.38, 0.2, 0.16, 0.46
_MODEST_BM25 = 25.0  # a question whose best BM25 is well below this has found little by keyword
# A long CJK question shares characters with any CJK text. That much of their score is chance.
_CJK_CHANCE, _LONG = 0.2, 14
_EVERY_WORD = 0.1  # so that an agent's name finds it
_SAME_WAY, _OTHER_WAY, _UNASKED = 0.3, 0.5, 0.7  # for a skill that converts: a bonus, and two factors
DEPTH = 50  # skills taken from each namespace by keyword, and as many by vector
_ALIGNED, _COMPARED_BY_MEANING = 20, 6
_RELATED = 0.2  # with no word in common, a skill below this is not listed
_CLOSE = 0.4


@dataclass(slots=True, eq=False)
class Ranked:
    skill: IndexedSkill
    bm25: float
    meaning: float | None  # the cosine, or None without a vector
    named: bool  # the question holds its id
    score: float = 0.0
    way: Way | None = None  # for a skill that converts
    objection: str = ""  # why its own card shows that it does not fit


class Ranking:
    """`best_first` has only skills that some agent offers within the selection and status.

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
        gathered = [it for index in indexes for it in self._gather(index, depth)]
        self._score(gathered)
        related = sorted((it for it in gathered if it.named or it.bm25 or it.score > _RELATED), key=_place)
        asked, listed = Roots(question.terms), []
        for place, ranked in enumerate(related):
            if not ranked.named and (denied := ruled_out(asked, ranked.skill.denied, ranked.skill.terms)):
                ranked.objection = f"its card rules out “{denied}”"
            else:
                self._follow_direction(ranked, model if place < _COMPARED_BY_MEANING else None)
                listed.append(ranked)
        self.nearest = min((ranked for ranked in related if ranked.skill.is_skill), key=_place, default=None)
        for ranked in listed:
            ranked.score *= _OTHER_WAY if ranked.way is Way.REVERSE else 1
        self.best_first = sorted(listed, key=_place)

    @property
    def has_close_skill(self) -> bool:
        return any((it.bm25 or it.score > _CLOSE) and it.way is not Way.UNCLEAR for it in self.best_first[:1])

    def offerings(self, skill: IndexedSkill) -> Iterator[SkillOffering]:
        return skill.eligible(self._selection, self._status)

    def _gather(self, index: SkillIndex, depth: int) -> Iterator[Ranked]:
        def eligible(rows: Iterable[int]) -> list[int]:
            return list(islice((row for row in rows if any(self.offerings(index.rows[row]))), depth))

        question = self.question
        bm25 = index.keywords.scores(question.keywords, 3 * depth)
        rows = eligible(bm25)
        if len(rows) < depth and len(bm25) == 3 * depth:  # the filters come before the cut
            bm25 = index.keywords.scores(question.keywords, len(index.rows))
            rows = eligible(bm25)
        closeness = None
        if self.model and index.matrix and question.terms:
            closeness = index.matrix.closeness(self.model.embed(question.text))
            rows += eligible(index.matrix.best_first(closeness))
        keyed = (it for key in question.keys & index.by_key.keys() for it in index.by_key[key])
        named = eligible(it.row for it in keyed if question.names(it.wording.id, it.wording.name))
        for row in {*rows, *named}:
            skill = index.rows[row]
            meaning = float(closeness[row]) if closeness is not None and skill.is_embedded else None
            yield Ranked(skill, bm25.get(row, 0.0), meaning, row in named)

    def _score(self, gathered: list[Ranked]) -> None:
        scale = max((it.bm25 for it in gathered), default=0.0) + _MODEST_BM25
        for it in gathered:
            keywords = it.bm25 / scale
            if it.meaning is None:
                it.score = keywords * (_MEANING + _KEYWORDS if self.model else 1 - _EVERY_WORD)
            else:
                it.score = _MEANING * max(it.meaning, 0) + _KEYWORDS * keywords**2
            it.score += it.named + _EVERY_WORD * (it.bm25 > 0 and self.question.phrase.is_all_in(it.skill))
        if self.model and gathered:
            self._align(self.model, sorted(gathered, key=_place)[:_ALIGNED])
        if self.model and has_cjk(self.question.text):
            chance = _CJK_CHANCE * min(self.question.phrase.size / _LONG, 1)
            for it in gathered:
                it.score *= 1 - chance * (has_cjk(it.skill.text) and not it.named)

    def _align(self, model: "Model", best: list[Ranked]) -> None:
        texts = [tokens for it in best for tokens in it.skill.tokens(model)]
        alignments = iter(model.alignments(model.tokens(self.question.text), texts))
        for it in best:
            name, *claims = islice(alignments, len(it.skill.tokens(model)))
            it.score += _NAME * name + _CLAIMS * max(claims if any(it.skill.claims) else [name])

    def _follow_direction(self, ranked: Ranked, model: "Model | None") -> None:
        if ranked.named or not (offered := ranked.skill.direction):
            return
        ranked.way = way = compare(self.question.words, offered, ranked.skill.terms, model.likeness if model else None)
        if not way.fits:
            ranked.objection = f"it converts {offered}, and {way.value}"
        if way in (Way.BOTH_ENDS, Way.TARGET):
            ranked.score += _SAME_WAY
        elif way is Way.UNCLEAR and not ranked.bm25:
            ranked.score *= _UNASKED  # to a model, "Beijing" is close to "Chinese", and so to a translator


def _place(ranked: Ranked) -> tuple[float, str]:
    return -ranked.score, ranked.skill.text_hash
