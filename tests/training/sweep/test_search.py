"""The search, with runners whose results are a known function of the learning rate."""

import math
from concurrent.futures import Future

import optuna
import pytest

from puffer.errors import EnvError
from puffer.training.settings.config import Config
from puffer.training.sweep.ranges import Range
from puffer.training.sweep.search import MOST_FAILURES, Plan, Search, outcome_of
from puffer.training.sweep.trial import Outcome, Report


class Slot:
    """Runs `trial(job)`, a generator of reports and then an outcome."""

    def __init__(self, trial):
        self.trial, self.jobs = trial, []

    def __call__(self, message):
        if not isinstance(message, bool):
            self.jobs.append(message)
            self.words = self.trial(message)
        future = Future()
        future.set_result(Outcome(seconds=0.1) if message is True else next(self.words))
        return future


def search(objective="score", storage=None, repeats=1):
    config = Config().updated({"info": {"target_return": -1}})
    varied = {"train.learning_rate": Range("log", (1e-5, 1.0))}
    return Search(Plan("env", config, varied, objective, repeats=repeats), storage)


def quality(job):
    return -abs(math.log10(job.config.train.learning_rate) + 2)


def test_it_finds_the_best_score_and_prunes_only_worse_trials():
    def trial(job):
        yield Report(1, quality(job))
        yield Outcome(quality(job), 1.0)

    found, slot = search(), Slot(trial)
    outcomes = [outcome for _, outcome in found.run([slot], 40, math.inf)]
    pruned = [quality(job) for job, o in zip(slot.jobs, outcomes, strict=True) if o.score is None]
    winner = found.confirm([slot], 2)[0]
    assert slot.jobs[0].config.train.learning_rate == Config().train.learning_rate
    assert len(pruned) > 5 and max(pruned) < winner.scores[0]
    assert winner.settings["train.learning_rate"] == pytest.approx(0.01, rel=0.3)


def test_a_trial_that_won_by_luck_loses_on_fresh_seeds():
    def trial(job):
        yield Outcome(quality(job) + 100 * (job.config.train.seed == 0), 1.0)

    found, slot = search(), Slot(trial)
    list(found.run([slot], 20, math.inf))
    assert found.study.best_trial.number == 0
    assert found.confirm([slot], 3)[0].trial not in (0, None)
    seeds = [job.config.train.seed for job in slot.jobs]
    assert len(set(seeds[:20])) == 20 and len(set(seeds[20:]) - set(seeds[:20])) == 3


def test_a_race_for_time_prefers_the_fastest_that_reaches_the_target():
    def trial(job):  # only rates from 0.001 to 0.1 reach it, and higher ones are faster
        yield Outcome(quality(job), 1 / job.config.train.learning_rate)

    found, slot = search("time"), Slot(trial)
    list(found.run([slot], 40, math.inf))
    assert slot.jobs[0].most_seconds is None and slot.jobs[-1].most_seconds < 100
    assert 0.05 < found.confirm([slot], 1)[0].settings["train.learning_rate"] <= 0.1


def test_repeated_trials_share_no_seed_and_a_late_miss_ranks_before_an_early_one():
    misses = iter([Outcome(-2.0, 1.0, runs_left=2), Outcome(-50.0, 1.0), Outcome(-60.0, 1.0)])
    found, slot = search("time", repeats=3), Slot(lambda job: misses)
    list(found.run([slot], 3, math.inf))
    assert [(j.config.train.seed, j.repeats, j.needed) for j in slot.jobs] == [
        (seed, 3, -1) for seed in (0, 3, 6)
    ]
    assert found.study.best_trial.number == 1


def test_a_resumed_search_repeats_the_trial_that_was_cut_off_and_no_other():
    storage, slot = optuna.storages.InMemoryStorage(), Slot(lambda job: iter([Outcome(0.0, 1.0)]))
    first = search(storage=storage)
    list(first.run([slot], 3, math.inf))
    cut_off = first.study.ask(first._distributions).params
    second = search(storage=storage)
    assert len(list(second.run([slot], 6, math.inf))) == 3
    assert second.finished()[3].params == cut_off
    assert len({job.config.train.learning_rate for job in slot.jobs}) == 6


def test_no_trial_starts_once_time_is_up():
    slot = Slot(lambda job: iter([Outcome(0.0, 1.0)]))
    assert len(list(search().run([slot], 50, 0.0))) == 1


@pytest.mark.parametrize(("is_mistake", "kind"), [(True, ValueError), (False, EnvError)])
def test_a_search_in_which_nothing_works_stops_early(is_mistake, kind):
    found = search()
    slot = Slot(lambda job: iter([Outcome(error="no such env", is_mistake=is_mistake)]))
    with pytest.raises(kind, match=r"every trial has failed.*no such env"):
        list(found.run([slot], 50, math.inf))
    assert [outcome_of(t).error for t in found.finished()] == ["no such env"] * MOST_FAILURES
