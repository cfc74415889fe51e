"""How close two texts are in meaning, whatever their languages: as wholes, and word by word."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, combinations

import numpy as np

from registry.search.bert import Bert, Floats, TokenIds
from registry.search.matrix import Matrix, Vector
from registry.search.words import CJK, split

_RARE_TOKEN = 5000
_SPELLING = 1.2
_UNRELATED = (
    "Book a table at a restaurant for tonight",
    "Compute the eigenvalues of a matrix",
    "Who won the football match?",
    "Renew an expired TLS certificate",
    "Side effects of a medicine",
    "Write a poem about autumn",
    "Track a parcel's delivery",
    "File the quarterly tax return",
)


class Model:
    """A multilingual encoder and, where there is one, an English encoder that has most of the say about English."""

    def __init__(self, main: Bert, english: Bert | None = None) -> None:
        self._main, self._english = main, english
        self.name = "+".join(it.fingerprint for it in (main, english) if it)  # its vectors are stored under this
        self.embed = lru_cache(maxsize=1024)(self._embed)  # callers cut their texts to 1,000 characters
        self._phrase = lru_cache(maxsize=1024)(main.embed)
        # Some models put even unrelated texts at a cosine of 0.7. Measuring from there lets one threshold serve all.
        samples = [main.embed(text) for text in _UNRELATED]
        self._chance = max(0.0, float(np.min([one @ other for one, other in combinations(samples, 2)])))
        self._width = len(samples[0])

    def _embed(self, text: str) -> Vector:
        english = self._english.embed(text) if self._english and self._is_english(self._english, text) else None
        return Vector(self._main.embed(text), english)

    def _is_english(self, english: Bert, text: str) -> bool:
        """An English vocabulary needs more tokens than a multilingual one to spell any other language."""
        words = " ".join(word for word in split(text) if not word.isdigit())
        return words.isascii() and len(english.tokenize(words)) <= _SPELLING * len(self._main.tokenize(words))

    def recase(self, text: str) -> str:
        """Truecasing: write each word in the case that takes the fewest tokens, however it was typed."""

        def likeliest(word: re.Match[str]) -> str:
            spellings = dict.fromkeys([word[0].lower(), word[0].capitalize(), word[0].upper()])
            return min(spellings, key=lambda spelling: len(self._main.tokenize(spelling)))

        return re.sub(rf"[^\W\d_{CJK}]+", likeliest, text)

    def matrix(self) -> Matrix:
        return Matrix(self._chance)

    def encode(self, vector: Vector) -> bytes:
        return np.concatenate([part for part in vector if part is not None]).astype("<f4").tobytes()

    def decode(self, data: bytes) -> Vector:
        numbers = np.frombuffer(data, "<f4")
        return Vector(numbers[: self._width], numbers[self._width :] if len(numbers) > self._width else None)

    def tokens(self, text: str) -> TokenIds:
        """Numbers and punctuation are left out: they are a question's values, not its subject."""
        return self._main.tokens(" ".join(word for word in split(text) if not word.isdigit()))

    def likeness(self, one: str, other: str) -> float:
        """The cosine of two texts, in any languages."""
        return float(self._phrase(one) @ self._phrase(other))

    def alignments(self, asked: TokenIds, texts: Sequence[TokenIds]) -> list[float]:
        """For each text, how well its tokens and those asked find partners in each other, from 0 to 1.

        One vector for a whole text blurs the detail that tells neighbouring skills apart. This reads only the
        token table, so it needs no stored vectors and no pass through the encoder.
        """
        offered = np.concatenate(texts)
        starts = [0, *accumulate(map(len, texts[:-1]))]
        distinct, places = np.unique(offered, return_inverse=True)
        cosines = np.vecdot(self._units(distinct)[:, None], self._units(asked)).clip(min=0)[places]
        weights = _weights(offered)
        recall = np.average(np.maximum.reduceat(cosines, starts), axis=1, weights=_weights(asked))
        precision = np.add.reduceat(cosines.max(axis=1) * weights, starts) / np.add.reduceat(weights, starts)
        return list(map(float, (recall + precision) / 2))

    def _units(self, tokens: TokenIds) -> Floats:
        vectors = self._main.token_vectors(tokens)
        units: Floats = vectors / np.sqrt(np.vecdot(vectors, vectors)).clip(min=1e-9)[:, None]
        return units


def _weights(tokens: TokenIds) -> Floats:
    # A vocabulary is sorted by frequency, so a token's number says how much it tells, in any directory.
    return (tokens / (tokens + _RARE_TOKEN) + 1e-3).astype(np.float32)
