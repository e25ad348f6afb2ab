"""Runs trials in a process of their own, so that one which crashes takes nothing else with it."""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, Pipe
from statistics import fmean
from typing import Any

from puffer.training.learning.loop import Progress
from puffer.training.running import session
from puffer.training.settings.config import Config
from puffer.vector._sync import follow_parent

STAGES = 4  # a job that reports does so after each quarter of its steps but the last
_BOOT = (
    "import json, sys; sys.path[:], *setup = json.loads(sys.argv.pop()); "
    "from puffer.training.sweep.trial import serve; serve(*setup)"
)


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


class Runner:
    """Owns a process that runs one job after another, and replaces it if it dies."""

    def __init__(self, path: list[str]) -> None:
        self._path = [*sys.path, *(entry for entry in path if entry not in sys.path)]
        self._child: subprocess.Popen | None = None
        self._start()

    def exchange(self, message: Job | bool) -> Report | Outcome:
        """Begin a job or answer a report, and wait for the job's next word."""
        child = self._child or self._start()
        try:
            self._connection.send(message)
            return self._connection.recv()
        except (EOFError, OSError):
            self.kill()
            self._child = None
            return Outcome(error=f"the trial's process ended with code {child.returncode}")

    def kill(self) -> None:
        if child := self._child:
            child.kill()
            child.wait()
            self._lifeline.close()

    def _start(self) -> subprocess.Popen:
        self._connection, theirs = Pipe()
        watched, self._lifeline = Pipe(duplex=False)
        with theirs, watched:
            fds = [theirs.fileno(), watched.fileno()]
            self._child = subprocess.Popen(
                [sys.executable, "-c", _BOOT, json.dumps([self._path, os.getpid(), *fds])],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env={"OPENBLAS_NUM_THREADS": "1"} | os.environ,  # trials fill the cores already
                pass_fds=fds,
                process_group=0,  # so that it misses the terminal's Ctrl-C
            )
        return self._child


class _Pruned(Exception):
    pass


def serve(parent: int, fd: int, lifeline: int) -> None:
    follow_parent(parent, lifeline)
    os.set_inheritable(fd, False)
    connection = Connection(fd)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            connection.send(run_job(connection.recv(), connection))


def run_job(job: Job, connection: Any) -> Outcome:
    scores, seconds = [], []
    for repeat in range(job.repeats):
        config = job.config.updated({"train": {"seed": (job.config.train.seed + repeat) % 2**63}})
        outcome = _run(replace(job, config=config, reports=job.reports and not repeat), connection)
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


def _run(job: Job, connection: Any) -> Outcome:
    reported = 0

    def watch(progress: Progress) -> None:
        nonlocal reported
        stage, score = STAGES * progress.steps // progress.total_steps, progress.episode_return
        if _is_too_slow(job, progress):
            raise _Pruned(progress.seconds)
        if job.reports and reported < stage < STAGES and score is not None:
            reported = stage
            connection.send(Report(stage, score))
            if connection.recv():
                raise _Pruned(progress.seconds)

    try:
        run = session.run(job.env, job.config, False, [watch], module=job.module)
    except _Pruned as pruned:
        return Outcome(seconds=pruned.args[0])
    except (ValueError, TypeError) as error:
        return Outcome(error=str(error), is_mistake=True)
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")
    return Outcome(run.eval_return, run.seconds)
