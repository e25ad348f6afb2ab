"""PPO's update: epochs of minibatches of whole sequences, which for an MLP are single samples."""

import math
from functools import partial

import torch
from torch import Tensor

from puffer.algorithms.ppo.common import Rates
from puffer.algorithms.ppo.extra_loss import ExtraLoss
from puffer.algorithms.ppo.torch_loss import PpoLoss
from puffer.config.ppo import PpoConfig
from puffer.policy.torch.cores import SequenceMask
from puffer.policy.torch.optimizer import FlatOptimizer
from puffer.policy.torch.working import compiled
from puffer.rollout.torch import gpu
from puffer.rollout.torch.behaviour import ActorCritic
from puffer.rollout.torch.buffer import RolloutBuffer
from puffer.rollout.torch.gae import Advantages
from puffer.rollout.torch.successors import SuccessorBuffer
from puffer.util.ranks import Ranks


def minibatch_width(
    train: PpoConfig, rows: int, sequences: int, length: int, ranks: int = 1
) -> int:
    """How many sequences a minibatch has room for."""
    actions_each = max(train.horizon / sequences, 1) if length > 1 else 1
    return min(max(round(-(-train.minibatch_size // ranks) / actions_each), 1), sequences * rows)


class PpoUpdate:
    def __init__(
        self,
        behaviour: ActorCritic,
        buffer: RolloutBuffer,
        advantages: Advantages,
        optimizer: FlatOptimizer,
        train: PpoConfig,
        ranks: Ranks,
        extra: ExtraLoss | None = None,
    ) -> None:
        self._extra = extra
        self._behaviour, self._buffer, self._advantages = behaviour, buffer, advantages
        self._optimizer, self._train, self._ranks = optimizer, train, ranks
        device = buffer.device
        self.loss = PpoLoss(behaviour.family, train.vf_coef)
        self._width = minibatch_width(
            train, buffer.rows, buffer.sequences, buffer.length, ranks.size
        )
        # The first sample of each sequence, and whether it is one rather than padding.
        self._minibatch = torch.zeros((2, self._width), dtype=torch.int64, device=device)
        self._firsts, self._present = self._minibatch.unbind()
        self._strides = torch.arange(buffer.length, device=device)[:, None] * buffer.rows

        needed = [*behaviour.encoder.layout(), *behaviour.family.layout(), "log_prob", "legal"]
        if behaviour.network.state_size:
            needed += ["live", "ended"]
        arrays = {name: buffer.data[name] for name in needed if name in buffer.data}
        arrays |= {name: getattr(advantages, name) for name in ("counts", "advantage", "target")}
        if isinstance(buffer, SuccessorBuffer):
            arrays |= {f"next.{name}": array for name, array in buffer.successors.items()}
            arrays["reward"] = buffer.data["reward"]
        self._samples = {name: array.flatten(0, 1) for name, array in arrays.items()}
        # A user's loss may do anything, so it is neither captured nor compiled.
        self._graphs = gpu.Graphs(torch.device("cpu") if extra else device)
        self._differentiate = compiled(PpoUpdate._gradient, train.torch_compile and not extra)

    def run(self, rates: Rates, useful: int, most: int, generator: torch.Generator) -> None:
        """`useful` is how many sequences hold a sample to train on; `most`, on the fullest rank."""
        buffer, device = self._buffer, self._buffer.device
        self._optimizer.learning_rate.fill_(rates.learning_rate)
        self.loss.begin(rates.clip_coef, rates.ent_coef)
        if self._ranks.size == 1:  # messages between ranks stay out of graphs
            self._graphs.run("the advantages", self._advantages.estimate)
        else:
            self._advantages.estimate()
        if isinstance(buffer, SuccessorBuffer):
            buffer.find_successors()
        count = math.ceil(most / self._width)
        if useful == 0:
            for _ in range(count * self._train.update_epochs):
                self._optimizer.gradient.zero_()
                self._descend_together(self.loss.sums.new_zeros(1))
            self._optimizer.flush_subnormals()
            return
        found = torch.nonzero_static(self._advantages.useful, size=useful)
        firsts = found[:, 0] * (buffer.length * buffer.rows) + found[:, 1]

        # Equal minibatches, each padded to the one width that a graph can have.
        edges = torch.arange(count + 1, device=device)[:, None] * useful // count
        places = edges[:-1] + torch.arange(self._width, device=device)
        present = (places < edges[1:]).long()
        for _ in range(self._train.update_epochs):
            order = torch.randperm(useful, generator=generator, device=device)
            shuffled = firsts.take(order.take(places * present))
            for minibatch in torch.stack([shuffled, present], 1):
                self._minibatch.copy_(minibatch)
                if self._ranks.size == 1:
                    self._graphs.run("the update", self._train_minibatch)
                else:
                    self._train_minibatch_together()
        self._optimizer.flush_subnormals()

    def _train_minibatch(self) -> None:
        self._differentiate(self)
        self._optimizer.step()

    def _train_minibatch_together(self) -> None:
        before = self.loss.sums[-1:].clone()
        self._graphs.run("the gradient", partial(self._differentiate, self))
        self._descend_together(self.loss.sums[-1:] - before)

    def _descend_together(self, samples: Tensor) -> None:
        """Step by the mean gradient over all ranks' samples, of which this rank had `samples`."""
        gradient, samples = self._optimizer.gradient, samples.float()
        sums = torch.cat([gradient * samples, samples])
        self._ranks.add_up(sums)
        torch.div(sums[:-1], sums[-1], out=gradient)
        self._graphs.run("the optimizer's step", self._optimizer.step)

    def _gradient(self) -> None:
        """Leave the gradient of the minibatch's loss in the optimizer."""
        old, state, sequences = self._gather()
        with torch.enable_grad():
            outputs, values, _ = self._behaviour.forward(old, state, sequences)
        grad_outputs, grad_log_std, grad_values = self.loss.differentiate(outputs, values, old)
        roots: list[tuple[Tensor, Tensor | None]] = [(outputs, grad_outputs), (values, grad_values)]
        if grad_log_std is not None:
            roots.append((self._behaviour.network.log_std, grad_log_std))
        if self._extra and old["counts"].any():
            with torch.enable_grad():
                roots.append((self._extra(old, outputs, values), None))
        self._optimizer.backward_from(roots)

    def _gather(self) -> tuple[dict[str, Tensor], Tensor, SequenceMask | None]:
        """The minibatch's samples, time-major, and the state that each sequence starts from."""
        buffer = self._buffer
        if not self._behaviour.network.state_size:
            old = {name: x.index_select(0, self._firsts) for name, x in self._samples.items()}
            old["counts"] *= self._present
            return old, self._behaviour.state, None
        indices = self._firsts + self._strides
        old = {name: x.index_select(0, indices.flatten()) for name, x in self._samples.items()}
        old["counts"].view_as(indices).mul_(self._present)
        live, ended = (old[name].view(*indices.shape, 1) for name in ("live", "ended"))
        starts = torch.cat([torch.zeros_like(ended[:1]), ended[:-1]])
        state = buffer.data["state"].flatten(0, 1).index_select(0, self._firsts)
        return old, state, SequenceMask(starts, live)
