"""The host's side of PPO in torch: statistics, errors and checkpoints."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from puffer.algorithms.base import Plan, diverged
from puffer.algorithms.ppo.common import Losses, LossesWithExtra, Ppo, Rates, saved_memory
from puffer.algorithms.ppo.extra_loss import ExtraLoss
from puffer.algorithms.ppo.torch_update import PpoUpdate
from puffer.config.ppo import PpoConfig
from puffer.core.engine import Engine
from puffer.policy.model import Model
from puffer.policy.net_spec import Tensors
from puffer.policy.normalizer import Normalizer, ReturnScale, reward_scale
from puffer.policy.torch.inputs import ObservationEncoder
from puffer.policy.torch.model import initial_network, load_weights, model_from
from puffer.policy.torch.networks import Network
from puffer.policy.torch.optimizer import BYTES_A_WEIGHT, FlatOptimizer
from puffer.policy.torch.working import threads_for, working
from puffer.rollout.collector import RolloutStats
from puffer.rollout.torch import gpu
from puffer.rollout.torch.behaviour import ActorCritic
from puffer.rollout.torch.buffer import RolloutBuffer
from puffer.rollout.torch.collectors import torch_collector
from puffer.rollout.torch.faults import require_finite
from puffer.rollout.torch.gae import TOTALS, Advantages
from puffer.rollout.torch.successors import SuccessorBuffer
from puffer.util.machine import usable_cores


class TorchPpo(Ppo):
    def __init__(self, plan: Plan[PpoConfig], engine: Engine) -> None:
        super().__init__(plan.train)
        self._ranks = ranks = plan.ranks
        train, device, rows = plan.train, torch.device(plan.device), engine.batch.num_rows
        samples = min(-(-train.minibatch_size // ranks.size), rows * train.horizon)
        self._engine, self._plan = engine, plan
        self._encoder = encoder = ObservationEncoder(plan.spaces, plan.net.encoder, device)
        self._network = network = initial_network(
            encoder, plan.net, plan.module, train.seed, self._fit
        )
        self._extra = extra = (
            None if plan.extra_loss is None else ExtraLoss(plan.extra_loss, network, encoder)
        )
        own = extra.tensors().values() if extra else ()
        for tensor in *network.state_dict().values(), *own:  # a user's module may ignore the seed
            ranks.copy_first(tensor)
        self._optimizer = optimizer = FlatOptimizer(
            network, train, extra.trained if extra else None
        )
        cores = usable_cores() // ranks.on_this_machine
        self.threads = train.threads or threads_for(optimizer, samples, cores)
        # torch's idle threads spin, on cores that the envs' workers need.
        self._acting_threads = threads_for(optimizer, rows, self.threads)

        self._collector = torch_collector(engine, device, ranks)
        self._behaviour = behaviour = ActorCritic(encoder, network, train, rows)
        self._buffer = buffer = (SuccessorBuffer if extra else RolloutBuffer)(behaviour, train)
        self._advantages = advantages = Advantages(buffer, train, ranks)
        self._update = PpoUpdate(behaviour, buffer, advantages, optimizer, train, ranks, extra)
        self._graphs = gpu.Graphs(device)
        self._generator = torch.Generator(device if device.type == "cuda" else "cpu")
        self._return_scale = ReturnScale()
        self._rollouts = 0  # begun so far; with the seed, this keys all randomness
        self._totals: dict[str, float] = {}  # of the last rollout, over every rank
        self._sequences = [0] * ranks.size  # that each has to train on
        self._set_normalizer(self._first_normalizer() if train.normalize_observations else None)

    @property
    def gradient_steps(self) -> int:
        return int(self._optimizer.steps.item())

    def collect(self) -> RolloutStats:
        self._rollouts += 1
        key = np.random.SeedSequence([self._train.seed, self._rollouts])
        self._generator.manual_seed(key.generate_state(self._ranks.rank + 1, np.uint64)[-1].item())
        with working(self._acting_threads, self._optimizer):
            self._graphs.run("the rollout's start", self._buffer.carry_over)
            self._behaviour.sample_noise(self._generator)
            stats = self._collector.collect(self._behaviour, self._buffer, self._train.horizon)
            self._graphs.run("the rollout's end", self._advantages.settle)
        values = self._ranks.gather(gpu.fetch(self._advantages.totals).tolist())
        by_rank = dict(zip(TOTALS, zip(*values, strict=True), strict=True))
        require_finite(self._engine, "observation", by_rank["bad_observation"])
        self._totals = {name: sum(each) for name, each in by_rank.items()} | {"steps": stats.steps}
        self._sequences = [int(count) for count in by_rank["sequences"]]
        return stats

    def update(self, rates: Rates) -> Losses:
        train, totals, loss = self._train, self._totals, self._update.loss
        if train.normalize_rewards:
            self._return_scale.add(totals["samples"], totals["return_squares"])
        with working(self.threads, self._optimizer):
            self._advantages.reward_scale.fill_(reward_scale(train, self._return_scale))
            self._optimizer.norms.zero_()
            own, most = self._sequences[self._ranks.rank], max(self._sequences)
            self._update.run(rates, own, most, self._generator)
        self._ranks.add_up(loss.sums)
        report = [loss.means(), self._advantages.variances, self._optimizer.norms[None]]
        *means, unexplained, variance, norms = gpu.fetch(torch.cat(report)).tolist()
        if not math.isfinite(norms):
            raise diverged()
        if self._normalizer:
            shared = self._buffer.feature_sums.clone()
            self._ranks.add_up(shared)
            sums = gpu.fetch(shared)
            self._set_normalizer(self._normalizer.including(totals["steps"], *sums))
        means.append(1 - unexplained / variance if variance > 0 else 0.0)
        if self._extra:
            return LossesWithExtra(*[*means, self._extra.take_mean()])
        return Losses(*means)

    def model(self) -> Model:
        plan = self._plan
        model = model_from(self._network, plan.net, plan.spaces, self._normalizer, plan.module)
        return replace(model, reward_scale=reward_scale(self._train, self._return_scale))

    def state(self) -> Tensors:
        buffer = self._buffer
        buffer.carry_over()
        rows = buffer.data["open"][0].nonzero()[:, 0]
        tensors = self._optimizer.moments() | self._by_row() | {"torch.open.row": rows}
        tensors |= self._extra.tensors() if self._extra else {}
        tensors |= {f"torch.open.{name}": buffer.data[name][0, rows] for name in buffer.carried}
        return {name: gpu.fetch(tensor) for name, tensor in tensors.items()} | {
            "optimizer.steps": np.array([gpu.fetch(self._optimizer.steps)], np.int64),
            "returns.scale": np.array([self._return_scale.count, self._return_scale.squares]),
            "torch.rollouts": np.array([self._rollouts]),
        }

    def load_model(self, model: Model) -> None:
        load_weights(self._network, model.weights)
        self._set_normalizer(model.normalizer)

    def load_state(self, state: Tensors, same_envs: bool) -> None:
        buffer = self._buffer
        steps = state["optimizer.steps"].item()
        self._optimizer.set_steps(steps)
        self._return_scale = ReturnScale(*state["returns.scale"].tolist())
        self._rollouts = state["torch.rollouts"].item() if "torch.rollouts" in state else steps
        tensors = self._optimizer.moments()
        if same_envs and "torch.rollouts" in state:
            tensors |= self._by_row()
            rows = torch.tensor(state["torch.open.row"], device=buffer.device)
            buffer.data["open"][0, rows] = True
            for name in buffer.carried:
                saved = torch.tensor(state[f"torch.open.{name}"], device=buffer.device)
                buffer.data[name][0, rows] = saved
        elif same_envs and self._network.state_size:
            self._behaviour.state.copy_(torch.tensor(saved_memory(state)))
        if self._extra:
            self._extra.load_state(state, tensors)
        for name, tensor in tensors.items():
            tensor.copy_(torch.tensor(state[name]).reshape(tensor.shape))

    def _fit(self, network: Network) -> None:
        """Refuse a network whose training would not fit in memory."""
        train, rows = self._train, self._engine.batch.num_rows
        needed = RolloutBuffer.nbytes(self._encoder, network, train, rows)
        needed *= 1 if self._plan.extra_loss is None else 2  # for the next observations
        needed += BYTES_A_WEIGHT * sum(weight.numel() for weight in network.parameters())
        what = f"a rollout of {rows:,} rows by {train.horizon:,} steps, with this policy,"
        gpu.require_room(needed, what, self._encoder.device)

    def _first_normalizer(self) -> Normalizer:
        """A guess from the rows that await their first actions."""
        batch, where = self._engine.batch, self._collector.ready.where
        obs = torch.as_tensor(batch.observations[where], device=self._encoder.device)
        features = gpu.fetch(self._encoder.decode(obs)["features"])
        live = gpu.fetch(torch.as_tensor(batch.masks[where]))
        return Normalizer.guess(np.concatenate(self._ranks.gather(features[live])))

    def _by_row(self) -> dict[str, Tensor]:
        return {
            "torch.discounted": self._advantages.discounted,
            "torch.state": self._behaviour.state,
        }

    def _set_normalizer(self, normalizer: Normalizer | None) -> None:
        self._normalizer = normalizer
        self._encoder.set_normalizer(normalizer)
