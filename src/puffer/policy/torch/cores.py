"""Recurrent cores. An agent's state is one float32 row, which starts as zeros."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from puffer.policy.net_spec import retention_logits


@dataclass(frozen=True)
class SequenceMask:
    """Says that a batch holds sequences, time-major. Both arrays are bool [steps][sequences][1]."""

    starts: Tensor  # the state is cleared before this step
    live: Tensor  # the agent acted; otherwise its state passes through

    def split(self, batch: Tensor) -> tuple[Tensor, ...]:
        return torch.unflatten(batch, 0, self.live.shape[:2]).unbind()

    def unroll(self, advance: Callable[[int, Tensor], Tensor], state: Tensor) -> list[Tensor]:
        """The state after each step, given the function from a step's index and state to it."""
        states = []
        for step, (starts, live) in enumerate(zip(self.starts, self.live, strict=True)):
            state = torch.where(starts, 0.0, state)
            state = torch.where(live, advance(step, state), state)
            states.append(state)
        return states


class Lstm(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.state_size = size, 2 * size
        self.cell = nn.LSTMCell(size, size)
        with torch.no_grad():
            for weight in (self.cell.weight_ih, self.cell.weight_hh):
                weight.normal_(std=size**-0.5)
            self.cell.bias_hh.zero_()
            self.cell.bias_ih.zero_()[size : 2 * size] = _retention_logits(size)

    def forward(
        self, x: Tensor, state: Tensor, sequences: SequenceMask | None
    ) -> tuple[Tensor, Tensor]:
        from_input = functional.linear(x, self.cell.weight_ih, self.cell.bias_ih).float()
        if sequences is None:
            states = [self._advance(from_input, state)]
        else:
            steps = sequences.split(from_input)
            states = sequences.unroll(lambda step, old: self._advance(steps[step], old), state)
        return x + torch.cat(states)[:, : self.size], states[-1]

    def _advance(self, from_input: Tensor, state: Tensor) -> Tensor:
        """The cell, written out: CUDA's autocast would round `LSTMCell`'s state to bfloat16."""
        hidden, memory = state.chunk(2, 1)
        gates = from_input + functional.linear(hidden, self.cell.weight_hh, self.cell.bias_hh)
        let_in, keep, _, let_out = gates.sigmoid().chunk(4, 1)
        memory = torch.addcmul(keep * memory, let_in, gates[:, 2 * self.size : -self.size].tanh())
        return torch.cat([let_out * memory.tanh(), memory], 1)


class MinGru(nn.Module):
    """Its gates see only the input, so all its matrix products are done before the loop in time."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.state_size = size
        self.gates = nn.Linear(size, 3 * size)
        with torch.no_grad():
            self.gates.weight.normal_(std=size**-0.5)
            self.gates.bias.zero_()[:size] = -_retention_logits(size)

    def forward(
        self, x: Tensor, state: Tensor, sequences: SequenceMask | None
    ) -> tuple[Tensor, Tensor]:
        update, candidate, blend = self.gates(x).float().chunk(3, 1)
        update = update.sigmoid()
        if sequences is None:
            memory = state = torch.lerp(state, candidate, update)
        else:
            update = update * sequences.live.flatten(0, 1)
            kept = (1 - update) * ~sequences.starts.flatten(0, 1)
            states = []
            for keep, new in zip(*map(sequences.split, (kept, update * candidate)), strict=True):
                state = torch.addcmul(new, keep, state)
                states.append(state)
            memory = torch.cat(states)
        return torch.lerp(x.float(), memory, blend.sigmoid()), state


def _retention_logits(size: int) -> Tensor:
    return torch.tensor(retention_logits(size))


CORES: dict[str, Callable[[int], Lstm | MinGru]] = {"lstm": Lstm, "mingru": MinGru}
