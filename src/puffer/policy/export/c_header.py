"""An MLP policy, with any MinGRU, as one C99 header, which needs no library."""

import math
import re
import textwrap
from string import Template
from typing import Any

import numpy as np

from puffer.core.batch import Field
from puffer.errors import InvalidValue
from puffer.policy.model import Model
from puffer.policy.net_spec import Linear
from puffer.policy.normalizer import CLIP
from puffer.policy.spaces import PolicySpaces
from puffer.policy.stacking import StackedSpaces

_LITERALS = {"float": "{:.8e}f", "double": "{:.16e}", "int64_t": "{:d}", "uint64_t": "{:d}u"}
_HEADER = Template("""\
// A policy exported by Puffer. ${p}_act gives its greedy action for one raw observation.
#ifndef ${P}_H
#define ${P}_H

#include <stdint.h>

#define ${P}_ENV $env
#define ${P}_FRAMES $frames // an observation holds this many, oldest first
#define ${P}_OBSERVATION_SIZE $observation_size
#define ${P}_ACTION_SIZE $action_size
#define ${P}_MASK_SIZE $mask_size
#define ${P}_STATE_SIZE $state_size // floats of memory, which start each episode as zeros

typedef $observation_type ${p}_observation;
typedef $action_type ${p}_action;

$tables
static inline float ${p}_clamp(float x, float low, float high) {
    return x < low ? low : x > high ? high : x;
}

static inline float ${p}_relu(float x) { return x > 0.0f ? x : 0.0f; }

static inline float ${p}_tanh(float x) {
    float y = ${p}_clamp(x < 0.0f ? -x : x, 0.0f, 10.0f) * (-2.0f / 256.0f);
    float e = y * (1.0f + y * (0.5f + y * (1.0f / 6.0f + y * (1.0f / 24.0f)))); // exp(y) - 1
    for (int i = 0; i < 8; i++) e *= e + 2.0f; // the same for twice the y
    return (x < 0.0f ? e : -e) / (e + 2.0f);
}

// From a to b, by the sigmoid of `gate`.
static inline float ${p}_gated(float a, float b, float gate) {
    return a + (0.5f + 0.5f * ${p}_tanh(0.5f * gate)) * (b - a);
}

static inline float ${p}_half(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    float value = (float)((bits & 1023) + (exponent ? 1024 : 0)) / 16777216.0f;
    for (; exponent > 1; exponent--) value *= 2.0f;
    return bits >> 15 ? -value : value;
}

static inline void ${p}_copy(void *to, const void *from, int bytes) {
    for (int i = 0; i < bytes; i++) ((unsigned char *)to)[i] = ((const unsigned char *)from)[i];
}

static inline void ${p}_linear(const float *weight, const float *bias, const float *x, int inputs,
        float *y, int outputs) {
    for (int i = 0; i < outputs; i++, weight += inputs) {
        float sum = 0.0f;
        for (int j = 0; j < inputs; j++) sum += weight[j] * x[j];
        y[i] = sum + bias[i];
    }
}

// The index of the largest logit, among those that are legal if `legal` is not null.
static inline int ${p}_best(const float *logits, const unsigned char *legal, int count) {
    int best = -1;
    for (int i = 0; i < count; i++)
        if ((!legal || legal[i]) && (best < 0 || logits[i] > logits[best])) best = i;
    return best < 0 ? 0 : best;
}

static inline void ${p}_act(const ${p}_observation *observation, $legal$state${p}_action *action) {
$body
}

#endif
""")


def build(model: Model, env: str, name: str) -> bytes:
    """Every identifier starts with `name`, so that one program can hold several policies."""
    if not model.net.is_native:
        raise InvalidValue(
            "only an MLP policy can be exported as C, with or without a MinGRU; export this one "
            "as .onnx"
        )
    prefix = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_").lower()
    source = _Source(prefix if prefix[:1].isalpha() else f"policy_{prefix}".strip("_"))
    spaces, stack = model.spaces, model.net.path_to("action")[0]
    source.read(spaces)
    source.compute(model)
    source.choose(spaces, model.net.is_squashed)
    return _HEADER.substitute(
        p=source.prefix,
        P=source.prefix.upper(),
        env=_string(env),
        frames=spaces.frames if isinstance(spaces, StackedSpaces) else 1,
        observation_size=math.prod(spaces.observation_shape),
        action_size=len(spaces.choices) + len(spaces.low),
        mask_size=sum(spaces.choices) * spaces.has_action_masks,
        observation_type=_c_type(spaces.exported_dtype),
        action_type="float" if spaces.low else "int",
        legal="const unsigned char *legal, " * spaces.has_action_masks,
        state_size=stack.width if stack.core else 0,
        state="float *state, " * bool(stack.core),
        tables="\n".join(source.tables),
        body=textwrap.indent("\n".join(source.lines), "    "),
    ).encode()


class _Source:
    """The constant tables, and the lines of `act`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.tables: list[str] = []
        self.lines: list[str] = []

    def read(self, spaces: PolicySpaces) -> None:
        """Fill x with the features."""
        self.lines.append(f"float x[{spaces.features}] = {{0}};")
        column = 0
        for index, field in enumerate(spaces.fields):
            *steps, value = self._value(field, spaces)
            if field.counts:
                starts = self._table(f"starts{index}", field.starts, "int64_t")
                edges = self._table(f"edges{index}", np.cumsum([column, *field.counts]), "int64_t")
                steps.append(f"int64_t at = {edges}[i] + ((int64_t){value} - {starts}[i]);")
                steps.append(f"if (at >= {edges}[i] && at < {edges}[i + 1]) x[at] = 1.0f;")
            else:
                if (shift := spaces.shifts.get(field)) is not None:
                    value = self._shifted(value, f"origins{index}", shift)
                steps.append(f"x[{column} + i] = (float){value};")
            self._loop(field.size, *steps)
            column += field.features

    def compute(self, model: Model) -> None:
        """Turn x into outputs."""
        p, size = self.prefix, model.spaces.features
        if model.normalizer:
            mean, scale = map(self._table, ("mean", "scale"), model.normalizer.coefficients)
            self._loop(
                size, f"x[i] = {p}_clamp((x[i] - {mean}[i]) * {scale}[i], -{CLIP}f, {CLIP}f);"
            )
        stack, head = model.net.path_to("action")
        x = "x"
        for index, layer in enumerate(stack.layers):
            x = self._linear(model, layer, x, f"hidden{index}")
            self._loop(layer.outputs, f"{x}[i] = {p}_{model.net.activation}({x}[i]);")
        if stack.gates:
            gates, width = self._linear(model, stack.gates, x, "gates"), stack.width
            self._loop(
                width,
                f"state[i] = {p}_gated(state[i], {gates}[{width} + i], {gates}[i]);",
                f"{x}[i] = {p}_gated({x}[i], state[i], {gates}[{2 * width} + i]);",
            )
        self._linear(model, head, x, "outputs")

    def _linear(self, model: Model, layer: Linear, x: str, y: str) -> str:
        weight, bias = map(self._table, (f"{y}_weight", f"{y}_bias"), layer.tensors(model.weights))
        arguments = f"{weight}, {bias}, {x}, {layer.inputs}, {y}, {layer.outputs}"
        self.lines += [f"float {y}[{layer.outputs}];", f"{self.prefix}_linear({arguments});"]
        return y

    def choose(self, spaces: PolicySpaces, is_squashed: bool) -> None:
        """Turn outputs into the action."""
        p, first = self.prefix, 0
        for part, count in enumerate(spaces.choices):
            legal = f"legal + {first}" if spaces.has_action_masks else "0"
            best = f"{p}_best(outputs + {first}, {legal}, {count})"
            self.lines.append(f"action[{part}] = ({p}_action){best};")
            first += count
        if spaces.low:
            names = ("center", "radius", "low", "high")
            center, radius, low, high = map(self._table, names, spaces.action_scaling)
            mean = f"{p}_tanh(outputs[{first} + i])" if is_squashed else f"outputs[{first} + i]"
            self._loop(
                len(spaces.low),
                f"float scaled = {center}[i] + {radius}[i] * {mean};",
                f"action[{len(spaces.choices)} + i] = {p}_clamp(scaled, {low}[i], {high}[i]);",
            )

    def _value(self, field: Field, spaces: PolicySpaces) -> list[str]:
        """Any statements that fetch value i of a field, and then the expression for it."""
        size = np.dtype(field.dtype).itemsize
        if field.dtype == spaces.observation_dtype:
            return [f"observation[{field.offset // size} + i]"]
        return [
            f"{_c_type(field.dtype)} value;",
            f"{self.prefix}_copy(&value, observation + {field.offset} + {size} * i, {size});",
            f"{self.prefix}_half(value)" if field.dtype == "float16" else "value",
        ]

    def _shifted(self, value: str, name: str, shift: np.ndarray) -> str:
        if shift.dtype == np.float64:
            return f"({value} - {self._table(name, shift, 'double')}[i])"
        origins = self._table(name, shift.view(np.uint64), "uint64_t")  # unsigned may wrap around
        return f"(int64_t)((uint64_t){value} - {origins}[i])"

    def _loop(self, count: int, *steps: str) -> None:
        self.lines += [f"for (int i = 0; i < {count}; i++) {{", *(f"    {s}" for s in steps), "}"]

    def _table(self, name: str, values: Any, c_type: str = "float") -> str:
        numbers = np.ravel(values).tolist()
        if not np.isfinite(numbers).all():
            raise InvalidValue(f"the policy's {name} is not finite")
        text = ", ".join(map(_LITERALS[c_type].format, numbers))
        rows = re.sub(r"((?:\S+, ){4}\S+,) ", "\\1\n    ", text)
        name = f"{self.prefix}_{name}"
        self.tables.append(f"static const {c_type} {name}[{len(numbers)}] = {{\n    {rows}\n}};\n")
        return name


def _c_type(dtype: str) -> str:
    others = {"float32": "float", "float64": "double", "float16": "uint16_t", "bool": "uint8_t"}
    return others.get(dtype, f"{dtype}_t")


def _string(text: str) -> str:
    """A literal in which nothing can end the string, or make a trigraph or a comment."""
    data = text.encode(errors="replace")[:1000]
    return '"' + re.sub(rb"[^\w :.-]", lambda one: b"\\%03o" % one[0][0], data).decode() + '"'
