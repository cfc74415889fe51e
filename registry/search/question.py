"""A question, read once for all that ranking needs."""

import re
from functools import cached_property

from registry.protocol.schemas import skill_key
from registry.search.direction import directions, speaks_of_language, without_payload
from registry.search.documents import Wording
from registry.search.keywords import any_of
from registry.search.negation import wanted
from registry.search.words import CJK, Phrase, fold, has_cjk, split, terms

_MOST_TERMS = 300
_IDENTIFIER = re.compile(r"[A-Za-z0-9]+(?:[_\-./:]+[A-Za-z0-9]+)*")
_CJK_ID_LENGTHS = range(4, 13)  # a shorter one is an everyday word


class Question:
    def __init__(self, text: str) -> None:
        self.text = without_payload(wanted(fold(text))).strip()
        self.is_cjk = has_cjk(self.text)
        self.phrase = Phrase(self.text)
        self.directions = directions(self.text[:1000])
        self.terms = dict.fromkeys(terms(self.text))
        # A conversion's sides are also looked for under their English names.
        sides = [side for it in self.directions if it.converts for side in (*it.source, *it.target)]
        self.keywords = any_of(list(dict.fromkeys([*self.terms, *sorted(sides)]))[:_MOST_TERMS])

    @cached_property
    def speaks_of_language(self) -> bool:
        return speaks_of_language(self.text)

    @cached_property
    def identifiers(self) -> dict[str, str]:
        """What in it may be a skill's id, under the id's key."""
        found = _IDENTIFIER.findall(self.text)
        for run in re.findall(f"[{CJK}]+", self.text[:500]):
            found += [run[at : at + length] for length in _CJK_ID_LENGTHS for at in range(len(run) - length + 1)]
        return {it if has_cjk(it) else skill_key(it): it for it in found} | {skill_key(self.text): self.text}

    def names(self, key: str, wording: Wording) -> bool:
        """Whether the identifier with this key names the skill, and is no everyday word that happens to match."""
        written = self.identifiers[key]
        if written == self.text or re.search(rf"[`\"'“「]{re.escape(written)}[`\"'”」]", self.text):
            return written == self.text or key == skill_key(wording.id)
        is_compound = len(split(written)) > 1 and len(split(wording.id)) > 1
        return key == skill_key(wording.id) and (has_cjk(written) or is_compound)
