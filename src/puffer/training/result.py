"""What `puffer.train` returns."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from puffer.policy.policy import Policy
from puffer.reporting.curves import Curves
from puffer.util.text import count, duration, figure


@dataclass(frozen=True)
class Run:
    """What `puffer.train` did. A resumed run's totals include those of its earlier parts.

    Attributes:
        folder: The run's folder; None if nothing was written.
        checkpoint: The latest checkpoint in it.
        learner: "native" or "torch".
        device: "cpu" or "cuda".
        steps: The agent steps trained on.
        seconds: The time in rollouts and updates, so without set-up, evaluations or saving.
        eval_return: The final evaluation's mean return; None if that was skipped.
        target_return: The mean return that counts as solved, if the settings have one.
        policy: The trained policy.
        rollouts: "local" if workers or Ray actors played them, and else "central".
        algo: The algorithm's name.
        gradient_steps: The minibatches learned from.
        teams: If the run has teams, each one's own `policy`, `steps` and `eval_return`, as a `Run`.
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
    teams: Mapping[str, "Run"] = field(default_factory=dict, repr=False)
    _curves: Curves = field(default_factory=Curves, repr=False, compare=False)

    @property
    def steps_per_second(self) -> float:
        """`steps` over `seconds`."""
        return self.steps / self.seconds if self.seconds else 0.0

    def _repr_html_(self) -> str:
        """What a notebook shows: a summary, and the learning curve."""
        scores = {name: own.eval_return for name, own in (self.teams or {"": self}).items()}
        words = [f"{count(self.steps)} steps of {self.algo} in {duration(self.seconds)}"]
        words += [
            f"{name} return {figure(one)}".strip()
            for name, one in scores.items()
            if one is not None
        ]
        words += [f"saved in {self.folder}"] * (self.folder is not None)
        return f"<p>{html.escape('; '.join(words))}</p>{self._curves.as_html()}"
