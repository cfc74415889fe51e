"""Whether the best skill does what is asked, or is only the least bad. A wrong agent is worse than none.

Similarity cannot tell "revoke access" from "grant access". Entailment can, so the best skill gets a second look from
an entailment model. Without one, a skill is chosen only where its card spells the question out.
"""

import math
import re
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from registry.protocol.schemas import skill_key
from registry.search.ranking import Ranked, Ranking
from registry.search.skills import IndexedSkill
from registry.search.words import fold, split, terms

if TYPE_CHECKING:
    from registry.search.entailment import Entailment

# A logistic regression, fitted on the tuning halves of the benchmarks `near_misses` and `real_questions`.
_INTERCEPT, _LOG_SCORE, _LOG_MEANING = 1.37, 0.61, 1.7
_ENTAILMENT, _CONTRADICTION = (0.28, 0.19, 0.24), (-0.18, -0.21, -0.3)  # for each of the three pairs
_LEAST_SCORE = 0.24  # below it, the model now and then finds entailment between unrelated texts
_SURE_ENOUGH = 0.65
_IS_DENIED = 0.25  # the probability of entailment
_SPELLED_OUT = 0.8  # a fixed confidence, as no model measures it
NO_SECOND_LOOK = "but its card does not spell the question out, and no second look can be had"
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=。)")


class Fit(NamedTuple):
    ranking: Ranking
    best: Ranked | None = None
    confidence: float = 0.0
    reason: str = ""  # for that confidence

    @property
    def chosen(self) -> Ranked | None:
        return self.best if self.confidence >= _SURE_ENOUGH else None


def first_look(ranking: Ranking, *, can_look_again: bool) -> Fit | None:
    """What the words alone decide, or None if it takes a second look."""
    best, rival = _leaders(ranking)
    if best is None or best.is_reverse:
        return Fit(ranking, best)
    if best.named:
        return Fit(ranking, best, 1.0)
    if not best.same_way and any(_are_mirrors(best.skill, it.skill) for it in ranking.best_first[:4]):
        return Fit(ranking, best, 0.0, "but it is not clear which way to convert")
    is_spelled_out = _spells_out(best.skill, ranking) and not (rival and _spells_out(rival.skill, ranking))
    if best.score < _LEAST_SCORE and not is_spelled_out and can_look_again:
        return Fit(ranking, best, 0.0, "but it is not close")
    # The model doubts "into English" for a skill that takes only Chinese, though its words and direction all agree.
    is_plain = is_spelled_out and best.same_way and not best.skill.denied
    # While some skills have no vector, the right one may be among them.
    if can_look_again and best.meaning is not None and (ranking.is_complete or is_spelled_out) and not is_plain:
        return None
    if is_spelled_out:
        return Fit(ranking, best, _SPELLED_OUT, "its card spells the question out")
    return Fit(ranking, best, 0.0, NO_SECOND_LOOK)


def second_look(ranking: Ranking, model: "Entailment") -> Fit:
    best, _ = _leaders(ranking)
    assert best and best.meaning is not None and ranking.model
    question = ranking.question
    if best.skill.denied:
        denied = max(best.skill.denied, key=partial(ranking.model.likeness, question.text))
        if model.infer(question.ends, f"This is about: {denied}.").probability > _IS_DENIED:
            return Fit(ranking, best, 0.0, f"but its card rules out “{denied}”")
    log_odds = _INTERCEPT + _LOG_SCORE * math.log(best.score + 0.01)
    log_odds += _LOG_MEANING * math.log(max(best.meaning, 0) + 0.05)
    for pair, agrees, disagrees in zip(_pairs(ranking, best.skill), _ENTAILMENT, _CONTRADICTION, strict=True):
        inference = model.infer(*pair)
        log_odds += agrees * inference.entailment + disagrees * inference.contradiction
    confidence = 1 / (1 + math.exp(-log_odds))
    if confidence >= _SURE_ENOUGH:
        return Fit(ranking, best, confidence, "a second look found that it does what is asked")
    return Fit(ranking, best, confidence, f"but a second look doubts that it does what is asked ({confidence:.2f})")


def _pairs(ranking: Ranking, skill: IndexedSkill) -> list[tuple[str, str]]:
    """Premises and hypotheses. The model is noisy, and these three go wrong on different questions."""
    question, description = ranking.question, skill.claims[0][:1000]
    name = " ".join(split(fold(skill.wording.name[:200] or skill.wording.id[:200])))
    sentence = max(_SENTENCE_END.split(description), key=lambda it: question.phrase.found_in(terms(it)))
    return [
        (question.ends, sentence or name),
        (f"{name}: {description}", question.ends),
        (f'"{question.ends}"', f"This is a request to {name.lower()}."),
    ]


def _leaders(ranking: Ranking) -> tuple[Ranked | None, Ranked | None]:
    """The best skill, and the best that is not another version of it and fits the direction as well."""
    skills = (it for it in ranking.best_first if it.skill.is_skill)
    if (best := next(skills, None)) is None:
        return None, None
    key = skill_key(best.skill.wording.id)
    rivals = (it for it in skills if not it.is_reverse and (it.same_way or not best.same_way))
    return best, next((it for it in rivals if skill_key(it.skill.wording.id) != key), None)


def _are_mirrors(one: IndexedSkill, other: IndexedSkill) -> bool:
    """As `translate_en2zh` and `translate_zh2en`, whose names have the same words in another order."""
    first, second = terms(one.title), terms(other.title)
    return bool(one.direction) and first != second and sorted(first) == sorted(second)


def _spells_out(skill: IndexedSkill, ranking: Ranking) -> bool:
    """Whether the skill has every word of the question, and the question has the skill's action.

    The action is the first word of its name or a claim: "Restores a deleted user" has every word of "delete a user".
    """
    question = ranking.question
    actions = (term for text in (skill.title, *skill.claims) for term in terms(text[:100])[:1])
    return (
        question.phrase.size >= 2
        and question.phrase.is_all_in(skill.terms)
        and any(it in question.terms for it in actions)
    )
