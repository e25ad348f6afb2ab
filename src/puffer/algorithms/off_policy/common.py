"""What the two off-policy learners share: the buffer, the schedules, an iteration and the state."""

import math
import time
from dataclasses import fields
from typing import Any, Generic, TypeVar

import numpy as np

from puffer.algorithms.base import Iteration, Plan, Rate, learning_rate
from puffer.algorithms.off_policy.measures import LOSSES, DqnRates
from puffer.config.off_policy import DqnConfig, OffPolicyConfig
from puffer.core.engine import Engine
from puffer.native._binding import Runtime
from puffer.native.memory import Heap
from puffer.policy.net_spec import Tensors
from puffer.policy.normalizer import Normalizer
from puffer.rollout.collector import RolloutStats
from puffer.rollout.native.collector import NativeCollector
from puffer.rollout.native.hindsight import Hindsight
from puffer.rollout.native.replay import Replay

Settings = TypeVar("Settings", bound=OffPolicyConfig)

# An iteration is whole rounds, up to about so many of either. Callbacks and logs come between two.
_TRANSITIONS, _GRADIENT_STEPS = 1000, 250


class OffPolicy(Generic[Settings]):
    """A learner provides the methods that raise here, and the rest of `Algorithm`.

    Both give their tensors the same names, so either resumes the other's runs.
    """

    gradient_steps: int
    target_steps: int  # the run's steps when DQN's target last moved

    def __init__(self, plan: Plan[Settings], engine: Engine) -> None:
        self.plan, self.train = plan, plan.train
        self.normalizer: Normalizer | None = None
        self._rows = engine.batch.num_rows
        self._hindsight = Hindsight(engine, plan.spaces, plan.train) if plan.train.her else None
        self.collector = NativeCollector(engine, plan.spaces, Runtime(1, Heap("these envs' tiles")))
        self.replay = Replay(self.collector.spec, engine, plan.spaces, plan.train, self._hindsight)
        if self._hindsight:
            self._hindsight.require_method()

    def iterate(self, done: float) -> Iteration:
        train, began = self.train, time.perf_counter()
        each, left = train.train_freq * self._rows, round((1 - done) * train.total_timesteps)
        most = min(min(_TRANSITIONS, left) / each, _GRADIENT_STEPS / train.gradient_steps)
        rates = Rate(learning_rate(train, done))
        stats, means, learning = self.play(max(math.ceil(most), 1), rates.learning_rate)
        if self._hindsight:
            self._hindsight.reward_new_goals(self.replay.entries(), self.replay.kept)
        if self.normalizer:
            self.set_normalizer(self.normalizer.including(stats.steps, *self.take_feature_sums()))
        if isinstance(train, DqnConfig):
            rates = DqnRates(rates.learning_rate, epsilon(train, self.replay.steps))
        kind = LOSSES[train.algo]
        losses = kind(**{one.name: means[one.name] for one in fields(kind) if one.name in means})
        return Iteration(stats, rates, losses, time.perf_counter() - began - learning, learning)

    def state(self) -> Tensors:
        counters = [*self.replay.counters[:2], self.gradient_steps, self.target_steps]
        state = {name: self.fetch(tensor) for name, tensor in self.tensors().items()}
        return state | {"counters": np.array(counters), "optimizer.steps": self.optimizer_steps()}

    def load_state(self, state: Tensors, same_envs: bool) -> None:
        """The buffer is not part of the state, and stays empty until it is given its own."""
        for name, tensor in self.tensors().items():
            if name != "log_temperature" or getattr(self.train, "ent_coef", None) is None:
                self.store(tensor, state[name].reshape(tensor.shape))
        self.set_optimizer_steps(state["optimizer.steps"].tolist())
        rollouts, steps, self.gradient_steps, self.target_steps = state["counters"].tolist()
        self.replay.start_at(rollouts, steps)

    def play(self, rounds: int, rate: float) -> tuple[RolloutStats, dict[str, float], float]:
        """Step the envs and learn, in turn. Also gives the losses and the seconds of learning."""
        raise NotImplementedError

    def set_normalizer(self, normalizer: Normalizer | None) -> None:
        raise NotImplementedError

    def take_feature_sums(self) -> np.ndarray:
        """Of the observations acted on since the last call, for `Normalizer.including`."""
        raise NotImplementedError

    def tensors(self) -> dict[str, Any]:
        """The live critics, targets, temperature and optimizers' moments, by name."""
        raise NotImplementedError

    def fetch(self, tensor: Any) -> np.ndarray:
        raise NotImplementedError

    def store(self, tensor: Any, values: np.ndarray) -> None:
        raise NotImplementedError

    def optimizer_steps(self) -> np.ndarray:
        """The policy's, and then the critics'."""
        raise NotImplementedError

    def set_optimizer_steps(self, steps: list[int]) -> None:
        raise NotImplementedError


def epsilon_steps(train: DqnConfig) -> float:
    """Those over which epsilon falls."""
    return max(train.exploration_fraction * train.total_timesteps, 1)


def epsilon(train: DqnConfig, steps: int) -> float:
    first, last = train.exploration_initial_eps, train.exploration_final_eps
    return last + (first - last) * max(1 - steps / epsilon_steps(train), 0)


def target_entropy(train: Any, actions: int) -> float:
    return -actions if train.target_entropy is None else train.target_entropy
