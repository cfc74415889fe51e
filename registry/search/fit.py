"""Whether the best skill really fits, or is only the least bad. A wrong agent is worse than none."""

from registry.protocol.schemas import skill_key
from registry.search.ranking import Candidate, Ranking
from registry.search.words import Phrase, without_common_verbs

# The best skill must stand out from the next few. They rise with the directory's size, as its lucky matches do.
_RIVALS = (0.275, 0.075, 0.075, 0.075)
# A longer question has more lucky words, so it needs a longer lead.
_FEW_WORDS, _SHORT_LEAD, _LONG_LEAD = 4, 0.18, 0.24
_STRONG, _MARGIN = 0.5, 0.03
_UNRELATED = 0.14  # stands in for the rivals that a small directory lacks
_TWINS = 0.75
_ABOUT_AS_WELL = 0.7
_RELATED = 0.3
_MOST_WORDS = 0.6


def best_fit(ranking: Ranking) -> Candidate | None:
    candidates = [it for it in ranking.unopposed if it.document.is_skill]
    if not candidates:
        return None
    best, *rest = candidates
    if best.named:
        return best
    if not best.is_vetted or _is_a_toss_up(best, rest) or _rests_on_a_common_verb(ranking, best):
        return None
    rivals = [it for it in rest[:12] if not are_twins(ranking, best, it)]
    # While some skills have no vector, the right one may be among them, so only the words themselves are trusted.
    stands_out = ranking.is_complete and _stands_out(best, rivals, ranking.question.phrase.size)
    return best if stands_out or _is_spelled_out(ranking, best, rivals) else None


def are_twins(ranking: Ranking, one: Candidate, other: Candidate) -> bool:
    """Whether they are the same skill in other words, so that either would do."""
    if skill_key(one.document.wording.id) == skill_key(other.document.wording.id):
        return True
    model, vectors = ranking.model, (one.document.vector, other.document.vector)
    return bool(model and vectors[0] and vectors[1] and model.similarity(vectors[0], vectors[1]) > _TWINS)


def _is_a_toss_up(best: Candidate, rest: list[Candidate]) -> bool:
    """Whether the reverse conversion does about as well, because the question gives no direction."""
    close = (it.document.conversions for it in rest[:3] if it.score > _ABOUT_AS_WELL * best.score)
    return not best.follows and any(map(best.document.conversions.mirrors, close))


def _rests_on_a_common_verb(ranking: Ranking, best: Candidate) -> bool:
    """As "send a rocket" does with `send-invoice`."""
    question, document, model = ranking.question, best.document, ranking.model
    subject = without_common_verbs(question.text)
    if Phrase(subject).found_in(document) or not question.phrase.found_in(document):
        return False
    if not (model and document.vector and Phrase(subject).size):
        return True
    return model.similarity(model.embed(subject), document.vector) < _RELATED


def _stands_out(best: Candidate, rivals: list[Candidate], words: float) -> bool:
    scores = [it.score for it in rivals] + [_UNRELATED] * len(_RIVALS)
    if not best.bm25 and (best.meaning or 0) < _RELATED:
        return False
    if best.score < _STRONG and best.score - scores[0] < _MARGIN:
        return False
    length = min(max(words - _FEW_WORDS, 0) / _FEW_WORDS, 1)
    lead = best.score - sum(share * score for share, score in zip(_RIVALS, scores, strict=False))
    return lead >= _SHORT_LEAD + length * (_LONG_LEAD - _SHORT_LEAD)


def _is_spelled_out(ranking: Ranking, best: Candidate, rivals: list[Candidate]) -> bool:
    """Whether the question and the skill share most of their words, and no rival does as well."""
    question, document = ranking.question, best.document
    found = question.phrase.found_in(document)
    if any(question.phrase.found_in(it.document) >= found and it.follows >= best.follows for it in rivals):
        return False
    if found >= 2 and found == question.phrase.size:
        return True
    if ranking.is_complete:
        return False
    name, subject = Phrase(document.title), Phrase(without_common_verbs(question.text))
    return (
        best.follows
        or subject.found_in(document) >= _MOST_WORDS * subject.size > 0
        or name.found_in(question.terms) == name.size >= 2
    )
