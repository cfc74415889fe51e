"""Finds what a card says that its agent does not do. Keywords and embeddings would both read that as a claim."""

import re
from collections.abc import Container, Iterable, Sequence

from registry.search.words import Phrase

# "Cannot" is a denial only if the agent is its subject: "helps users who cannot log in" is a claim.
_CLAUSE_START = r"(?:^|(?<=[.;:,!?。(\n—])|(?<= - )|\b(?:but|and|though)\b|但是?)\s{0,3}"
_SUBJECT = (
    r"(?:(?:it|we|i|(?:this|the)(?: (?:agent|skill|tool|service))?|currently|is|are) ){0,3}"
    r"(?:[本该此](?:技能|工具|服务|智能体|代理|助手)|我们?|它)?(?:目前|暂时?|尚|并|也|且)?"
)
_NOT = r"(?:(?:does|do|will|can|is|should|must) ?not|(?:does|do|wo|ca|is)n['’]?t)"
_HELPER = r"(?: (?:yet|currently|be|used?|do|support|handle|provide|offer|cover|accept|include|work|for|with|on)\b)*"
_REST = (
    r"(?P<what>(?:(?!\b(?:but|however|only|just|instead)\b|, (?:use|see|it|please|so)\b|\.(?!\w)| - )[^;!?()\n—。])+)"
)
_REST_OF_CLAUSE = r"(?P<what>[^,.;!?()\n。但而只仅]+)"

_DENIALS = (
    rf"{_CLAUSE_START}{_SUBJECT}(?:{_NOT}|never|unable to|not(?: (?:able to|intended|meant|suitable|designed))?|no)"
    rf"(?! (?:only|just|matter|need|more|miss|require)\b){_HELPER} {_REST}",
    rf"\b(?:{_NOT} (?:support|handle|do)|no support for|not for|except(?: for)?|excluding|(?<=[(.] )excludes"
    rf"|unsupported:|not supported:) {_REST}",
    rf"{_CLAUSE_START}(?P<what>[^,.;!?()\n。]{{1,80}}?)"
    r"(?: (?:is|are)(?: not|n['’]t) (?:yet )?(?:supported|handled|offered|available|covered)"
    r"| (?:is |are )?(?:unsupported|not supported|out of scope)(?=[.;,)]|$)|除外|暂?不受?支持(?=[,.;)。]|$))",
    rf"{_CLAUSE_START}{_SUBJECT}(?:不能|无法|不会|不可以?|不做|不进行|不含|不接受|请勿)(?:用于)?{_REST_OF_CLAUSE}",
    rf"暂?不(?:支持|提供|负责|处理|包括|包含|涉及|适用于|适合|用于):?{_REST_OF_CLAUSE}",
)
_LIST_SEPARATOR = r"[,、]|\b(?:n?or|and)\b|以及|或者?|[和及]"
_HINT = r"no|n['’]?t\b|never|unable|ex(?:cept|clud)|unsupported|scope|不|无法|除外|勿"


def split_denials(text: str) -> tuple[str, list[str]]:
    """Return a card's folded text without its denials, and a list of the things that it denies."""
    denied: list[str] = []

    def note(match: re.Match[str]) -> str:
        denied.extend(filter(None, map(str.strip, re.split(_LIST_SEPARATOR, match["what"][:200]))))
        return " "

    if re.search(_HINT, text, re.IGNORECASE):
        for pattern in _DENIALS:
            text = re.sub(pattern, note, text, flags=re.IGNORECASE)
    return text, denied


def ruled_out(asked: Container[str], denied: Sequence[str], claimed: Container[str]) -> str | None:
    """Return a denied thing if most of its words are in the question. Paraphrases are left to `second_look`."""
    # Ignore words that the card also claims. In "Translates text.
    # Does not translate contracts", only "contracts" identifies the denial.
    telling = {thing: Phrase(thing).without(claimed) for thing in denied}
    return next((thing for thing, phrase in telling.items() if phrase.found_in(asked) > phrase.size / 2), None)


class Roots:
    """A set of terms that are compared by their first letters, so that "handwritten" matches "handwriting"."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._roots = {term[:7] for term in terms}

    def __contains__(self, term: object) -> bool:
        return str(term)[:7] in self._roots
