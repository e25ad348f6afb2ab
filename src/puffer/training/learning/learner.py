"""What the training loop asks of a learner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from puffer.base import VecEnv
from puffer.errors import EnvError
from puffer.training.policies.mlp import Tensors
from puffer.training.policies.policy import Policy


@dataclass(frozen=True)
class Rates:
    """The settings that follow a schedule, as they stand for one update.

    Attributes:
        learning_rate: The optimizer's step size.
        clip_coef: How far a probability ratio may leave 1.
        ent_coef: The weight of the entropy bonus.
    """

    learning_rate: float
    clip_coef: float
    ent_coef: float


@dataclass(frozen=True)
class Rollout:
    """Totals over one rollout."""

    steps: int  # actions that counted
    episodes: int  # that ended
    returns: float
    lengths: float
    env_seconds: float | None = field(default=None, compare=False)  # in the envs, if known
    infos: Mapping[str, float] = field(default_factory=dict)  # means of the envs' numeric infos


@dataclass(frozen=True)
class Losses:
    """Means over one update's samples.

    Attributes:
        policy_loss: PPO's clipped loss, with standardised advantages.
        value_loss: Half the squared error of the value, in scaled rewards.
        entropy: Of the policy's distribution, in nats.
        approx_kl: An estimate of the KL divergence from the policy that played the rollout.
        clip_fraction: The share of samples whose probability ratio was beyond the clip.
        explained_variance: The share of the value targets' variance that the value predicted.
    """

    policy_loss: float
    value_loss: float
    entropy: float
    approx_kl: float
    clip_fraction: float
    explained_variance: float


class Learner(Protocol):
    """Made from (envs, config). It resets the envs with the run's seed, and does not close them."""

    name: str
    device: str
    threads: int

    def collect(self) -> Rollout:
        """Play one rollout with the current policy."""

    def update(self, rates: Rates) -> Losses:
        """Train on that rollout."""

    def policy(self) -> Policy:
        """A copy of the current policy."""

    def state(self) -> Tensors:
        """All else that training depends on, between an update and the next rollout.

        Every learner knows the names under "optimizer." and "returns.". Those under its own name
        describe transitions in progress, which go with the envs' state.
        """

    def restore(self, policy: Policy, state: Tensors, same_envs: bool) -> None:
        """Go on from a checkpoint, before the first rollout.

        `same_envs` says that the envs have been returned to where they were.
        """


def not_finite(envs: VecEnv, what: str, row: int) -> EnvError:
    env, agent = divmod(row, envs.agents_per_env)
    who = f"env {env}" if envs.agents_per_env == 1 else f"env {env}, agent {agent},"
    return EnvError(f"{envs.name} {who} returned a NaN or infinite {what}")


def diverged() -> FloatingPointError:
    return FloatingPointError(
        "training diverged: a gradient was not finite. Lower train.learning_rate, or normalise "
        "the observations and rewards"
    )
