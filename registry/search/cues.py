"""Finds which words of a text are the source of a conversion, and which are its target.

Each word gets a "lean" from the cue before it: negative towards the source, as after "from", and positive towards the
target, as after "into". A larger lean is stronger evidence.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from registry.search.locales import vocabulary
from registry.search.words import CJK, has_cjk, terms

FROM, THIS, WANT, IN, TO = -3, -1, 1, 2, 3  # the leans, each named after a typical cue
_CUES = {
    FROM: "from,out of,takes,reads,given,input,source,original,is in,are in,it s in,have,wrote,written,"
    "从,由,来自,译自,输入,原文,根据,有",
    THIS: "this,these,my,our,of,following,attached,把,将,这,这段,这份,这句,这篇",
    0: "for,for my,for our",
    WANT: "need,needs,want,wants,get,make,要,需要",
    IN: "in,用",
    TO: "to,into,as,how many,target,result,return,returns,produces,output,outputs,creates,generate,generates,become,"
    "成,为,到,至,转,译,翻,输出,生成,变成,多少",
}
_LEANS = {cue: lean for lean, cues in _CUES.items() for cue in cues.split(",")}
# These cues come after the word that they mark, as in "a French version".
_LEANS_BACK = dict.fromkeys(["version", "translation", "translator", "copy", "版", "版本"], WANT) | {"translated": THIS}
CONVERTS = re.compile(
    r"(?:translat|convert|conversion|transcrib|locali[sz])[a-z]*|\b(?:turn|transform)(?:s|ed|ing)?\b(?! o[nf])"
    r"|[翻互]译|转[换化写录]|换算|兑换|[转译换][成为]|(?<=[a-z])转",
    re.IGNORECASE,
)
# Text to ignore: a "to" that marks no target, and generic words that are the same for every conversion.
_NOISE = re.compile(
    r"\b(?:(?:want|need|like|how|able|has|have) to|(?:file|document|data|format|language|tool|agent|(?:an)?other)s?)\b"
    r"|文[件档]|数据|格式|语言|工具|服务|有没有|用于|一种",
    re.IGNORECASE | re.ASCII,
)
_ARROW = re.compile(r"→|[-=]{1,2}>|(?<=[a-z]{2})2(?=[a-z]{2})", re.IGNORECASE)
_TOKEN = re.compile(rf"{CONVERTS.pattern}|[{CJK}]|[^\W_{CJK}]+|[,;.!?。]", re.IGNORECASE)
_LONGEST_NAME, _LONGEST_ID = 6, 5  # in tokens
_MOST_WORDS = 40  # each word of a question is compared with each word of a card


class Word(NamedTuple):
    text: str
    key: str  # its stems, or its key in the vocabulary
    lean: int  # negative for a source, and positive for a target
    clause: int
    place: int  # its index among the tokens

    @property
    def is_language(self) -> bool:
        return self.key in vocabulary().languages


def read(text: str) -> list[Word]:
    """Return the content words of a text that has passed through `fold`, each with its lean."""
    words: list[Word] = []
    lean, clause, is_indefinite = 0, 0, False
    tokens = list(_tokens(_NOISE.sub(" ", _ARROW.sub(" to ", re.sub("←|<-(?!>)", " from ", text)))))
    for place, key in enumerate(_keys([token.lower() for token in tokens])):
        token, follows_word = tokens[place].lower(), bool(words) and words[-1].place == place - 1
        if token in _LEANS_BACK and lean in (0, WANT):
            phrase = [word for count, word in enumerate(reversed(words), 1) if word.place == place - count]
            words[len(words) - len(phrase) :] = [word._replace(lean=_LEANS_BACK[token]) for word in reversed(phrase)]
        if token in (*",;.!?。", "and", "but"):
            lean, clause = 0, clause + 1
        elif CONVERTS.fullmatch(token) or token.endswith("转"):
            lean = TO if token[-1] in "成为转" else THIS
        elif token in _LEANS:
            cue = THIS if token == "in" and is_indefinite else _LEANS[token]  # "a letter in French" is a source
            # "From this", "written in" and "returns them in" lean as their first word does.
            lean = lean if (lean, cue) in ((FROM, THIS), (FROM, IN), (TO, IN)) else cue
        elif key and token not in _LEANS_BACK:
            words.append(Word(tokens[place], key, lean, clause, place))
        elif follows_word and token not in ("or", "或"):
            lean = 0
        is_noun = bool(words) and words[-1].place == place and not words[-1].is_language
        is_indefinite = token in ("a", "an") or (is_indefinite and is_noun)
    return words[:_MOST_WORDS]


def _tokens(text: str) -> Iterator[str]:
    """Split a text into words. A known name or cue is one token, and so is each run of other Chinese characters."""
    pieces, names, start = _TOKEN.findall(text), vocabulary().names, 0
    tokens: list[str] = []
    while start < len(pieces):
        separator = "" if has_cjk(pieces[start]) else " "
        for length in range(_LONGEST_NAME, 0, -1):
            token = separator.join(pieces[start : start + length])
            if length == 1 or any(token.lower() in known for known in (names, _LEANS, _LEANS_BACK)):
                break
        tokens.append(token)
        start += length
    for is_run, group in groupby(tokens, _is_plain_character):
        run = list(group)
        yield from ["".join(run)] if is_run and not set(run) <= vocabulary().codes.keys() else run


def _is_plain_character(token: str) -> bool:
    return len(token) == 1 and has_cjk(token) and bool(terms(token)) and not (token in _LEANS or token in _LEANS_BACK)


def _keys(tokens: list[str]) -> list[str]:
    """Return each token's key for comparisons.

    A language code such as "it" or "hr" is also a word.
    It is read as a language only beside "to", or beside another code in an id.
    """
    names, codes, *_ = vocabulary()
    stems = [token if token[1:] and has_cjk(token) else " ".join(terms(token)) for token in tokens]
    keys = ["" if token.isdigit() else names.get(token, stem) for token, stem in zip(tokens, stems, strict=True)]
    for left, right in pairwise(place for place, token in enumerate(tokens) if _LEANS.get(token) != TO):
        is_cued = right - left > 1
        is_pair = tokens[left] in codes and tokens[right] in codes and (stems[left] or stems[right])
        for place in (left, right):
            is_plain = is_cued and stems[place] and tokens[place].isascii()
            if tokens[place] in codes and (is_plain or (is_pair and (is_cued or len(tokens) <= _LONGEST_ID))):
                keys[place] = codes[tokens[place]]
    return keys
