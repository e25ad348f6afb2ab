"""`backend="auto"`: works out the best layout from what a step costs.

The layout must not change a result. So envs that are seen to share state, through their creator
or a global random generator, stay in this process whatever they cost. So do those that play
differently in a worker. A later change to an object that envs share with the script gets a warning.
"""

import logging
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

from puffer.core.recipe import EnvRecipe, VecOptions
from puffer.emulation.group import Creator
from puffer.errors import EnvError, InvalidType
from puffer.util.machine import free_cores, usable_cores
from puffer.util.spawn import most_children
from puffer.vector.multiprocessing import WorkerEngine
from puffer.vector.probe import Cost, Reason, probe

# In seconds.
ROUND_TRIP = 8e-6  # what a step on workers costs beyond the envs' own time
EACH_WORKER = 3e-6  # and what each worker adds to that
CROWDED_TRIP = 3e-3  # the round trip when a worker must wait for its turn on a core
LONG_RUN = 1.0  # in the envs: halving that repays the start of workers

WORTHWHILE = 0.9  # more processes must promise to cut a step to this share of its time
WAITING_WORKERS = 8  # the most workers a core, for envs that spend their step waiting


def best_workers(cost: Cost, num_envs: int, cores: int, round_trip: float = ROUND_TRIP) -> int:
    """How many workers to use, or 0 for none."""
    best, shortest = 0, num_envs * (cost.computing + cost.waiting)
    most = min(num_envs, cores * (WAITING_WORKERS if cost.waiting else 1))
    for workers in range(most, 1, -1):  # from the top, so that a tie goes to fewer workers
        seconds = _step_seconds(cost, num_envs, workers, cores) + round_trip
        if seconds < shortest * (1 if best else WORTHWHILE):
            best, shortest = workers, seconds
    return best


def _step_seconds(cost: Cost, num_envs: int, workers: int, cores: int) -> float:
    share, work = math.ceil(num_envs / workers), cost.computing + cost.packing
    slowest = max(share * (work + cost.waiting), num_envs * work / cores)
    return slowest + num_envs * cost.unpacking + workers * EACH_WORKER


def _plays_locally(vec: VecOptions, num_envs: int, cost: Cost) -> bool:
    """Whether a run would have workers play whole rollouts, and is long enough to start them."""
    seconds = (vec.planned_steps or 0) * (cost.computing + cost.waiting)
    return vec.rollouts == "auto" and vec.batch_size == num_envs and seconds > LONG_RUN


def on_workers(
    recipe: EnvRecipe, creators: Sequence[Creator], vec: VecOptions, most_workers: int
) -> WorkerEngine | None:
    """The envs on the workers that suit them, or None if they belong in this process."""
    name, started = recipe.source.name, _start(recipe, creators, vec, most_workers)
    if not isinstance(started, Reason):
        return started
    logging.getLogger("puffer").info("%s is stepped in this process: %s", name, started.value)
    if started is Reason.PLAYS_DIFFERENTLY:
        warnings.warn(
            f"{name} plays differently in a worker, perhaps because this process has changed a "
            "module or a class that it reads, so it is stepped here. To use workers, have the "
            "creator make that change",
            stacklevel=5,
        )
    return None


def _start(
    recipe: EnvRecipe, creators: Sequence[Creator], vec: VecOptions, most_workers: int
) -> WorkerEngine | Reason:
    if len(creators) == 1:
        return Reason.ONE_ENV
    found = probe(creators[0], recipe.options)
    if found.reason:
        return found.reason
    assert found.cost
    cost, count, cores = found.cost, len(creators), usable_cores()
    serial_seconds = count * (cost.computing + cost.waiting)
    if _plays_locally(vec, count, cost):  # no step waits for the parent, nor sends it its infos
        workers = best_workers(replace(cost, packing=0, unpacking=0), count, cores, 0)
    else:
        workers = best_workers(cost, count, cores)
        if workers and not best_workers(cost, count, cores, CROWDED_TRIP):
            workers = best_workers(cost, count, max(1, free_cores()))
            if not workers:
                return Reason.CROWDED
    if not (workers := min(workers, most_workers, most_children())):
        return Reason.NO_GAIN
    try:
        vec = replace(vec, num_workers=workers)
        return WorkerEngine(recipe, creators, vec, found.trace, found.shared, serial_seconds)
    except (EnvError, InvalidType, OSError) as error:
        # An env may not survive the trip to a worker. If the fault is its own, Serial reports it.
        differs = isinstance(error, EnvError) and error.kind == "plays_differently"
        return Reason.PLAYS_DIFFERENTLY if differs else Reason.WORKERS_FAILED
