"""Splits text into the terms that keyword search compares: English stems, and CJK characters and their bigrams."""

import re
import unicodedata
from collections.abc import Container
from functools import cache, lru_cache

from opencc import OpenCC
from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"

_LONGEST_WORD = 64
_HAS_CJK = re.compile(f"[{CJK}]")
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff\u200b\ufeff]")
_WORD = re.compile(rf"[{CJK}]+|\d+|[^\W\d_{CJK}]+")
_ABBREVIATED = re.compile(
    "([英中汉日韩法德俄])译([英中汉日韩法德俄])(?![文语])"
)  # expanded, since no model understands 英译中
HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# The stemmer alone would not match "summarise" with "summarize", or "analysis" with "analyze".
_BRITISH = re.compile(r"(?<=\w{3}[iy])s(?=(?:e|ed|es|er|ing|ation)$)")
_DOER = re.compile(r"(?<=\w{3}[ac]t)ors?$")  # nor "translator" with "translate"
_FILLER = frozenset(
    re.findall(
        rf"[a-z]+|[{CJK}]",
        """a about also am an and any are as at be been but by can could d did do does for from get give had has have
        help how i if in into is it its just like ll m me my need of on or our out please re s should so some t
        tell that the their them there these they this those to use using ve want was we were what when where which
        who why will with would you your 我你您的了是在和与请帮想要能吗呢吧把个一们这那有为下给将并及或成""",
    )
)


def fold(text: str) -> str:
    """Normalise a text: full-width letters become plain ones, and Traditional Chinese becomes Simplified."""
    text = unicodedata.normalize("NFKC", _UNREADABLE.sub("", text))
    return _ABBREVIATED.sub(r"\1文翻译成\2文", _simplifier().convert(text)) if has_cjk(text) else text


def has_cjk(text: str) -> bool:
    return _HAS_CJK.search(text) is not None


def split(text: str) -> list[str]:
    """Split a text into words, numbers and runs of CJK. `translateEn2Zh` gives four."""
    return _WORD.findall(HUMP.sub(" ", text))


def terms(text: str) -> list[str]:
    """Return the terms of a folded text, in order and with repeats."""
    found: list[str] = []
    for word in split(text):
        if has_cjk(word):
            found += [character for character in word if character not in _FILLER]
            found += [word[at : at + 2] for at in range(len(word) - 1)]
        elif stem := _stem(word[:_LONGEST_WORD]):
            found.append(stem)
    return found


class Phrase:
    """A text's content words, to be looked for among another text's terms. A CJK character counts as half a word."""

    def __init__(self, text: str) -> None:
        # The key holds the terms that match a word, and the value holds the word as it was written and its weight.
        self._words: dict[tuple[str, ...], tuple[str, float]] = {}
        for word in split(text):
            if has_cjk(word):
                for at, character in enumerate(word):
                    pairs = tuple(pair for pair in (word[max(at - 1, 0) : at + 1], word[at : at + 2]) if pair[1:])
                    if character not in _FILLER:
                        self._words[pairs or (character,)] = character, 0.5
            elif stem := _stem(word[:_LONGEST_WORD]):
                self._words[stem,] = word, 1.0
        self.size = sum(weight for _, weight in self._words.values())

    def found_in(self, known: Container[str]) -> float:
        """Return how many of its words are in `known`."""
        return sum(weight for forms, (_, weight) in self._words.items() if any(form in known for form in forms))

    def is_all_in(self, known: Container[str]) -> bool:
        return all(any(form in known for form in forms) for forms in self._words)

    def without(self, known: Container[str]) -> "Phrase":
        rest = Phrase("")
        rest._words = {forms: word for forms, word in self._words.items() if not any(form in known for form in forms)}
        rest.size = self.size - self.found_in(known)
        return rest

    def shared_with(self, known: Container[str]) -> list[str]:
        """Return its words that are in `known` as they were written, with neighbouring CJK characters joined again."""
        shared: list[str] = []
        for forms, (word, _) in self._words.items():
            if any(form in known for form in forms):
                if shared and (pair := shared[-1][-1] + word) == forms[0] and pair in known:
                    shared[-1] += word
                else:
                    shared.append(word)
        return list(dict.fromkeys(shared))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    word = _DOER.sub("ing", _BRITISH.sub("z", word.casefold())).replace("lysis", "lyze")
    return "" if word in _FILLER else "".join(_stemmer().analyze(word))


@cache
def _stemmer() -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.ascii_fold()).filter(Filter.stemmer("english")).build()


@cache
def _simplifier() -> OpenCC:
    return OpenCC("t2s")
