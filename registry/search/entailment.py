"""Natural language inference: whether one text follows from another, or contradicts it. It runs a DeBERTa-v3 model."""

import json
import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from registry.search import MOST_TOKENS
from registry.search.bert import build_graph, start_session
from registry.search.tokenizer import load_tokenizer

_TABLE = "deberta.embeddings.word_embeddings.weight"
_TOKENS_OF_EACH = 48  # time grows with length, and a pair this long takes about 80 ms


class Inference(NamedTuple):
    """The log-odds of entailment and of contradiction, each against the label "neutral"."""

    entailment: float
    contradiction: float

    @property
    def probability(self) -> float:
        """The probability of entailment."""
        return math.exp(self.entailment) / (1 + math.exp(self.entailment) + math.exp(self.contradiction))


class Entailment:
    """Safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        labels = {label.lower(): int(place) for place, label in config.get("id2label", {}).items()}
        if config.get("model_type") != "deberta-v2" or not config.get("share_att_key") or len(labels) != 3:
            raise ValueError("it is no DeBERTa-v3 model with the labels entailment, neutral and contradiction")
        self._labels = [labels[label] for label in ("entailment", "neutral", "contradiction")]
        self._heads, self._weights = config["num_attention_heads"], folder / "model.safetensors"
        self._tokenize, self._opening, self._closing = load_tokenizer(folder)
        self._session = start_session(build_graph(folder))
        self._infer_once = lru_cache(maxsize=2048)(self._infer)

    def infer(self, premise: str, hypothesis: str) -> Inference:
        first, second = (_both_ends(self._tokenize(text)) for text in (premise, hypothesis))
        return self._infer_once((self._opening, *first, self._closing, *second, self._closing))

    def _infer(self, tokens: tuple[int, ...]) -> Inference:
        # The token table is two thirds of the model and a text needs a few rows of it, so it stays on disk.
        with safe_open(self._weights, "numpy") as weights:
            table = weights.get_slice(_TABLE)
            vectors = np.stack([table[token : token + 1] for token in tokens], axis=1).astype(np.float32)
        places = np.arange(len(tokens))
        distances = np.tile(places[:, None] - places + MOST_TOKENS, (1, self._heads, 1, 1))
        logits = self._session.run(None, {"tokens": vectors, "distances": distances})[0][0]
        entailment, neither, contradiction = logits[self._labels].tolist()
        return Inference(entailment - neither, contradiction - neither)


def _both_ends(tokens: list[int]) -> list[int]:
    """Shorten a long text to its start and its end, which is where a request says what it wants."""
    half = _TOKENS_OF_EACH // 2
    return tokens if len(tokens) <= _TOKENS_OF_EACH else tokens[:half] + tokens[-half:]
