"""The training loop."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from puffer.errors import EnvError
from puffer.training.config import TrainConfig
from puffer.training.learner import Learner, Losses, Rates, Rollout
from puffer.training.policy import Policy

_MOST_IDLE_ROLLOUTS = 1000


@dataclass(frozen=True)
class Progress:
    """Where training stands after an update. Callbacks are given one."""

    total_steps: int
    _learner: Learner = field(repr=False)
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0  # in rollouts and updates
    episodes: int = 0
    episode_return: float | None = None  # the mean in the latest rollout in which any ended
    episode_length: float | None = None
    losses: Losses | None = None

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds if self.seconds else 0.0

    def policy(self) -> Policy:
        """A copy of the policy as it is now."""
        return self._learner.policy()

    def _advanced(self, rollout: Rollout, losses: Losses, seconds: float) -> "Progress":
        ended = rollout.episodes
        return replace(
            self,
            steps=self.steps + rollout.steps,
            updates=self.updates + 1,
            seconds=self.seconds + seconds,
            episodes=self.episodes + ended,
            episode_return=rollout.returns / ended if ended else self.episode_return,
            episode_length=rollout.lengths / ended if ended else self.episode_length,
            losses=losses,
        )


Callback = Callable[[Progress], object]  # returns True to stop training


def schedule(config: TrainConfig, progress: Progress) -> Rates:
    left = 1 - progress.steps / progress.total_steps
    learning_rate = config.learning_rate * (left if config.anneal_lr else 1)
    return Rates(learning_rate, config.clip_coef, config.ent_coef)


def run(config: TrainConfig, progress: Progress, callbacks: Sequence[Callback]) -> Progress:
    learner, idle = progress._learner, 0
    while progress.steps < progress.total_steps:
        began = time.perf_counter()
        rollout = learner.collect()
        losses = learner.update(schedule(config, progress))
        progress = progress._advanced(rollout, losses, time.perf_counter() - began)
        answers = [callback(progress) for callback in callbacks]
        if any(bool(answer) for answer in answers):
            break
        idle = 0 if rollout.steps else idle + 1
        if idle == _MOST_IDLE_ROLLOUTS:
            raise EnvError(f"no agent has acted for {idle} rollouts: every row is masked")
    return progress
