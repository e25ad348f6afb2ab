"""The training loop."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from puffer.errors import EnvError
from puffer.training.learning.learner import Learner, Losses, Rates, Rollout
from puffer.training.learning.ranks import Ranks
from puffer.training.policies.policy import Policy
from puffer.training.policies.stacking import on_single_frames
from puffer.training.settings.config import TrainConfig

RECENT_EPISODES = 100
_MOST_IDLE_ROLLOUTS = 1000
_NO_RATES, _NO_LOSSES = Rates(*[math.nan] * 3), Losses(*[math.nan] * 6)  # which no callback sees


@dataclass(frozen=True)
class Progress:
    """Where training stands after an update. Callbacks are given one.

    Attributes:
        total_steps: The steps that the run is to take.
        steps: The actions trained on so far.
        updates: The updates so far, each of one rollout.
        seconds: The time in rollouts and updates.
        learn_seconds: The part of `seconds` in updates.
        env_seconds: The part of `seconds` in the envs; None if the learner cannot tell.
        episodes: How many have ended.
        episode_return: A running mean over about the last 100 episodes; None until one ends.
        episode_length: The same of their lengths.
        eval_return: The mean return of the evaluation after this update, if there was one.
        rates: This update's `learning_rate`, `clip_coef` and `ent_coef`.
        losses: This update's losses and other measures.
        infos: The latest mean of each number in the envs' infos.
    """

    total_steps: int
    _learner: Learner = field(repr=False)
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    learn_seconds: float = 0.0
    env_seconds: float | None = None
    episodes: int = 0
    episode_return: float | None = None
    episode_length: float | None = None
    eval_return: float | None = None
    rates: Rates = _NO_RATES
    losses: Losses = _NO_LOSSES
    infos: Mapping[str, float] = field(default_factory=dict)

    @property
    def steps_per_second(self) -> float:
        """`steps` over `seconds`."""
        return self.steps / self.seconds if self.seconds else 0.0

    def policy(self) -> Policy:
        """A copy of the policy as it is at this call, which on a kept `Progress` may be later."""
        return on_single_frames(self._learner.policy())

    def _advanced(
        self, rollout: Rollout, rates: Rates, losses: Losses, playing: float, learning: float
    ) -> "Progress":
        episodes, waited = self.episodes + rollout.episodes, rollout.env_seconds
        window = max(min(episodes, RECENT_EPISODES), rollout.episodes)

        def recent(mean: float | None, total: float) -> float | None:
            if not rollout.episodes:
                return mean
            return ((mean or 0.0) * (window - rollout.episodes) + total) / window

        return Progress(
            self.total_steps,
            self._learner,
            steps=self.steps + rollout.steps,
            updates=self.updates + 1,
            seconds=self.seconds + playing + learning,
            learn_seconds=self.learn_seconds + learning,
            env_seconds=None if waited is None else (self.env_seconds or 0.0) + waited,
            episodes=episodes,
            episode_return=recent(self.episode_return, rollout.returns),
            episode_length=recent(self.episode_length, rollout.lengths),
            rates=rates,
            losses=losses,
            infos={**self.infos, **rollout.infos},
        )


Callback = Callable[[Progress], object]  # returns True to stop training
Evaluator = Callable[[Progress], float | None]  # the policy's score, when one is due


def schedule(config: TrainConfig, progress: Progress) -> Rates:
    left = 1 - progress.steps / progress.total_steps
    if config.schedule == "cosine":
        left = (1 - math.cos(math.pi * left)) / 2

    def towards(first: float, last: float | None) -> float:
        return first if last is None else last + (first - last) * left

    last_rate = config.learning_rate * config.min_lr_ratio if config.anneal_lr else None
    return Rates(
        towards(config.learning_rate, last_rate),
        towards(config.clip_coef, config.final_clip_coef),
        towards(config.ent_coef, config.final_ent_coef),
    )


def run(
    config: TrainConfig,
    progress: Progress,
    callbacks: Sequence[Callback],
    evaluator: Evaluator | None = None,
) -> Progress:
    learner, ranks, idle = progress._learner, Ranks.current(), 0
    while progress.steps < progress.total_steps:
        began = time.perf_counter()
        rollout = learner.collect()
        played = time.perf_counter()
        rates = schedule(config, progress)
        losses = learner.update(rates)
        progress = progress._advanced(
            rollout, rates, losses, played - began, time.perf_counter() - played
        )
        if evaluator and (score := evaluator(progress)) is not None:
            progress = replace(progress, eval_return=score)
        answers = [callback(progress) for callback in callbacks]
        if any(ranks.gather(any(answer is True or answer is np.True_ for answer in answers))):
            break
        idle = 0 if rollout.steps else idle + 1
        if idle == _MOST_IDLE_ROLLOUTS:
            raise EnvError(f"no agent has acted for {idle} rollouts: every row is masked")
    return progress
