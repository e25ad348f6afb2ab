"""Trains one config under several seeds, in a process for each core."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from puffer.config.settings import Config
from puffer.errors import EnvError
from puffer.reporting.display import Display
from puffer.training import session
from puffer.training.callbacks import StopOnSignal
from puffer.training.result import Run
from puffer.util.jobs import Ask, JobPool, ProcessRunner, RunnerLost
from puffer.util.machine import usable_cores


def train_seeds(
    env: str,
    config: Config,
    seeds: Sequence[int],
    folder: Path,
    options: Mapping[str, Any],
    signals: StopOnSignal,
) -> Iterator[tuple[int, Run]]:
    """Yield each seed's run as it ends. A signal or an error makes the others save and stop.

    `options` are further keywords for `session.run`.
    """
    processes = min(usable_cores(), len(seeds))
    config = sharing(config, usable_cores() // processes)
    train = partial(_train, env, config, folder, options)
    jobs = ((seed, seed) for seed in seeds)
    with JobPool(partial(ProcessRunner, train), processes) as pool:
        try:
            for seed, result in pool.run(jobs, stop=lambda: signals.received is not None):
                if isinstance(result, Run):
                    yield seed, result
                elif signals.received is not None:
                    continue  # a job scheduler's signal may have reached that process too
                elif isinstance(result, RunnerLost):
                    raise EnvError(f"the process that trained seed {seed} {result}")
                else:
                    raise result
        finally:
            # A second Ctrl-C ends this wait, and the pool then kills any run that is stuck.
            for runner in pool.runners:
                runner.interrupt()
            for runner in pool.runners:
                runner.join()


def sharing(config: Config, cores: int) -> Config:
    """`config` with its automatic choices held to a share of the machine."""
    vec = config.vec
    needs_workers = vec.num_workers or vec.timeout or vec.on_failure != "raise"
    if cores == 1 and vec.backend == "auto" and not needs_workers and vec.rollouts != "local":
        vec = replace(vec, backend="serial")
    train = replace(config.train, threads=config.train.threads or cores)
    return replace(config, train=train, vec=vec)


def _train(
    env: str, config: Config, folder: Path, options: Mapping[str, Any], seed: int, ask: Ask
) -> Run:
    seeded = config.updated({"train": {"seed": seed}})
    display = Display(f"seed {seed}", alone=False)
    run = session.run(env, seeded, folder / f"seed-{seed}", [display], **options)
    return replace(run, policy=None, teams={})  # type: ignore[arg-type]
