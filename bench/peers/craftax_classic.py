"""Craftax-Classic with symbolic observations, jitted. It runs in the peers' venv."""

from itertools import cycle
from typing import Any

import jax
import jax.numpy as jnp
from craftax.craftax_env import make_craftax_env_from_name

from puffer.vector.measure import Stepper

STEPS = 64
ENVS_A_WORLD = 128  # a random player lives for longer than this


def stepper(num_envs: int) -> Stepper:
    """Each step generates a few worlds, and deals them to the envs that have ended.

    That is how Craftax's own baselines spare a step a reset of every env. The three parts are
    jitted apart, because XLA's CPU backend makes them many times slower as one program.
    """
    env = make_craftax_env_from_name("Craftax-Classic-Symbolic-v1", auto_reset=False)
    params, worlds = env.default_params, max(1, num_envs // ENVS_A_WORLD)
    reset = jax.jit(jax.vmap(lambda key: env.reset(key, params)))
    step = jax.jit(jax.vmap(lambda *inputs: env.step(*inputs, params)), donate_argnums=1)
    keys = jax.random.split(jax.random.PRNGKey(0), (STEPS, num_envs))
    actions = jax.random.randint(keys[0, 0], (STEPS, num_envs), 0, env.num_actions)
    inputs = cycle(zip(keys, keys[:, :worlds], actions, strict=True))

    def deal(batch: Any, fresh: Any, ended: jax.Array) -> Any:
        rows = jnp.nonzero(ended, size=worlds, fill_value=num_envs)[0]
        return jax.tree.map(lambda old, new: old.at[rows].set(new, mode="drop"), batch, fresh)

    deal, state = jax.jit(deal, donate_argnums=0), reset(keys[0])[1]

    def run() -> int:
        nonlocal state
        step_keys, world_keys, actions = next(inputs)
        observations, state, _, ended, _ = step(step_keys, state, actions)
        _, state = jax.block_until_ready(deal((observations, state), reset(world_keys), ended))
        return num_envs

    for _ in range(2):  # the state's types settle after one step, which compiles it again
        run()
    return run
