"""Reasons why a skill that sounds like the question still does not answer it."""

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from registry.search.direction import Direction
from registry.search.documents import Document
from registry.search.question import Question
from registry.search.words import Phrase, has_cjk

if TYPE_CHECKING:
    from registry.search.model import Model

_VAGUE = {"file", "data", "inform", "request", "task", "content", "format", "文件", "数据", "信息", "功能", "格式"}
_MOST_DENIALS = 12
_CLOSE = 0.45
_CLEARLY = 0.1
_DOUBT = 0.7
_TRANSLATING, _ASKS_FOR_IT = "Translate this text into another language", 0.25


class Objection(NamedTuple):
    """A skill that has one is never resolved. Its score is multiplied by `factor`, so 0 keeps it out of search too."""

    reason: str
    factor: float


def denial(question: Question, document: Document, model: "Model | None") -> Objection | None:
    """Whether the card rules out what is asked. With a model, also in other words or another language."""
    for denied in (document.denied + document.agents_deny)[:_MOST_DENIALS]:
        if (factor := _denial_factor(question, document, denied[:200], model)) < 1:
            return Objection(f"its card rules out “{denied[:80]}”", factor)
    return None


def wrong_direction(question: Question, document: Document, model: "Model | None") -> Objection | None:
    conversions = document.conversions
    if reason := conversions.objection(question.directions):
        return Objection(reason, 0.5)
    if model and not conversions.follows(question.directions):
        pairs = product(question.directions[:2], conversions.directions[:2])
        if any(_is_reverse(model, *pair) for pair in pairs):
            return Objection("it converts the other way", 0.5)
    return None


def needless_translation(question: Question, document: Document, model: "Model | None") -> Objection | None:
    """To a model, "Chinese" is close to anything in China. So a translator would attract "Will it rain in Beijing?"."""
    if not (model and document.is_translator) or question.speaks_of_language:
        return None
    if model.closeness(question.text, _TRANSLATING) >= _ASKS_FOR_IT:
        return None
    return Objection("it translates, and the question asks for no translation", 0.5)


def _denial_factor(question: Question, document: Document, text: str, model: "Model | None") -> float:
    # In "Translates text. Does not translate contracts", only "contracts" tells the two apart.
    telling = Phrase(text).without(document.terms).without(_VAGUE)
    found = telling.found_in(_Roots(question.terms))
    if found > telling.size / 2 or found > question.phrase.found_in(document.terms):
        return 0.0
    if model and document.vector:
        asked, denied = model.embed(question.text), model.embed(text)
        closeness, claimed = model.similarity(asked, denied), model.similarity(asked, document.vector)
        if closeness > max(_CLOSE, claimed):
            return 0.0
        if closeness > max(_CLOSE, claimed - _CLEARLY, model.similarity(document.vector, denied) + _CLEARLY):
            return _DOUBT
    return _DOUBT if found and found == telling.size / 2 else 1.0


class _Roots:
    """Terms compared by their first letters, so that "handwritten" is "handwriting"."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._roots = {term[:7] for term in terms}

    def __contains__(self, term: object) -> bool:
        return str(term)[:7] in self._roots


def _is_reverse(model: "Model", asked: Direction, offered: Direction) -> bool:
    """For sides that are named in different languages, and so share no terms."""
    if not (asked.converts and all(asked.sides + offered.sides)):
        return False
    if has_cjk("".join(asked.sides)) == has_cjk("".join(offered.sides)):
        return False
    straight = list(map(model.closeness, asked.sides, offered.sides))
    crossed = list(map(model.closeness, asked.sides, offered.sides[::-1]))
    return max(crossed) > _CLOSE and sum(crossed) > sum(straight) + _CLEARLY
