"""What `puffer.train` returns."""

from dataclasses import dataclass, field
from pathlib import Path

from puffer.policy.policy import Policy


@dataclass(frozen=True)
class Run:
    """What `puffer.train` did. A resumed run's totals include those of its earlier parts.

    Attributes:
        folder: The run's folder; None if nothing was written.
        checkpoint: The latest checkpoint in it.
        learner: "native" or "torch".
        device: "cpu" or "cuda".
        steps: The actions trained on.
        seconds: The time in rollouts and updates, so without set-up, evaluations or saving.
        eval_return: The closing evaluation's mean return; None if that was skipped.
        target_return: The mean return that counts as solved, if the settings have one.
        policy: The trained policy.
        rollouts: "local" if workers or Ray actors played them, and else "central".
        algo: The algorithm's name.
        gradient_steps: The minibatches learned from.
    """

    folder: Path | None
    checkpoint: Path | None
    learner: str
    device: str
    steps: int
    seconds: float
    eval_return: float | None
    target_return: float | None
    policy: Policy = field(repr=False)
    rollouts: str = "central"
    algo: str = "ppo"
    gradient_steps: int = 0

    @property
    def steps_per_second(self) -> float:
        """`steps` over `seconds`."""
        return self.steps / self.seconds if self.seconds else 0.0
