"""All of an off-policy algorithm in torch but its exploration and its gradient step."""

import copy
import math
import time
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from puffer.algorithms.base import Plan, diverged
from puffer.algorithms.off_policy.common import OffPolicy, Settings
from puffer.algorithms.off_policy.fit import no_memory
from puffer.core.engine import Engine
from puffer.native._binding import GivenActions
from puffer.policy.model import Model
from puffer.policy.normalizer import Normalizer
from puffer.policy.torch.inputs import Inputs, ObservationEncoder
from puffer.policy.torch.model import build_critics, initial_network, load_weights, model_from
from puffer.policy.torch.networks import Network
from puffer.policy.torch.optimizer import BYTES_A_WEIGHT, FlatOptimizer
from puffer.policy.torch.working import threads_for, working
from puffer.rollout.collector import RolloutStats
from puffer.rollout.torch import gpu
from puffer.util.machine import usable_cores

_COPIES = 4  # of the policy's weights, in the critics and the targets


class Minibatch(NamedTuple):
    """A transition's return is its reward, plus its discount times the value of `next_obs`."""

    obs: Inputs
    actions: Tensor  # float32 [n][columns]: an index, or values from -1 to 1
    rewards: Tensor  # summed over up to `n_steps`
    discounts: Tensor  # 0 after a termination
    next_obs: Inputs
    next_legal: Tensor | None


class TorchOffPolicy(OffPolicy[Settings]):
    """A subclass calls `optimize` and `target_of` when built, and has the methods that raise."""

    def __init__(self, plan: Plan[Settings], engine: Engine) -> None:
        super().__init__(plan, engine)
        self.device, self._batch = torch.device(plan.device), engine.batch
        self._encoder = ObservationEncoder(plan.spaces, plan.net.encoder, self.device)
        self.policy = initial_network(
            self._encoder, plan.net, plan.module, plan.train.seed, self._fit
        )
        self.optimizers: list[FlatOptimizer] = []
        self.gradient_steps = self.target_steps = 0
        self._trained: dict[str, Any] = {}
        self._given = GivenActions(self.collector.spec)
        self._generator = torch.Generator(self.device)
        self._feature_sums = torch.zeros((2, self._encoder.features), dtype=torch.float64)
        self._sums: dict[str, Tensor] = {}
        self._counts: Counter[str] = Counter()
        if plan.train.normalize_observations:
            features = self._encoder.decode(self._observations(self._live_rows()))["features"]
            self.set_normalizer(Normalizer.guess(gpu.fetch(features)))

    @property
    def threads(self) -> int:
        most = threads_for(self.optimizers[0], self.train.minibatch_size, usable_cores())
        return self.train.threads or most

    def new_critics(self, count: int) -> nn.Module:
        """They map (obs, actions) to [count][n] values."""
        net = self.plan.net.critics(count)
        return build_critics(self._encoder, net, self.train.seed + 2**63).to(self.device)

    def optimize(self, **parts: nn.Module | nn.Parameter) -> FlatOptimizer:
        """An optimizer for these, which a checkpoint holds under their names."""
        together = nn.Module()
        for name, part in parts.items():
            setattr(together, name, part)
        self._trained |= {name: part for name, part in parts.items() if part is not self.policy}
        self.optimizers.append(FlatOptimizer(together, self.train))
        return self.optimizers[-1]

    def target_of(self, name: str, network: nn.Module) -> Any:
        target = self._trained[f"target.{name}"] = copy.deepcopy(network).requires_grad_(False)
        return target

    def move_target(self, target: nn.Module, network: nn.Module) -> None:
        for behind, ahead in zip(target.parameters(), network.parameters(), strict=True):
            behind.lerp_(ahead, self.train.tau)

    def outputs(self, network: nn.Module, obs: Inputs) -> Tensor:
        return network(obs, obs["features"][:, :0])[0]

    def descend(self, optimizer: FlatOptimizer, loss: Tensor) -> None:
        optimizer.backward(loss)
        optimizer.step()

    def gaussian(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self._generator, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self.device)

    def report(self, **values: Tensor) -> None:
        for name, value in values.items():
            self._sums[name] = self._sums.get(name, 0) + value.detach().mean()
            self._counts[name] += 1

    def play(self, rounds: int, rate: float) -> tuple[RolloutStats, dict[str, float], float]:
        key = np.random.SeedSequence([self.train.seed, self.replay.counters[0]])
        self._generator.manual_seed(key.generate_state(1, np.uint64).item())
        parts, learning = [], 0.0
        with working(self.threads, *self.optimizers):
            self.prepare(rate)
            for _ in range(rounds):
                steps = self.train.train_freq
                parts.append(
                    self.collector.collect_with(self._act, self._given, self.replay, steps)
                )
                began = time.perf_counter()
                self.learn()
                learning += time.perf_counter() - began
        return self.collector.joined(parts), self.take_report(), learning

    def prepare(self, rate: float) -> None:
        for optimizer in self.optimizers:
            optimizer.learning_rate.fill_(rate)
            optimizer.flush_subnormals()

    def learn(self) -> None:
        """One round of gradient steps, if learning has started."""
        train = self.train
        if self.replay.steps < self.replay.learning_from:
            return
        self.begin_round()
        for _ in range(train.gradient_steps):
            returns = train.n_steps, train.gamma, train.reward_scale
            drawn = self.replay.sample(self.gradient_steps, train.minibatch_size, *returns)
            if drawn is None:
                return
            parts: dict[str, Any] = {
                k: torch.from_numpy(v).to(self.device) for k, v in drawn.items()
            }
            parts |= {name: self._encoder.read(parts[name])[0] for name in ("obs", "next_obs")}
            parts |= {} if self.plan.spaces.has_action_masks else {"next_legal": None}
            self.gradient_steps += 1
            self.gradient_step(Minibatch(**parts))

    def take_report(self) -> dict[str, float]:
        if not all(math.isfinite(optimizer.norms.item()) for optimizer in self.optimizers):
            raise diverged()
        means = {name: total.item() / self._counts[name] for name, total in self._sums.items()}
        self._sums, self._counts = {}, Counter()
        return means

    def model(self) -> Model:
        plan = self.plan
        model = model_from(self.policy, plan.net, plan.spaces, self.normalizer, plan.module)
        return replace(model, reward_scale=self.train.reward_scale)

    def load_model(self, model: Model) -> None:
        load_weights(self.policy, model.weights)
        self.set_normalizer(model.normalizer)

    def set_normalizer(self, normalizer: Normalizer | None) -> None:
        self.normalizer = normalizer
        self._encoder.set_normalizer(normalizer)

    def take_feature_sums(self) -> np.ndarray:
        sums = gpu.fetch(self._feature_sums)
        self._feature_sums.zero_()
        return sums

    def tensors(self) -> dict[str, Any]:
        tensors: dict[str, Tensor] = {}
        for name, part in self._trained.items():
            own = {"": part.data} if isinstance(part, Tensor) else part.state_dict()
            tensors |= {f"{name}.{key}".rstrip("."): tensor for key, tensor in own.items()}
        for optimizer in self.optimizers:
            tensors |= optimizer.moments()
        return {name: tensor for name, tensor in tensors.items() if tensor.numel()}

    def fetch(self, tensor: Any) -> np.ndarray:
        return gpu.fetch(tensor)

    def store(self, tensor: Any, values: np.ndarray) -> None:
        tensor.copy_(torch.tensor(values))

    def optimizer_steps(self) -> np.ndarray:
        return np.array([optimizer.steps.item() for optimizer in self.optimizers])

    def set_optimizer_steps(self, steps: list[int]) -> None:
        for optimizer, count in zip(self.optimizers, steps, strict=True):
            optimizer.set_steps(count)

    def begin_round(self) -> None:
        """It comes before a round's gradient steps."""

    def explore(self, obs: Inputs, legal: Tensor | None, at_random: bool) -> Tensor:
        """[n][columns] actions, before scaling. `at_random` holds until learning starts."""
        raise NotImplementedError

    def gradient_step(self, batch: Minibatch) -> None:
        """`gradient_steps` already counts this one. Autograd is off."""
        raise NotImplementedError

    def _fit(self, network: Network) -> None:
        if network.state_size:
            raise no_memory(self.train, "a module with a state_size")
        weights = sum(weight.numel() for weight in network.parameters())
        needed = _COPIES * BYTES_A_WEIGHT * weights
        needed += 16 * self.train.minibatch_size * self.plan.spaces.features
        gpu.require_room(needed, "these networks and their minibatch", self.device)

    def _live_rows(self) -> np.ndarray:
        rows = self.collector.ready.rows
        return rows[self._batch.masks[rows]]

    def _observations(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self._batch.observations[rows]).to(self.device)

    def _act(self) -> None:
        if not len(rows := self._live_rows()):
            return
        obs, differences = self._encoder.read(self._observations(rows))
        if self.normalizer:
            wide = differences.double()
            self._feature_sums += torch.stack([wide.sum(0), wide.square().sum(0)]).cpu()
        legal = None
        if self.plan.spaces.has_action_masks:
            masks: Any = self._batch.action_masks
            legal = torch.from_numpy(masks[rows]).to(self.device)
            legal |= ~legal.any(1, keepdim=True)  # if no action is legal, all are
        at_random = self.replay.steps < self.train.learning_starts
        self._given.actions[rows] = gpu.fetch(self.explore(obs, legal, at_random))
