"""A rollout buffer that also knows the observation that each sample led to."""

import torch
from torch import Tensor

from puffer.config.ppo import PpoConfig
from puffer.rollout.torch.behaviour import ActorCritic
from puffer.rollout.torch.buffer import RolloutBuffer
from puffer.rollout.torch.protocols import Ending, Rows


class SuccessorBuffer(RolloutBuffer):
    """After `find_successors`, `successors` has the inputs of each sample's next observation."""

    def __init__(self, behaviour: ActorCritic, train: PpoConfig) -> None:
        super().__init__(behaviour, train)
        self._encoder = behaviour.encoder
        self.successors = {k: torch.zeros_like(self.data[k]) for k in self._encoder.layout()}
        self._awaiting = {k: torch.zeros_like(v[0]) for k, v in self.successors.items()}

    def close(self, rows: Rows, next_obs: Tensor, ending: Ending) -> None:
        super().close(rows, next_obs, ending)
        is_cut = ending is Ending.CUT
        arrays, place = (self._awaiting, rows.ids) if is_cut else (self.successors, rows.place)
        for name, inputs in self._encoder.read(next_obs, rows.mask)[0].items():
            arrays[name][place] = _where(rows.mask, inputs, arrays[name][place])

    def find_successors(self) -> None:
        """Until now, only the slots in which an episode ended have theirs."""
        for name, successors in self.successors.items():
            following = self._awaiting[name]
            for slot in reversed(range(len(successors))):
                successors[slot] = _where(self.data["ended"][slot], successors[slot], following)
                following = _where(self.data["live"][slot], self.data[name][slot], successors[slot])


def _where(by_row: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.where(by_row.view(-1, *[1] * (chosen.ndim - 1)), chosen, other)
