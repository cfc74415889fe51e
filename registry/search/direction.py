"""Which way a conversion goes. "English to Chinese" and its reverse have the same words and nearly the same vector."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from registry.search.words import has_cjk, split, terms

# Each entry is one thing under its usual names. Any other word is compared as it stands.
_LANGUAGES = """
    english en eng 英文 英语, chinese zh cn zho chs mandarin 中文 汉语 普通话, japanese ja jp 日文 日语,
    korean ko kr 韩文 韩语, french fr 法文 法语, german de 德文 德语,
    spanish es 西班牙文 西班牙语, russian ru 俄文 俄语, portuguese pt 葡萄牙语,
    italian 意大利语, arabic ar 阿拉伯语, thai th 泰文 泰语,
    vietnamese vi 越南语, hindi 印地语, dutch nl 荷兰语,
    turkish tr 土耳其语, polish pl 波兰语, swedish sv 瑞典语,
    indonesian 印尼语, greek 希腊语"""
_FORMATS = """pdf, docx word doc, xlsx excel xls, pptx powerpoint ppt, markdown md, html, csv, json, yaml yml, xml,
    toml, png, jpeg jpg, svg, gif, webp, epub, latex"""
_MEDIA = """text txt 文字 文本, speech voice audio 语音 音频 录音, image img picture photo 图片 图像 照片, video 视频,
    celsius 摄氏, fahrenheit 华氏"""

# 英译中 and 文生图 name each side by one character.
_SHORT = dict(
    zip("英中汉日韩法德俄西", ("英文", "中文", "中文", "日文", "韩文", "法文", "德文", "俄文", "西班牙语"), strict=True)
)
_SHORT_FORM = re.compile(f"([{''.join(_SHORT)}])文?[译翻转]([{''.join(_SHORT)}])[文语]?(?!班)")
_CONVERTS = re.compile(
    r"\b(?:translat|conver[ts]|transform|transcri|turn|export|render|sa[vy]e?\b)|[译转换]", re.IGNORECASE
)
_TRANSLATES = re.compile(r"translat|(?<!编)译", re.IGNORECASE)
_BOTH_WAYS = re.compile(r"vice versa|\bbetween\b|and back\b|both (?:ways|directions)|bidirectional|↔|<->|互|双向", re.I)
_OPEN_ENDED = re.compile(
    r"\b(?:any|other|many|more|multiple|such as|e\.g|etc|example|languages|formats)\b|[等多任如]", re.I
)
_CLAUSE_END = re.compile(r"[;!?。\n]|\.(?!\w)")
_FORWARD = re.compile(
    r" (?:to|into|as|in) |(?:翻译|转换|转化|转写|换算|兑换|[译翻转换变改])[成为到至]|(?<=[\w ])[转到至](?![换化写])"
)
_IDIOMS = (
    (r"→|[-=]{1,2}>|(?<=[a-z]{2})\d?2(?=[a-z]{2})|(?<=[a-z])[_-]2[_-](?=[a-z])", " to "),
    (r"\b(\w+) (?:version|translation) of ((?:\w+ ?){1,4})", r"convert \2 to \1 "),
    (r"\b(?:and|but) (?:i )?(?:need|want) (?:it|them|this) (?:in|as)\b", "convert to"),
    (r"用(\w{1,4}[文语])怎么说", r"翻译成\1"),
    ("文生图", "文字转图片"),
    ("图生文", "图片转文字"),
)
_NEAR = 4  # words on each side of "to" that may name its source or target


class Direction(NamedTuple):
    source: frozenset[str]
    target: frozenset[str]
    converts: bool  # the clause has a verb such as "convert", so its "to" is no accident
    sides: tuple[str, str]  # as written


def directions(text: str) -> list[Direction]:
    """Each "X to Y" or "Y from X" in a folded text."""
    text = _SHORT_FORM.sub(lambda match: f"{_SHORT[match[1]]}翻译成{_SHORT[match[2]]}", text)
    for pattern, plainly in _IDIOMS:
        text = re.sub(pattern, plainly, text, flags=re.IGNORECASE)
    return [found for clause in _CLAUSE_END.split(text) for found in _in_clause(" ".join(split(clause)).lower())]


def without_payload(question: str) -> str:
    """What is to be converted, in quotes or after a colon, says nothing about who should convert it."""
    instruction = re.sub(
        r"“[^“”]*”|「[^「」]*」|(?<=\w )([\"']).{0,500}?\1(?!\w)|:(?![/\\\d]).*", " ", question, flags=re.DOTALL
    )
    if instruction != question and any(it.converts and it.target & _known().keys() for it in directions(instruction)):
        return instruction
    return question


def speaks_of_language(text: str) -> bool:
    return bool(_TRANSLATES.search(text) or _languages(text))


def is_translator(names: str, description: str) -> bool:
    """Whether a skill is named for translating, and says between which languages."""
    if _TRANSLATES.search(names):
        return bool(_languages(f"{names} {description}"))
    return any(all(map(_languages, it.sides)) for it in directions(names))


def _in_clause(clause: str) -> Iterator[Direction]:
    converts = bool(_CONVERTS.search(clause))
    parts = _FORWARD.split(clause) if converts else re.split(r" (?:to|into) |[到至]", clause)
    for before, after in pairwise(parts):
        target, _, late_source = after.partition(" from ")
        yield _direction(_head(late_source) or _tail(before.rpartition(" from ")[2]), _head(target), converts)
    if len(parts) == 1:
        made, _, origin = clause.rpartition(" from ")
        if made:
            yield _direction(_head(origin), _tail(made), converts)
        elif re.search(r"translate (?:th|my|an?\b|some)|[把将].*翻译|翻译(?:一下)?这", clause):
            # "Translate this Chinese letter" names only its source.
            languages = _languages(clause)
            if len(languages) == 1:
                yield Direction(languages, frozenset(), True, ("", ""))


class Conversions:
    """The directions that a skill claims. One that works both ways claims none."""

    def __init__(self, *texts: str) -> None:
        whole = "\n".join(texts)
        self.directions = [] if _BOTH_WAYS.search(whole) else directions(whole)
        self._sources = frozenset[str]().union(*(it.source for it in self.directions))
        self._targets = frozenset[str]().union(*(it.target for it in self.directions))
        self._named = None if _OPEN_ENDED.search(whole) else _things(" ".join(split(whole)).lower())

    def follows(self, asked: Sequence[Direction]) -> bool:
        """Whether it has both the source and the target of a conversion that was asked for."""
        for it in asked:
            source, target = it.source & self._sources - self._targets, it.target & self._targets - self._sources
            is_conversion = it.converts and any(own.converts for own in self.directions)
            if source and target and (is_conversion or (source & _known().keys() and target & _known().keys())):
                return True
        return False

    def mirrors(self, other: "Conversions") -> bool:
        return bool(self._sources & other._targets - self._targets and self._targets & other._sources - self._sources)

    def objection(self, asked: Sequence[Direction]) -> str | None:
        if self.follows(asked) and not any(map(self._lacks, asked)):
            return None
        for it in asked:
            takes_target = it.target & self._sources - self._targets
            gives_source = it.source & self._targets - self._sources
            # One side is enough ("into English") where that side is surely a language, format or medium.
            is_sure = it.converts and (takes_target | gives_source) & _known().keys()
            agrees = (it.target & self._targets | it.source & self._sources) & _known().keys()
            if (takes_target and gives_source) or (is_sure and not agrees):
                return "it converts the other way"
            if self._lacks(it):
                return "it converts from or to something else"
        return None

    def _lacks(self, asked: Direction) -> bool:
        """Whether it names its languages, formats or media, and those asked for are others."""
        if self._named is None:
            return False
        for kind in map(_kind, (_LANGUAGES, _FORMATS, _MEDIA)):
            for wanted, offered in ((asked.source, self._sources), (asked.target, self._targets)):
                if wanted & kind and offered & kind and not wanted & kind & self._named:
                    return True
        return False


def _head(text: str) -> str:
    return " ".join(text.split()[:_NEAR])[: 3 * _NEAR if has_cjk(text) else None]


def _tail(text: str) -> str:
    return " ".join(text.split()[-_NEAR:])[-3 * _NEAR if has_cjk(text) else None :]


def _direction(source: str, target: str, converts: bool) -> Direction:
    source, target = (re.sub(rf"(?:{_CONVERTS.pattern})[a-z]*", " ", side) for side in (source, target))
    return Direction(_things(source), _things(target), converts, (source.strip(), target.strip()))


def _things(text: str) -> frozenset[str]:
    """Its terms, with each known thing under its first name."""
    known = _known()
    found = _chinese_names().findall(text) + terms(_chinese_names().sub(" ", text))
    return frozenset(known.get(term, term) for term in found if not term.isdigit())


def _languages(text: str) -> frozenset[str]:
    return _things(text) & _kind(_LANGUAGES)


@cache
def _known() -> dict[str, str]:
    entries = [entry.split() for table in (_LANGUAGES, _FORMATS, _MEDIA) for entry in table.split(",")]
    return {name if has_cjk(name) else terms(name)[0]: terms(names[0])[0] for names in entries for name in names}


@cache
def _chinese_names() -> re.Pattern[str]:
    return re.compile("|".join(filter(has_cjk, _known())))


@cache
def _kind(table: str) -> frozenset[str]:
    return frozenset(terms(entry)[0] for entry in table.split(","))
