"""A BERT encoder on onnxruntime, built from safetensors weights.

Few models publish an ONNX file, and PyTorch is too large to ask for. The layers and the token table are held
as 8-bit integers, which halves the time and quarters the memory.
"""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open
from tokenizers import Tokenizer, Truncation

Floats = NDArray[np.float32]
Tokens = NDArray[np.int32]

_MOST_TOKENS = 128
_TABLE, _ROWS_AT_ONCE = "embeddings.word_embeddings.weight", 2048
_MICROSOFT = "com.microsoft"


class Bert:
    """Safe to share between threads. Texts run one at a time, so a vector never depends on its neighbours."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        kind = config.get("model_type")
        if kind not in ("bert", "xlm-roberta") or config.get("hidden_act") != "gelu":
            raise ValueError(f"it is a {kind} model, and only BERT and XLM-RoBERTa models with GELU run here")
        pooling = folder / "1_Pooling/config.json"
        self._pools_first = pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")

        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()

        with safe_open(folder / "model.safetensors", "numpy") as weights:
            first = config["pad_token_id"] + 1 if kind == "xlm-roberta" else 0
            positions = weights.get_tensor("embeddings.position_embeddings.weight")[first : first + _MOST_TOKENS]
            self._positions = positions + weights.get_tensor("embeddings.token_type_embeddings.weight")[0]
            graph = _Graph(config, weights).serialize()
        self._table, self._scales = _quantize_table(folder / "model.safetensors")
        # Names the weights themselves: a folder's or a hub name's contents can change.
        self.fingerprint = sha256(graph).hexdigest()[:16]

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def tokens(self, text: str) -> Tokens:
        return np.array(self._tokenizer.encode(text).ids, np.int32)

    def token_vectors(self, tokens: Tokens) -> Floats:
        """What each token means out of context."""
        return np.asarray(self._table[tokens] * self._scales[tokens], np.float32)

    def embed(self, text: str) -> Floats:
        """A vector of length 1."""
        tokens = self.tokens(text)
        inputs = self.token_vectors(tokens) + self._positions[: len(tokens)]
        states = self._session.run(None, {"tokens": inputs[None]})[0][0]
        vector: Floats = states[0] if self._pools_first else states.mean(axis=0)
        return vector / np.linalg.norm(vector)


def _quantize_table(path: Path) -> tuple[NDArray[np.int8], Floats]:
    """Its rows as integers, and the scale of each."""
    with safe_open(path, "numpy") as weights:
        count, width = weights.get_slice(_TABLE).get_shape()
    integers, scales = np.empty((count, width), np.int8), np.empty((count, 1), np.float32)
    for start in range(0, count, _ROWS_AT_ONCE):
        part = slice(start, min(start + _ROWS_AT_ONCE, count))
        with safe_open(path, "numpy") as weights:  # anew, as what was read stays resident until it is closed
            rows = weights.get_slice(_TABLE)[part]
        scales[part] = np.abs(rows).max(axis=1, keepdims=True).astype(np.float32).clip(min=1e-12) / 127
        integers[part] = np.rint(rows / scales[part])
    return integers, scales


class _Graph:
    """Each method adds nodes and returns the name of their output."""

    def __init__(self, config: dict[str, Any], weights: Any) -> None:
        self._config, self._weights = config, weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def serialize(self) -> bytes:
        states = self._norm("tokens", "embeddings.LayerNorm")
        for layer in range(self._config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layer.{layer}")
        shape = [1, "length", self._config["hidden_size"]]
        inputs, outputs = ([helper.make_tensor_value_info(it, TensorProto.FLOAT, shape)] for it in ("tokens", states))
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
        return bytes(helper.make_model(graph, ir_version=9, opset_imports=operators).SerializeToString())

    def _layer(self, states: str, name: str) -> str:
        heads = self._config["num_attention_heads"]
        views = [self._linear(states, f"{name}.attention.self.{view}") for view in ("query", "key", "value")]
        attended = self._node("MultiHeadAttention", *views, domain=_MICROSOFT, num_heads=heads)
        states = self._residual(attended, states, f"{name}.attention.output")
        wide = self._node("Gelu", self._linear(states, f"{name}.intermediate.dense"), domain=_MICROSOFT)
        return self._residual(wide, states, f"{name}.output")

    def _residual(self, update: str, states: str, name: str) -> str:
        return self._norm(self._node("Add", self._linear(update, f"{name}.dense"), states), f"{name}.LayerNorm")

    def _linear(self, states: str, name: str) -> str:
        weight, bias = self._parameters(name)
        # Seven bits: with eight, the sums of pairs overflow on x86 processors that lack VNNI.
        scale = np.abs(weight).max(axis=1).clip(min=1e-12) / 63
        integers = np.round(weight.T / scale).astype(np.int8)
        matrix, scales, biases = map(self._constant, (integers, scale, bias))
        return self._node("DynamicQuantizeMatMul", states, matrix, scales, "", biases, domain=_MICROSOFT)

    def _norm(self, states: str, name: str) -> str:
        parameters = map(self._constant, self._parameters(name))
        return self._node("LayerNormalization", states, *parameters, epsilon=self._config["layer_norm_eps"])

    def _parameters(self, name: str) -> list[Floats]:
        return [self._weights.get_tensor(f"{name}.{part}").astype(np.float32) for part in ("weight", "bias")]

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, name := f"constant{len(self._constants)}"))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self._nodes.append(helper.make_node(operator, inputs, [name := f"node{len(self._nodes)}"], **attributes))
        return name
