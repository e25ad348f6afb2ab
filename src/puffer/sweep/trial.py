"""One trial of a sweep: what a runner is given, what it does, and what it sends back."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

from puffer.config.settings import Config
from puffer.errors import UserError
from puffer.runs.progress import Progress
from puffer.training import session
from puffer.util.jobs import Ask, RunnerLost

STAGES = 4  # a job that reports does so after each quarter of its steps but the last


@dataclass(frozen=True)
class Job:
    env: str
    config: Config
    module: str | None = None
    reports: bool = False
    most_seconds: float | None = None  # it is pruned once a run is set to take longer
    repeats: int = 1  # runs, on consecutive seeds; only the first reports
    needed: float | None = None  # a score that every run must reach


@dataclass(frozen=True)
class Report:
    """The running return so far. The answer is whether to stop."""

    stage: int
    score: float


@dataclass(frozen=True)
class Outcome:
    """Means over a job's runs, or the first run to miss the score that is needed.

    `score` is the closing evaluation's; a pruned or failed trial has none.
    """

    score: float | None = None
    seconds: float = 0.0
    error: str | None = None
    is_mistake: bool = False  # the error is in the settings, rather than in the run
    runs_left: int = 0  # after that miss

    @classmethod
    def of(cls, result: Self | Exception) -> Self:
        """The outcome of a job, from its result in a `JobPool`."""
        if not isinstance(result, Exception):
            return result
        if isinstance(result, UserError):
            return cls(error=str(result), is_mistake=True)
        if isinstance(result, RunnerLost):
            return cls(error=f"the trial's process {result}")
        notes = getattr(result, "__notes__", [])
        return cls(error="\n".join([f"{type(result).__name__}: {result}", *notes]))


class _Pruned(Exception):
    pass


def run_job(job: Job, ask: Ask) -> Outcome:
    scores, seconds = [], []
    for repeat in range(job.repeats):
        config = job.config.updated({"train": {"seed": (job.config.train.seed + repeat) % 2**63}})
        outcome = _run(replace(job, config=config, reports=job.reports and not repeat), ask)
        if outcome.score is None:
            return outcome
        if job.needed is not None and outcome.score < job.needed:
            return replace(outcome, runs_left=job.repeats - 1 - repeat)
        scores.append(outcome.score)
        seconds.append(outcome.seconds)
    return Outcome(fmean(scores), fmean(seconds))


def _is_too_slow(job: Job, progress: Progress) -> bool:
    """Its pace is trusted after an eighth of the time allowed, unless the run may stop early."""
    if job.most_seconds is None or progress.seconds < job.most_seconds / 8:
        return False
    share = progress.steps / progress.total_steps if job.config.train.stop_at_return is None else 1
    return progress.seconds > share * job.most_seconds


def _run(job: Job, ask: Ask) -> Outcome:
    reported = 0

    def watch(progress: Progress) -> None:
        nonlocal reported
        stage, score = STAGES * progress.steps // progress.total_steps, progress.episode_return
        if _is_too_slow(job, progress):
            raise _Pruned(progress.seconds)
        if job.reports and reported < stage < STAGES and score is not None:
            reported = stage
            if ask(Report(stage, score)):
                raise _Pruned(progress.seconds)

    try:
        run = session.run(job.env, job.config, False, [watch], module=job.module)
    except _Pruned as pruned:
        return Outcome(seconds=pruned.args[0])
    return Outcome(run.eval_return, run.seconds)
