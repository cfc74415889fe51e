"""Orders documents for a question: a wide pass by vector and BM25, then a close look at the best few."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from registry.domain.filters import Selection
from registry.protocol.schemas import Status
from registry.search.documents import Document, Offer
from registry.search.index import Index
from registry.search.objections import Objection, denial, needless_translation, wrong_direction
from registry.search.question import Question

if TYPE_CHECKING:
    from registry.search.model import Model

# The shares of a score. They were fitted on half of the queries that benchmarks/relevance.py runs.
_MEANING, _KEYWORDS, _NAME, _CLAIMS = 0.38, 0.11, 0.16, 0.46
_MODEST_BM25 = 15.0  # a question whose best BM25 is well below this has found little by keyword
# A long CJK question shares characters with any CJK text. That much of their score is chance.
_CJK_CHANCE, _LONG = 0.2, 14
_BONUS = 0.1  # for having every word of the question, or its direction
DEPTH = 50  # documents taken from each namespace by keyword, and as many by vector
_RERANKED, _VETTED = 30, 6
_RELATED = 0.2  # with no word in common, a document below this is not listed


@dataclass(slots=True, eq=False)
class Candidate:
    document: Document
    bm25: float
    meaning: float | None  # None without a vector
    named: bool = False  # the question holds its id
    score: float = 0.0
    has_every_word: bool = False
    follows: bool = False  # it converts in the direction that was asked for
    is_vetted: bool = False  # every objection was considered
    objection: Objection | None = None


class Ranking:
    """`best_first` has only documents that some agent offers within the selection and status."""

    def __init__(
        self,
        question: Question,
        indexes: Sequence[Index],
        model: "Model | None",
        selection: Selection,
        status: Status | None,
        depth: int = DEPTH,
    ) -> None:
        self.question, self.model = question, model
        self.is_complete = model is not None and not any(index.unembedded for index in indexes)
        self._selection, self._status = selection, status
        candidates = [candidate for index in indexes for candidate in self._gather(index, depth)]
        self._score(candidates)
        candidates = self._sift(candidates)
        self.unopposed = [it for it in candidates if not it.objection]
        self.best_first = [it for it in candidates if it.bm25 or it.score > _RELATED]

    def offers(self, document: Document) -> Iterator[Offer]:
        return document.eligible(self._selection, self._status)

    def _gather(self, index: Index, depth: int) -> Iterator[Candidate]:
        def eligible(rows: Iterable[int]) -> list[int]:
            return list(islice((row for row in rows if any(self.offers(index.rows[row]))), depth))

        bm25 = index.keywords.scores(self.question.keywords, 3 * depth)
        rows = eligible(bm25)
        if len(rows) < depth and len(bm25) == 3 * depth:  # the filters come before the cut
            bm25 = index.keywords.scores(self.question.keywords, len(index.rows))
            rows = eligible(bm25)
        closeness = None
        if self.model and index.matrix and self.question.terms:
            closeness = index.matrix.closeness(self.model.embed(self.question.text))
            rows += eligible(index.matrix.best_first(closeness))
        named = eligible(self._named(index))
        for row in {*rows, *named}:
            document = index.rows[row]
            meaning = float(closeness[row]) if closeness is not None and document.vector else None
            yield Candidate(document, bm25.get(row, 0.0), meaning, row in named)

    def _named(self, index: Index) -> Iterator[int]:
        question = self.question
        for key in question.identifiers.keys() & index.by_id.keys():
            yield from (it.row for it in index.by_id[key] if question.names(key, it.wording))

    def _score(self, candidates: list[Candidate]) -> None:
        scale = max((it.bm25 for it in candidates), default=0.0) + _MODEST_BM25
        phrase = self.question.phrase
        for it in sorted(candidates, key=lambda it: -it.bm25)[:_RERANKED]:
            it.has_every_word = it.bm25 > 0 and phrase.is_all_in(it.document)
        for it in candidates:
            keywords = it.bm25 / scale
            if it.meaning is None:
                it.score = keywords * (_MEANING + _KEYWORDS if self.model else 1 - _BONUS)
            else:
                it.score = _MEANING * max(it.meaning, 0) + _KEYWORDS * keywords**2
        if self.model and candidates:
            # Keywords count for more here than in the end, since they stand in for the alignment that is to come.
            promising = sorted(
                candidates, key=lambda it: -(it.named + it.has_every_word + it.score + it.bm25 / scale / 8)
            )
            self._align(self.model, promising[:_RERANKED])
        chance = _CJK_CHANCE * min(phrase.size / _LONG, 1) if self.model and self.question.is_cjk else 0
        for it in candidates:
            it.score *= 1 - chance * it.document.is_cjk
            it.score += it.named + _BONUS * (it.has_every_word or self._mentions(it))

    def _mentions(self, candidate: Candidate) -> bool:
        """Whether the question holds its one-word id, and that word is rare enough to be a name."""
        identifier = candidate.document.wording.id
        is_held = candidate.bm25 > 0 and identifier.lower() in self.question.identifiers
        return bool(is_held and self.model and self.model.is_rare(identifier))

    def _align(self, model: "Model", candidates: list[Candidate]) -> None:
        texts = [tokens for it in candidates for tokens in it.document.tokens(model)]
        alignments = iter(model.alignments(model.tokens(self.question.text), texts))
        for it in candidates:
            name, *claims = islice(alignments, len(it.document.tokens(model)))
            it.score += _NAME * name + _CLAIMS * max(claims if any(it.document.claims) else [name])

    def _sift(self, candidates: list[Candidate]) -> list[Candidate]:
        question, unopposed = self.question, 0
        for place, it in enumerate(sorted(candidates, key=_place)):
            if it.named or not (it.bm25 or it.score > _RELATED):
                continue
            # The costlier objections are raised only until the first places are settled.
            it.is_vetted = unopposed < _VETTED and place < 2 * _RERANKED
            model = self.model if it.is_vetted and unopposed < _VETTED // 2 else None
            it.objection = denial(question, it.document, model)
            if it.is_vetted and not it.objection:
                it.objection = needless_translation(question, it.document, self.model)
            if question.directions and it.is_vetted and not it.objection:
                it.objection = wrong_direction(question, it.document, model)
                it.follows = not it.objection and it.document.conversions.follows(question.directions)
            it.score = it.score * it.objection.factor if it.objection else it.score + _BONUS * it.follows
            unopposed += not it.objection
        return sorted((it for it in candidates if it.score > 0), key=_place)


def _place(candidate: Candidate) -> tuple[float, str]:
    return -candidate.score, candidate.document.text_hash
