"""Splits text into a model's tokens."""

import unicodedata
from array import array
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec
from tokenizers import Tokenizer

Tokenize = Callable[[str], list[int]]

_LONGEST_PIECE = 16  # SentencePiece's own limit
_LONGEST_CACHED = 32
_UNKNOWN_PENALTY = 10.0


def load_tokenizer(folder: Path) -> tuple[Tokenize, int, int]:
    """Return a tokenizer that adds no special tokens, and the two tokens that open and close a text."""
    declared = msgspec.json.decode((folder / "tokenizer.json").read_bytes())
    special = {token["content"]: token["id"] for token in declared["added_tokens"]}
    opening, closing = (special[name] for name in (("[CLS]", "[SEP]") if "[CLS]" in special else ("<s>", "</s>")))
    if declared["model"].get("type") == "Unigram":
        return Unigram(declared["model"]["vocab"], declared["model"]["unk_id"]), opening, closing
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
    tokenizer.padding = tokenizer.truncation = None
    compiled = tokenizer.compile()
    return lambda text: list(compiled.encode(text, add_special_tokens=False).ids), opening, closing


class Unigram:
    """SentencePiece's unigram model. For 250,000 pieces it takes 50 MB, where the `tokenizers` library takes 300."""

    def __init__(self, vocabulary: list[tuple[str, float]], unknown: int) -> None:
        # Special tokens have a score of 0. They are left out, so that no text can spell one.
        self._ids = {piece: id for id, (piece, score) in enumerate(vocabulary) if score}
        self._scores = array("d", (score for _, score in vocabulary))
        self._scores[unknown], self._unknown = min(self._scores) - _UNKNOWN_PENALTY, unknown
        self._cached = lru_cache(maxsize=20_000)(self._likeliest)

    def __call__(self, text: str) -> list[int]:
        words = unicodedata.normalize("NFKC", text).split()
        return [
            id
            for word in words
            for id in (self._cached if len(word) <= _LONGEST_CACHED else self._likeliest)(f"▁{word}")
        ]

    def _likeliest(self, word: str) -> list[int]:
        """The Viterbi algorithm. `best[end]` is the score, start and id of the best last piece of `word[:end]`."""
        best = [(0.0, 0, 0)]
        for end in range(1, len(word) + 1):
            best.append((best[-1][0] + self._scores[self._unknown], end - 1, self._unknown))
            for start in range(max(end - _LONGEST_PIECE, 0), end):
                id = self._ids.get(word[start:end])
                if id is not None and (score := best[start][0] + self._scores[id]) > best[end][0]:
                    best[end] = score, start, id
        ids: list[int] = []
        while end:
            _, end, id = best[end]
            if id != self._unknown or ids[-1:] != [id]:  # a run of unknown characters is one token
                ids.append(id)
        return ids[::-1]
