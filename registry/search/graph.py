"""A program that converts a BERT or DeBERTa model to an 8-bit ONNX graph, and writes it to standard output.

It runs in a process of its own: importing `onnx` holds the GIL for half a second, which would stall every request.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

from registry.search import MOST_TOKENS

_MICROSOFT = "com.microsoft"
_BLOCK = 128


class BertGraph:
    """Builds the graph from token vectors to the last layer's states. Each method adds nodes and returns its output."""

    _inputs: tuple[tuple[str, int], ...] = (("tokens", TensorProto.FLOAT),)

    def __init__(self, config: dict[str, Any], weights: Any) -> None:
        self._config, self._weights = config, weights
        self._stored_names = {name.removeprefix("deberta."): name for name in list(weights.keys())}
        self._heads: int = config["num_attention_heads"]
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def serialize(self) -> bytes:
        inputs = [helper.make_tensor_value_info(name, kind, None) for name, kind in self._inputs]
        output = helper.make_tensor_value_info(self._output(), TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "bert", inputs, [output], self._constants)
        operator_sets = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
        return helper.make_model(graph, ir_version=9, opset_imports=operator_sets).SerializeToString()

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
        # Use only seven bits: with eight, the sums of pairs overflow on x86 processors that lack VNNI.
        scale = np.abs(weight).max(axis=1).clip(min=1e-12) / 63
        integers = np.round(weight.T / scale).astype(np.int8)
        matrix, scales, biases = map(self._constant, (integers, scale, bias))
        return self._node("DynamicQuantizeMatMul", states, matrix, scales, "", biases, domain=_MICROSOFT)

    def _norm(self, states: str, name: str) -> str:
        parameters = map(self._constant, self._parameters(name))
        return self._node("LayerNormalization", states, *parameters, epsilon=self._config["layer_norm_eps"])

    def _parameters(self, name: str) -> list[NDArray[np.float32]]:
        return [self._tensor(f"{name}.{part}") for part in ("weight", "bias")]

    def _tensor(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._weights.get_tensor(self._stored_names[name]), np.float32)

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, name := f"constant{len(self._constants)}"))
        return name

    def _node(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        name = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name


class DebertaGraph(BertGraph):
    """From token vectors to a classifier's logits.

    DeBERTa-v3 has no absolute positions: its disentangled attention also scores each token against distances.
    The input `distances` holds i - j + MOST_TOKENS for each head and each pair of tokens i and j.
    """

    _inputs = (("tokens", TensorProto.FLOAT), ("distances", TensorProto.INT64))

    def _output(self) -> str:
        first = self._node("Gather", super()._output(), self._constant(np.array(0, np.int64)), axis=1)
        return self._linear(self._node("Gelu", self._linear(first, "pooler.dense"), domain=_MICROSOFT), "classifier")

    def _linear(self, states: str, name: str) -> str:
        """Add a linear layer, quantized in blocks.

        DeBERTa's states have outliers, and with a single scale for all of them its answers are random.
        """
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
        """Return the vector of each distance, for each head. It does not depend on the text, so it is a constant."""
        zero = self._config["position_buckets"]  # distances up to half this each have a bucket of their own
        rows = self._tensor("encoder.rel_embeddings.weight")[zero - MOST_TOKENS : zero + MOST_TOKENS]
        gain, shift = self._parameters("encoder.LayerNorm")
        rows = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True) * gain + shift
        weight, bias = self._parameters(projection)
        projected = (np.vecdot(rows[:, None], weight) + bias) * np.float32(scale)
        return self._constant(projected.reshape(len(rows), self._heads, -1).transpose(order))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    config = json.loads((folder / "config.json").read_bytes())
    graph_type = DebertaGraph if config["model_type"] == "deberta-v2" else BertGraph
    with safe_open(folder / "model.safetensors", "numpy") as weights:
        sys.stdout.buffer.write(graph_type(config, weights).serialize())
