"""The one loop that plays without learning. Scores, videos and the keyboard consume its steps."""

from collections.abc import Iterator, Sequence

import numpy as np

from puffer.core.batch import Batch
from puffer.core.engine import Engine, Ready
from puffer.errors import InvalidValue
from puffer.policy.actors import NOBODY, Actor


def play(engine: Engine, actors: Sequence[Actor], owners: np.ndarray) -> Iterator[Ready]:
    """Yield the results of `engine.async_reset`, and then those of each step, without end.

    `owners` has an index into `actors` for each row. The caller may change it between steps.
    """
    batch = engine.batch
    while True:
        ready = engine.recv()
        end_episodes(actors, batch, ready.rows)
        yield ready
        # float64, so that the envs refuse what is not a whole number instead of our rounding it
        actions = np.zeros((len(ready.rows), *batch.spec.action_shape))
        fill_actions(actions, actors, owners, batch, ready.rows)
        engine.send(actions)


def fill_actions(
    actions: np.ndarray, actors: Sequence[Actor], owners: np.ndarray, batch: Batch, rows: np.ndarray
) -> None:
    """Fill in `actions`, which has an entry for each of `rows`, wherever an actor is to move."""
    movers = np.where(batch.masks[rows], owners[rows], NOBODY)
    for index, actor in enumerate(actors):
        places = (movers == index).nonzero()[0]
        if len(places):
            actions[places] = actor.act(batch, rows[places])


def end_episodes(actors: Sequence[Actor], batch: Batch, rows: np.ndarray) -> None:
    """Tell the actors which of `rows` have just ended an episode."""
    if len(ended := rows[batch.terminals[rows] | batch.truncations[rows]]):
        for actor in actors:
            actor.reset(ended)


def require_two_players(engine: Engine, what: str) -> None:
    if (agents := engine.batch.spec.agents) != 2:
        raise InvalidValue(f"{what} needs two agents an env, but {engine.name} has {agents}")


def home_rows(envs: np.ndarray, games: np.ndarray) -> np.ndarray:
    """The row of the policy under study in each env, after `games` games there. Sides alternate."""
    return 2 * envs + (envs + games) % 2
