"""What PPO's two learners share: the schedules, the names of the losses, and an iteration."""

import time
from dataclasses import dataclass, field

import numpy as np

from puffer.algorithms.base import Iteration, learning_rate, scheduled
from puffer.config.ppo import PpoConfig
from puffer.policy.net_spec import Tensors
from puffer.rollout.collector import RolloutStats


@dataclass(frozen=True)
class Rates:
    """The settings that follow a schedule, as they stand for one update.

    Attributes:
        learning_rate: The optimizer's step size.
        clip_coef: How far a probability ratio may leave 1.
        ent_coef: The weight of the entropy bonus.
    """

    learning_rate: float = field(metadata={"label": "learning rate"})
    clip_coef: float
    ent_coef: float


@dataclass(frozen=True)
class Losses:
    """Means over one update's samples.

    Attributes:
        policy_loss: PPO's clipped loss, with advantages standardised, except in A2C.
        value_loss: Half the squared error of the value, in scaled rewards.
        entropy: Of the policy's distribution, in nats.
        approx_kl: An estimate of the KL divergence from the policy that played the rollout.
        clip_fraction: The share of samples whose probability ratio was beyond the clip.
        explained_variance: The share of the value targets' variance that the value predicted.
    """

    policy_loss: float = field(metadata={"label": "policy loss"})
    value_loss: float = field(metadata={"label": "value loss"})
    entropy: float = field(metadata={"label": "entropy"})
    approx_kl: float = field(metadata={"label": "KL"})
    clip_fraction: float = field(metadata={"label": "clip fraction"})
    explained_variance: float = field(metadata={"label": "explained var."})


@dataclass(frozen=True)
class LossesWithExtra(Losses):
    """`extra_loss` is the mean of the user's own loss."""

    extra_loss: float = field(metadata={"label": "extra loss"})


class Ppo:
    """A learner provides `collect` and `update`, and the rest of `Algorithm`.

    Both know the state's names under "optimizer." and "returns.", so either resumes the other's
    runs. Those under a learner's own name describe open transitions, which go with the envs' state.
    """

    replay = None

    def __init__(self, train: PpoConfig) -> None:
        self._train = train

    def iterate(self, done: float) -> Iteration:
        began = time.perf_counter()
        stats = self.collect()
        collected = time.perf_counter()
        rates = schedule(self._train, done)
        losses = self.update(rates)
        return Iteration(stats, rates, losses, collected - began, time.perf_counter() - collected)

    def collect(self) -> RolloutStats:
        """Play one rollout with the current policy."""
        raise NotImplementedError

    def update(self, rates: Rates) -> Losses:
        """Train on that rollout."""
        raise NotImplementedError


def schedule(train: PpoConfig, done: float) -> Rates:
    return Rates(
        learning_rate(train, done),
        scheduled(train, done, train.clip_coef, train.final_clip_coef),
        scheduled(train, done, train.ent_coef, train.final_ent_coef),
    )


def saved_memory(state: Tensors) -> np.ndarray:
    """Each row's, from either learner's state."""
    return state["native.state" if "native.state" in state else "torch.state"]
