"""Decides whether the best skill does what is asked, or is only the least bad. A wrong agent is worse than none.

Similarity cannot tell "revoke access" from "grant access". Entailment can, so the best skill gets a
"second look" from an entailment model. Without that model, a skill is chosen only if its card "spells
the question out", by containing all of its words.
"""

import math
import re
from collections.abc import Container
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from registry.protocol.schemas import skill_key
from registry.search.cues import CONVERTS
from registry.search.direction import Way, sides
from registry.search.question import Question
from registry.search.ranking import Ranked, Ranking
from registry.search.skills import IndexedSkill
from registry.search.words import fold, split, terms

if TYPE_CHECKING:
    from registry.search.entailment import Entailment

# The weights of a logistic regression, fitted on the tuning halves of the `near_misses` and
# `real_questions` benchmarks.
_INTERCEPT, _LOG_MEANING, _BREVITY = 1.71, 1.72, -2.1
_ENTAILMENT, _CONTRADICTION = (0.3, 0.27, 0.43), (-0.25, -0.2, -0.63)  # one weight for each of the three `_pairs`
_SHOWN_WAY = 0.5  # a bonus for a conversion whose direction the question shows
_LEAST_SCORE = 0.24  # below this, the model sometimes finds entailment between unrelated texts
_SURE_ENOUGH = 0.65
_IS_DENIED = 0.25  # above this probability of entailment, the question asks for a denied thing
_SPELLED_OUT = 0.8  # the confidence when a card spells the question out; no model measures it
NOT_CLOSE = "it is not close"
NO_SECOND_LOOK = "its card does not spell the question out, and the models are off or not ready"
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=。)")


class Fit(NamedTuple):
    ranking: Ranking
    best: Ranked | None = None
    confidence: float = 0.0
    reason: str = ""  # why the confidence is what it is

    @property
    def chosen(self) -> Ranked | None:
        return self.best if self.confidence >= _SURE_ENOUGH else None


def first_look(ranking: Ranking, *, can_look_again: bool) -> Fit | None:
    """Decide from the words alone, or return None if the entailment model is needed."""
    best, rival = _leaders(ranking)
    if best is None or best.named:
        return Fit(ranking, best, 1.0 if best else 0.0)
    skill, question = best.skill, ranking.question
    if not (best.way or CONVERTS.search(skill.text)) and _asks_to_convert(ranking, best):
        return Fit(ranking, best, 0.0, "the question asks for a conversion, and it converts nothing")
    if skill.direction and best.way:
        is_tie = rival and rival.way is best.way and best.way is not Way.BOTH_ENDS
        if rival and is_tie and str(rival.skill.direction) != str(skill.direction):
            return Fit(ranking, best, 0.0, f"it converts {skill.direction}, but {rival.skill.wording.id!r} fits too")
        is_plain = all(skill.direction.explains(word, skill.terms) for word in question.words)
        if is_plain and not skill.denied and (best.way is Way.BOTH_ENDS or CONVERTS.search(question.text)):
            return Fit(ranking, best, _SPELLED_OUT, "its card spells the question out")
    is_spelled_out = _spells_out(skill, question) and not (rival and _spells_out(rival.skill, question))
    if best.score < _LEAST_SCORE and not is_spelled_out and can_look_again:
        return Fit(ranking, best, 0.0, NOT_CLOSE)
    # While some skills are not embedded yet, the right one may be among them, so only an exact fit goes on.
    if can_look_again and best.meaning is not None and (ranking.is_complete or is_spelled_out):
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
            return Fit(ranking, best, 0.0, f"its card rules out “{denied}”")
    # The last two pairs tell less the longer the question is, as no card entails its names, dates and places.
    brevity = 2 / max(question.phrase.size, 2)
    log_odds = _INTERCEPT + _LOG_MEANING * math.log(max(best.meaning, 0) + 0.05) + _BREVITY * brevity
    log_odds += _SHOWN_WAY * (best.way in (Way.BOTH_ENDS, Way.TARGET))
    weights = zip((1, brevity, brevity), _ENTAILMENT, _CONTRADICTION, strict=True)
    for pair, (share, agrees, disagrees) in zip(_pairs(ranking, best.skill), weights, strict=True):
        inference = model.infer(*pair)
        log_odds += share * (agrees * inference.entailment + disagrees * inference.contradiction)
    confidence = 1 / (1 + math.exp(-log_odds))
    if confidence >= _SURE_ENOUGH:
        return Fit(ranking, best, confidence, "a second look found that it does what is asked")
    return Fit(ranking, best, confidence, f"a second look doubts that it does what is asked ({confidence:.2f})")


def _pairs(ranking: Ranking, skill: IndexedSkill) -> list[tuple[str, str]]:
    """Return three (premise, hypothesis) pairs. The model is noisy, and each pair fails on different questions."""
    question, description = ranking.question, skill.claims[0][:1000]
    name = " ".join(split(fold(skill.wording.name[:200] or skill.wording.id[:200])))
    sentence = max(_SENTENCE_END.split(description), key=lambda part: question.phrase.found_in(terms(part)))
    asked = question.ends[:1].upper() + question.ends[1:]
    return [
        (f"{asked}?", sentence or name),
        (f"{name}: {description}", asked),
        (f'"{asked}?"', f"This is a request to {name.lower()}."),
    ]


def _leaders(ranking: Ranking) -> tuple[Ranked | None, Ranked | None]:
    """Return the best skill whose card raises no objection, and the next best that is not a version of it."""
    skills = (ranked for ranked in ranking.best_first if ranked.skill.is_skill and not ranked.objection)
    if (best := next(skills, None)) is None:
        return None, None
    key = skill_key(best.skill.wording.id)
    return best, next((ranked for ranked in skills if skill_key(ranked.skill.wording.id) != key), None)


def _asks_to_convert(ranking: Ranking, other: Ranked) -> bool:
    """Return whether the question asks for a conversion, in which case "Chinese" must not win it for `other`."""
    question, unfit = ranking.question, [ranked for ranked in ranking.best_first[:4] if ranked.way]
    if unfit and CONVERTS.search(question.text):
        return True
    rivals = [ranked.skill.terms for ranked in unfit if ranked is ranking.nearest or ranked.bm25 > other.bm25 / 2]
    has_two_languages = all(sides([word for word in question.words if word.is_language]) or [False])
    return bool(rivals or has_two_languages) and not _has_action(other.skill, question, *rivals[:1])


def _spells_out(skill: IndexedSkill, question: Question) -> bool:
    return question.phrase.size >= 2 and question.phrase.is_all_in(skill.terms) and _has_action(skill, question)


def _has_action(skill: IndexedSkill, question: Question, excluded: Container[str] = ()) -> bool:
    """Return whether the question has the skill's verb, which is the first word of its name or of a claim.

    "Restores a deleted user" has every word of "delete a user", but not its verb.
    """
    actions = (term for text in (skill.title, *skill.claims) for term in terms(text[:100])[:1])
    return any(term in question.terms and term not in excluded for term in actions)
