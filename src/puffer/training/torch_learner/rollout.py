"""A rollout's buffers, [slots][rows], and the work that fills them.

A slot holds what a row saw and did, and the results that followed. It is a *sample* if the row was
live. A sample stays open, summing the rewards of later slots, until its agent acts again or its
episode ends. Slot 0 holds the sample that was still open when the last rollout ended.
"""

import math
from typing import Any

import torch
from torch import Tensor

from puffer.training.settings.config import TrainConfig
from puffer.training.torch_learner.distribution import Distribution, Odds
from puffer.training.torch_learner.inputs import Reader
from puffer.training.torch_learner.networks import Network

Layout = dict[str, tuple[tuple[int, ...], torch.dtype]]
# Where some rows' slots are: (slot, slice(None)) for all of them, or two tensors of indices.
Place = tuple[Any, Any]

_NUMBER: tuple[tuple[int, ...], torch.dtype] = ((), torch.float32)
_FLAG: tuple[tuple[int, ...], torch.dtype] = ((), torch.bool)
_RESULTS = {
    "ended": _FLAG,
    "dropped": _FLAG,  # the results were lost with a worker
    "open": _FLAG,  # known once the rollout is over
    "final_value": _NUMBER,  # where truncated; otherwise 0
    "episode_return": _NUMBER,  # where ended
    "episode_length": ((), torch.int32),
    "poison": _NUMBER,  # NaN where an observation was not finite; otherwise 0
}
_WORKING_BYTES = 96  # for each slot of a row, while advantages are estimated


def sequences(train: TrainConfig, state_size: int) -> tuple[int, int]:
    """How many sequences a row's slots are cut into for training, and their length."""
    if not state_size:
        return train.horizon + 1, 1
    slots = train.horizon + 1
    length = math.ceil(slots / math.ceil(train.horizon / train.sequence_length))
    return math.ceil(slots / length), length


class Buffers:
    def __init__(
        self,
        reader: Reader,
        network: Network,
        distribution: Distribution,
        train: TrainConfig,
        rows: int,
    ) -> None:
        self.reader, self.network, self.distribution = reader, network, distribution
        self.rows, self.horizon, self.device = rows, train.horizon, reader.device
        self._bfloat16 = train.precision == "bfloat16"
        self.sequences, self.length = sequences(train, network.state_size)
        samples = _sample_layout(reader, distribution, network.state_size)
        self.carried = tuple(samples)
        slots = self.sequences * self.length
        self.data = {
            name: torch.zeros((slots, rows, *shape), dtype=dtype, device=self.device)
            for name, (shape, dtype) in (samples | _RESULTS).items()
        }
        self.noise = torch.zeros((slots, rows, reader.spaces.action_outputs), device=self.device)
        self.state = torch.zeros((rows, network.state_size), device=self.device)
        self.last_value = torch.zeros(rows, device=self.device)  # at the rollout's end,
        self.last_live = torch.zeros_like(self.last_value, dtype=torch.bool)  # where that is known
        # Of the features' differences from their mean, and of the squares of those.
        self.feature_sums = self.noise.new_zeros((2, reader.features), dtype=torch.float64)
        self._measures = train.normalize_observations
        self._every_row = torch.arange(rows, device=self.device)

    @staticmethod
    def nbytes(
        reader: Reader, distribution: Distribution, state_size: int, train: TrainConfig, rows: int
    ) -> int:
        layout = _sample_layout(reader, distribution, state_size) | _RESULTS
        slot = sum(math.prod(shape) * dtype.itemsize for shape, dtype in layout.values())
        slot += 4 * reader.spaces.action_outputs + _WORKING_BYTES
        return slot * rows * math.prod(sequences(train, state_size))

    def evaluate(self, *arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
        """The network's forward pass, in the run's precision."""
        if not self._bfloat16 or self.device.type == "meta":
            return self.network(*arguments)
        with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False):
            return self.network(*arguments)

    def carry_over(self) -> None:
        """Keep only the open samples, in slot 0. Doing so twice changes nothing."""
        data = self.data
        is_open, slot = data["open"].max(0)
        for name in self.carried:
            data[name][0] = data[name][slot, self._every_row]
        for name in ("live", "reward", *_RESULTS):
            data[name][1 if name == "reward" else 0 :].zero_()
        data["live"][0] = data["open"][0] = is_open
        data["reward"][0] *= is_open
        if "state" in data:
            data["state"][0] = torch.where(is_open[:, None], data["state"][0], self.state)
        self.last_live.zero_()
        self.last_value.zero_()
        self.feature_sums.zero_()

    def act(self, place: Place, batch: Any) -> Tensor:
        """Fill the slots at `place` from `batch`, which has those rows, and give their actions."""
        rows, live, legal = place[1], batch.masks, batch.action_masks
        inputs, differences = self._read(place, batch.observations, live)
        if self._measures:
            wide = differences.T.to(torch.float64, memory_format=torch.contiguous_format)
            self.feature_sums[0] += wide.sum(1)
            self.feature_sums[1] += wide.square_().sum(1)
        state = self.state[rows]
        outputs, values, after = self.evaluate(inputs, state)
        odds = Odds(self.distribution, outputs, legal)
        actions = odds.draw(self.noise[place])
        log_prob = odds.log_prob(actions)
        sample = inputs | actions | {"live": live, "log_prob": log_prob, "value": values}
        sample |= {"legal": legal, "state": state}
        for name in self.carried:
            if name != "reward":
                self.data[name][place] = sample[name]
        if self.network.state_size:
            self.state[rows] = torch.where(live[:, None], after, state)
        return self.distribution.for_env(actions)

    def value_truncated(self, place: Place, final_observations: Tensor, cut: Tensor) -> None:
        """Bootstrap the rows that are `cut`. It must come before `record` clears their state."""
        values = self._value(place, final_observations, cut)
        self.data["final_value"][place] = values

    def record(self, place: Place, batch: Any) -> None:
        """Take in the results of the actions at `place`."""
        data, ended = self.data, batch.terminals | batch.truncations
        data["reward"][place] += batch.rewards
        data["ended"][place] = ended
        data["episode_return"][place] = batch.episode_returns
        data["episode_length"][place] = batch.episode_lengths
        if self.network.state_size:
            self.state[place[1]] = torch.where(ended[:, None], 0.0, self.state[place[1]])

    def bootstrap(self, place: Place, batch: Any) -> None:
        """End the rollout for the rows that await actions; the others' samples stay open."""
        self.last_value[place[1]] = self._value(place, batch.observations, batch.masks)
        self.last_live[place[1]] = batch.masks

    def _value(self, place: Place, observations: Tensor, wanted: Tensor) -> Tensor:
        inputs, _ = self._read(place, observations, wanted)
        return torch.where(wanted, self.evaluate(inputs, self.state[place[1]])[1], 0.0)

    def _read(self, place: Place, observations: Tensor, live: Tensor) -> tuple[Any, Tensor]:
        inputs, differences = self.reader.read(observations, live)
        self.data["poison"][place] += (differences * 0).sum(1)
        return inputs, differences


def _sample_layout(reader: Reader, distribution: Distribution, state_size: int) -> Layout:
    """What a sample carries over."""
    layout = reader.layout() | distribution.layout()
    layout |= {"live": _FLAG, "log_prob": _NUMBER, "value": _NUMBER, "reward": _NUMBER}
    if reader.spaces.has_action_masks:
        layout["legal"] = ((sum(reader.spaces.choices),), torch.bool)
    if state_size:
        layout["state"] = ((state_size,), torch.float32)  # before the step
    return layout
