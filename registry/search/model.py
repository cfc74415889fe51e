"""Measures how close two texts are in meaning, in any languages, both as wholes and token by token."""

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
    """A multilingual encoder and, optionally, an English encoder that gets most of the weight for English text."""

    def __init__(self, main: Bert, english: Bert | None = None) -> None:
        self._main, self._english = main, english
        # The key under which its vectors are stored.
        self.name = "+".join(encoder.fingerprint for encoder in (main, english) if encoder)
        self.embed = lru_cache(maxsize=1024)(self._embed)  # callers cut their texts to 1,000 characters
        self._phrase = lru_cache(maxsize=1024)(main.embed)
        # Some models give even unrelated texts a cosine of 0.7. Measuring from that baseline lets one
        # threshold serve all.
        samples = [main.embed(text) for text in _UNRELATED]
        self._chance = max(0.0, float(np.min([one @ other for one, other in combinations(samples, 2)])))
        self._width = len(samples[0])

    def _embed(self, text: str) -> Vector:
        english = self._english.embed(text) if self._english and self._is_english(self._english, text) else None
        return Vector(self._main.embed(text), english)

    def _is_english(self, english: Bert, text: str) -> bool:
        """Detect English: an English vocabulary needs more tokens than a multilingual one for any other language."""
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
        """Tokenize a text without its numbers and punctuation, which are a question's values and not its subject."""
        return self._main.tokens(" ".join(word for word in split(text) if not word.isdigit()))

    def likeness(self, one: str, other: str) -> float:
        """Return the cosine of two texts, in any languages."""
        return float(self._phrase(one) @ self._phrase(other))

    def alignments(self, asked: TokenIds, texts: Sequence[TokenIds]) -> list[float]:
        """Score each text against the question from 0 to 1, by matching each token with its closest in the other.

        One vector for a whole text blurs the detail that tells similar skills apart.
        This reads only the token table, so it needs no stored vectors and no pass through the encoder.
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
    # A vocabulary is sorted by frequency, so a token's id can stand in for its IDF, whatever agents are registered.
    return (tokens / (tokens + _RARE_TOKEN) + 1e-3).astype(np.float32)
