"""Builds an ONNX graph an operation at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

OPSET = 18
_IR_VERSION = 10  # the onnx package's own may be too new for a runtime


def _type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """A value is its name. Every input and output has a batch axis before its `shape`."""

    def __init__(self) -> None:
        self._graph = helper.make_graph([], "policy", [], [])

    def __call__(self, operation: str, *operands: Any, **attributes: Any) -> str:
        """An operand that is not a name becomes a constant: float64 and int64, unless typed."""
        names = [one if isinstance(one, str) else self._constant(one) for one in operands]
        result = f"/{operation.lower()}_{len(self._graph.node)}"
        # Older ONNX Runtimes fuse nodes that have no name into nodes whose names clash.
        self._graph.node.append(helper.make_node(operation, names, [result], result, **attributes))
        return result

    def input(self, name: str, dtype: Any, shape: Sequence[int]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, _type(dtype), ["n", *shape]))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: Sequence[int]) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, _type(dtype), ["n", *shape]))

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=_type(dtype))

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self("Reshape", value, [0, *shape])

    def columns(self, value: str, start: int, stop: int, step: int = 1) -> str:
        return self("Slice", value, [start], [stop], [1], [step])

    def include(self, model: onnx.ModelProto, inputs: Sequence[str]) -> list[str]:
        """Apply another model to some values, and return its outputs."""
        graph = compose.add_prefix_graph(model.graph, "/network/")
        for value, given in zip(inputs, graph.input, strict=True):
            self._graph.node.append(helper.make_node("Identity", [value], [given.name]))
        for node in graph.node:
            del node.metadata_props[:]  # the exporter's stack traces, with the user's paths
        self._graph.node.extend(graph.node)
        self._graph.initializer.extend(graph.initializer)
        return [output.name for output in graph.output]

    def serialized(self, env: str) -> bytes:
        model = helper.make_model(
            self._graph,
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="puffer",
        )
        helper.set_model_props(model, {"env": env})
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        name = f"/constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name
