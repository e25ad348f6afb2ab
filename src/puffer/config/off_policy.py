"""The [train] keys of DQN, TD3, DDPG and SAC. Their defaults are Stable-Baselines3's."""

from dataclasses import dataclass
from typing import Any, ClassVar

from puffer.config.train import TrainConfig, fixed, redefault, setting


@dataclass(frozen=True)
class OffPolicyConfig(TrainConfig):
    other_defaults: ClassVar[dict[str, dict[str, Any]]] = {
        "policy": {"hidden_size": 256, "activation": "relu"},
        "vec": {"num_envs": 1},
    }

    total_timesteps: int = redefault(TrainConfig, "total_timesteps", 100_000)
    minibatch_size: int = setting(256, "samples for each optimizer step", low=1, high=2**20)
    anneal_lr: bool = redefault(TrainConfig, "anneal_lr", False)
    adam_beta2: float = redefault(TrainConfig, "adam_beta2", 0.999)
    adam_eps: float = redefault(TrainConfig, "adam_eps", 1e-8)
    max_grad_norm: float = redefault(TrainConfig, "max_grad_norm", 1e30)
    normalize_observations: bool = redefault(TrainConfig, "normalize_observations", False)
    buffer_size: int = setting(1_000_000, "transitions kept for replay", low=1, high=2**31 - 1)
    learning_starts: int = setting(100, "transitions of random play before learning", low=0)
    train_freq: int = setting(1, "steps of all the envs in a round", low=1, high=2**24)
    gradient_steps: int = setting(1, "optimizer steps after each round", low=1, high=2**24)
    tau: float = setting(0.005, "the Polyak coefficient of the target networks", low=1e-9, high=1)
    n_steps: int = setting(1, "rewards summed before bootstrapping", low=1, high=10_000)
    her: bool = setting(False, "hindsight replay, for an env with goals")


@dataclass(frozen=True)
class DqnConfig(OffPolicyConfig):
    other_defaults: ClassVar[dict[str, dict[str, Any]]] = {
        "policy": {"activation": "relu"},
        "vec": {"num_envs": 1},
    }

    algo: str = redefault(TrainConfig, "algo", "dqn")
    minibatch_size: int = redefault(OffPolicyConfig, "minibatch_size", 32)
    learning_rate: float = redefault(TrainConfig, "learning_rate", 1e-4)
    max_grad_norm: float = redefault(TrainConfig, "max_grad_norm", 10.0)
    train_freq: int = redefault(OffPolicyConfig, "train_freq", 4)
    tau: float = redefault(OffPolicyConfig, "tau", 1.0)
    target_update_interval: int = setting(10_000, "transitions between target updates", low=1)
    exploration_fraction: float = setting(0.1, "of the run, in which epsilon falls", low=0, high=1)
    exploration_initial_eps: float = setting(1.0, "epsilon at the start", low=0, high=1)
    exploration_final_eps: float = setting(0.05, "epsilon at the end", low=0, high=1)


@dataclass(frozen=True)
class Td3Config(OffPolicyConfig):
    critics: ClassVar[int] = 2

    algo: str = redefault(TrainConfig, "algo", "td3")
    action_noise: float = setting(
        0.1, "standard deviation of exploration noise, in half-widths of a range", low=0, high=10
    )
    policy_delay: int = setting(2, "gradient steps for each of the actor's", low=1)
    target_policy_noise: float = setting(
        0.2, "standard deviation of target policy smoothing", low=0, high=10
    )
    target_noise_clip: float = setting(0.5, "the most of that noise", low=0, high=10)


@dataclass(frozen=True)
class DdpgConfig(Td3Config):
    """TD3 without its three additions."""

    critics: ClassVar[int] = 1

    algo: str = redefault(TrainConfig, "algo", "ddpg")
    policy_delay: int = fixed(1)
    target_policy_noise: float = fixed(0.0)
    target_noise_clip: float = fixed(0.0)


@dataclass(frozen=True)
class SacConfig(OffPolicyConfig):
    critics: ClassVar[int] = 2

    algo: str = redefault(TrainConfig, "algo", "sac")
    learning_rate: float = redefault(TrainConfig, "learning_rate", 3e-4)
    target_update_interval: int = setting(1, "gradient steps between target updates", low=1)
    ent_coef: float | None = setting(
        None, "the temperature; by default it is tuned", float, low=1e-30, high=100
    )
    target_entropy: float | None = setting(
        None, "what it is tuned for; by default -1 for each action", float, low=-1e6, high=1e6
    )
