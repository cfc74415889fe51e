"""A question, parsed once into everything that ranking needs."""

import re
from collections.abc import Callable

from registry.protocol.schemas import skill_key
from registry.search.cues import read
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
# A colon that introduces material. That excludes the colon of a time or a URL, and one whose material was quoted.
_COLON = re.compile(r":(?![/\\\d]|\s*…)")
_CJK = re.compile(f"[{CJK}]")
_ONE_WORD = re.compile(rf"[{CJK}]{{1,3}}|[^\W{CJK}]+")
# Polite phrases and end punctuation, which must not change the answer.
_COURTESY = re.compile(
    r"^(?:(?:please|(?:who|which agent) (?:can|could)|(?:can|could|would) (?:you|anyone|someone))\b|谁(?:能|可以)|请问"
    r"|请(?![假求])|帮我|麻烦|[,\s])+|(?:[?!.。,\s吗呢]|\bplease|, ?(?:thanks|thank you|谢谢)){1,12}$",
    re.IGNORECASE,
)
_FEW_WORDS = 3  # a quotation this short may be a value, such as a title or a city
_SHORT_INSTRUCTION = 8  # in content words


def readings(text: str, *, to_resolve: bool, recase: Callable[[str], str] = str.lower) -> "list[Question]":
    """Return the readings of a question: its instruction, without the material to work on.

    If the instruction is one word, it may be a label such as "Task:", so the whole text is a second reading. Sometimes
    it is unclear what is material, as with a few quoted words or a colon after a long opening. Search then keeps that
    text, to list more results. Resolve drops it, so that it cannot decide the choice.
    """
    whole = fold(text).strip()
    if to_resolve:
        whole = _COURTESY.sub("", whole) or whole
    else:
        recase = str  # the text as it was typed gives the better ranking
    instruction = _instruction(whole, strictly=to_resolve)
    is_label = instruction != whole and _ONE_WORD.fullmatch(instruction)
    return [Question(part, recase) for part in ([instruction, whole] if is_label else [instruction])]


def _instruction(text: str, *, strictly: bool) -> str:
    """Remove the material to work on, which is in quotes or after a colon, since it must not choose the agent."""

    def has_more_words(part: str, count: int) -> bool:
        return len(part.split()) > count or len(_CJK.findall(part)) > 2 * count

    def without(quoted: re.Match[str]) -> str:
        if has_more_words(quoted[0], _FEW_WORDS):
            # Otherwise it is the request, before its data.
            is_material = quoted.start() > 0 or 2 * quoted.end() >= len(text)
        else:
            is_material = strictly and not quoted[0].startswith("`")
        return "…" if is_material else quoted[0]

    rest = _QUOTED.sub(without, text)
    before, *after = _COLON.split(rest, maxsplit=1)
    opening = Phrase(before[:_READ_CLOSELY]).size
    if after and has_more_words(after[0], 2) and opening and (strictly or opening <= _SHORT_INSTRUCTION):
        rest = before
    return rest if Phrase(rest[:_READ_CLOSELY]).size else text


class Question:
    def __init__(self, whole: str, recase: Callable[[str], str]) -> None:
        self.text = recase(whole[:_READ_CLOSELY])
        self.ends = recase(f"{whole[:300]} … {whole[-300:]}") if whole[_READ_CLOSELY:] else self.text
        self.phrase = Phrase(whole[:_READ_CLOSELY])
        self.words = read(self.text)
        self.terms = dict.fromkeys(terms(whole))
        languages = [word.key for word in self.words if word.is_language]  # so that 英语 and "en" find "English"
        self.keywords = any_of(list(dict.fromkeys([*languages, *self.terms]))[:_MOST_TERMS])
        self.key = skill_key(whole)
        # Compounds that may be a skill's id, by key. A single word may match by chance, so it counts only in backticks.
        compounds = (word for word in dict.fromkeys(_IDENTIFIER.findall(whole)) if len(split(word)) > 1)
        self.identifiers = {skill_key(word): word for word in compounds}
        self._in_backticks = set(map(skill_key, re.findall("`([^`]+)`", whole)))

    @property
    def keys(self) -> set[str]:
        """The keys of every skill id or name that the question may contain."""
        return {self.key, *self._in_backticks, *self.identifiers}

    def names(self, id: str, name: str) -> bool:
        key = skill_key(id)
        if self.key in (key, skill_key(name)) or key in self._in_backticks:
            return True
        # Everyday words have hyphens too: "cancel my check-in" does not name `check_in`.
        written = self.identifiers.get(key, "")
        return len(split(id)) > 1 and (written == id or (bool(written) and "-" not in written))
