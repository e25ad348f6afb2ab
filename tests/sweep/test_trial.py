"""A job's runs, in this process."""

from statistics import fmean
from types import SimpleNamespace

import pytest

from puffer.config.settings import Config
from puffer.sweep.trial import Job, _is_too_slow, run_job

BRIEF = {"train": {"total_timesteps": 2000, "eval_episodes": 5, "threads": 1}}


def outcome(seed=0, **fields):
    config = Config().updated(BRIEF).updated({"train": {"seed": seed}})
    return run_job(Job("cartpole", config, **fields), None)


def test_repeats_take_the_mean_of_consecutive_seeds_or_end_at_the_first_miss():
    scores = [outcome(seed).score for seed in range(4)]
    assert len(set(scores)) == 4
    assert outcome(repeats=4, needed=min(scores)).score == pytest.approx(fmean(scores))
    missed = outcome(repeats=4, needed=min(scores) + 1e-6)
    assert (missed.score, missed.runs_left) == (min(scores), 3 - scores.index(min(scores)))


@pytest.mark.parametrize(
    ("seconds", "steps", "stop_at_return", "is_pruned"),
    [
        (0.5, 1, None, False),
        (2, 20, None, True),
        (2, 30, None, False),
        (2, 1, 0, False),
        (9, 1, 0, True),
    ],
)
def test_a_run_is_pruned_by_its_pace_unless_it_may_stop_early(
    seconds, steps, stop_at_return, is_pruned
):
    config = Config().updated({"train": {"stop_at_return": stop_at_return}})
    progress = SimpleNamespace(seconds=seconds, steps=steps, total_steps=100)
    assert _is_too_slow(Job("cartpole", config, most_seconds=8), progress) == is_pruned
