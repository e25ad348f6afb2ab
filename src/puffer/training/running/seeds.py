"""Trains one config under several seeds, in a process for each core."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from puffer.errors import EnvError
from puffer.machine import usable_cores
from puffer.training.reporting.display import Display
from puffer.training.running import session
from puffer.training.running.callbacks import StopOnSignal
from puffer.training.running.result import Run
from puffer.training.settings.config import Config
from puffer.vector._sync import follow_parent

_POLL_SECONDS = 0.1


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
    waiting = list(reversed(seeds))
    children: dict[Any, BaseProcess] = {}  # by the connection to each
    busy: dict[Any, int] = {}
    context = multiprocessing.get_context("spawn")
    try:
        for _ in range(processes):
            ours, theirs = context.Pipe()
            child = context.Process(target=_serve, args=(theirs, env, config, folder, options))
            child.start()
            theirs.close()
            children[ours], busy[ours] = child, waiting.pop()
            ours.send(busy[ours])
        while busy and signals.received is None:
            ready: list[Any] = wait(list(busy), _POLL_SECONDS)
            for connection in ready:
                seed = busy.pop(connection)
                result = _result(connection, children[connection], seed)
                if isinstance(result, Run):
                    if waiting:
                        busy[connection] = waiting.pop()
                        connection.send(busy[connection])
                    yield seed, result
                elif signals.received is None:
                    raise result
    finally:
        for connection, process in children.items():
            connection.close()
            if connection in busy:
                process.terminate()
        _wait_for(children.values())


def sharing(config: Config, cores: int) -> Config:
    """`config` with its automatic choices held to a share of the machine."""
    vec = config.vec
    needs_workers = vec.num_workers or vec.timeout or vec.on_failure != "raise"
    if cores == 1 and vec.backend == "auto" and not needs_workers:
        vec = replace(vec, backend="serial")
    train = replace(config.train, threads=config.train.threads or cores)
    return replace(config, train=train, vec=vec)


def _wait_for(processes: Collection[BaseProcess]) -> None:
    """A second Ctrl-C kills them: Python would otherwise wait for a stuck one as it exits."""
    try:
        for process in processes:
            process.join()
    finally:
        for process in processes:
            process.kill()
            process.join()


def _result(connection: Any, child: BaseProcess, seed: int) -> Run | Exception:
    try:
        return connection.recv()
    except (EOFError, ConnectionError):
        child.join()
        return EnvError(f"the process that trained seed {seed} ended with code {child.exitcode}")


def _serve(
    connection: Connection, env: str, config: Config, folder: Path, options: Mapping[str, Any]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C with SIGTERM
    if parent := multiprocessing.parent_process():
        follow_parent(parent.pid or os.getppid(), parent.sentinel)
    with contextlib.suppress(EOFError, ConnectionError, session.Interrupted):
        while True:
            seed = connection.recv()
            try:
                seeded = config.updated({"train": {"seed": seed}})
                display = Display(f"seed {seed}", alone=False)
                run = session.run(env, seeded, folder / f"seed-{seed}", [display], **options)
                connection.send(replace(run, policy=None))  # type: ignore[arg-type]
            except (
                ValueError,
                TypeError,
                EnvError,
                FloatingPointError,
                OSError,
                MemoryError,
            ) as error:
                connection.send(error)
