"""PPO's update: epochs of minibatches of whole sequences, which for an MLP are single samples."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from puffer.training.learning.learner import Rates
from puffer.training.settings.config import TrainConfig
from puffer.training.torch_learner import gpu
from puffer.training.torch_learner.advantage import Advantages
from puffer.training.torch_learner.cores import Timeline
from puffer.training.torch_learner.distribution import Odds
from puffer.training.torch_learner.optimizer import Optimizer
from puffer.training.torch_learner.rollout import Buffers

_MAX_LOG_RATIO = 20.0  # keeps one wild sample's gradient finite


def minibatch_width(train: TrainConfig, rows: int, sequences: int, length: int) -> int:
    """How many sequences a minibatch has room for."""
    actions_each = max(train.horizon / sequences, 1) if length > 1 else 1
    return min(max(round(train.minibatch_size / actions_each), 1), sequences * rows)


class Ppo:
    def __init__(
        self, buffers: Buffers, advantages: Advantages, optimizer: Optimizer, train: TrainConfig
    ) -> None:
        self._buffers, self._advantages, self._optimizer = buffers, advantages, optimizer
        self._train = train
        device = buffers.device
        self._width = minibatch_width(train, buffers.rows, buffers.sequences, buffers.length)
        # The first sample of each sequence, and whether it is one rather than padding.
        self._minibatch = torch.zeros((2, self._width), dtype=torch.int64, device=device)
        self._firsts, self._present = self._minibatch.unbind()
        self._strides = torch.arange(buffers.length, device=device)[:, None] * buffers.rows
        self._clip, self._ent_coef = torch.zeros((), device=device), torch.zeros((), device=device)
        # Sums of the policy loss, value loss, entropy, KL, clipped samples and samples.
        self.losses = torch.zeros(6, dtype=torch.float64, device=device)

        needed = [*buffers.reader.layout(), *buffers.distribution.layout(), "log_prob", "legal"]
        if buffers.network.state_size:
            needed += ["live", "ended"]
        arrays = {name: buffers.data[name] for name in needed if name in buffers.data}
        arrays |= {name: getattr(advantages, name) for name in ("counts", "advantage", "target")}
        self._samples = {name: array.flatten(0, 1) for name, array in arrays.items()}
        self._ranks = advantages.ranks
        self._estimate: Callable[[], None] = advantages.estimate
        self._step: Callable[[], None] = self._train_minibatch_together
        if self._ranks.size == 1:  # messages between ranks stay out of graphs
            self._estimate = gpu.Graphed("the advantages", advantages.estimate, device)
            self._step = gpu.Graphed("the update", self._train_minibatch, device)
        else:
            self._own_gradient = gpu.Graphed("the gradient", self._differentiate, device)
            self._descend = gpu.Graphed("the optimizer's step", optimizer.step, device)

    def update(self, rates: Rates, useful: int, most: int, generator: torch.Generator) -> None:
        """`useful` is how many sequences hold a sample to train on; `most`, on the fullest rank."""
        buffers, device = self._buffers, self._buffers.device
        self._optimizer.learning_rate.fill_(rates.learning_rate)
        self._clip.fill_(rates.clip_coef)
        self._ent_coef.fill_(rates.ent_coef)
        self.losses.zero_()
        self._estimate()
        count = math.ceil(most / self._width)
        if useful == 0:
            for _ in range(count * self._train.update_epochs):
                self._optimizer.gradient.zero_()
                self._descend_together(self.losses.new_zeros(1))
            self._optimizer.flush_subnormals()
            return
        found = torch.nonzero_static(self._advantages.useful, size=useful)
        firsts = found[:, 0] * (buffers.length * buffers.rows) + found[:, 1]

        # Equal minibatches, each padded to the one width that a graph can have.
        edges = torch.arange(count + 1, device=device)[:, None] * useful // count
        places = edges[:-1] + torch.arange(self._width, device=device)
        present = (places < edges[1:]).long()
        for _ in range(self._train.update_epochs):
            order = torch.randperm(useful, generator=generator, device=device)
            shuffled = firsts.take(order.take(places * present))
            for minibatch in torch.stack([shuffled, present], 1):
                self._minibatch.copy_(minibatch)
                self._step()
        self._optimizer.flush_subnormals()

    def _train_minibatch(self) -> None:
        self._differentiate()
        self._optimizer.step()

    def _train_minibatch_together(self) -> None:
        before = self.losses[-1:].clone()
        self._own_gradient()
        self._descend_together(self.losses[-1:] - before)

    def _descend_together(self, samples: Tensor) -> None:
        """Step by the mean gradient over all ranks' samples, of which this rank had `samples`."""
        gradient, samples = self._optimizer.gradient, samples.float()
        sums = torch.cat([gradient * samples, samples])
        self._ranks.add_up(sums)
        torch.div(sums[:-1], sums[-1], out=gradient)
        self._descend()

    def _differentiate(self) -> None:
        """Leave in the optimizer the gradient of the minibatch's mean of
        max(-A r, -A clip(r)) + vf_coef (value - target)^2 / 2 - ent_coef entropy.
        """
        buffers, optimizer = self._buffers, self._optimizer
        old, state, timeline = self._gather()
        with torch.enable_grad():
            outputs, values, _ = buffers.evaluate(old, state, timeline)
        counts = old["counts"]
        odds = Odds(buffers.distribution, outputs, old.get("legal"))
        log_ratio = (odds.log_prob(old) - old["log_prob"]).clamp_(max=_MAX_LOG_RATIO).mul_(counts)
        ratio = log_ratio.exp()
        change, loss_slope = ratio - 1, -old["advantage"]
        free = loss_slope * ratio
        held = (change.clamp(-self._clip, self._clip) + 1).mul_(loss_slope)
        clipped = change.abs() > self._clip
        error = values - old["target"]

        share = counts / counts.sum().clamp_(min=1)
        pull = torch.where(clipped & (held > free), 0.0, free).mul_(share)
        slopes, log_std_slope, entropy = odds.differentiate(pull, share * self._ent_coef)
        roots = [(outputs, slopes), (values, (error * share).mul_(self._train.vf_coef))]
        if log_std_slope is not None:
            roots.append((buffers.network.log_std, log_std_slope))
        tensors, their_slopes = zip(*(root for root in roots if root[0].requires_grad), strict=True)
        gradients = torch.autograd.grad(
            tensors, list(optimizer.parameters.values()), their_slopes, materialize_grads=True
        )
        torch.cat([gradient.reshape(-1) for gradient in gradients], out=optimizer.gradient)

        terms = [free.maximum(held), error.square_().mul_(0.5), entropy, change - log_ratio]
        self.losses += torch.stack([*terms, clipped.float(), counts]) @ counts

    def _gather(self) -> tuple[dict[str, Tensor], Tensor, Timeline | None]:
        """The minibatch's samples, time-major, and the state that each sequence starts from."""
        buffers = self._buffers
        if not buffers.network.state_size:
            old = {name: x.index_select(0, self._firsts) for name, x in self._samples.items()}
            old["counts"] *= self._present
            return old, buffers.state, None
        indices = self._firsts + self._strides
        old = {name: x.index_select(0, indices.flatten()) for name, x in self._samples.items()}
        old["counts"].view_as(indices).mul_(self._present)
        live, ended = (old[name].view(*indices.shape, 1) for name in ("live", "ended"))
        starts = torch.cat([torch.zeros_like(ended[:1]), ended[:-1]])
        state = buffers.data["state"].flatten(0, 1).index_select(0, self._firsts)
        return old, state, Timeline(starts, live)
