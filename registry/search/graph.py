"""A BERT encoder's layers as an ONNX model, in 8-bit integers.

The few protobuf messages of onnx.proto are written here by field number: importing the `onnx` package holds the GIL
for a second, which would stall every request and probe.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MICROSOFT = "com.microsoft"
_FLOAT, _INT8 = 1, 3  # element types


class Graph:
    """Each method adds nodes and returns the name of their output."""

    def __init__(self, config: dict[str, Any], weights: Any) -> None:
        self._config, self._weights = config, weights
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def serialize(self) -> bytes:
        states = self._norm("tokens", "embeddings.LayerNorm")
        for layer in range(self._config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layer.{layer}")
        floats = _message((1, _message((1, _FLOAT))))
        source, result = (_message((1, name), (2, floats)) for name in ("tokens", states))
        nodes, constants = [(1, it) for it in self._nodes], [(5, it) for it in self._constants]
        graph = _message(*nodes, (2, "bert"), *constants, (11, source), (12, result))
        operator_sets = [(8, _message((1, domain), (2, version))) for domain, version in (("", 17), (_MICROSOFT, 1))]
        return _message((1, 9), (7, graph), *operator_sets)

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

    def _parameters(self, name: str) -> list[NDArray[np.float32]]:
        return [self._weights.get_tensor(f"{name}.{part}").astype(np.float32) for part in ("weight", "bias")]

    def _constant(self, array: NDArray[Any]) -> str:
        name, kind = f"constant{len(self._constants)}", _INT8 if array.dtype == np.int8 else _FLOAT
        self._constants.append(
            _message(*((1, size) for size in array.shape), (2, kind), (8, name), (9, array.tobytes()))
        )
        return name

    def _node(self, operator: str, *inputs: str, domain: str = "", **attributes: float) -> str:
        name = f"node{len(self._nodes)}"
        options = [(5, _attribute(*it)) for it in attributes.items()]
        self._nodes.append(_message(*((1, it) for it in inputs), (2, name), (4, operator), *options, (7, domain)))
        return name


def _attribute(name: str, value: float) -> bytes:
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
