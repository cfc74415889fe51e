"""Whether the best skill really fits, or is only the least bad. A wrong agent is worse than none."""

from registry.catalog.search.ranking import Candidate, Ranking
from registry.catalog.search.words import Phrase
from registry.schemas import skill_key

# The best skill must stand out from the next few. They rise with the catalog's size, as its lucky matches do.
_RIVALS, _LEAD = (0.275, 0.075, 0.075, 0.075), 0.2275
_UNRELATED = 0.14  # stands in for the rivals that a small catalog lacks
_TWINS = 0.75
_MOST_WORDS = 0.6


def best_fit(ranking: Ranking) -> Candidate | None:
    candidates = [it for it in ranking.unopposed if it.document.is_skill]
    if not candidates:
        return None
    best, *rest = candidates
    if best.named:
        return best
    rivals = [it for it in rest[:12] if not are_twins(ranking, best, it)]
    # While some skills have no vector, the right one may be among them, so only the words themselves are trusted.
    fits = (ranking.is_complete and _stands_out(best, rivals)) or _is_spelled_out(ranking, best, rivals)
    return best if fits else None


def are_twins(ranking: Ranking, one: Candidate, other: Candidate) -> bool:
    """Whether they are the same skill in other words, so that either would do."""
    if skill_key(one.document.wording.id) == skill_key(other.document.wording.id):
        return True
    model, vectors = ranking.model, (one.document.vector, other.document.vector)
    return bool(model and vectors[0] and vectors[1] and model.similarity(vectors[0], vectors[1]) > _TWINS)


def _stands_out(best: Candidate, rivals: list[Candidate]) -> bool:
    scores = [it.score for it in rivals] + [_UNRELATED] * len(_RIVALS)
    return best.score - sum(share * score for share, score in zip(_RIVALS, scores, strict=False)) >= _LEAD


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
    name = Phrase(document.title)
    return (
        best.follows
        or (found >= min(2, question.phrase.size) and found >= _MOST_WORDS * question.phrase.size > 0)
        or name.found_in(question.terms) == name.size >= 2
    )
