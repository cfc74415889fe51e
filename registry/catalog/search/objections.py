"""Reasons why a skill that sounds like the question still does not answer it."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from registry.catalog.search.direction import Direction
from registry.catalog.search.documents import Document, Offer, profile
from registry.catalog.search.question import Question
from registry.catalog.search.words import Phrase, has_cjk

if TYPE_CHECKING:
    from registry.catalog.search.model import Model

_VAGUE = {"file", "data", "inform", "request", "task", "content", "format", "文件", "数据", "信息", "功能", "格式"}
_MOST_DENIALS = 12
_CLOSE = 0.45
_CLEARLY = 0.1


class Objection(NamedTuple):
    """A skill that has one is never resolved. Its score is multiplied by `factor`, so 0 keeps it out of search too."""

    reason: str
    factor: float


def objection(
    question: Question, document: Document, offers: Iterable[Offer], model: "Model | None"
) -> Objection | None:
    """With a model, it also sees through other words and other languages."""
    of_agents = (denial for offer in islice(offers, 3) for denial in profile(offer.entry).denied)
    for denial in list(dict.fromkeys([*document.denied, *of_agents]))[:_MOST_DENIALS]:
        if (factor := _denial_factor(question, document, denial[:200], model)) < 1:
            return Objection(f"its card rules out “{denial[:80]}”", factor)
    if question.directions:
        conversions = document.conversions
        if reason := conversions.objection(question.directions):
            return Objection(reason, 0.5)
        if model and not conversions.follows(question.directions):
            pairs = ((asked, offered) for asked in question.directions[:2] for offered in conversions.directions[:2])
            if any(_is_reverse(model, *pair) for pair in pairs):
                return Objection("it converts the other way", 0.5)
    return None


def _denial_factor(question: Question, document: Document, denial: str, model: "Model | None") -> float:
    # In "Translates text. Does not translate contracts", only "contracts" tells the two apart.
    telling = Phrase(denial).without(document.terms).without(_VAGUE)
    found = telling.found_in(question.terms)
    if found > telling.size / 2 or found > question.phrase.found_in(document.terms):
        return 0.0
    if model and document.vector:
        claimed = model.similarity(model.embed(question.text), document.vector)
        if model.closeness(question.text, denial) > max(_CLOSE, claimed):
            return 0.0
    return 0.7 if found and found == telling.size / 2 else 1.0


def _is_reverse(model: "Model", asked: Direction, offered: Direction) -> bool:
    """For sides that are named in different languages, and so share no terms."""
    if not (asked.converts and all(asked.sides + offered.sides)):
        return False
    if has_cjk("".join(asked.sides)) == has_cjk("".join(offered.sides)):
        return False
    straight = list(map(model.closeness, asked.sides, offered.sides))
    crossed = list(map(model.closeness, asked.sides, offered.sides[::-1]))
    return max(crossed) > _CLOSE and sum(crossed) > sum(straight) + _CLEARLY
