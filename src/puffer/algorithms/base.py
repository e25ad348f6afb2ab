"""What the training loop asks of an algorithm, and what an algorithm is given."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from puffer.config.train import TrainConfig
from puffer.policy.model import Model
from puffer.policy.net_spec import NetSpec, Tensors
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.collector import RolloutStats
from puffer.rollout.native.replay import Replay
from puffer.util.ranks import Ranks

Settings = TypeVar("Settings", bound=TrainConfig)


@dataclass(frozen=True)
class Plan(Generic[Settings]):
    """A run's automatic choices, made once from its settings and its envs' spaces."""

    train: Settings  # with the seed for this part of the run
    spaces: PolicySpaces  # as the network sees them, so with any stacked frames
    net: NetSpec
    module: Any  # the user's own torch module, or None
    learner: str  # "native" or "torch"
    device: str  # "cpu", "cuda" or "cuda:N"
    ranks: Ranks
    rollouts: str = "central"  # or "local", if the engine's workers are to play them
    extra_loss: Any = None  # the user's own, for the torch learner to add


@dataclass(frozen=True)
class Rate:
    """The one setting that every algorithm has a schedule for."""

    learning_rate: float = field(metadata={"label": "learning rate"})


@dataclass(frozen=True)
class Iteration:
    """One round of collecting and learning.

    `rates` and `losses` are dataclasses of the algorithm's own. Their fields become the log's
    columns, and the dashboard shows each whose metadata has a "label".
    """

    stats: RolloutStats
    rates: Any
    losses: Any
    collect_seconds: float
    learn_seconds: float
    teams: Mapping[str, "Iteration"] = field(default_factory=dict)  # if there are any: their own


class Algorithm(Protocol):
    """It owns its networks, optimizers, collector, buffer and schedules.

    It is made from a `Plan` and from an engine that has just had its `async_reset`, and it does
    not close that engine.
    """

    threads: int  # that it uses: `train.threads`, or else as many as its work can keep busy
    gradient_steps: int  # the minibatches learned from in the run
    replay: Replay | None  # if it has one, a run keeps it in a file of its own

    def iterate(self, done: float) -> Iteration:
        """Collect and learn once. `done` is the share of the run's steps taken so far."""

    def model(self) -> Model:
        """A copy of the policy as it is now."""

    def load_model(self, model: Model) -> None:
        """Take up a model's weights and normaliser, before the first iteration."""

    def state(self) -> Tensors:
        """All else that training depends on, between two iterations."""

    def load_state(self, state: Tensors, same_envs: bool) -> None:
        """Go on from a checkpoint. `same_envs` says that the envs are back where they were."""


def scheduled(train: TrainConfig, done: float, first: float, last: float | None) -> float:
    """A setting that moves from `first` to `last`, once a share of the run is `done`."""
    left = 1 - done
    if train.schedule == "cosine":
        left = (1 - math.cos(math.pi * left)) / 2
    return first if last is None else last + (first - last) * left


def learning_rate(train: TrainConfig, done: float) -> float:
    last = train.learning_rate * train.min_lr_ratio if train.anneal_lr else None
    return scheduled(train, done, train.learning_rate, last)


def diverged() -> FloatingPointError:
    return FloatingPointError(
        "training diverged: a gradient was not finite. Lower train.learning_rate, or normalise "
        "the observations and rewards"
    )
