"""An on-policy rollout, in arrays of [slots][rows].

A slot holds what a row saw and did, and the results that followed. It is a *sample* if the row was
live. A sample stays open, summing the rewards of later slots, until its agent acts again or its
episode ends. Slot 0 holds the sample that was still open when the last rollout ended.
"""

import math

import torch
from torch import Tensor

from puffer.config.ppo import PpoConfig
from puffer.policy.torch.distribution import DistributionFamily
from puffer.policy.torch.inputs import ObservationEncoder
from puffer.policy.torch.networks import Network
from puffer.rollout.torch.behaviour import ActorCritic
from puffer.rollout.torch.protocols import Ending, Extras, Rows

Layout = dict[str, tuple[tuple[int, ...], torch.dtype]]

_NUMBER: tuple[tuple[int, ...], torch.dtype] = ((), torch.float32)
_FLAG: tuple[tuple[int, ...], torch.dtype] = ((), torch.bool)
_SAMPLE = {"live": _FLAG, "reward": _NUMBER}  # besides its extras
_RESULTS = {
    "ended": _FLAG,
    "dropped": _FLAG,  # the results were lost with a worker
    "open": _FLAG,  # known once the rollout is over
    "final_value": _NUMBER,  # where truncated; otherwise 0
}
_WORKING_BYTES = 96  # for each slot of a row, while advantages are estimated


def sequences(train: PpoConfig, state_size: int) -> tuple[int, int]:
    """How many sequences a row's slots are cut into for training, and their length."""
    if not state_size:
        return train.horizon + 1, 1
    slots = train.horizon + 1
    length = math.ceil(slots / math.ceil(train.horizon / train.sequence_length))
    return math.ceil(slots / length), length


class RolloutBuffer:
    """A `Buffer` for an `ActorCritic`. It keeps observations normalised, and final ones' values."""

    def __init__(self, behaviour: ActorCritic, train: PpoConfig) -> None:
        encoder, state_size = behaviour.encoder, behaviour.network.state_size
        self._behaviour = behaviour
        self.rows = rows = len(behaviour.state)
        self.device = encoder.device
        self.sequences, self.length = sequences(train, state_size)
        extras = _extras_layout(encoder, behaviour.family, state_size)
        self._extras, self.carried = tuple(extras), (*extras, *_SAMPLE)
        slots = self.sequences * self.length
        self.data = {
            name: torch.zeros((slots, rows, *shape), dtype=dtype, device=self.device)
            for name, (shape, dtype) in (extras | _SAMPLE | _RESULTS).items()
        }
        self.last_value = torch.zeros(rows, device=self.device)  # at the rollout's end,
        self.last_live = torch.zeros_like(self.last_value, dtype=torch.bool)  # where that is known
        self.nan_if_bad = torch.zeros_like(self.last_value)  # if an observation was not finite
        # Of the features' differences from their mean, and of the squares of those.
        self.feature_sums = self.last_value.new_zeros((2, encoder.features), dtype=torch.float64)
        self._sums, self._squares = self.feature_sums.unbind()
        self._measures = train.normalize_observations
        self._every_row = torch.arange(rows, device=self.device)

    @staticmethod
    def nbytes(encoder: ObservationEncoder, network: Network, train: PpoConfig, rows: int) -> int:
        """Of a buffer, with its behaviour's noise and its advantages."""
        family = DistributionFamily(encoder.spaces, network.log_std)
        layout = _extras_layout(encoder, family, network.state_size) | _SAMPLE | _RESULTS
        slot = sum(math.prod(shape) * dtype.itemsize for shape, dtype in layout.values())
        slot += 4 * encoder.spaces.action_outputs + _WORKING_BYTES
        return slot * rows * math.prod(sequences(train, network.state_size))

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
            state = self._behaviour.state
            data["state"][0] = torch.where(is_open[:, None], data["state"][0], state)
        for array in (self.last_live, self.last_value, self.nan_if_bad, self.feature_sums):
            array.zero_()

    def open(self, rows: Rows, obs: Tensor, actions: Tensor, extras: Extras) -> None:
        place, differences = rows.place, extras["differences"]
        self.data["live"][place] = rows.mask
        for name in self._extras:
            self.data[name][place] = extras[name]
        # With rows last, the sums along either axis vectorise.
        wide = differences.T.to(torch.float64, memory_format=torch.contiguous_format)
        self._check(rows, wide)
        if self._measures:
            self._sums += wide.sum(1)
            self._squares += wide.square_().sum(1)

    def reward(self, rows: Rows, rewards: Tensor) -> None:
        self.data["reward"][rows.place] += rewards

    def close(self, rows: Rows, next_obs: Tensor, ending: Ending) -> None:
        if ending is Ending.CUT:
            self.last_value[rows.ids] = self._value(rows, next_obs)
            self.last_live[rows.ids] = rows.mask
            return
        self.data["ended"][rows.place] |= rows.mask
        if ending is Ending.TRUNCATED:
            self.data["final_value"][rows.place] = self._value(rows, next_obs)
        elif ending is Ending.LOST:
            self.data["dropped"][rows.place] = rows.mask

    def _value(self, rows: Rows, obs: Tensor) -> Tensor:
        behaviour = self._behaviour
        inputs, differences = behaviour.encoder.read(obs, rows.mask)
        self._check(rows, differences.T)
        return torch.where(rows.mask, behaviour.forward(inputs, behaviour.state[rows.ids])[1], 0.0)

    def _check(self, rows: Rows, differences: Tensor) -> None:
        """`differences` is [features][rows]."""
        self.nan_if_bad[rows.ids] += (differences * 0).sum(0)


def _extras_layout(
    encoder: ObservationEncoder, family: DistributionFamily, state_size: int
) -> Layout:
    """What a sample keeps of its behaviour's extras."""
    layout = encoder.layout() | family.layout() | {"log_prob": _NUMBER, "value": _NUMBER}
    if encoder.spaces.has_action_masks:
        layout["legal"] = ((family.logits,), torch.bool)
    if state_size:
        layout["state"] = ((state_size,), torch.float32)  # before the step
    return layout
