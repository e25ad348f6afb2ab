"""The built-in network: field encoders, trunks, recurrent cores and heads."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from puffer.core.batch import Field
from puffer.policy.architecture import Grid
from puffer.policy.net_spec import Linear, NetSpec
from puffer.policy.torch.cores import CORES, SequenceMask
from puffer.policy.torch.inputs import Inputs, ObservationEncoder

_ACTIVATIONS = {"relu": torch.relu_, "tanh": torch.tanh_}
_EMBEDDING_SIZE = 16
# (channels, kernel, stride, padding) of each convolution.
_DQN_LAYERS = ((32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0))
_SMALLEST_FOR_DQN = 36
_CPU_IMAGES = 128  # at a time: larger arrays get fresh pages from the system at every pass


class Network(nn.Module):
    """What the learner trains. `forward` gives float32 (logits and means, values, next state).

    Without `sequences`, each row of the inputs is one step of the agent in that row of `state`.
    """

    state_size = 0

    def __init__(self, encoder: ObservationEncoder, net: NetSpec) -> None:
        super().__init__()
        self.log_std = nn.Parameter(torch.full((net.continuous,), net.initial_log_std))

    def forward(
        self, inputs: Inputs, state: Tensor, sequences: SequenceMask | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        raise NotImplementedError


class Standard(Network):
    """The network that a `NetSpec` describes, with the same names for its tensors."""

    def __init__(self, encoder: ObservationEncoder, net: NetSpec) -> None:
        super().__init__(encoder, net)
        self._activation = _ACTIVATIONS[net.activation]
        self.encoders = nn.ModuleList()
        if net.encoder == "fields":
            encoders = [_field_encoder(field, encoder, net) for field in encoder.spaces.fields]
            self.encoders.extend(encoders)
            net = net.reading(sum(each.outputs for each in encoders))
        self._towers: list[tuple[list[nn.Linear], nn.Module | None]] = []
        for stack in net.stacks:
            layers = [_linear(layer) for layer in stack.layers]
            self.add_module(stack.name, nn.ModuleList(layers))
            core = None
            if stack.core:
                core = CORES[stack.core.kind](stack.width)
                self.add_module(stack.core.name, core)
                self.state_size += core.state_size
            self._towers.append((layers, core))
        names = [stack.name for stack in net.stacks]
        self._heads: dict[str, tuple[int, nn.Linear]] = {}
        for head in net.heads:
            self._heads[head.name] = names.index(head.stack), _linear(head.layer)
            self.add_module(head.layer.name, self._heads[head.name][1])

    def forward(
        self, inputs: Inputs, state: Tensor, sequences: SequenceMask | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        encoded, tops, states = self._encoded(inputs), [], []
        for index, (layers, core) in enumerate(self._towers):
            x = self._through(layers, encoded)
            if core:
                x, after = core(x, state.chunk(len(self._towers), 1)[index], sequences)
                states.append(after)
            tops.append(x)
        heads = {name: layer(tops[index]).float() for name, (index, layer) in self._heads.items()}
        outputs = heads["action"]
        values = heads["value"].squeeze(1) if "value" in heads else no_values(outputs)
        return outputs, values, torch.cat(states, 1) if states else state

    def _encoded(self, inputs: Inputs) -> Tensor:
        if self.encoders:
            return torch.cat([each(inputs) for each in self.encoders], 1)
        return inputs["features"]

    def _through(self, layers: list[nn.Linear], x: Tensor) -> Tensor:
        for layer in layers:
            x = self._activation(functional.linear(x, layer.weight, layer.bias))
        return x


class Critics(Standard):
    """The Q-networks of `NetSpec.critics`."""

    def forward(  # type: ignore[override]
        self, inputs: Inputs, actions: Tensor, first_only: bool = False
    ) -> Tensor:
        """[critics][n] values."""
        x = torch.cat([self._encoded(inputs), actions], 1)
        heads = [*self._heads.values()][: 1 if first_only else None]
        return torch.cat([head(self._through(self._towers[k][0], x)) for k, head in heads], 1).T


def no_values(outputs: Tensor) -> Tensor:
    """What a network with no value head gives for them."""
    return torch.zeros_like(outputs[:, 0])


class _Dense(nn.Module):
    def __init__(self, field: Field, encoder: ObservationEncoder, net: NetSpec) -> None:
        super().__init__()
        self._columns, self._activation = encoder.columns[field], _ACTIVATIONS[net.activation]
        self.outputs = net.stacks[0].width
        self.linear = _linear(Linear("linear", field.features, self.outputs))

    def forward(self, inputs: Inputs) -> Tensor:
        return self._activation(self.linear(inputs["features"][:, self._columns]))


class _Embedded(nn.Module):
    def __init__(self, field: Field, encoder: ObservationEncoder) -> None:
        super().__init__()
        self._key, self.outputs = encoder.key(field), field.size * _EMBEDDING_SIZE
        self.embedding = nn.Embedding(sum(field.counts) + 1, _EMBEDDING_SIZE)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.embedding(inputs[self._key]).flatten(1)


class _Convolutional(nn.Module):
    def __init__(self, field: Field, encoder: ObservationEncoder, grid: Grid) -> None:
        super().__init__()
        self._grid, self._key, self._columns = grid, encoder.key(field), encoder.columns.get(field)
        stride = 2 if grid.side > 16 else 1
        small = ((16, 3, stride, 1), (32, 3, stride, 1))
        channels, sides = grid.before * grid.after, [grid.height, grid.width]
        self.layers = nn.ModuleList()
        for out, kernel, step, pad in _DQN_LAYERS if grid.side >= _SMALLEST_FOR_DQN else small:
            self.layers.append(_initialised(nn.Conv2d(channels, out, kernel, step, pad)))
            channels, sides = out, [(side + 2 * pad - kernel) // step + 1 for side in sides]
        self.outputs = channels * math.prod(sides)

    def forward(self, inputs: Inputs) -> Tensor:
        grid, is_bytes = self._grid, self._columns is None
        x = inputs[self._key] if is_bytes else inputs["features"][:, self._columns]
        if is_bytes and x.is_cpu and not torch.compiler.is_compiling() and len(x) > _CPU_IMAGES:
            return torch.cat([self({self._key: part}) for part in torch.split(x, _CPU_IMAGES)])
        x = x.reshape(len(x), grid.before, grid.height, grid.width, grid.after)
        # Channels last in memory, which convolutions are fastest on.
        x = x.permute(0, 2, 3, 1, 4).flatten(3).contiguous().permute(0, 3, 1, 2)
        if is_bytes:
            x = x.float().mul_(1 / 255)
        for layer in self.layers:
            x = layer(x).relu_()
        return x.permute(0, 2, 3, 1).flatten(1)


def _field_encoder(
    field: Field, encoder: ObservationEncoder, net: NetSpec
) -> _Dense | _Embedded | _Convolutional:
    if field in encoder.embedded:
        return _Embedded(field, encoder)
    grid = Grid.of(field)
    return _Convolutional(field, encoder, grid) if grid else _Dense(field, encoder, net)


def _linear(spec: Linear) -> nn.Linear:
    layer = nn.Linear(spec.inputs, spec.outputs)
    _initialised(layer, spec.gain)
    if spec.bias_std:
        nn.init.normal_(layer.bias, std=spec.bias_std)
    return layer


def _initialised(layer: nn.Linear | nn.Conv2d, gain: float = Linear.gain) -> nn.Module:
    assert layer.bias is not None
    outputs, inputs = layer.weight.flatten(1).shape
    nn.init.normal_(layer.weight, std=Linear("", inputs, outputs, gain).initial_std)
    nn.init.zeros_(layer.bias)
    return layer
