"""A BERT encoder on onnxruntime, built from safetensors weights.

Few models publish an ONNX file, and PyTorch is too large to ask for. The layers and the token table are held
as 8-bit integers, which halves the time and quarters the memory.
"""

import json
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open

from registry.search import MOST_TOKENS
from registry.search.tokenizer import load_tokenizer

Floats = NDArray[np.float32]
TokenIds = NDArray[np.int32]

_TABLE, _ROWS_AT_ONCE = "embeddings.word_embeddings.weight", 2048


class Bert:
    """Safe to share between threads. Texts are never batched, so a text's vector does not depend on other texts."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        kind = config.get("model_type")
        if kind not in ("bert", "xlm-roberta") or config.get("hidden_act") != "gelu":
            raise ValueError(f"it is a {kind} model, and only BERT and XLM-RoBERTa models with GELU run here")
        pooling = folder / "1_Pooling/config.json"
        self._pools_first = pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")

        self.tokenize, self._opening, self._closing = load_tokenizer(folder)

        with safe_open(folder / "model.safetensors", "numpy") as weights:
            first = config["pad_token_id"] + 1 if kind == "xlm-roberta" else 0
            positions = weights.get_tensor("embeddings.position_embeddings.weight")[first : first + MOST_TOKENS]
            self._positions = positions + weights.get_tensor("embeddings.token_type_embeddings.weight")[0]
        graph = build_graph(folder)
        self._table, self._scales = _quantize_table(folder / "model.safetensors")
        # Identify the model by its weights, since the contents of a folder or a hub name can change.
        self.fingerprint = sha256(graph).hexdigest()[:16]
        self._session = start_session(graph)

    def tokens(self, text: str) -> TokenIds:
        return np.array([self._opening, *self.tokenize(text)[: MOST_TOKENS - 2], self._closing], np.int32)

    def token_vectors(self, tokens: TokenIds) -> Floats:
        """Return each token's static embedding, which ignores its context."""
        return np.asarray(self._table[tokens] * self._scales[tokens], np.float32)

    def embed(self, text: str) -> Floats:
        """Return the text's embedding, normalised to length 1."""
        tokens = self.tokens(text)
        inputs = self.token_vectors(tokens) + self._positions[: len(tokens)]
        states = self._session.run(None, {"tokens": inputs[None]})[0][0]
        vector: Floats = states[0] if self._pools_first else states.mean(axis=0)
        return vector / np.linalg.norm(vector)


def build_graph(folder: Path) -> bytes:
    built = subprocess.run([sys.executable, "-P", "-m", "registry.search.graph", folder], capture_output=True)
    if built.returncode:
        cause = built.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(f"its graph cannot be built: {cause or f'exit status {built.returncode}'}")
    return built.stdout


def start_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    session._model_bytes = None  # a second copy of the weights, kept only for changing providers
    return session


def _quantize_table(path: Path) -> tuple[NDArray[np.int8], Floats]:
    """Quantize the token table to 8 bits. Return its rows as integers, and the scale of each row."""
    with safe_open(path, "numpy") as weights:
        count, width = weights.get_slice(_TABLE).get_shape()
    integers, scales = np.empty((count, width), np.int8), np.empty((count, 1), np.float32)
    for start in range(0, count, _ROWS_AT_ONCE):
        part = slice(start, min(start + _ROWS_AT_ONCE, count))
        with safe_open(path, "numpy") as weights:  # reopen, since pages that were read stay resident until it closes
            rows = weights.get_slice(_TABLE)[part]
        scales[part] = np.abs(rows).max(axis=1, keepdims=True).astype(np.float32).clip(min=1e-12) / 127
        integers[part] = np.rint(rows / scales[part])
    return integers, scales
