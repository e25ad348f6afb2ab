"""The built-in network: field encoders, trunks, recurrent cores and heads."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from puffer.training.policies import mlp
from puffer.training.policies.architecture import Grid
from puffer.training.policies.spaces import Field
from puffer.training.settings.config import PolicyConfig
from puffer.training.torch_learner.cores import CORES, Timeline
from puffer.training.torch_learner.inputs import Inputs, Reader

_ACTIVATIONS = {"relu": torch.relu_, "tanh": torch.tanh_}
_EMBEDDING_SIZE = 16
# (channels, kernel, stride, padding) of each convolution.
_DQN_LAYERS = ((32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0))
_SMALLEST_FOR_DQN = 36


class Network(nn.Module):
    """What the learner trains. `forward` gives float32 (logits and means, values, next state).

    Without a timeline, each row of the inputs is one step of the agent in that row of `state`.
    """

    state_size = 0

    def __init__(self, reader: Reader, config: PolicyConfig) -> None:
        super().__init__()
        self.log_std = nn.Parameter(torch.full((len(reader.spaces.low),), config.initial_log_std))

    def forward(
        self, inputs: Inputs, state: Tensor, timeline: Timeline | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        raise NotImplementedError


class Standard(Network):
    """With the flat encoder and no core, its tensors are those of mlp.py."""

    def __init__(self, reader: Reader, config: PolicyConfig) -> None:
        super().__init__(reader, config)
        hidden, width = config.hidden_size, reader.features
        self._activation = _ACTIVATIONS[config.activation]
        self.encoders = nn.ModuleList()
        if config.encoder == "fields":
            encoders = [_encoder(field, reader, config) for field in reader.spaces.fields]
            self.encoders.extend(encoders)
            width = sum(encoder.outputs for encoder in encoders)
        self._towers: list[tuple[list[nn.Linear], nn.Module | None]] = []
        for name in mlp.trunks(config):
            layers = [_linear(hidden if i else width, hidden) for i in range(config.num_layers)]
            self.add_module(name, nn.ModuleList(layers))
            core = None if config.core == "none" else CORES[config.core](hidden)
            if core:
                self.add_module(name.replace("trunk", "core"), core)
                self.state_size += core.state_size
            self._towers.append((layers, core))
        self.action_head = _linear(hidden, reader.spaces.action_outputs, config.action_gain)
        self.value_head = _linear(hidden, 1, 1.0)

    def forward(
        self, inputs: Inputs, state: Tensor, timeline: Timeline | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        encoded = inputs["features"]
        if self.encoders:
            encoded = torch.cat([encoder(inputs) for encoder in self.encoders], 1)
        tops, states = [], []
        for index, (layers, core) in enumerate(self._towers):
            x = encoded
            for layer in layers:
                x = self._activation(functional.linear(x, layer.weight, layer.bias))
            if core:
                x, after = core(x, state.chunk(len(self._towers), 1)[index], timeline)
                states.append(after)
            tops.append(x)
        outputs, values = self.action_head(tops[0]), self.value_head(tops[-1])
        return outputs.float(), values.float().squeeze(1), torch.cat(states, 1) if states else state


class _Dense(nn.Module):
    def __init__(self, field: Field, reader: Reader, config: PolicyConfig) -> None:
        super().__init__()
        self._columns, self._activation = reader.columns[field], _ACTIVATIONS[config.activation]
        self.outputs = config.hidden_size
        self.linear = _linear(field.features, self.outputs)

    def forward(self, inputs: Inputs) -> Tensor:
        return self._activation(self.linear(inputs["features"][:, self._columns]))


class _Embedded(nn.Module):
    def __init__(self, field: Field, reader: Reader) -> None:
        super().__init__()
        self._key, self.outputs = reader.key(field), field.size * _EMBEDDING_SIZE
        self.embedding = nn.Embedding(sum(field.counts) + 1, _EMBEDDING_SIZE)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.embedding(inputs[self._key]).flatten(1)


class _Convolutional(nn.Module):
    def __init__(self, field: Field, reader: Reader, grid: Grid) -> None:
        super().__init__()
        self._grid, self._key, self._columns = grid, reader.key(field), reader.columns.get(field)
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
        x = x.reshape(len(x), grid.before, grid.height, grid.width, grid.after)
        # Channels last in memory, which convolutions are fastest on.
        x = x.permute(0, 2, 3, 1, 4).flatten(3).contiguous().permute(0, 3, 1, 2)
        if is_bytes:
            x = x.float().mul_(1 / 255)
        for layer in self.layers:
            x = layer(x).relu_()
        return x.permute(0, 2, 3, 1).flatten(1)


def _encoder(
    field: Field, reader: Reader, config: PolicyConfig
) -> _Dense | _Embedded | _Convolutional:
    if field in reader.embedded:
        return _Embedded(field, reader)
    grid = Grid.of(field)
    return _Convolutional(field, reader, grid) if grid else _Dense(field, reader, config)


def _linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    _initialised(layer, gain)
    return layer


def _initialised(layer: nn.Linear | nn.Conv2d, gain: float = math.sqrt(2)) -> nn.Module:
    """As in `mlp.initial_weights`."""
    assert layer.bias is not None
    nn.init.normal_(layer.weight, std=gain / math.sqrt(max(layer.weight.flatten(1).shape)))
    nn.init.zeros_(layer.bias)
    return layer
