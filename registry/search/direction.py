"""Works out which way a conversion goes.

"English to Chinese" and its reverse have the same words and nearly the same vector. So a card's two ends, its source
and its target, are looked for in the question. The skill fits only if they are there, the right way round.
"""

import re
from collections.abc import Callable, Container
from enum import Enum
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from registry.search.cues import CONVERTS, FROM, IN, TO, Word, read
from registry.search.locales import vocabulary
from registry.search.words import Phrase, has_cjk

Likeness = Callable[[str, str], float]

_BOTH_WAYS = re.compile(r"vice versa|between|and back|both (?:ways|dir)|bidirectional|↔|<->|互[译转换]|双向", re.I)
# A sentence is read up to its end, or up to words that make its list open-ended, as "such as" does.
_SENTENCE_END = re.compile(
    r"[;!?。\n]|\b(?:such as|including|e\.g)\b.*|\.(?!\w)|\S*等|[成为到](?:另|其他|指定|目标|任意|不同)"
    r"|to (?:an? |the )?(?:(?:an)?other|any|different|various|multiple|given|target|specifi|desired|chosen|selected)"
)
# Words in two scripts are taken as translations above this cosine. Only this many words are compared.
_ALIKE, _MOST_COMPARED = 0.75, 8
_LONGEST_STEP = 5  # in tokens


class Way(Enum):
    """How a question compares with a conversion."""

    BOTH_ENDS = "it converts in that direction"
    TARGET = "it converts to that"
    SOURCE = "it converts from that"
    REVERSE = "the question asks for the other way"
    OTHER = "the question asks for another conversion"
    UNCLEAR = "the question does not show that it asks for that"

    @property
    def fits(self) -> bool:
        return self in (Way.BOTH_ENDS, Way.TARGET, Way.SOURCE)


class Direction(NamedTuple):
    sources: list[Word]  # empty in "translate into English"
    targets: list[Word]

    def __str__(self) -> str:
        def label(end: list[Word]) -> str:
            names = {word.key: word.text for word in reversed(end) if word.is_language or word.text.isupper()}
            return " or ".join(sorted(names.values())) or end[-1].text

        return " ".join(f"{cue} {label(end)}" for cue, end in zip(("from", "to"), self, strict=True) if end)

    def explains(self, word: Word, card: Container[str]) -> bool:
        """Return whether the word is one of the ends, or one of the card's other terms."""
        return _is_among(word, self.sources + self.targets) or Phrase(word.text).is_all_in(card)


def direction_of(titles: list[str], description: str) -> Direction | None:
    """Return a skill's sources and targets from its folded id, name and description, or None if it converts nothing."""
    titled = [found for title in titles if (found := _stated(read(title)))]
    first, *others = _SENTENCE_END.split(description)
    has_verb, goes_both_ways = (
        CONVERTS.search(" ".join([*titles, first])),
        _BOTH_WAYS.search(" ".join([*titles, description])),
    )
    if not has_verb and (goes_both_ways or not any(_needs_no_verb(found, titles, description) for found in titled)):
        return None
    sentences = [read(sentence) for sentence in (first, *filter(CONVERTS.search, others))]
    stated = [found for words in sentences if (found := _stated(words))]
    # Only word order gives "English-Chinese" a direction, so a description that names a source overrules it.
    has_source = any(found.sources for found in stated)
    stated += [found for found in titled if found.targets[0].lean == TO or not has_source]
    sources, targets = (_most_exact([word for found in stated for word in found[side]]) for side in (0, 1))
    if goes_both_ways:
        sources = targets = sources + targets or [word for word in sentences[0] if word.is_language]
    return Direction(sources, targets) if targets else None


def contrary_direction(asked: list[Word], description: str) -> Direction | None:
    """Return a step that the question reverses, for a card such as "Makes HTML from Markdown" with no `CONVERTS`."""
    written = description.lower()
    if not (wanted := _steps([word for word in asked if word.key in written or word.text.lower() in written])):
        return None
    keys = {key for step in wanted for key in step}
    offered = _steps([word for word in read(description) if word.key in keys])
    furthest = max(word.lean for word in asked)  # in "move money from my account to Bob", the money is no target
    reverses = [step[::-1] for step, found in wanted.items() if found.targets[0].lean == furthest]
    return next((offered[step] for step in reverses if step in offered and step not in wanted), None)


def _steps(words: list[Word]) -> dict[tuple[str, str], Direction]:
    """Return each two neighbouring words of which one clearly leads to the other, under their keys."""
    near = (pair for pair in pairwise(words) if pair[1].place - pair[0].place <= _LONGEST_STEP)
    pairs = (sorted(pair, key=lambda word: word.lean) for pair in near)
    clear = ((one, other) for one, other in pairs if one.lean < other.lean and (one.lean == FROM or other.lean == TO))
    return {(source.key, target.key): Direction([source], [target]) for source, target in clear}


def compare(asked: list[Word], offered: Direction, card: Container[str], likeness: Likeness | None = None) -> Way:
    """Compare a question's words with the conversion that a skill offers. `card` holds the skill's terms."""
    ends = offered.sources + offered.targets
    of_languages = all(word.is_language for word in ends)
    if likeness and not of_languages:
        asked = [_as_on_card(word, ends, likeness) for word in asked[:_MOST_COMPARED]] + asked[_MOST_COMPARED:]
    named = [word for word in asked if _is_among(word, ends) or (of_languages and word.is_language)]
    if offered.sources and not all(_is_among(word, ends) for word in named):
        return Way.OTHER
    if not (found := sides(named)):
        return Way.SOURCE if named and offered.sources == offered.targets else Way.UNCLEAR
    if not _is_within(found, offered):
        return Way.REVERSE if _is_within(found, Direction(offered.targets, offered.sources)) else Way.UNCLEAR
    if found.sources and found.targets:
        return Way.BOTH_ENDS
    # The question has only one of the ends. An unknown word where the other belongs may be a third format.
    # That is unlikely for languages, nearly all of whose names are known.
    leans = [word.lean for word in asked if word not in named and (word.lean == TO or not offered.explains(word, card))]
    if found.sources:
        return Way.UNCLEAR if any(lean > 0 for lean in leans) else Way.SOURCE
    # If a skill takes a common noun, such as "text" or "addresses", a question holds an example of it rather than that
    # noun, unless the question reads "X to Y".
    takes_instances = all(word.text.islower() for word in offered.sources[:1]) and found.targets[0].lean != TO
    is_doubtful = FROM in leans if of_languages or takes_instances else leans
    return Way.UNCLEAR if offered.sources and is_doubtful else Way.TARGET


def sides(words: list[Word]) -> Direction | None:
    """Divide words into sources and targets, or return None if their leans do not make that clear."""
    if not words:
        return None
    source, target = min(words, key=lambda word: word.lean), max(reversed(words), key=lambda word: word.lean)
    is_pair = len(words) == 2 and source.key != target.key and target.place == source.place + 1
    if is_pair and FROM < source.lean == target.lean < IN:
        return Direction([source], [target])  # as in "English-Chinese"
    if source.lean == target.lean or source.key == target.key:
        return None if not source.lean else Direction(words, []) if source.lean < 0 else Direction([], words)
    is_in_order = source.clause == target.clause and (source.lean < 0 or source.place < target.place)
    if not (is_in_order or source.lean < 0 < target.lean or source.lean == FROM or target.lean == TO):
        return None
    found, is_target = Direction([], []), False
    for word in words:
        # A word with no lean continues a list: "into French, German and Spanish".
        if word.lean or word in (source, target):
            is_target = word.lean - source.lean > target.lean - word.lean
        (found.targets if is_target else found.sources).append(word)
    return found


def _stated(words: list[Word]) -> Direction | None:
    """Return the conversion that one title or sentence of a card states, if it states one."""
    if languages := [word for word in words if word.is_language]:
        found = sides(languages)
        return found if found and found.targets and (found.sources or found.targets[0].lean >= IN) else None
    lowest = min((word.lean for word in words), default=0)
    targets = [word for word in words if word.lean == TO or (len(words) == 2 and lowest == FROM and word.lean >= 0)]
    # A comma ends a cue's reach, so the rest of "PNG, JPEG or GIF to WebP" has no lean.
    listed = dropwhile(lambda word: word.lean != lowest, takewhile(lambda word: word not in targets, words))
    sources = [word for word in dict.fromkeys([*listed, *(it for it in words if it.lean == lowest)]) if word.lean <= 0]
    targets = [word for word in targets if word.clause == targets[0].clause and not _is_among(word, sources)]
    # Prefer words with capitals: in "PNG images", it is "PNG" that distinguishes the skill.
    ends = ([word for word in end if word.text != word.text.lower()] or end for end in (sources, targets))
    return Direction(*ends) if targets else None


def _needs_no_verb(titled: Direction, titles: list[str], description: str) -> bool:
    """Return whether a title such as `pdf_to_text` states a conversion without a verb such as "convert".

    `add_to_cart` does not: its "add" is a verb, which shows in that it opens the description.
    """
    if len(titled.sources) != 1:
        return False
    [source] = titled.sources
    if has_cjk(source.text) and not source.is_language and not re.search("转..", " ".join(titles)):
        return False
    is_opened = description.lower().startswith(tuple(word.text.lower() for word in (source, *titled.targets)))
    written = [word for word in read(description) if source.is_language or len(word.text) <= len(source.text) + 2]
    is_noun = _is_among(source, written) and not is_opened
    return is_noun or not description or (source.is_language and source.text.lower() in vocabulary().names)


def _most_exact(end: list[Word]) -> list[Word]:
    """Drop "dollars" beside "US dollars", or it would match "Canadian dollars" too."""
    return [word for word in end if not any(other.key.endswith(f" {word.key}") for other in end)]


def _is_within(asked: Direction, offered: Direction) -> bool:
    return all(_is_among(word, end) for words, end in zip(asked, offered, strict=True) if end for word in words)


def _is_among(word: Word, end: list[Word]) -> bool:
    """Return whether the word names one of an end's words.

    A name matches a longer one that ends with it, as "dollars" does "US dollars". But "nautical miles" are not "miles".
    """
    keys, things = (other.key for other in end), vocabulary().things
    overlapping = (key for key in keys if word.key in key or (key in word.key and not {key, word.key} <= things))
    pairs = (sorted((word.key, key), key=len) for key in overlapping)
    return any(has_cjk(short[1:]) or f" {long}".endswith(f" {short}") for short, long in pairs)


def _as_on_card(word: Word, ends: list[Word], likeness: Likeness) -> Word:
    """If a word is a translation of one of the card's ends, give it that end's key.

    Known names are left alone, since a model finds "miles" and "kilometers" nearly the same.
    """
    if word.text.lower() in vocabulary().names or _is_among(word, ends):
        return word
    foreign = [end for end in ends[:_MOST_COMPARED] if has_cjk(end.text) != has_cjk(word.text)]
    score, key = max(((likeness(word.text.lower(), end.text.lower()), end.key) for end in foreign), default=(0, ""))
    return word._replace(key=key) if score > _ALIKE else word
