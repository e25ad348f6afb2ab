"""The [train] keys that every algorithm has."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from puffer.config.values import Rule
from puffer.util.machine import MAX_THREADS

ALGORITHM_NAMES = ("ppo", "a2c", "dqn", "ddpg", "td3", "sac")


def setting(default: Any, help: str, kind: type | None = None, **limits: Any) -> Any:
    """A dataclass field with its help, and the `Rule` that reads its value."""
    rule = Rule(kind or type(default), optional=default is None, **limits)
    return field(default=default, metadata={"help": help, "rule": rule})


def redefault(base: Any, key: str, default: Any) -> Any:
    """One of `base`'s settings, with another default."""
    return field(default=default, metadata=base.__dataclass_fields__[key].metadata)


def fixed(value: Any) -> Any:
    """In place of an inherited setting that an algorithm does not have."""
    return field(default=value, init=False, repr=False)


@dataclass(frozen=True)
class TrainConfig:
    """Each algorithm has a subclass, which names it in `algo` and adds its own keys."""

    other_defaults: ClassVar[dict[str, dict[str, Any]]] = {}  # its own, for the other sections

    algo: str = setting("ppo", "the algorithm", choices=ALGORITHM_NAMES)
    seed: int = setting(
        0, "for the envs, the first weights and all sampling", low=0, high=2**63 - 1
    )
    learner: str = setting(
        "auto", "where the arithmetic runs: in C or in torch", choices=("auto", "native", "torch")
    )
    device: str = setting("auto", "where it trains", choices=("auto", "cpu", "cuda"))
    threads: int | None = setting(
        None, "CPU threads; by default as many as help", int, low=1, high=MAX_THREADS
    )
    total_timesteps: int = setting(
        500_000, "agent steps in all, rounded up to whole rollouts", low=1
    )
    minibatch_size: int = setting(256, "samples for each optimizer step", low=16)
    optimizer: str = setting("adam", "the optimizer", choices=("adam", "muon"))
    learning_rate: float = setting(1e-3, "the optimizer's step size", low=0, high=10)
    anneal_lr: bool = setting(True, "lower the learning rate over the run")
    min_lr_ratio: float = setting(0.0, "the share of it that is left at the end", low=0, high=1)
    schedule: str = setting(
        "linear", "how rates move to their final values", choices=("linear", "cosine")
    )
    adam_beta1: float = setting(0.9, "Adam's beta1, and Muon's momentum", low=0, high=0.9999)
    adam_beta2: float = setting(0.99, "Adam's beta2", low=0, high=0.99999)
    adam_eps: float = setting(1e-5, "Adam's epsilon", low=1e-12, high=1)
    max_grad_norm: float = setting(
        0.5, "gradient clipping: the largest global norm", low=1e-9, high=1e30
    )
    gamma: float = setting(0.99, "the discount factor, for each agent step", low=0, high=1)
    normalize_observations: bool = setting(True, "standardise each input by running statistics")
    reward_scale: float = setting(
        1.0, "multiplies rewards, after any normalising", low=1e-12, high=1e12
    )
    checkpoint_interval: int | None = setting(
        None, "updates between checkpoints; 0: at the end; none: by the clock", int, low=0
    )
    keep_checkpoints: int = setting(2, "earlier ones kept beside the latest and the best", low=0)
    log_interval: int | None = setting(
        None, "updates between log rows; by default it grows with the run", int, low=1
    )
    eval_episodes: int = setting(100, "episodes in an evaluation; 0 skips the final one", low=0)
    eval_interval: int = setting(0, "updates between evaluations on separate envs", low=0)
    stop_at_return: float | None = setting(None, "stop once the mean return reaches this", float)
    self_play: bool = setting(False, "for two rivals: use opponents; evaluate against random play")
    past_share: float = setting(0.25, "of self-play's envs, against past policies", low=0, high=1)
    random_share: float = setting(0.0, "of self-play's envs, against random play", low=0, high=1)
    pool_size: int = setting(8, "past policies that self-play keeps", low=1, high=1024)
    pool_interval: int = setting(20, "updates between additions to that pool", low=1)

    @property
    def has_opponents(self) -> bool:
        """Whether some rows are played by others than the learner."""
        return self.self_play and self.past_share + self.random_share > 0
