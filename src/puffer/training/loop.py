"""The training loop."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from puffer.algorithms.base import Iteration
from puffer.errors import EnvError
from puffer.runs.progress import RECENT_EPISODES, Callback, Progress
from puffer.training.scores import Evaluation
from puffer.util.ranks import Ranks

Evaluator = Callable[[Progress], Evaluation | None]  # the policy's score, when one is due

_MOST_IDLE_ROLLOUTS = 1000


def run(
    iterate: Callable[[float], Iteration],
    progress: Progress,
    callbacks: Sequence[Callback],
    evaluator: Evaluator | None,
    ranks: Ranks,
    save: Callback | None = None,
) -> Progress:
    """If the evaluator or a callback raises, `save` is called before the exception goes on."""
    idle, start = 0, progress
    while progress.steps < progress.total_steps:
        iteration = iterate(progress.steps / progress.total_steps)
        progress = advanced(progress, iteration, start)
        try:
            if evaluator and (score := evaluator(progress)) is not None:
                progress = evaluated(progress, score)
            answers = [callback(progress) for callback in callbacks]
        except BaseException:
            if save:  # the update itself is whole
                with contextlib.suppress(Exception):  # saving may be what failed
                    save(progress)
            raise
        if any(ranks.gather(any(answer is True or answer is np.True_ for answer in answers))):
            break
        idle = 0 if iteration.stats.steps else idle + 1
        if idle == _MOST_IDLE_ROLLOUTS:
            raise EnvError(f"no agent has acted for {idle} rollouts: every row is masked")
    return progress


def evaluated(progress: Progress, score: Evaluation) -> Progress:
    teams = {name: evaluated(own, score.teams[name]) for name, own in progress.teams.items()}
    return replace(progress, eval_return=score.mean_return, teams=teams)


def advanced(progress: Progress, iteration: Iteration, start: Progress) -> Progress:
    stats, waited = iteration.stats, iteration.stats.env_seconds
    episodes = progress.episodes + stats.episodes
    window = max(min(episodes, RECENT_EPISODES), stats.episodes)

    def recent(mean: float | None, total: float) -> float | None:
        if not stats.episodes:
            return mean
        return ((mean or 0.0) * (window - stats.episodes) + total) / window

    return Progress(
        progress.total_steps,
        start.policy,
        steps=progress.steps + stats.steps,
        updates=progress.updates + 1,
        seconds=progress.seconds + iteration.collect_seconds + iteration.learn_seconds,
        learn_seconds=progress.learn_seconds + iteration.learn_seconds,
        env_seconds=None if waited is None else (progress.env_seconds or 0.0) + waited,
        episodes=episodes,
        episode_return=recent(progress.episode_return, stats.returns),
        episode_length=recent(progress.episode_length, stats.lengths),
        rates=iteration.rates,
        losses=iteration.losses,
        infos={**progress.infos, **stats.infos},
        teams={
            name: advanced(progress.teams[name], own, start.teams[name])
            for name, own in iteration.teams.items()
        },
    )
