"""The host's side of the torch learner: statistics, errors and checkpoints."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from puffer.base import VecEnv
from puffer.machine import usable_cores
from puffer.seeding import env_seeds
from puffer.training.learning.learner import Losses, Rates, Rollout, diverged, not_finite
from puffer.training.learning.ranks import Ranks
from puffer.training.policies import mlp
from puffer.training.policies.architecture import is_mlp
from puffer.training.policies.mlp import Tensors
from puffer.training.policies.normalizer import Normalizer, ReturnScale
from puffer.training.policies.policy import Policy
from puffer.training.policies.spaces import PolicySpaces
from puffer.training.settings.config import Config
from puffer.training.torch_learner import gpu
from puffer.training.torch_learner.advantage import TOTALS, Advantages
from puffer.training.torch_learner.collectors import DeviceCollector, HostCollector
from puffer.training.torch_learner.distribution import Distribution
from puffer.training.torch_learner.inputs import Reader
from puffer.training.torch_learner.networks import Network
from puffer.training.torch_learner.optimizer import Optimizer
from puffer.training.torch_learner.policy import TorchPolicy, build_network, load_weights
from puffer.training.torch_learner.ppo import Ppo
from puffer.training.torch_learner.rollout import Buffers

_WORK_A_THREAD = 2**25  # weights times samples in a minibatch; with less, threads only wait
_BYTES_A_WEIGHT = 32  # itself, the optimizer's arrays and their temporaries


class TorchLearner:
    name = "torch"

    def __init__(self, envs: VecEnv, config: Config, where: Any, module: Any = None) -> None:
        self._ranks = ranks = Ranks.current()
        minibatch_size = -(-config.train.minibatch_size // ranks.size)
        train, device = replace(config.train, minibatch_size=minibatch_size), torch.device(where)
        self.device = device.type
        self._envs, self._config, self._module = envs, config, module
        self._spaces = spaces = PolicySpaces.of(envs)
        self._reader = reader = Reader(spaces, config.policy.encoder, device)
        self._network = network = self._initial_network(device)
        for tensor in network.state_dict().values():  # a user's module may ignore the seed
            ranks.copy_first(tensor)
        self._optimizer = Optimizer(network, train)
        work = self._optimizer.weights.numel() * train.minibatch_size * (device.type == "cpu")
        cores = usable_cores() // ranks.on_this_machine
        self.threads = train.threads or max(1, min(cores, work // _WORK_A_THREAD))
        distribution = Distribution(spaces, network.log_std)
        self._buffers = buffers = Buffers(reader, network, distribution, train, envs.num_agents)
        self._advantages = Advantages(buffers, train)
        self._ppo = Ppo(buffers, self._advantages, self._optimizer, train)
        self._begin = gpu.Graphed("the rollout's start", buffers.carry_over, device)
        self._settle = gpu.Graphed("the rollout's end", self._advantages.settle, device)
        self._generator = torch.Generator(device if device.type == "cuda" else "cpu")
        self._return_scale = ReturnScale()
        self._rollouts = 0  # begun so far; with the seed, this keys all randomness
        self._totals = dict.fromkeys(TOTALS, 0.0)  # over every rank
        self._sequences = [0] * ranks.size  # that each has to train on

        on_device = isinstance(envs.observations, Tensor)
        seeds: Any = train.seed
        if ranks.size > 1:
            seeds = ranks.own(env_seeds(seeds, envs.num_envs * ranks.size, envs._seed_bits))
        self._collector = (DeviceCollector if on_device else HostCollector)(envs, buffers, seeds)
        self._normalizer: Normalizer | None = None
        if train.normalize_observations:
            first = self._collector.pending()
            features = gpu.fetch(reader.decode(first.observations)["features"])
            features = np.concatenate(ranks.gather(features[gpu.fetch(first.masks)]))
            self._set_normalizer(Normalizer.guess(features))

    def collect(self) -> Rollout:
        self._rollouts += 1
        key = np.random.SeedSequence([self._config.train.seed, self._rollouts])
        self._generator.manual_seed(key.generate_state(self._ranks.rank + 1, np.uint64)[-1].item())
        with self._working():
            self._begin()
            self._buffers.distribution.fill_noise(self._buffers.noise, self._generator)
            measures = self._collector.play()
            self._settle()
        values = self._ranks.gather(gpu.fetch(self._advantages.totals).tolist())
        by_rank = dict(zip(TOTALS, zip(*values, strict=True), strict=True))
        for what in ("observation", "reward"):
            for rank, row in enumerate(by_rank[f"bad_{what}"]):
                if row:
                    raise not_finite(self._envs, what, rank * self._envs.num_agents + int(row) - 1)
        self._totals = totals = {name: sum(each) for name, each in by_rank.items()}
        self._sequences = [int(count) for count in by_rank["sequences"]]
        steps, episodes = int(totals["steps"]), int(totals["episodes"])
        return Rollout(steps, episodes, totals["returns"], totals["lengths"], *measures)

    def update(self, rates: Rates) -> Losses:
        train, totals = self._config.train, self._totals
        reward_scale = train.reward_scale
        if train.normalize_rewards:
            self._return_scale.add(totals["samples"], totals["return_squares"])
            reward_scale *= self._return_scale.factor
        with self._working():
            self._advantages.reward_scale.fill_(reward_scale)
            self._optimizer.norms.zero_()
            own, most = self._sequences[self._ranks.rank], max(self._sequences)
            self._ppo.update(rates, own, most, self._generator)
        self._ranks.add_up(self._ppo.losses)
        report = [self._ppo.losses, self._advantages.variances, self._optimizer.norms[None]]
        *losses, samples, unexplained, variance, norms = gpu.fetch(torch.cat(report)).tolist()
        if not math.isfinite(norms):
            raise diverged()
        if self._normalizer:
            shared = self._buffers.feature_sums.clone()
            self._ranks.add_up(shared)
            sums = gpu.fetch(shared)
            self._set_normalizer(self._normalizer.including(totals["steps"], *sums))
        means = [loss / max(samples, 1) for loss in losses]
        return Losses(*means, 1 - unexplained / variance if variance > 0 else 0.0)  # type: ignore[call-arg]

    def policy(self) -> Policy:
        config = self._config
        weights = {name: gpu.fetch(tensor) for name, tensor in self._network.state_dict().items()}
        if is_mlp(config.policy):
            return Policy(self._spaces, config.policy, weights, self._normalizer)
        return TorchPolicy(self._spaces, config.policy, weights, self._normalizer, self._module)

    def state(self) -> Tensors:
        buffers = self._buffers
        buffers.carry_over()
        rows = buffers.data["open"][0].nonzero()[:, 0]
        tensors = self._moments() | self._by_row() | {"torch.open.row": rows}
        tensors |= {f"torch.open.{name}": buffers.data[name][0, rows] for name in buffers.carried}
        return {name: gpu.fetch(tensor) for name, tensor in tensors.items()} | {
            "optimizer.steps": np.array([gpu.fetch(self._optimizer.steps)], np.int64),
            "returns.scale": np.array([self._return_scale.count, self._return_scale.squares]),
            "torch.rollouts": np.array([self._rollouts]),
        }

    def restore(self, policy: Policy, state: Tensors, same_envs: bool) -> None:
        buffers = self._buffers
        load_weights(self._network, policy._weights)
        self._set_normalizer(policy._normalizer)
        steps = state["optimizer.steps"].item()
        self._optimizer.steps.fill_(steps)
        self._return_scale = ReturnScale(*state["returns.scale"].tolist())
        self._rollouts = state["torch.rollouts"].item() if "torch.rollouts" in state else steps
        tensors = self._moments()
        if same_envs and "torch.rollouts" in state:
            tensors |= self._by_row()
            rows = torch.tensor(state["torch.open.row"], device=buffers.device)
            buffers.data["open"][0, rows] = True
            for name in buffers.carried:
                saved = torch.tensor(state[f"torch.open.{name}"], device=buffers.device)
                buffers.data[name][0, rows] = saved
        for name, tensor in tensors.items():
            tensor.copy_(torch.tensor(state[name]).reshape(tensor.shape))

    def _initial_network(self, device: torch.device) -> Network:
        """The network, once it is known that training it will fit in memory."""
        config, train, reader = self._config, self._config.train, self._reader
        with torch.device("cpu" if self._module is not None else "meta"):
            network = build_network(reader, config.policy, self._module, train.seed)
        rows, distribution = self._envs.num_agents, Distribution(self._spaces, network.log_std)
        needed = Buffers.nbytes(reader, distribution, network.state_size, train, rows)
        needed += _BYTES_A_WEIGHT * sum(weight.numel() for weight in network.parameters())
        what = f"a rollout of {rows:,} rows by {train.horizon:,} steps, with this policy,"
        gpu.require_room(needed, what, device)
        if self._module is None:
            network = build_network(reader, config.policy, None, train.seed)
        if is_mlp(config.policy):
            load_weights(network, mlp.initial_weights(self._spaces, config.policy, train.seed))
        return network.to(device)

    def _moments(self) -> dict[str, Tensor]:
        optimizer = self._optimizer
        return {
            f"optimizer.{moment}.{name}": view
            for moment in ("moment1", "moment2")
            for name, view in optimizer.views(getattr(optimizer, moment)).items()
        }

    def _by_row(self) -> dict[str, Tensor]:
        return {"torch.discounted": self._advantages.discounted, "torch.state": self._buffers.state}

    def _set_normalizer(self, normalizer: Normalizer | None) -> None:
        self._normalizer = normalizer
        self._reader.set_normalizer(normalizer)

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        """torch's thread count is the whole process's, so the caller gets theirs back."""
        theirs = torch.get_num_threads()
        if theirs != self.threads:
            torch.set_num_threads(self.threads)
        try:
            with torch.no_grad():
                yield
        finally:
            if theirs != self.threads:
                torch.set_num_threads(theirs)
