"""The search, with runners whose results are a known function of the learning rate."""

import math

import optuna
import pytest

from puffer.config.settings import Config
from puffer.errors import EnvError, InvalidValue
from puffer.sweep.ranges import Range
from puffer.sweep.search import MOST_FAILURES, Plan, Search, outcome_of
from puffer.sweep.trial import Outcome, Report
from puffer.util.jobs import JobPool, Question


class Runner:
    """Runs `trial(job)`, a generator of reports and then an outcome or an exception."""

    def __init__(self, trial):
        self.trial, self.jobs = trial, []
        self.pool = JobPool(lambda: self, 1)

    def send(self, message):
        if not isinstance(message, bool):
            self.jobs.append(message)
            self.replies = self.trial(message)
        self.reply = Outcome(seconds=0.1) if message is True else next(self.replies)

    def receive(self):
        return Question(self.reply) if isinstance(self.reply, Report) else self.reply

    def kill(self):
        pass

    @classmethod
    def wait(cls, runners, seconds):
        return runners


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

    found, runner = search(), Runner(trial)
    outcomes = [outcome for _, outcome in found.run(runner.pool, 40, math.inf)]
    pruned = [quality(job) for job, o in zip(runner.jobs, outcomes, strict=True) if o.score is None]
    winner = found.confirm(runner.pool, 2)[0]
    assert runner.jobs[0].config.train.learning_rate == Config().train.learning_rate
    assert len(pruned) > 5 and max(pruned) < winner.scores[0]
    assert winner.settings["train.learning_rate"] == pytest.approx(0.01, rel=0.3)


def test_a_trial_that_won_by_luck_loses_on_fresh_seeds():
    def trial(job):
        yield Outcome(quality(job) + 100 * (job.config.train.seed == 0), 1.0)

    found, runner = search(), Runner(trial)
    list(found.run(runner.pool, 20, math.inf))
    assert found.study.best_trial.number == 0
    assert found.confirm(runner.pool, 3)[0].trial not in (0, None)
    seeds = [job.config.train.seed for job in runner.jobs]
    assert len(set(seeds[:20])) == 20 and len(set(seeds[20:]) - set(seeds[:20])) == 3


def test_a_race_for_time_prefers_the_fastest_that_reaches_the_target():
    def trial(job):  # only rates from 0.001 to 0.1 reach it, and higher ones are faster
        yield Outcome(quality(job), 1 / job.config.train.learning_rate)

    found, runner = search("time"), Runner(trial)
    list(found.run(runner.pool, 40, math.inf))
    assert runner.jobs[0].most_seconds is None and runner.jobs[-1].most_seconds < 100
    assert 0.05 < found.confirm(runner.pool, 1)[0].settings["train.learning_rate"] <= 0.1


def test_repeated_trials_share_no_seed_and_a_late_miss_ranks_before_an_early_one():
    misses = iter([Outcome(-2.0, 1.0, runs_left=2), Outcome(-50.0, 1.0), Outcome(-60.0, 1.0)])
    found, runner = search("time", repeats=3), Runner(lambda job: misses)
    list(found.run(runner.pool, 3, math.inf))
    assert [(j.config.train.seed, j.repeats, j.needed) for j in runner.jobs] == [
        (seed, 3, -1) for seed in (0, 3, 6)
    ]
    assert found.study.best_trial.number == 1


def test_a_resumed_search_repeats_the_trial_that_was_cut_off_and_no_other():
    storage, runner = (
        optuna.storages.InMemoryStorage(),
        Runner(lambda job: iter([Outcome(0.0, 1.0)])),
    )
    first = search(storage=storage)
    list(first.run(runner.pool, 3, math.inf))
    cut_off = first.study.ask(first._distributions).params
    second = search(storage=storage)
    assert len(list(second.run(runner.pool, 6, math.inf))) == 3
    assert second.finished()[3].params == cut_off
    assert len({job.config.train.learning_rate for job in runner.jobs}) == 6


def test_no_trial_starts_once_time_is_up():
    runner = Runner(lambda job: iter([Outcome(0.0, 1.0)]))
    assert len(list(search().run(runner.pool, 50, 0.0))) == 1


@pytest.mark.parametrize(
    ("error", "kind", "recorded"),
    [
        (InvalidValue("no such env"), InvalidValue, "no such env"),
        (ValueError("no such env"), EnvError, "ValueError: no such env"),
        (EnvError("no such env"), EnvError, "EnvError: no such env"),
    ],
)
def test_a_search_in_which_nothing_works_stops_early(error, kind, recorded):
    found, runner = search(), Runner(lambda job: iter([error]))
    with pytest.raises(kind, match=r"every trial has failed.*no such env"):
        list(found.run(runner.pool, 50, math.inf))
    assert [outcome_of(t).error for t in found.finished()] == [recorded] * MOST_FAILURES
