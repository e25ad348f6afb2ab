"""A policy as an ONNX model: `Policy.act`, from raw observations to deterministic actions."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from puffer.core.action_form import ActionForm
from puffer.core.batch import Field
from puffer.policy.export.graph import Graph
from puffer.policy.model import Model
from puffer.policy.nested import mask_field
from puffer.policy.net_spec import Linear
from puffer.policy.normalizer import CLIP
from puffer.policy.spaces import PolicySpaces
from puffer.util.text import printable


def build(model: Model, env: str, named_inputs: bool = False) -> bytes:
    """With `named_inputs`, observations and actions are in the env's own form, a part at a time."""
    graph, spaces = Graph(), model.spaces
    values = _named_values(graph, model) if named_inputs else _flat_values(graph, spaces)
    legal = None
    if named_inputs and (field := mask_field(spaces)):
        legal = graph("Greater", graph.cast(values[field], np.float32), np.float32(0))
    elif spaces.has_action_masks:
        legal = graph.input("action_masks", bool, [sum(spaces.choices)])
    if model.net.is_native:
        outputs, after = _native_network(graph, model, _features(graph, model, values))
    else:
        outputs, after = _torch_network(graph, model, values)
    actions = _actions(graph, model, outputs, legal)
    if named_inputs and spaces.action_form:
        _named_actions(graph, actions, spaces)
    else:
        dtype = np.float32 if spaces.low else np.int64
        graph.output(
            "actions", graph.reshape(actions, spaces.action_shape), dtype, spaces.action_shape
        )
    if after:
        graph.output("next_state", after, np.float32, model.initial_state(0).shape[1:])
    return graph.serialized(printable(env))


def _flat_values(graph: Graph, spaces: PolicySpaces) -> dict[Field, str]:
    rows = graph.input("observations", spaces.exported_dtype, spaces.observation_shape)
    flat = graph.reshape(rows, [math.prod(spaces.observation_shape)])
    return {field: _values(graph, flat, field, spaces) for field in spaces.fields if field.size}


def _named_values(graph: Graph, model: Model) -> dict[Field, str]:
    spaces, values = model.spaces, {}
    taken = ["actions", *["action_masks"] * spaces.has_action_masks]
    taken += ["state", "next_state"] * bool(model.initial_state(0).shape[1])
    for field in filter(lambda field: field.size, spaces.fields):
        is_taken = field.name.partition(".")[0] in taken
        name = f"observations.{field.name}" if is_taken else field.name or "observations"
        values[field] = graph.reshape(graph.input(name, field.dtype, field.shape), [field.size])
    return values


def _named_actions(graph: Graph, actions: str, spaces: PolicySpaces) -> None:
    """An output for each array in the action."""
    for path, part in ActionForm.parse(spaces.action_form).leaves():
        value = graph.columns(actions, part.first, part.first + math.prod(part.shape))
        if part.starts:
            value = graph(
                "Add", graph.cast(value, np.int64), np.array(part.starts).astype(np.int64)
            )
        value = graph.reshape(graph.cast(value, part.dtype), part.shape)
        graph.output(".".join(map(str, ["actions", *path])), value, part.dtype, part.shape)


def _values(graph: Graph, flat: str, field: Field, spaces: PolicySpaces) -> str:
    """A field's values, as [n][size] of some numeric type."""
    own, unit = np.dtype(field.dtype), np.dtype(spaces.observation_dtype)
    start, stop = field.offset, field.offset + field.size * own.itemsize
    if own == unit or (own.kind == "b" and unit.itemsize == 1):
        return graph.columns(flat, start // unit.itemsize, stop // unit.itemsize)
    # The row is a record of bytes, and ONNX cannot read bytes as another type.
    size = own.itemsize
    digits = [graph.columns(flat, start + index, stop, size) for index in range(size)]

    def number(digits: Sequence[str], dtype: type) -> str:
        total = graph.cast(digits[-1], dtype)
        for digit in reversed(digits[:-1]):
            total = graph("Add", graph("Mul", total, dtype(256)), graph.cast(digit, dtype))
        return total

    if own.kind == "u" and field in spaces.shifts and size < 8:
        return number(digits, np.int64)
    if own.kind == "i" or (own.kind == "u" and field in spaces.shifts):  # a uint64 wraps around
        return number([*digits[:-1], graph.cast(digits[-1], np.int8)], np.int64)
    if own.kind == "u":
        return number(digits, np.float64)
    info, top = np.finfo(own), number(digits[-2:], np.float64)  # sign, exponent, some fraction
    negative = graph("Floor", graph("Div", top, 2.0**15))
    top = graph("Div", graph("Sub", top, graph("Mul", negative, 2.0**15)), 2.0 ** (15 - info.nexp))
    exponent = graph("Floor", top)
    fraction = graph("Add", graph("Sub", top, exponent), graph("Min", exponent, 1.0))
    if size > 2:
        rest = graph("Div", number(digits[:-2], np.float64), 2.0**info.nmant)
        fraction = graph("Add", fraction, rest)
    power = graph("Pow", 2.0, graph("Add", graph("Max", exponent, 1.0), info.minexp - 1.0))
    return graph(
        "Mul", graph("Mul", fraction, power), graph("Sub", 1.0, graph("Mul", negative, 2.0))
    )


def _features(graph: Graph, model: Model, values: dict[Field, str]) -> str:
    parts = []
    for field, value in values.items():
        if field.counts:
            owners = np.repeat(np.arange(field.size), field.counts)
            ranges = map(np.arange, field.counts)
            categories = np.concatenate(list(map(np.add, ranges, field.starts)))
            value = graph("Gather", graph.cast(value, np.int64), owners, axis=1)
            value = graph("Equal", value, categories)
        elif (shift := model.spaces.shifts.get(field)) is not None:
            value = graph("Sub", graph.cast(value, shift.dtype), shift)
        parts.append(graph.cast(value, np.float32))
    features = graph("Concat", *parts, axis=1)
    if model.normalizer is None:
        return features
    mean, scale = model.normalizer.coefficients
    scaled = graph("Mul", graph("Sub", features, mean), scale)
    return graph("Clip", scaled, np.float32(-CLIP), np.float32(CLIP))


def _native_network(graph: Graph, model: Model, features: str) -> tuple[str, str | None]:
    """The outputs and any next state, which as in `Policy.act` has every stack's memory."""

    def linear(layer: Linear, x: str) -> str:
        return graph("Gemm", x, *layer.tensors(model.weights), transB=1)

    def gated(start: str, end: str, gate: str) -> str:
        return graph("Add", start, graph("Mul", graph("Sigmoid", gate), graph("Sub", end, start)))

    (actor, head), tops, memories = model.net.path_to("action"), {}, []
    size = model.initial_state(0).shape[1]
    state = graph.input("state", np.float32, [size]) if size else ""
    for index, stack in enumerate(model.net.stacks if size else [actor]):
        x, width = features, stack.width
        for layer in stack.layers:
            x = graph(model.net.activation.capitalize(), linear(layer, x))
        if stack.gates:
            gates = linear(stack.gates, x)
            update, new, blend = (
                graph.columns(gates, k * width, (k + 1) * width) for k in range(3)
            )
            old = graph.columns(state, index * width, (index + 1) * width)
            memories.append(gated(old, new, update))
            x = gated(x, memories[-1], blend)
        tops[stack] = x
    return linear(head, tops[actor]), graph("Concat", *memories, axis=1) if size else None


def _torch_network(graph: Graph, model: Model, values: dict[Field, str]) -> tuple[str, str | None]:
    """The outputs and any next state, from the inputs that an `ObservationEncoder` makes."""
    from puffer.policy.export.traced import traced
    from puffer.policy.torch.model import TorchModel

    assert isinstance(model, TorchModel)
    encoder, inputs = model.encoder, {}
    if encoder.features:
        numeric = {field: values[field] for field in encoder.columns if field.size}
        inputs["features"] = _features(graph, model, numeric)
    for field in encoder.images:
        inputs[encoder.key(field)] = graph.reshape(values[field], field.shape)
    for field in encoder.embedded:
        own = graph("Sub", graph.cast(values[field], np.int64), field.starts)
        known = graph("And", graph("GreaterOrEqual", own, 0), graph("Less", own, field.counts))
        index = graph("Add", own, np.cumsum(field.counts) - field.counts)
        index = graph("Where", known, index, sum(field.counts))
        inputs[encoder.key(field)] = graph.cast(index, np.int32)
    if size := model.network.state_size:
        inputs["state"] = graph.input("state", np.float32, [size])
    outputs, *after = graph.include(traced(model, list(inputs)), list(inputs.values()))
    return outputs, after[0] if after else None


def _actions(graph: Graph, model: Model, outputs: str, legal: str | None) -> str:
    spaces = model.spaces
    total, parts = sum(spaces.choices), []
    logits = graph.columns(outputs, 0, total) if total else ""
    if legal:
        logits = graph("Where", legal, logits, np.float32(-np.inf))
    for start, stop in itertools.pairwise([0, *itertools.accumulate(spaces.choices)]):
        index = graph("ArgMax", graph.columns(logits, start, stop), axis=1)
        parts.append(graph.cast(index, np.float32) if spaces.low else index)
    if spaces.low:
        center, radius, low, high = spaces.action_scaling
        means = graph.columns(outputs, total, spaces.action_outputs)
        means = graph("Tanh", means) if model.net.is_squashed else means
        scaled = graph("Add", graph("Mul", means, radius), center)
        parts.append(graph("Min", graph("Max", scaled, low), high))
    return graph("Concat", *parts, axis=1)
