"""The [train] keys of PPO, and of A2C, which is a setting of it."""

from dataclasses import dataclass
from typing import ClassVar

from puffer.config.train import TrainConfig, fixed, redefault, setting


@dataclass(frozen=True)
class PpoConfig(TrainConfig):
    standardises_advantages: ClassVar[bool] = True

    horizon: int = setting(128, "steps of each env in a rollout", low=1, high=2**24)
    update_epochs: int = setting(8, "epochs over each rollout", low=1, high=10_000)
    sequence_length: int = setting(
        32, "the length of truncated BPTT, for a recurrent policy", low=1
    )
    gae_lambda: float = setting(
        0.95, "lambda of GAE, generalised advantage estimation", low=0, high=1
    )
    clip_coef: float = setting(0.2, "PPO's clip range for the probability ratio", low=0, high=100)
    final_clip_coef: float | None = setting(None, "clip_coef at the end", float, low=0, high=100)
    ent_coef: float = setting(0.0, "weight of the entropy bonus", low=0, high=100)
    final_ent_coef: float | None = setting(None, "ent_coef at the end", float, low=0, high=100)
    vf_coef: float = setting(0.5, "weight of the value loss", low=0, high=1000)
    normalize_rewards: bool = setting(True, "divide rewards by the running RMS of returns")
    precision: str = setting("float32", "of matrix products", choices=("float32", "bfloat16"))
    torch_compile: bool = setting(False, "fuse the torch learner's operations, after a warm-up")
    teams: tuple[str, ...] | None = setting(
        None, "a policy for each, as prey=agent_*,hunters=adversary_*", tuple
    )
    overlap: bool = setting(False, "play each rollout during the update on the one before")


@dataclass(frozen=True)
class A2cConfig(PpoConfig):
    """One step on each whole rollout, so no ratio leaves 1. Adam with no momentum is RMSprop."""

    standardises_advantages: ClassVar[bool] = False

    algo: str = redefault(TrainConfig, "algo", "a2c")
    learning_rate: float = redefault(TrainConfig, "learning_rate", 7e-4)
    anneal_lr: bool = redefault(TrainConfig, "anneal_lr", False)
    adam_beta1: float = redefault(TrainConfig, "adam_beta1", 0.0)
    horizon: int = redefault(PpoConfig, "horizon", 5)
    gae_lambda: float = redefault(PpoConfig, "gae_lambda", 1.0)
    vf_coef: float = redefault(PpoConfig, "vf_coef", 1.0)
    minibatch_size: int = fixed(2**60)
    update_epochs: int = fixed(1)
    clip_coef: float = fixed(100.0)
    final_clip_coef: float | None = fixed(None)
    overlap: bool = fixed(False)
