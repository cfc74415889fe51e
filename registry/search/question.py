"""A question, read once for all that ranking needs."""

import re

from registry.protocol.schemas import skill_key
from registry.search.direction import direction_of
from registry.search.keywords import any_of
from registry.search.words import CJK, Phrase, fold, split, terms

_READ_CLOSELY = 1000  # characters; the rest counts only for keywords and ids
_MOST_TERMS = 300
_IDENTIFIER = re.compile(r"[A-Za-z0-9]+(?:[_\-./:]+[A-Za-z0-9]+)*")
_QUOTED = re.compile(
    r"```.*?```|`[^`]*`|“[^“”]*”|„[^“”]*[“”]|«[^«»]*»|「[^「」]*」"
    # An apostrophe neither opens nor closes a quotation.
    r"""|(?<![A-Za-z0-9])(?:"[^"]*"|['‘](?:[^'‘’]|(?<=[A-Za-z])['’](?=[a-z]))*+['’])""",
    re.DOTALL,
)
# Not the colon of a time or a URL, nor one whose material was in quotes.
_COLON = re.compile(r":(?![/\\\d]|\s*…)")
_CJK = re.compile(f"[{CJK}]")
_ONE_WORD = re.compile(rf"[{CJK}]{{1,3}}|[^\W{CJK}]+")
_MATERIAL = 3  # words; so few are a value, such as a title or a city
_SHORT_INSTRUCTION = 8  # telling words


def readings(text: str, *, to_resolve: bool) -> "list[Question]":
    """The instruction, and then the whole text where the instruction is one word and may be a label: "Task: …".

    After a long opening, what follows a colon may ask for more. Search lists that too, and resolve leaves it out.
    """
    whole = fold(text).strip()
    instruction = _instruction(whole, _READ_CLOSELY if to_resolve else _SHORT_INSTRUCTION)
    is_label = instruction != whole and _ONE_WORD.fullmatch(instruction)
    return [Question(instruction), Question(whole)] if is_label else [Question(instruction)]


def _instruction(text: str, longest: int) -> str:
    """A folded question without the material to work on, in quotes or after a colon. That must not choose the agent."""

    def is_material(part: str) -> bool:
        return len(part.split()) > _MATERIAL or len(_CJK.findall(part)) > 2 * _MATERIAL

    def without(quoted: re.Match[str]) -> str:
        introduces = quoted.start() == 0 and 2 * quoted.end() < len(text)
        return "…" if is_material(quoted[0]) and not introduces else quoted[0]

    rest = _QUOTED.sub(without, text)
    before, *after = _COLON.split(rest, maxsplit=1)
    if after and is_material(after[0]) and 0 < Phrase(before[:_READ_CLOSELY]).size <= longest:
        rest = before
    return rest if Phrase(rest[:_READ_CLOSELY]).size else text


class Question:
    def __init__(self, whole: str) -> None:
        self.text = whole[:_READ_CLOSELY]
        self.ends = whole if whole == self.text else f"{whole[:300]} … {whole[-300:]}"
        self.phrase = Phrase(self.text)
        self.direction = direction_of(self.text)
        self.terms = dict.fromkeys(terms(whole))
        self.keywords = any_of(list(self.terms)[:_MOST_TERMS])
        self.key = skill_key(whole)
        # What may be a skill's id, under the id's key. A plain word may be there by chance, unless it is in backticks.
        compounds = (it for it in dict.fromkeys(_IDENTIFIER.findall(whole)) if len(split(it)) > 1)
        self.identifiers = {skill_key(it): it for it in compounds}
        self._in_backticks = set(map(skill_key, re.findall("`([^`]+)`", whole)))

    @property
    def keys(self) -> set[str]:
        """Of every id and name that it may hold."""
        return {self.key, *self._in_backticks, *self.identifiers}

    def names(self, id: str, name: str) -> bool:
        key = skill_key(id)
        if self.key in (key, skill_key(name)) or key in self._in_backticks:
            return True
        # Everyday words have hyphens too: "cancel my check-in" does not name `check_in`.
        written = self.identifiers.get(key, "")
        return len(split(id)) > 1 and (written == id or (bool(written) and "-" not in written))
