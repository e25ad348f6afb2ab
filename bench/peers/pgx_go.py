"""pgx's Go, to time and to record. It runs in the peers' venv.

`python -m bench.peers.pgx_go FILE` records the random games that Ocean's `go` is tested against.
"""

import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pgx.experimental import act_randomly, auto_reset
from pgx.go import Go

from puffer.vector.measure import Stepper

RECORDED = {3: 150, 5: 60, 9: 24, 19: 2}  # games, by the size of the board


def stepper(num_envs: int) -> Stepper:
    """Replays random legal moves in a jitted scan, and counts them."""
    env, steps = Go(size=9), 64
    step = jax.vmap(auto_reset(env.step, env.init))
    keys = jax.random.split(jax.random.PRNGKey(0), (steps, num_envs))

    def choose(state: Any, keys: jax.Array) -> tuple:
        actions = act_randomly(keys[0], state.legal_action_mask)
        return step(state, actions, keys), actions

    start = jax.vmap(env.init)(keys[0])
    actions = jax.lax.scan(choose, start, keys)[1]
    replay = jax.jit(
        lambda state: jax.lax.scan(lambda old, new: (step(old, *new), None), state, (actions, keys))
    )

    def run() -> int:
        jax.block_until_ready(replay(start))
        return steps * num_envs

    return run


def record(size: int, games: int) -> dict[str, np.ndarray]:
    """Before each move: Black's and White's stones, and the legal moves. After it: Black's reward.

    pgx allows a move that repeats a position, and makes it lose. Here such a move counts as not
    legal, which takes trying every move.
    """
    env, rng, points = Go(size=size), np.random.default_rng(size), size * size
    step = jax.jit(env.step)
    every = jnp.arange(points)
    repeats = jax.jit(lambda state: jax.vmap(lambda move: env.step(state, move))(every)._x.is_psk)
    rows = []
    for game in range(games):
        state = env.init(jax.random.PRNGKey(game))
        black = int(state.current_player)
        while not state.terminated:
            stones = np.moveaxis(np.array(env.observe(state, black))[..., :2], -1, 0)
            legal = np.array(state.legal_action_mask)
            superko = legal[:points] & np.array(repeats(state))
            legal[:points] &= ~superko
            move = rng.choice(np.flatnonzero(legal))
            state = step(state, move)
            rows.append((stones, legal, superko.any(), move, int(state.rewards[black])))
    names = ("stones", "legal", "superko", "moves", "rewards")
    return {
        f"{name}_{size}": np.array(column)
        for name, column in zip(names, zip(*rows, strict=True), strict=True)
    }


if __name__ == "__main__":
    arrays: Any = {}
    for size, games in RECORDED.items():
        arrays |= record(size, games)
    np.savez_compressed(sys.argv[1], **arrays)
