"""The layers of a BERT or DeBERTa model as an ONNX graph, in 8-bit integers.

The few protobuf messages of onnx.proto are written here by field number: importing the `onnx` package holds the GIL
for a second, which would stall every request and probe.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MICROSOFT = "com.microsoft"
_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
_BLOCK = 128
MOST_TOKENS = 128


class BertGraph:
    """From token vectors to the last layer's states. Each method adds nodes and returns the name of their output."""

    _inputs: tuple[tuple[str, str], ...] = (("tokens", "float32"),)

    def __init__(self, config: dict[str, Any], tensor: Callable[[str], NDArray[np.float32]]) -> None:
        self._config, self._tensor = config, tensor
        self._heads: int = config["num_attention_heads"]
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def serialize(self) -> bytes:
        result = self._output()
        nodes, constants = [(1, it) for it in self._nodes], [(5, it) for it in self._constants]
        inputs = [(11, _value(*it)) for it in self._inputs]
        graph = _message(*nodes, (2, "bert"), *constants, *inputs, (12, _value(result, "float32")))
        operator_sets = [(8, _message((1, domain), (2, version))) for domain, version in (("", 17), (_MICROSOFT, 1))]
        return _message((1, 9), (7, graph), *operator_sets)

    def _output(self) -> str:
        states = self._norm("tokens", "embeddings.LayerNorm")
        for layer in range(self._config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layer.{layer}")
        return states

    def _layer(self, states: str, name: str) -> str:
        states = self._residual(self._attention(states, f"{name}.attention.self"), states, f"{name}.attention.output")
        wide = self._node("Gelu", self._linear(states, f"{name}.intermediate.dense"), domain=_MICROSOFT)
        return self._residual(wide, states, f"{name}.output")

    def _attention(self, states: str, name: str) -> str:
        views = [self._linear(states, f"{name}.{view}") for view in ("query", "key", "value")]
        return self._node("MultiHeadAttention", *views, domain=_MICROSOFT, num_heads=self._heads)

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

    def _parameters(self, name: str) -> list[NDArray[np.float32]]:
        return [self._tensor(f"{name}.{part}") for part in ("weight", "bias")]

    def _constant(self, array: NDArray[Any]) -> str:
        name, kind = f"constant{len(self._constants)}", _ELEMENT_TYPES[array.dtype.name]
        self._constants.append(
            _message(*((1, size) for size in array.shape), (2, kind), (8, name), (9, array.tobytes()))
        )
        return name

    def _node(self, operator: str, *inputs: str, domain: str = "", **attributes: float | list[int]) -> str:
        name = f"node{len(self._nodes)}"
        options = [(5, _attribute(*it)) for it in attributes.items()]
        self._nodes.append(_message(*((1, it) for it in inputs), (2, name), (4, operator), *options, (7, domain)))
        return name


class DebertaGraph(BertGraph):
    """From token vectors to a classifier's logits.

    DeBERTa-v3 has no absolute positions: its disentangled attention also scores each token against distances.
    The input `distances` holds i - j + MOST_TOKENS for each head and each pair of tokens i and j.
    """

    _inputs = (("tokens", "float32"), ("distances", "int64"))

    def _output(self) -> str:
        first = self._node("Gather", super()._output(), self._constant(np.array(0, np.int64)), axis=1)
        return self._linear(self._node("Gelu", self._linear(first, "pooler.dense"), domain=_MICROSOFT), "classifier")

    def _linear(self, states: str, name: str) -> str:
        """Quantized in blocks. DeBERTa's states have outliers, and with one scale for them all it answers at random."""
        weight, bias = self._parameters(name)
        blocks = weight.reshape(len(weight), -1, _BLOCK)
        scale = np.abs(blocks).max(axis=2).clip(min=1e-12) / 127
        integers = (np.rint(blocks / scale[..., None]) + 128).astype(np.uint8)
        inputs = (states, self._constant(integers), self._constant(scale), "", "", self._constant(bias))
        shape = {"N": weight.shape[0], "K": weight.shape[1], "block_size": _BLOCK}
        return self._node("MatMulNBits", *inputs, domain=_MICROSOFT, bits=8, accuracy_level=4, **shape)

    def _attention(self, states: str, name: str) -> str:
        query, key, value = (self._linear(states, f"{name}.{view}_proj") for view in ("query", "key", "value"))
        scale = (3 * self._config["hidden_size"] / self._heads) ** -0.5
        by_query = self._node(
            "MatMul", self._by_head(query, [0, 2, 1, 3]), self._distances(f"{name}.key_proj", scale, (1, 2, 0))
        )
        by_key = self._node(
            "MatMul", self._distances(f"{name}.query_proj", scale, (1, 0, 2)), self._by_head(key, [0, 2, 3, 1])
        )
        bias = self._node(
            "Add",
            self._node("GatherElements", by_query, "distances", axis=3),
            self._node("GatherElements", by_key, "distances", axis=2),
        )
        inputs = (query, key, value, "", "", bias)
        return self._node("MultiHeadAttention", *inputs, domain=_MICROSOFT, num_heads=self._heads, scale=scale)

    def _by_head(self, states: str, order: list[int]) -> str:
        shape = self._constant(np.array([0, 0, self._heads, self._config["hidden_size"] // self._heads], np.int64))
        return self._node("Transpose", self._node("Reshape", states, shape), perm=order)

    def _distances(self, projection: str, scale: float, order: tuple[int, ...]) -> str:
        """The vector of each distance, by head. It does not depend on the text, so it is a constant."""
        zero = self._config["position_buckets"]  # up to half as far, each distance has a bucket of its own
        rows = self._tensor("encoder.rel_embeddings.weight")[zero - MOST_TOKENS : zero + MOST_TOKENS]
        gain, shift = self._parameters("encoder.LayerNorm")
        rows = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True) * gain + shift
        weight, bias = self._parameters(projection)
        projected = (np.vecdot(rows[:, None], weight) + bias) * np.float32(scale)
        return self._constant(projected.reshape(len(rows), self._heads, -1).transpose(order))


def _value(name: str, element_type: str) -> bytes:
    return _message((1, name), (2, _message((1, _message((1, _ELEMENT_TYPES[element_type]))))))


def _attribute(name: str, value: float | list[int]) -> bytes:
    if isinstance(value, list):
        return _message((1, name), *((8, it) for it in value), (20, 7))
    return _message((1, name), *([(3, value), (20, 2)] if isinstance(value, int) else [(2, value), (20, 1)]))


def _message(*fields: tuple[int, float | str | bytes]) -> bytes:
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        elif isinstance(value, float):
            parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
