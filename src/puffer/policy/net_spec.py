"""A network's shape as plain data. Each tensor's name, shape and first values come from it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from puffer.config.off_policy import DqnConfig, OffPolicyConfig, Td3Config
from puffer.config.settings import Config, PolicyConfig
from puffer.policy.spaces import PolicySpaces

Tensors = dict[str, np.ndarray]


def under(prefix: str, tensors: Tensors) -> Tensors:
    """Those whose names start with `prefix`, without it."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


@dataclass(frozen=True)
class Linear:
    """Its tensors are NAME.weight, which is [outputs][inputs] as in torch, and NAME.bias."""

    name: str
    inputs: int
    outputs: int
    gain: float = math.sqrt(2)
    bias_std: float = 0.0

    @classmethod
    def as_in_torch(cls, name: str, inputs: int, outputs: int) -> Self:
        """With the spread of torch's first weights and biases, which off-policy work assumes."""
        std = (3 * max(inputs, 1)) ** -0.5
        return cls(name, inputs, outputs, std * math.sqrt(max(inputs, outputs)), std)

    @property
    def initial_std(self) -> float:
        """That of an orthogonal matrix's entries, times the gain."""
        return self.gain / math.sqrt(max(self.inputs, self.outputs))

    def tensors(self, weights: Tensors) -> tuple[np.ndarray, np.ndarray]:
        return weights[f"{self.name}.weight"], weights[f"{self.name}.bias"]


@dataclass(frozen=True)
class Core:
    """A recurrent layer, as wide as the stack that it follows."""

    name: str
    kind: str  # "lstm" or "mingru"


@dataclass(frozen=True)
class Stack:
    """Hidden layers that read the encoded observation. The activation follows each."""

    name: str
    layers: tuple[Linear, ...]
    core: Core | None = None

    @property
    def width(self) -> int:
        return self.layers[-1].outputs

    @property
    def gates(self) -> Linear | None:
        """A MinGRU's one layer. Its outputs are the update gates, the candidates and the blends."""
        if not self.core or self.core.kind != "mingru":
            return None
        return Linear(f"{self.core.name}.gates", self.width, 3 * self.width, math.sqrt(3))


@dataclass(frozen=True)
class Head:
    """One of the network's outputs: a layer on top of the stack named `stack`."""

    name: str
    stack: str
    layer: Linear


@dataclass(frozen=True)
class NetSpec:
    """The head named "action" gives what `distribution` turns into actions.

    That is "gaussian" for logits and then means; "greedy" for each action's value; "tanh" for
    continuous actions before they are squashed; or "squashed" for those and then the logarithms of
    their deviations. `exploration` is the chance of a random action, or the deviation after tanh.

    With the "custom" encoder, a user's module stands in for the stacks and gives the same heads.
    """

    encoder: str  # "flat", "fields" or "custom"
    activation: str
    stacks: tuple[Stack, ...]
    heads: tuple[Head, ...]
    continuous: int  # actions, each of which has an entry in the tensor log_std
    initial_log_std: float
    distribution: str = "gaussian"
    exploration: float = 0.0
    action_inputs: int = 0  # that a critic's stacks read after the observation

    @classmethod
    def of(cls, spaces: PolicySpaces, config: Config) -> Self:
        """The policy of the algorithm that `config` is for."""
        train, policy = config.train, config.policy
        if not isinstance(train, OffPolicyConfig):
            return cls.actor_critic(spaces, policy)
        kind, exploration = "squashed", 0.0
        if isinstance(train, DqnConfig):
            kind, exploration = "greedy", train.exploration_final_eps
        elif isinstance(train, Td3Config):
            kind, exploration = "tanh", train.action_noise
        width, outputs = (
            policy.hidden_size,
            spaces.action_outputs * (2 if kind == "squashed" else 1),
        )
        stack = _plain_stack("trunk", spaces.features, width, policy.num_layers)
        head = Head("action", stack.name, Linear("action_head", width, outputs, policy.action_gain))
        encoder = "flat" if policy.encoder == "auto" else policy.encoder
        return cls(encoder, policy.activation, (stack,), (head,), 0, 0.0, kind, exploration)

    def critics(self, count: int) -> Self:
        """Q-networks of the size of this actor. Each has a stack, and they share an encoder."""
        (actor,), actions = self.stacks, self.heads[0].layer.outputs
        actions //= 2 if self.distribution == "squashed" else 1
        inputs, width = actor.layers[0].inputs + actions, actor.width
        stacks = [_plain_stack(f"q{k}", inputs, width, len(actor.layers)) for k in range(count)]
        heads = [
            Head(s.name, s.name, Linear.as_in_torch(f"{s.name}_head", width, 1)) for s in stacks
        ]
        return replace(self, stacks=tuple(stacks), heads=tuple(heads), action_inputs=actions)

    @classmethod
    def actor_critic(cls, spaces: PolicySpaces, config: PolicyConfig) -> Self:
        """An "action" and a "value" head, on one stack or on one each."""
        width = config.hidden_size

        def stack(prefix: str) -> Stack:
            layers = tuple(
                Linear(f"{prefix}trunk.{index}", width if index else spaces.features, width)
                for index in range(config.num_layers)
            )
            core = None if config.core == "none" else Core(f"{prefix}core", config.core)
            return Stack(f"{prefix}trunk", layers, core)

        stacks = (stack(""), stack("value_")) if config.separate_value else (stack(""),)
        action = Linear("action_head", width, spaces.action_outputs, config.action_gain)
        heads = (
            Head("action", stacks[0].name, action),
            Head("value", stacks[-1].name, Linear("value_head", width, 1, 1.0)),
        )
        encoder = "flat" if config.encoder == "auto" else config.encoder
        return cls(
            encoder, config.activation, stacks, heads, len(spaces.low), config.initial_log_std
        )

    @property
    def is_squashed(self) -> bool:
        """Whether continuous actions go through tanh before they are scaled."""
        return self.distribution in ("tanh", "squashed")

    @property
    def is_native(self) -> bool:
        """Whether it is an MLP with at most a MinGRU, and so needs no torch."""
        return self.encoder == "flat" and all(one.gates or not one.core for one in self.stacks)

    @property
    def has_core(self) -> bool:
        return any(stack.core for stack in self.stacks)

    @property
    def layers(self) -> list[Linear]:
        hidden = [layer for stack in self.stacks for layer in stack.layers]
        gates = [stack.gates for stack in self.stacks if stack.gates]
        return [*hidden, *(head.layer for head in self.heads), *gates]

    def path_to(self, name: str) -> tuple[Stack, Linear]:
        """The stack and the last layer that give a head's output."""
        head = {head.name: head for head in self.heads}[name]
        return {stack.name: stack for stack in self.stacks}[head.stack], head.layer

    def reading(self, features: int) -> Self:
        """The same network after an encoder that gives so many features."""

        def first(layer: Linear) -> Linear:
            if layer.bias_std:
                return Linear.as_in_torch(layer.name, features + self.action_inputs, layer.outputs)
            return replace(layer, inputs=features)

        stacks = tuple(
            replace(stack, layers=(first(stack.layers[0]), *stack.layers[1:]))
            for stack in self.stacks
        )
        return replace(self, stacks=stacks)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of a native network's tensors."""
        shapes: dict[str, tuple[int, ...]] = {}
        for layer in self.layers:
            shapes[f"{layer.name}.weight"] = (layer.outputs, layer.inputs)
            shapes[f"{layer.name}.bias"] = (layer.outputs,)
        return shapes | {"log_std": (self.continuous,)}

    def initial_weights(self, seed: int) -> Tensors:
        """A native network's: Gaussian weights, and biases that are mostly zero."""
        rng = np.random.default_rng(seed)
        weights = {
            name: np.full(shape, self.initial_log_std * (name == "log_std"), np.float32)
            for name, shape in self.shapes().items()
        }
        for layer in self.layers:
            weight, bias = layer.tensors(weights)
            weight[:] = rng.standard_normal(weight.shape, np.float32) * np.float32(
                layer.initial_std
            )
            if layer.bias_std:
                bias[:] = rng.normal(0, layer.bias_std, bias.shape)
        for stack in self.stacks:
            if stack.gates:
                stack.gates.tensors(weights)[1][: stack.width] = -retention_logits(stack.width)
        return weights


def retention_logits(size: int) -> np.ndarray:
    """Biases under which a core's units first remember for 2 to about 50 steps."""
    return np.linspace(0, 4, size, dtype=np.float32)


def _plain_stack(name: str, inputs: int, width: int, depth: int) -> Stack:
    layers = [
        Linear.as_in_torch(f"{name}.{k}", width if k else inputs, width) for k in range(depth)
    ]
    return Stack(name, tuple(layers))
